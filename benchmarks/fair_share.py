"""How soon a small evaluation starts behind another tenant's large one."""

import asyncio
import time

from benchmarks.harness.provider import fake_provider
from benchmarks.harness.report import Figure, report, scaled
from benchmarks.harness.stack import new_stack

QUEUED = 100_000
NEWCOMER_EPISODES = 100
# More than a worker has slots.
GREEDY_CONCURRENCY = 2000


async def seconds_to_start(queued: int, latency_seconds: float) -> float:
    """Until the last of the newcomer's calls has been made."""
    async with (
        fake_provider(latency_seconds=latency_seconds) as busy,
        fake_provider() as provider,
        new_stack() as stack,
    ):
        newcomer = await stack.as_new_tenant("newcomer")
        await newcomer.add_model("fake", provider)
        await stack.add_model("greedy", busy, GREEDY_CONCURRENCY)
        await stack.submit("greedy", seeds=queued)
        await busy.first_call()
        await asyncio.sleep(1)
        started = time.monotonic()
        await newcomer.wait(await newcomer.submit("fake", seeds=NEWCOMER_EPISODES))
        return (await provider.log()).accepted[-1] - started


async def measure(scale: float) -> list[Figure]:
    queued, figures = scaled(QUEUED, scale), []
    for calls, latency_seconds in (("instant", 0), ("60 s", 60)):
        seconds = await seconds_to_start(queued, latency_seconds)
        name = f"A tenant's {NEWCOMER_EPISODES} episodes behind another's {queued:,} with {calls} calls"
        figures.append(Figure(name, f"all started in {seconds:.2f} s", "2 s", seconds <= 2))
    return figures


if __name__ == "__main__":
    report(measure)
