"""What every worker does on a timer. Timers live in the process, so they keep going while Redis is down."""

import asyncio
from collections.abc import Awaitable, Callable
from uuid import UUID

from caseboard.admin.deletion.expiry import delete_expired
from caseboard.admin.deletion.removal import finish_removals, forget_abandoned_calls
from caseboard.agents.players import expire_practice
from caseboard.evaluations.stalls import find_stalls
from caseboard.evaluations.webhooks.deliveries import forget_old_deliveries
from caseboard.execution import sweep
from caseboard.execution.repricing import reprice_calls
from caseboard.store.boards import forget_new_grades
from caseboard.store.jobs import (
    BuildBoards,
    CheckModels,
    DeliverWebhooks,
    Dispatch,
    FollowUp,
    Grade,
    Plan,
    RunRegrades,
    StartLeases,
)
from caseboard.tenants.idempotency import forget_old_replies
from caseboard_workers.background import Work, attempt
from caseboard_workers.heartbeat import Heartbeat
from caseboard_workers.jobs import Jobs

SWEEP_SECONDS = 1
BOARD_SECONDS = 0.25
STALL_CHECK_SECONDS = 10
TIDY_SECONDS = 60


class PeriodicJobs:
    def __init__(self, jobs: Jobs, heartbeat: Heartbeat, worker_id: UUID) -> None:
        self._jobs = jobs
        self._database, self._settings = jobs.services.database, jobs.services.settings
        self._worker_id = worker_id
        self._heartbeat = heartbeat

    def start(self, group: asyncio.TaskGroup) -> list[asyncio.Task[None]]:
        timetable: list[tuple[float, Callable[[], Awaitable[object]]]] = [
            (min(1, self._settings.lease_seconds / 4), self._heartbeat.beat),
            (SWEEP_SECONDS, self._sweep),
            (STALL_CHECK_SECONDS, self._log_stalls),
            (SWEEP_SECONDS, lambda: finish_removals(self._database)),
            (SWEEP_SECONDS, lambda: reprice_calls(self._database)),
            (BOARD_SECONDS, self._refresh_boards),
            (TIDY_SECONDS, self._tidy),
            (TIDY_SECONDS, lambda: delete_expired(self._database)),
            (SWEEP_SECONDS, lambda: self._jobs.services.call_totals.store(self._database)),
        ]
        return [group.create_task(_every(seconds, job)) for seconds, job in timetable]

    async def _sweep(self) -> None:
        """Does every job for every tenant, which is what makes Redis safe to lose."""
        jobs, expired = self._jobs, {}
        async with self._database.system() as db:
            if self._heartbeat.may_expire_leases:
                expired = await sweep.expired_leases(db, self._worker_id, jobs.leases.running)
            await sweep.follow_up_unasked(db)
        for lease_id, tenant_id in expired.items():
            jobs.background.start(
                Work(sweep.expire_lease, self._database, lease_id, tenant_id, behind=tenant_id)
            )
        jobs.look_for_work(StartLeases(self._worker_id))
        for kind in (Plan, Dispatch, Grade, FollowUp, RunRegrades, DeliverWebhooks, CheckModels):
            jobs.look_for_work(kind())

    async def _log_stalls(self) -> None:
        async with self._database.system() as db:
            await find_stalls(db)

    async def _refresh_boards(self) -> None:
        self._jobs.look_for_work(BuildBoards())

    async def _tidy(self) -> None:
        for job in (
            sweep.begin_new_month,
            expire_practice,
            forget_old_replies,
            forget_old_deliveries,
            forget_abandoned_calls,
            forget_new_grades,
        ):
            async with self._database.system() as db:
                await job(db)


async def _every(seconds: float, job: Callable[[], Awaitable[object]]) -> None:
    while True:
        await attempt(job.__name__, job())
        await asyncio.sleep(seconds)
