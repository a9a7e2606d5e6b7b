"""Runs one evaluation in peace and one through the faults, on an embedded stack."""

import asyncio
import itertools
import random
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import httpx

from benchmarks.chaos.audit import Findings, Strike, audit
from benchmarks.chaos.faults import FAULTS, LEASE, Target
from benchmarks.chaos.provider import CALM, PRICED, STORMY, Script
from caseboard.local.home import prepare_home
from caseboard.local.stack import running_stack
from caseboard.store.database import Database, DatabaseUnavailable, create_engine
from caseboard.store.queue import Queue
from caseboard.tasks.builtin.suites import STANDARD_TASK_IDS
from tests.support.fake_provider import FakeProvider
from tests.support.tenant import Tenant, until

CALL_TIMEOUT_SECONDS = 5


async def run_campaign(
    episodes: int,
    faults: int,
    seed: int,
    on_strike: Callable[[Strike], None] = lambda strike: None,
    workers: int = 2,
) -> Findings:
    dice, seeds = random.Random(seed), episodes // len(STANDARD_TASK_IDS)
    script = Script(seeds, random.Random(seed))
    async with AsyncExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="caseboard-chaos-")))
        folder.chmod(0o711)
        stack = cleanup.enter_context(running_stack(prepare_home(folder / "home"), port=0, workers=workers))
        postgres, redis = (part.url for part in stack.parts[:2])  # type: ignore[attr-defined]
        database = Database(create_engine(postgres), Queue(redis))
        cleanup.push_async_callback(database.engine.dispose)
        cleanup.push_async_callback(database.queue.close)
        provider = await cleanup.enter_async_context(FakeProvider(script))
        tenant = await cleanup.enter_async_context(Tenant(stack.server.url, stack.server.api_key))

        await tenant.add_model(provider, CALM, max_concurrency=256, **PRICED)
        calm = await _finished(tenant, await tenant.submit(CALM, tasks=STANDARD_TASK_IDS, seeds=seeds))
        provider.requests.clear()
        # Fewer calls than this would not be spread over every worker.
        concurrency = 16 * max(2, workers)
        await tenant.add_model(
            provider, STORMY, max_concurrency=concurrency, timeout_seconds=CALL_TIMEOUT_SECONDS, **PRICED
        )
        stormy_id = await tenant.submit(STORMY, tasks=STANDARD_TASK_IDS, seeds=seeds)

        kinds = list(itertools.islice(itertools.cycle(FAULTS), faults))
        dice.shuffle(kinds)
        watch, target, strikes = (
            _Watch(database, tenant, stormy_id),
            Target(stack, database.queue, script, dice),
            [],
        )
        for number, kind in enumerate(kinds):
            script.slow = False
            await watch.progress(0.7 * episodes * number / faults)
            script.slow = True
            await watch.all_busy(workers)
            await asyncio.sleep(dice.uniform(0, 1))
            async with FAULTS[kind](target) as struck:
                await watch.recovery()
            strikes.append(Strike(kind, struck, time.monotonic() - struck))
            on_strike(strikes[-1])
        script.slow = False
        stormy = await _finished(tenant, stormy_id)
        return await audit(database, tenant, script, provider.requests, calm, stormy, strikes)


async def _finished(tenant: Tenant, evaluation_id: str) -> dict[str, Any]:
    """Waits for as long as it keeps moving."""
    state: dict[str, Any] = await tenant.evaluation(evaluation_id)
    while state["status"] in ("queued", "running"):
        before = state["counts"], state["status"]
        state = await tenant.wait(
            evaluation_id, lambda now, before=before: (now["counts"], now["status"]) != before
        )
        await asyncio.sleep(0.2)
    return state


class _Watch:
    def __init__(self, database: Database, tenant: Tenant, evaluation_id: str) -> None:
        self._database, self._tenant, self._id = database, tenant, evaluation_id

    async def progress(self, graded: float) -> None:
        await self._until(lambda: self._running_past(graded))

    async def all_busy(self, workers: int) -> None:
        await self._holds(
            "SELECT count(DISTINCT worker_id) = :workers FROM leases WHERE started AND slots > 0",
            workers=workers,
        )

    async def recovery(self) -> None:
        """Every lease is renewed or taken over, a call made after that is graded, and the API answers."""
        began = await self._holds("SELECT now()")
        await self._holds("SELECT NOT EXISTS (SELECT FROM leases WHERE expires_at < :at)", at=began + LEASE)
        renewed = await self._holds("SELECT now()")
        await self._holds(
            """
            SELECT EXISTS (
                SELECT FROM submissions AS s JOIN grades USING (episode_id)
                WHERE s.created_at - make_interval(secs => latency_ms / 1000.0) > :renewed
            )
            """,
            renewed=renewed,
        )
        await self.progress(0)

    async def _running_past(self, graded: float) -> bool:
        response = await self._tenant.get(f"/v1/evaluations/{self._id}")
        if response.status_code == 503:
            return False
        state = response.json()
        if state["status"] not in ("queued", "running"):
            raise RuntimeError(f"The evaluation stopped before the last fault: {state}")
        return bool(state["counts"]["graded"] >= graded)

    async def _holds(self, sql: str, **params: Any) -> Any:
        async def ask() -> Any:
            async with self._database.system() as db:
                return await db.value(sql, **params)

        return await self._until(ask)

    async def _until(self, ask: Callable[[], Awaitable[Any]]) -> Any:
        async def patiently() -> Any:
            try:
                return await ask()
            except (DatabaseUnavailable, httpx.TransportError):
                return None

        return await until(patiently)
