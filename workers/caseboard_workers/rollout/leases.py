"""The leases that one worker is running."""

import asyncio
from uuid import UUID

import structlog
from sqlalchemy import select, update

from caseboard.concurrency.limiter import FairLimiter
from caseboard.concurrency.threads import in_thread
from caseboard.errors import CaseboardError
from caseboard.evaluations.runs import pause_run
from caseboard.execution.allocation import TENANT_SHARE
from caseboard.execution.grading import Replier
from caseboard.execution.leases import Lease, end_lease, start_lease
from caseboard.execution.plan import repeated_tasks
from caseboard.services import Services
from caseboard.store.database import DatabaseUnavailable
from caseboard.store.rows import ModelRow
from caseboard.store.tables.evaluations import runs
from caseboard.store.tables.models import model_revisions
from caseboard_workers.providers.caller import Caller
from caseboard_workers.rollout.agent_player import AgentPlayer, track_record
from caseboard_workers.rollout.loop import Rollout
from caseboard_workers.rollout.memory import Memory
from caseboard_workers.rollout.players import BaselinePlayer, ModelPlayer, Player
from caseboard_workers.rollout.retries import Retries

# How long a draining worker waits for Postgres to take the replies that it holds.
LAST_WRITE_SECONDS = 10

log = structlog.get_logger()


class HeldLeases:
    def __init__(self, services: Services, caller: Caller) -> None:
        self._services = services
        self._caller = caller
        self._slots = FairLimiter(services.settings.worker_slots, share=TENANT_SHARE)
        self._memory = Memory()
        self._rollouts: dict[asyncio.Task[object], Rollout] = {}
        self._draining = False
        self.running: set[UUID] = set()

    async def run(self, lease_id: UUID, tenant_id: UUID) -> None:
        self.running.add(lease_id)
        try:
            await self._run(lease_id, tenant_id)
        finally:
            self.running.remove(lease_id)

    async def _run(self, lease_id: UUID, tenant_id: UUID) -> None:
        async with self._services.database.on_behalf_of(tenant_id) as db:
            lease = None if self._draining else await start_lease(db, lease_id)
            if lease is None:
                return
            model = await db.one_as(
                ModelRow, select(model_revisions).where(model_revisions.c.id == lease.revision_id)
            )
        structlog.contextvars.bind_contextvars(evaluation_id=lease.evaluation_id, lease_id=lease.id)
        task = asyncio.current_task()
        assert task is not None
        try:
            rollout = self._rollouts[task] = await self._set_up(lease, model)
            if self._draining:
                rollout.drain()
            await rollout.run()
        except DatabaseUnavailable:
            raise
        except Exception as error:
            log.exception("lease failed")
            async with self._services.database.on_behalf_of(lease.tenant_id) as db:
                await end_lease(db, lease.id, crashed=task in self._rollouts)
                if task not in self._rollouts:
                    known = isinstance(error, CaseboardError)
                    reason = (
                        str(error) if known else "A worker could not set this model up. Its log says why."
                    )
                    await pause_run(db, lease.run_id, "setup_failed", reason)
        finally:
            self._rollouts.pop(task, None)

    def start_no_more_calls(self) -> None:
        self._draining = True
        for rollout in self._rollouts.values():
            rollout.drain()

    async def drain(self, seconds: float) -> None:
        """Give calls in flight this long to end."""
        self.start_no_more_calls()
        await self._wait(seconds)
        for rollout in self._rollouts.values():
            rollout.abandon()
        await self._wait(LAST_WRITE_SECONDS)

    async def _wait(self, seconds: float) -> None:
        if self._rollouts:
            await asyncio.wait(self._rollouts, timeout=seconds)

    async def _set_up(self, lease: Lease, model: ModelRow) -> Rollout:
        services, has_replied = self._services, False
        player: Player
        if model.provider == "baseline":
            assert model.model is not None
            player = BaselinePlayer(model.model)
        else:
            player = await self._remote_player(lease, model)
            async with services.database.on_behalf_of(lease.tenant_id) as db:
                has_replied = await db.value(
                    update(runs)
                    .where(runs.c.id == lease.run_id)
                    .values(price=player.price)
                    .returning(runs.c.last_reply_at.is_not(None))
                )
        retries = Retries(services.settings, has_replied)
        return Rollout(services, lease, player, Replier.of(model), retries, self._slots, self._memory)

    async def _remote_player(self, lease: Lease, model: ModelRow) -> Player:
        services = self._services
        async with services.database.on_behalf_of(lease.tenant_id) as db:
            if model.http:
                return AgentPlayer(services, self._caller, model, await track_record(db, lease))
            repeated = await repeated_tasks(db, lease.run_id)
        # The first look-up loads the whole price list.
        return await in_thread(ModelPlayer, services, self._caller, model, repeated)
