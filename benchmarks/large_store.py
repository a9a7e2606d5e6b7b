"""Leaderboard polls and episode lists with a million episodes of 50 models stored."""

import asyncio
import time
from datetime import datetime
from statistics import median
from typing import Any, NamedTuple
from urllib.parse import urlencode

import msgspec

from benchmarks.harness.provider import fake_provider
from benchmarks.harness.report import Figure, percentile, report, scaled
from benchmarks.harness.stack import Stack, new_stack
from benchmarks.harness.stored_episodes import MODELS, REAL_SEEDS, copy_results, grade_originals, id_of
from benchmarks.harness.workload import TASK

SEEDS = 20_000
POLLS = 1000
PAGES = 5
PATIENCE_SECONDS = 300
# Values that most episodes have, that few have, and that none has, which is the hardest to find out.
FILTERS: list[dict[str, Any]] = [
    {},
    *({"model": name} for name in (MODELS[7], "baseline/naive")),
    *({"task": task} for task in (TASK.id, "task_1_easy")),
    {"suite": "standard"},
    *({"status": status} for status in ("graded", "errored", "submitted", "pending", "running", "cancelled")),
    *({"outcome": outcome} for outcome in ("answered", "refused")),
    *({"solved": solved} for solved in ("true", "false")),
    *({"grader_version": version} for version in (TASK.grader_version, 99)),
    *({"tag": tag} for tag in ("budget_binds", "absent")),
    *({"diagnosis": diagnosis} for diagnosis in ("applicant_left_out", "absent")),
    {"harm": "absent"},
    *({"item_tag": tag} for tag in ("base_rate", "absent")),
    {"item_correct": "false"},
    *({"expected": "approve", "given": given} for given in ("reject", "absent")),
    {"model": MODELS[7], "solved": "true"},
    {"model": MODELS[7], "outcome": "refused"},
    {"model": MODELS[7], "tag": "budget_binds", "item_correct": "false"},
]


class Polls(NamedTuple):
    milliseconds: list[float]
    oldest_seconds: float
    """The greatest age of a board that was served."""


async def timed(stack: Stack, path: str, **query: Any) -> tuple[Any, float]:
    """The reply, and the milliseconds until its last byte, however long a board takes to build."""
    started, body = time.monotonic(), None
    while body is None:
        try:
            body = await stack.fetch("GET", path, params=query)
        except RuntimeError as error:
            if "board_not_ready" not in str(error) or time.monotonic() > started + PATIENCE_SECONDS:
                raise
    milliseconds = 1000 * (time.monotonic() - started)
    return msgspec.json.decode(body), milliseconds


async def poll(stack: Stack, evaluation: str, polls: int) -> Polls:
    """The evaluation's board and its suite's, in turn, after the reads that have them built."""
    suite = (await stack.get(evaluation))["suite"]
    boards = [(f"{evaluation}/leaderboard", {}), ("/v1/leaderboard", {"suite": suite})]
    for path, query in reversed(boards):
        await timed(stack, path, **query)
    times, ages = [], []
    for path, query in boards * (polls // 2):
        await asyncio.sleep(0.01)
        board, milliseconds = await timed(stack, path, **query)
        times.append(milliseconds)
        ages.append(time.time() - datetime.fromisoformat(board["as_of"]).timestamp())
    return Polls(times, max(ages))


async def page_through(stack: Stack, evaluation: str) -> list[tuple[float, str]]:
    """The time and filter of each page: from the start and the middle, with and without an evaluation."""
    evaluation_id = id_of(evaluation)
    total = (await stack.get(evaluation))["counts"]["total"]
    middle = {"cursor": f"{evaluation_id.hex[:-8]}{total // 2:08x}"}
    times = []
    for wanted in FILTERS:
        for query in (wanted, wanted | {"evaluation": str(evaluation_id)}):
            for cursor in ({}, middle):
                for _ in range(PAGES):
                    page, milliseconds = await timed(stack, "/v1/episodes", **query, **cursor)
                    times.append((milliseconds, urlencode(wanted)))
                    cursor = {"cursor": page["next_cursor"]} if page["next_cursor"] else cursor
    return times


async def measure(scale: float) -> list[Figure]:
    seeds, polls = max(REAL_SEEDS, scaled(SEEDS, scale)), max(2, scaled(POLLS, scale))
    async with fake_provider() as provider, new_stack() as stack:
        originals = await grade_originals(stack, provider)
        small = (await poll(stack, originals, polls)).milliseconds
        evaluation = await copy_results(stack, originals, seeds)
        _, first_read = await timed(stack, f"{evaluation}/leaderboard")
        large = (await poll(stack, evaluation, polls)).milliseconds
        pages = await page_through(stack, evaluation)
        running = await stack.submit(*MODELS, seeds=seeds)
        # Until then a board is current, however old.
        while not (await stack.get(running))["counts"]["graded"]:
            await asyncio.sleep(0.1)
        busy, oldest_seconds = await poll(stack, running, polls)

    stored = f"{seeds * len(MODELS):,} episodes and {len(MODELS)} models stored"
    idle_p99, busy_p99, ratio = percentile(large, 99), percentile(busy, 99), median(large) / median(small)
    page_p99, (slowest, its_filter) = percentile([ms for ms, _ in pages], 99), max(pages)
    return [
        Figure(f"Leaderboard poll, {stored}", f"p99 {idle_p99:.1f} ms", "p99 25 ms", idle_p99 < 25),
        Figure(
            f"Its median against that with {REAL_SEEDS * len(MODELS):,} stored",
            f"{ratio:.2f} times ({median(small):.1f} to {median(large):.1f} ms)",
            "1.5 times",
            ratio <= 1.5,
        ),
        Figure(
            "The poll while an evaluation runs flat out", f"p99 {busy_p99:.1f} ms", "p99 25 ms", busy_p99 < 25
        ),
        Figure(
            "The oldest board served meanwhile, with all 50 models changing",
            f"{oldest_seconds:.1f} s",
            "2 s",
            oldest_seconds <= 2,
        ),
        Figure("The first read of a board of that size, built from nothing", f"{first_read / 1000:.1f} s"),
        Figure(
            f"Episode listing at that size, {len(FILTERS)} filters, {len(pages)} pages",
            f"p99 {page_p99:.0f} ms, slowest {slowest:.0f} ms (`{its_filter}`)",
            "p99 100 ms",
            page_p99 < 100,
        ),
    ]


if __name__ == "__main__":
    report(measure)
