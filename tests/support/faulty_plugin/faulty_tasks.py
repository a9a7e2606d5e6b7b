"""A task that misbehaves on some seeds, unless the file that FIXED names exists."""

import os
from pathlib import Path

from caseboard.tasks import Grade, Task


def is_faulty(case, seed):
    return case["seed"] == seed and not Path(os.environ["FIXED"]).exists()


class Faulty(Task):
    id = environment = name = description = system_prompt = "faulty"
    action_schema = {}  # noqa: RUF012

    def generate(self, seed):
        return {"seed": seed}

    def context(self, case):
        if is_faulty(case, 1):
            raise KeyError("no prompt")
        if is_faulty(case, 101):
            os._exit(1)
        return case

    def read_action(self, case, value):
        return value

    def grade(self, case, action):
        if is_faulty(case, 2):
            raise ZeroDivisionError("no grade")
        if is_faulty(case, 102):
            os._exit(1)
        return Grade(7 if is_faulty(case, 3) else 1, True)

    def expected(self, case):
        return {}
