"""An outside agent's answers in one file: 400 replies of 1 MB, with emoji, which widen text in memory."""

import asyncio
import tempfile
from typing import IO

import msgspec

from benchmarks.harness.report import Figure, scaled
from benchmarks.harness.stack import Stack
from benchmarks.harness.uploads import leave_on_disk
from benchmarks.harness.watcher import watching

REPLIES, MOST_REPLIES = 400, 500
_REPLY = "🔥" + "The file is in order. " * 45_000


async def measure(stack: Stack, scale: float) -> list[Figure]:
    count = min(scaled(REPLIES, scale), MOST_REPLIES)
    await stack.post("/v1/models", name="agent", provider="external")
    evaluation = await stack.submit("agent", seeds=count)
    cases = await stack.fetch("GET", f"{evaluation}/cases")
    with tempfile.TemporaryFile() as file:
        await asyncio.to_thread(_write_answers, file, cases)
        async with watching(stack) as watch:
            reply = await stack.fetch("POST", f"{evaluation}/submissions", data=file)
            await stack.wait(evaluation)
    during, accepted = f"A file of {count} answers of 1 MB", msgspec.json.decode(reply)["accepted"]
    return [
        *watch.figures(during, api=500, worker=600),
        Figure(f"{during}: accepted", str(accepted), str(count), accepted == count),
    ]


def _write_answers(file: IO[bytes], cases: bytes) -> None:
    for case in msgspec.json.Decoder().decode_lines(cases):
        file.write(msgspec.json.encode({"episode_id": case["episode_id"], "reply": _REPLY}) + b"\n")
    leave_on_disk(file)
    file.seek(0)
