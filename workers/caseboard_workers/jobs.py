"""What a worker does for each job: it finds what is due in Postgres, and has the domain do it."""

import asyncio
import time
from typing import assert_never
from uuid import UUID

from caseboard.evaluations.lifecycle import follow_up
from caseboard.evaluations.webhooks.deliveries import webhooks_with_work
from caseboard.execution.contests import judge_contest
from caseboard.execution.dispatch import dispatch
from caseboard.execution.grading import grade_due, tenants_with_due_grades
from caseboard.execution.leases import unstarted_leases
from caseboard.execution.model_checks import waiting_checks
from caseboard.execution.plan import due_chunks, plan_next
from caseboard.results.leaderboards.building import build_board
from caseboard.results.leaderboards.ranges import renew_ranges
from caseboard.results.regrades.rereading import claim_due_rereads, run_reread
from caseboard.results.regrades.staging import claim_due_regrades, run_regrade
from caseboard.services import Services
from caseboard.store.boards import claim_due_boards
from caseboard.store.database import Transaction
from caseboard.store.follow_ups import due_follow_ups
from caseboard.store.jobs import (
    BuildBoards,
    CheckModels,
    DeliverWebhooks,
    Dispatch,
    FollowUp,
    Grade,
    Job,
    Plan,
    RunRegrades,
    StartLeases,
)
from caseboard_workers.background import Background, Work
from caseboard_workers.model_checks import run_check
from caseboard_workers.providers.caller import Caller
from caseboard_workers.rollout.leases import HeldLeases
from caseboard_workers.webhooks import deliver_due

LONGEST_DISPATCH_REST_SECONDS = 0.2
DISPATCH_AGAIN_SECONDS = 0.02


class Jobs:
    def __init__(
        self, services: Services, caller: Caller, leases: HeldLeases, background: Background
    ) -> None:
        self.services, self.caller, self.leases, self.background = services, caller, leases, background
        self._database = services.database

    async def run(self, job: Job) -> None:
        """Returns once what was due has been done. If it is cancelled, that work still goes on."""
        started = await asyncio.shield(self.look_for_work(job))
        # A lease lasts for as long as its run has episodes.
        if started and not isinstance(job, StartLeases):
            await asyncio.wait(started)

    def look_for_work(self, job: Job) -> asyncio.Task[list[asyncio.Task[None]] | None]:
        return self.background.start(Work(self._start_due, job))

    async def _start_due(self, job: Job) -> list[asyncio.Task[None]]:
        async with self._database.system() as db:
            due = await self._find(db, job)
        return [self.background.start(work) for work in due]

    async def _find(self, db: Transaction, job: Job) -> list[Work]:
        database, services = self._database, self.services
        match job:
            case Plan():
                rows = await due_chunks(db, job.tenant_id)
                return [
                    Work(self._plan, row.tenant_id, row.evaluation_id, row.start, behind=row.tenant_id)
                    for row in rows
                ]
            case FollowUp():
                rows = await due_follow_ups(db, job.tenant_id)
                return [
                    Work(self._follow_up, row.tenant_id, row.evaluation_id, behind=row.tenant_id)
                    for row in rows
                ]
            case StartLeases():
                rows = await unstarted_leases(db, job.worker_id)
                return [
                    Work(self.leases.run, row.id, row.tenant_id)
                    for row in rows
                    if row.id not in self.leases.running
                ]
            case Grade():
                return [
                    Work(grade_due, database, id_) for id_ in await tenants_with_due_grades(db, job.tenant_id)
                ]
            case BuildBoards():
                rows = await claim_due_boards(db, job.tenant_id)
                return [Work(self._build_board, row.id, row.tenant_id, behind=row.tenant_id) for row in rows]
            case DeliverWebhooks():
                return [
                    Work(deliver_due, services, id_) for id_ in await webhooks_with_work(db, job.tenant_id)
                ]
            case CheckModels():
                return [
                    Work(run_check, services, self.caller, id_)
                    for id_ in await waiting_checks(db, job.tenant_id)
                ]
            case RunRegrades():
                regrades, rereads = await claim_due_regrades(db), await claim_due_rereads(db)
                return [
                    *(Work(run_reread, database, *each) for each in rereads.items()),
                    *(Work(run_regrade, database, *each) for each in regrades.items()),
                ]
            case Dispatch():
                return [Work(self._dispatch)]
            case _:
                assert_never(job)

    async def _plan(self, tenant_id: UUID, evaluation_id: UUID, start: int) -> None:
        await plan_next(self._database, tenant_id, evaluation_id, start)
        self.background.start(Work(self._dispatch))

    async def _follow_up(self, tenant_id: UUID, evaluation_id: UUID) -> None:
        async with self._database.on_behalf_of(tenant_id) as db:
            has_moved = await follow_up(db, evaluation_id)
        if has_moved:
            await judge_contest(self._database, evaluation_id, tenant_id)

    async def _dispatch(self) -> None:
        started = time.monotonic()
        async with self._database.system() as db:
            is_complete = await dispatch(db, self.services.settings)
        # It reads every open run. Resting keeps its share of the worker bounded, however many there are.
        await asyncio.sleep(min(time.monotonic() - started, LONGEST_DISPATCH_REST_SECONDS))
        if not is_complete:
            await asyncio.sleep(DISPATCH_AGAIN_SECONDS)
            self.background.start(Work(self._dispatch))

    async def _build_board(self, board_id: UUID, tenant_id: UUID) -> None:
        if await build_board(self._database, board_id, tenant_id):
            self.background.start(Work(renew_ranges, self._database, board_id, tenant_id, behind=tenant_id))
