"""Uploaded cases of the example lender's rulebook, and a model that answers nine in ten of them rightly."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import msgspec

from benchmarks.harness.stack import Stack
from benchmarks.harness.uploads import upload
from benchmarks.harness.workload import POLICY, lenders_task
from caseboard.tasks import Case
from caseboard.tasks.play import play_strategy

SUITE = "loans"
_WRONG_ONE_IN = 10


async def upload_loans(stack: Stack, folder: Path, count: int) -> list[Case]:
    """Makes the suite, and returns its cases as they are stored."""
    await stack.post("/v1/rulebooks", source=POLICY.read_text())
    (path := folder / "loans.jsonl").write_bytes(_rows(count))
    status, reply = await upload(stack, path, name=SUITE, task=lenders_task().id)
    if status != 201:
        raise RuntimeError(f"The upload answered {status}: {reply}")
    async with stack.database() as database:
        rows = await database.fetch("SELECT data FROM cases ORDER BY number")
    return [msgspec.json.decode(row["data"]) for row in rows]


def write_replies(folder: Path, cases: Sequence[Case]) -> str:
    """Gives the provider's `replies_file`."""
    task = lenders_task()
    replies = {
        task.prompt(case): play_strategy(task, case, "rules" if number % _WRONG_ONE_IN else "random").reply
        for number, case in enumerate(cases)
    }
    (path := folder / "replies.json").write_bytes(msgspec.json.encode(replies))
    return str(path)


@cache
def _rows(count: int) -> bytes:
    task = lenders_task()
    return msgspec.json.Encoder().encode_lines(task.generate(seed)["case"] for seed in range(count))
