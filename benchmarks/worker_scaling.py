"""Whether more workers give more throughput, when each has few call slots and the provider is slow."""

from itertools import pairwise

from benchmarks.harness.report import Figure, report
from benchmarks.harness.stack import new_stack
from benchmarks.slow_provider import steady_rate

WORKERS = (1, 2, 4)
WORKER_SLOTS = 64


async def measure(scale: float) -> list[Figure]:
    rates = []
    for workers in WORKERS:
        async with new_stack(workers, worker_slots=WORKER_SLOTS) as stack:
            rates.append(await steady_rate(stack, workers * WORKER_SLOTS, scale / 2))
    gain = rates[-1] / rates[0]
    return [
        Figure(
            f"{', '.join(map(str, WORKERS))} workers of {WORKER_SLOTS} slots each, slow provider",
            f"{', '.join(f'{rate:.0f}' for rate in rates)} a second ({gain:.2f} times)",
            "1.5 times at each step",
            all(more >= 1.5 * fewer for fewer, more in pairwise(rates)),
        )
    ]


if __name__ == "__main__":
    report(measure)
