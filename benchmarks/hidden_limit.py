"""A provider that takes 50 calls in any second, and refuses the rest with no hint of when to return."""

from benchmarks.harness.provider import fake_provider
from benchmarks.harness.report import Figure, report, scaled
from benchmarks.harness.stack import new_stack, timed_evaluation

LIMIT = 50
EPISODES = 3000
LATENCY_SECONDS = 0.1
WORKERS = 2


async def measure(scale: float) -> list[Figure]:
    episodes = scaled(EPISODES, scale)
    async with (
        fake_provider(latency_seconds=LATENCY_SECONDS, requests_per_second=LIMIT) as provider,
        new_stack(WORKERS) as stack,
    ):
        await stack.add_model("limited", provider)
        # This fails if an episode errored.
        _, seconds = await timed_evaluation(stack, "limited", episodes)
        log = await provider.log()
    reached = episodes / seconds / LIMIT
    refused = len(log.refused) / (len(log.accepted) + len(log.refused))
    return [
        Figure(
            f"Hidden limit of {LIMIT} requests a second, {episodes:,} episodes, {WORKERS} workers",
            f"{reached:.1%} of it, {refused:.1%} refused, none errored",
            "80% of it, under 10% refused",
            reached >= 0.8 and refused < 0.1,
        )
    ]


if __name__ == "__main__":
    report(measure)
