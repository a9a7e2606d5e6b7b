"""The floor: a bare aiohttp loop that grades nothing and keeps nothing."""

import asyncio
from collections.abc import Callable, Iterator

import aiohttp

from benchmarks.harness.workload import CONCURRENCY, MAX_TOKENS
from benchmarks.peers.trial import run_trial
from caseboard.tasks import Case, Json, Task
from caseboard.tasks.play import chat_messages


async def call_all(url: str, bodies: Iterator[Json]) -> None:
    async def call_in_turn() -> None:
        for body in bodies:
            async with session.post(url, json=body, raise_for_status=True) as response:
                await response.json()

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=CONCURRENCY)) as session:
        await asyncio.gather(*(call_in_turn() for _ in range(CONCURRENCY)))


def prepare(base_url: str, task: Task, cases: list[Case]) -> Callable[[], None]:
    bodies = [
        {"model": "fake", "messages": chat_messages(task, case), "max_tokens": MAX_TOKENS} for case in cases
    ]
    return lambda: asyncio.run(call_all(f"{base_url}/chat/completions", iter(bodies)))


if __name__ == "__main__":
    run_trial(prepare)
