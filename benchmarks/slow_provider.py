"""How full the call slots stay against a slow provider. The final drain is left out."""

import asyncio
from bisect import bisect_left

from benchmarks.harness.provider import fake_provider
from benchmarks.harness.provider_server import SLOW_CALL_FACTOR
from benchmarks.harness.report import Figure, report
from benchmarks.harness.stack import Stack, new_stack
from benchmarks.harness.workload import CONCURRENCY

LATENCY_SECONDS = 0.5
SLOW_ONE_IN = 50
WINDOW_SECONDS = 20


async def steady_rate(stack: Stack, concurrency: int, scale: float, slow_one_in: int | None = None) -> float:
    """Calls a second, once the slowest calls have had time to gather, while plenty of episodes wait."""
    settling = LATENCY_SECONDS * (SLOW_CALL_FACTOR if slow_one_in else 4)
    window = max(2, WINDOW_SECONDS * scale)
    async with fake_provider(latency_seconds=LATENCY_SECONDS, slow_one_in=slow_one_in) as provider:
        await stack.add_model("slow", provider, concurrency)
        episodes = round((settling + window + 5) * concurrency / LATENCY_SECONDS)
        evaluation = await stack.submit("slow", seeds=episodes)
        start = await provider.first_call() + settling
        await asyncio.sleep(settling + window + 1)
        calls = (await provider.log()).accepted
        await stack.post(f"{evaluation}/cancel")
    # Calls come in waves, so the window runs from a call to one a whole number of waves later.
    first = bisect_left(calls, start)
    count = (bisect_left(calls, start + window) - first) // concurrency * concurrency
    return count / (calls[first + count] - calls[first])


async def measure(scale: float) -> list[Figure]:
    figures = []
    tail = f"The same, with 1 call in {SLOW_ONE_IN} taking {SLOW_CALL_FACTOR} times as long"
    for name, slow_one_in, target in (
        (f"Provider with {LATENCY_SECONDS * 1000:.0f} ms latency, concurrency {CONCURRENCY}", None, 0.95),
        (tail, SLOW_ONE_IN, 0.85),
    ):
        mean_latency = LATENCY_SECONDS * (1 + (SLOW_CALL_FACTOR - 1) / slow_one_in if slow_one_in else 1)
        async with new_stack() as stack:
            rate = await steady_rate(stack, CONCURRENCY, scale, slow_one_in)
        share = rate * mean_latency / CONCURRENCY
        figure = f"{share:.1%} ({rate:.0f} a second)"
        figures.append(Figure(name, figure, f"{target:.0%} of the ideal rate", share >= target))
    return figures


if __name__ == "__main__":
    report(measure)
