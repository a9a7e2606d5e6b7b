"""Replies for the fake provider."""

from caseboard.tasks.registry import get_task


def right_answers(seeds, *task_ids):
    """The right reply to each prompt of these tasks' first seeds."""
    replies = {}
    for task in map(get_task, task_ids or ["task_1_easy"]):
        for case in map(task.generate, range(seeds)):
            replies[task.prompt(case)] = task.write_reply(task.expected(case))
    return replies
