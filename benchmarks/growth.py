"""What ten times the episodes do to time and memory, and how much disk each one takes."""

import asyncio
import tempfile
from pathlib import Path
from typing import NamedTuple

import asyncpg
import psutil

from benchmarks.harness import lender
from benchmarks.harness.provider import fake_provider
from benchmarks.harness.report import Figure, report, scaled
from benchmarks.harness.stack import new_stack, timed_evaluation

SIZES = (20_000, 200_000)
UPLOADED_CASES = 50_000
STORAGE_BYTES = 1500
_TABLE_BYTES = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"


class Run(NamedTuple):
    ms_per_episode: float
    worker_megabytes: float
    bytes_per_episode: float


async def sample_memory(process: psutil.Process, megabytes: list[float]) -> None:
    while True:
        megabytes.append(process.memory_info().rss / 1e6)
        await asyncio.sleep(0.2)


async def bytes_beside_replies(database: asyncpg.Connection) -> float:
    replies = await database.fetchval("SELECT sum(octet_length(reply)) FROM submissions")
    return float(await database.fetchval(_TABLE_BYTES) - replies)


async def run(episodes: int) -> Run:
    """Disk is read as the run ends, so it includes the dead rows that no vacuum has cleared yet."""
    async with fake_provider() as provider, new_stack() as stack, stack.database() as database:
        await stack.add_model("fake", provider)
        bytes_before, megabytes = await bytes_beside_replies(database), []
        sampling = asyncio.create_task(sample_memory(stack.processes()["worker-1"], megabytes))
        evaluation, seconds = await timed_evaluation(stack, "fake", episodes)
        await stack.get(f"{evaluation}/leaderboard")
        sampling.cancel()
        stored = await bytes_beside_replies(database) - bytes_before
    return Run(1000 * seconds / episodes, max(megabytes), stored / episodes)


async def storage_on_a_rulebook(episodes: int) -> float:
    with tempfile.TemporaryDirectory(prefix="caseboard-bench-") as folder:
        async with new_stack() as stack, stack.database() as database:
            cases = await lender.upload_loans(stack, Path(folder), episodes)
            async with fake_provider(replies_file=lender.write_replies(Path(folder), cases)) as provider:
                await stack.add_model("fake", provider)
                before = await bytes_beside_replies(database)
                evaluation = await stack.post("/v1/evaluations", models=["fake"], suite=lender.SUITE)
                await stack.wait(f"/v1/evaluations/{evaluation['id']}")
            return (await bytes_beside_replies(database) - before) / episodes


async def measure(scale: float) -> list[Figure]:
    sizes = [scaled(size, scale) for size in SIZES]
    small, large = [await run(episodes) for episodes in sizes]
    on_a_rulebook = await storage_on_a_rulebook(scaled(UPLOADED_CASES, scale))
    name, ratio = f"From {sizes[0]:,} episodes to {sizes[1]:,}", large.ms_per_episode / small.ms_per_episode
    return [
        Figure(
            f"{name}: time per episode",
            f"{ratio:.2f} times ({small.ms_per_episode:.2f} to {large.ms_per_episode:.2f} ms)",
            "1.2 times",
            ratio <= 1.2,
        ),
        Figure(
            f"{name}: the worker's peak memory",
            f"{small.worker_megabytes:.0f} to {large.worker_megabytes:.0f} MB",
            "flat, under 200 MB",
            large.worker_megabytes < min(200, 1.1 * small.worker_megabytes),
        ),
        Figure(
            "Storage per episode beside the reply's text, indexes included",
            f"{large.bytes_per_episode:,.0f} bytes",
            f"{STORAGE_BYTES:,} bytes",
            large.bytes_per_episode <= STORAGE_BYTES,
        ),
        Figure(
            "The same on uploaded cases of a rulebook",
            f"{on_a_rulebook:,.0f} bytes",
            f"{STORAGE_BYTES:,} bytes",
            on_a_rulebook <= STORAGE_BYTES,
        ),
    ]


if __name__ == "__main__":
    report(measure)
