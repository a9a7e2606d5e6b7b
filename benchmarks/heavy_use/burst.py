"""Thousands of one-episode evaluations in a row, and then rapid pauses, resumes and edits."""

import asyncio
import time

from benchmarks.harness.provider import fake_provider
from benchmarks.harness.report import Figure, scaled
from benchmarks.harness.stack import Stack
from benchmarks.harness.watcher import watching

EVALUATIONS = (200, 5000)
FIDDLED_EVALUATIONS = 25
FIDDLED_SEEDS = 400
FIDDLES = 20
STALLED_SECONDS = 60
_OPEN = "SELECT count(*) FROM evaluations WHERE finished_at IS NULL AND id = ANY($1)"
_STATE = """
    SELECT sum(remaining) AS remaining, now() - max(last_reply_at) AS silence, min(pause_reason) AS pause,
        (SELECT count(*) FROM episodes WHERE status = 'submitted') AS ungraded,
        (SELECT count(*) FROM follow_ups) AS follow_ups,
        ARRAY(SELECT (started, slots, in_flight, expires_at - now())::text FROM leases) AS leases,
        ARRAY(SELECT left(query, 60) FROM pg_stat_activity WHERE state = 'active') AS statements
    FROM runs WHERE remaining > 0
"""


async def measure(stack: Stack, scale: float) -> list[Figure]:
    few, many = (scaled(count, scale) for count in EVALUATIONS)
    seconds_each, figures = {}, []
    for count in (few, many):
        async with watching(stack) as watch:
            started = time.monotonic()
            await _all_finish(stack, [await stack.submit("baseline/naive", seeds=[n]) for n in range(count)])
            seconds_each[count] = (time.monotonic() - started) / count
        figures += watch.figures(f"A burst of {count:,} evaluations")
    measured = ", ".join(f"{1000 * seconds:.0f} ms of {count:,}" for count, seconds in seconds_each.items())
    is_linear = seconds_each[many] <= 2 * seconds_each[few]
    figures.append(Figure("Time for each evaluation", measured, "at most doubles", is_linear))

    seeds = scaled(FIDDLED_SEEDS, scale)
    async with fake_provider(latency_seconds=0.2) as provider, watching(stack) as watch:
        await stack.add_model("fake", provider)
        paths = [await stack.submit("fake", seeds=seeds) for _ in range(FIDDLED_EVALUATIONS)]
        await asyncio.gather(*(_fiddle(stack, path, scaled(FIDDLES, scale)) for path in paths))
        await _all_finish(stack, paths)
        calls, wanted = len((await provider.log()).accepted), seeds * FIDDLED_EVALUATIONS
    during = f"Pausing, resuming and editing {FIDDLED_EVALUATIONS} evaluations"
    return [
        *figures,
        *watch.figures(during),
        Figure(f"{during}: calls", f"{calls:,}", f"{wanted:,}", calls == wanted),
    ]


async def _fiddle(stack: Stack, path: str, times: int) -> None:
    for number in range(times):
        try:
            await stack.post(f"{path}/pause")
        except RuntimeError as error:
            if "evaluation_ended" in str(error):
                return
            raise
        await stack.post(f"{path}/resume")
        await stack.fetch("PATCH", path, json={"max_cost_usd": 100 + number})


async def _all_finish(stack: Stack, paths: list[str]) -> None:
    ids = [path.rpartition("/")[2] for path in paths]
    async with stack.database() as database:
        left, moved_at = len(ids), time.monotonic()
        while now_left := await database.fetchval(_OPEN, ids):
            if now_left < left:
                left, moved_at = now_left, time.monotonic()
            if time.monotonic() > moved_at + STALLED_SECONDS:
                state = dict(await database.fetchrow(_STATE))
                raise RuntimeError(f"{left:,} of {len(ids):,} evaluations have stalled: {state}")
            await asyncio.sleep(0.25)
