"""How soon a huge evaluation is accepted, and how soon it starts."""

import time

from benchmarks.harness.provider import fake_provider
from benchmarks.harness.report import Figure, report, scaled
from benchmarks.harness.stack import new_stack

EPISODES = 1_000_000


async def measure(scale: float) -> list[Figure]:
    episodes = scaled(EPISODES, scale)
    async with fake_provider() as provider, new_stack() as stack:
        await stack.add_model("fake", provider)
        started = time.monotonic()
        await stack.submit("fake", seeds=episodes)
        accepted = time.monotonic() - started
        called = await provider.first_call() - started
    name = f"Submitting {episodes:,} episodes"
    return [
        Figure(f"{name}: the 202", f"{1000 * accepted:.0f} ms", "100 ms", accepted <= 0.1),
        Figure(f"{name}: the first call", f"{called:.2f} s", "2 s", called <= 2),
    ]


if __name__ == "__main__":
    report(measure)
