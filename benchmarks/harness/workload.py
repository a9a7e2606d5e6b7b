"""The cases and grading that Caseboard and its peers share. It needs only msgspec, which peers install."""

from caseboard.tasks import Case, Json
from caseboard.tasks.play import chat_messages, judge
from caseboard.tasks.registry import get_task
from caseboard.tasks.turns import Turn

TASK = get_task("task_2_medium")
CONCURRENCY = 256
MAX_TOKENS = 1000


def messages_of(case: Case) -> list[dict[str, Json]]:
    return chat_messages(TASK, case)


def score_of(case: Case, reply: str) -> float:
    return judge(TASK, case, Turn(reply=reply)).grade.score
