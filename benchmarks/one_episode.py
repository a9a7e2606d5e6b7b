"""How long the smallest evaluation takes on an idle service, and what being idle costs."""

import asyncio
import random
import time
from statistics import median

from benchmarks.harness.provider import fake_provider
from benchmarks.harness.report import Figure, report, scaled
from benchmarks.harness.stack import new_stack

EVALUATIONS = 30
IDLE_SECONDS = 10


async def measure(scale: float) -> list[Figure]:
    times = []
    async with fake_provider() as provider, new_stack() as stack:
        await stack.add_model("fake", provider)
        for seed in range(scaled(EVALUATIONS, scale)):
            # Out of step with the workers' timers.
            await asyncio.sleep(random.uniform(0.2, 0.5))
            started = time.monotonic()
            await stack.wait(await stack.submit("fake", seeds=[seed]), poll_seconds=0.005)
            times.append(1000 * (time.monotonic() - started))
        before = stack.cpu_seconds()
        await asyncio.sleep(IDLE_SECONDS * scale)
        idle = (stack.cpu_seconds() - before).total() / (IDLE_SECONDS * scale)
    figure = f"median {median(times):.0f} ms, slowest of {len(times)} {max(times):.0f} ms"
    return [
        Figure("One-episode evaluation on an idle service", figure, "300 ms", max(times) <= 300),
        Figure("CPU while idle, all processes", f"{idle:.1%} of a core"),
    ]


if __name__ == "__main__":
    report(measure)
