"""The cases and grading that Caseboard and its peers share. It needs only what peers install."""

from pathlib import Path

from caseboard.tasks import Case, Task
from caseboard.tasks.play import judge
from caseboard.tasks.registry import get_task
from caseboard.tasks.rulebooks.reader import read_rulebook
from caseboard.tasks.rulebooks.task import RulebookTask
from caseboard.tasks.turns import Turn

TASK = get_task("task_2_medium")
POLICY = Path(__file__).parents[2] / "examples" / "lender" / "policy.yaml"
CONCURRENCY = 256
MAX_TOKENS = 1000


def lenders_task() -> RulebookTask:
    return RulebookTask(read_rulebook(POLICY.read_text()))


def score_of(task: Task, case: Case, reply: str) -> float:
    return judge(task, case, Turn(reply=reply)).grade.score


def large_rulebook(name: str, rules: int = 1999, terms: int = 8) -> str:
    """By default it has as many rules as are allowed, in 280 KB."""
    fields = "".join(f"  x{number}: {{type: number, range: [0, 1000]}}\n" for number in range(10))
    conditions = [
        " and ".join(f"x{(rule + term) % 10} > {900 + (7 * rule + term) % 99}" for term in range(terms))
        for rule in range(rules)
    ]
    first = "".join(f"      - {{id: r{n}, when: {when}, then: deny}}\n" for n, when in enumerate(conditions))
    steps = (
        f"  decision:\n    values: [approve, deny]\n    first:\n{first}      - {{id: rest, then: approve}}\n"
    )
    return f"name: {name}\nfields:\n{fields}steps:\n{steps}answers:\n  decision: {{}}\n"
