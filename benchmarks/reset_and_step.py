"""Many outside agents at once, each playing one practice episode after another."""

import asyncio
import time
from collections.abc import Iterator

import aiohttp

from benchmarks.harness.report import Figure, report, scaled
from benchmarks.harness.stack import Stack, new_stack
from benchmarks.harness.workload import TASK
from caseboard.tasks.play import play_strategy

SESSIONS = 200
EPISODES = 6000


async def play(stack: Stack, replies: Iterator[tuple[int, str | None]]) -> int:
    """Returns how many episodes failed, or did not get the right answer's score."""
    errors = 0
    for seed, reply in replies:
        try:
            observation = await stack.post("/reset", task_id=TASK.id, seed=seed)
            result = await stack.post("/step", episode_id=observation["episode_id"], reply=reply)
            errors += result["reward"] != 1
        except (RuntimeError, aiohttp.ClientError):
            errors += 1
    return errors


async def measure(scale: float) -> list[Figure]:
    episodes = scaled(EPISODES, scale)
    replies = enumerate([play_strategy(TASK, TASK.generate(seed), "rules").reply for seed in range(episodes)])
    async with new_stack() as stack:
        started = time.monotonic()
        errors = sum(await asyncio.gather(*(play(stack, replies) for _ in range(SESSIONS))))
        rate = episodes / (time.monotonic() - started)
    return [
        Figure(
            f"Reset and step with {SESSIONS} concurrent sessions",
            f"{rate:.0f} episodes a second, {errors} errors",
            "300 a second, no errors",
            rate >= 300 and not errors,
        )
    ]


if __name__ == "__main__":
    report(measure)
