"""A lease's life. Each round is one transaction, which stores graded replies and is granted more calls.

Memory changes only after a commit, so a round that fails is simply played again.
"""

import asyncio
import time
from collections.abc import Sequence
from typing import NamedTuple

import structlog

from caseboard.concurrency.limiter import FairLimiter
from caseboard.episodes.errors import Fault
from caseboard.episodes.transitions import Stored, count_graded, mark_errored
from caseboard.execution.admission import LONGEST_WAIT_SECONDS, Admission, Load, admit
from caseboard.execution.calls import reconcile_late_calls, store_failed_calls
from caseboard.execution.grading import Replier
from caseboard.execution.kept_replies import retire_kept_replies
from caseboard.execution.leases import (
    Lease,
    end_lease,
    open_calls,
    pause_failing_run,
    release_episodes,
    renew_lease,
)
from caseboard.execution.ledger import settle
from caseboard.execution.unread_replies import store_replies
from caseboard.services import Services
from caseboard.store.database import DatabaseUnavailable, Transaction
from caseboard.tenants.spend import lock_spending
from caseboard_workers.rollout.claimed_episodes import ActiveEpisode, ClaimedEpisodes
from caseboard_workers.rollout.in_flight_calls import FinishedCall, InFlightCalls
from caseboard_workers.rollout.memory import Memory
from caseboard_workers.rollout.players import Player
from caseboard_workers.rollout.preparer import Preparer
from caseboard_workers.rollout.retries import Retries

# How long a reply waits for others to share its transaction.
LINGER_SECONDS = 0.005
DATABASE_RETRY_SECONDS = 0.2

log = structlog.get_logger()


class _Exchange(NamedTuple):
    claimed: list[ActiveEpisode]
    released: bool
    admission: Admission
    refused: bool


class Rollout:
    def __init__(
        self,
        services: Services,
        lease: Lease,
        player: Player,
        model: Replier,
        retries: Retries,
        slots: FairLimiter,
        memory: Memory,
    ) -> None:
        self._database, self._settings = services.database, services.settings
        self._lease, self._retries, self._worker_slots = lease, retries, slots
        self._model = model
        self._totals = services.call_totals
        self._claimed = ClaimedEpisodes(lease)
        self._calls = InFlightCalls(
            lease.tenant_id, player, retries, memory, lambda: slots.give_back(lease.tenant_id)
        )
        self._preparer = Preparer(services.database, self._claimed, player, memory)
        self._faults: list[Fault] = []
        self._slots = self._borrowed = 0
        self._closing = self._abandoned = self._lost = self._unsure = False

    def drain(self) -> None:
        """Start no more calls."""
        self._closing = True
        self._calls.wake()

    def abandon(self) -> None:
        """Stop waiting for the calls in flight. What has finished is still stored."""
        self._abandoned = True
        self._calls.abort()
        self.drain()

    async def run(self) -> None:
        try:
            while True:
                try:
                    if await self._step():
                        return
                except DatabaseUnavailable:
                    if not self._unsure:
                        log.warning(
                            "holding replies until Postgres answers", replies=len(self._calls.finished)
                        )
                    self._unsure = True
                    await asyncio.sleep(DATABASE_RETRY_SECONDS)
        finally:
            self._calls.close()
            self._preparer.close()

    async def _step(self) -> bool:
        """Whether the lease is over."""
        if self._lost:
            return await self._reconcile_late_calls()
        rest_seconds = await self._round()
        if self._lost:
            log.warning("lease lost", calls=len(self._calls.in_flight) + len(self._calls.finished))
        elif not self._claimed.held or (self._abandoned and not self._calls.finished):
            self._closing = True
            async with self._database.on_behalf_of(self._lease.tenant_id) as db:
                await end_lease(db, self._lease.id)
            return True
        else:
            await self._prepare()
            await self._calls.wait(min(rest_seconds, self._claimed.seconds_until_due()))
            if self._calls.finished:
                await self._calls.wait(LINGER_SECONDS, enough=self._slots // 2)
            await self._prepare()
        return False

    async def _prepare(self) -> None:
        self._claimed.wake_due()
        if not self._closing:
            self._faults += await self._preparer.prepare(self._slots, idle=not self._calls.in_flight)

    async def _round(self) -> float:
        """Returns how long the next round can wait, if no call ends."""
        claimed, tenant_id = self._claimed, self._lease.tenant_id
        await self._calls.judge(self._model)
        finished = self._calls.next_to_store()
        try:
            async with self._database.on_behalf_of(self._lease.tenant_id) as db:
                began = time.monotonic()
                done = await self._exchange(db, finished)
            if done is None:
                self._lost = True
                return 0
            if time.monotonic() - began > self._settings.lease_seconds:
                # Another worker may have these episodes by now, so the grant is not to be used.
                raise DatabaseUnavailable("The round outlasted its lease.")
            for reserved in done.admission.reserved:
                self._calls.start(claimed.ready.popleft(), reserved, done.admission.now)
                self._borrowed -= 1
        finally:
            self._worker_slots.give_back(tenant_id, self._borrowed)
            self._borrowed = 0
        if done.released:
            claimed.drop_waiting()
        self._forget_stored(finished)
        claimed.add(done.claimed)
        # An episode's next step is due at once, and the wait below must know that it can start.
        claimed.wake_due()
        self._unsure = False
        self._closing |= done.admission.stopped

        if done.refused and not self._closing:
            return done.admission.wait_seconds
        can_start = len(self._calls.in_flight) < self._slots and bool(
            claimed.ready and (claimed.ready[0].prepared or not self._preparer.is_full)
        )
        has_work = claimed.waiting() if self._closing else can_start
        return 0 if has_work else min(LONGEST_WAIT_SECONDS, self._settings.lease_seconds / 4)

    async def _exchange(self, db: Transaction, finished: Sequence[FinishedCall]) -> _Exchange | None:
        claimed, lease = self._claimed, self._lease
        slots = await renew_lease(db, lease, self._settings.lease_seconds)
        if slots is None:
            return None
        self._slots = slots
        in_flight = self._calls.open_besides(finished)
        pause = self._retries.pause
        closing = self._closing or not slots or pause is not None
        unstored = finished
        if self._unsure:
            # A round that seemed to fail may have stored some of them.
            still_open = await open_calls(db, lease)
            unstored = [each for each in finished if each.episode.id in still_open]
        stored = await self._store(db, unstored)
        new = []
        if closing:
            attempts = {episode.id: episode.attempts for episode in claimed.waiting()}
            await release_episodes(db, lease, claimed.held.keys() - attempts.keys(), attempts)
        else:
            leaving = len(self._faults) + sum(each.again_after_seconds is None for each in finished)
            new = await claimed.claim(db, slots, leaving)

        await lock_spending(db, lease.tenant_id)
        await count_graded(db, stored.graded)
        if finished:
            replied = any(each.call.submission for each in finished)
            await settle(db, lease.account, [each.call.bill for each in unstored], replied=replied)
        await mark_errored(db, self._faults + [each.fault for each in finished if each.fault])
        # A retired lease's failures may come from a key that has since been replaced.
        if pause and slots:
            await pause_failing_run(db, lease, *pause)
        requests = claimed.next_requests(0 if closing else slots - len(in_flight))
        # An idle lease gets a slot if any is free, so that its tenant's other leases cannot starve it.
        least = int(not in_flight)
        self._borrowed = self._worker_slots.take_now(lease.tenant_id, len(requests), at_least=least)
        overrun = max((each.overrun for each in finished if each.overrun), default=None)
        load = Load(in_flight, [each.pace for each in finished], closing, overrun)
        admission = await admit(db, self._settings, lease, load, requests[: self._borrowed])
        return _Exchange(new, closing, admission, refused=len(admission.reserved) < len(requests))

    async def _store(self, db: Transaction, finished: Sequence[FinishedCall]) -> Stored:
        calls = [each.call for each in finished]
        submissions = [call.submission for call in calls if call.submission]
        stored = await store_replies(db, submissions, [each.grade for each in finished if each.grade])
        await store_failed_calls(db, self._lease.tenant_id, [call for call in calls if not call.submission])
        await retire_kept_replies(db, self._lease.tenant_id, calls)
        return stored

    def _forget_stored(self, finished: Sequence[FinishedCall]) -> None:
        self._calls.forget(finished)
        for each in finished:
            if each.call.bill.spend.calls:
                self._totals.count(each.call)
            if each.again_after_seconds is None:
                del self._claimed.held[each.episode.id]
            else:
                self._claimed.play_again(each.episode, each.again_after_seconds)
        for fault in self._faults:
            del self._claimed.held[fault.episode_id]
        self._faults.clear()

    async def _reconcile_late_calls(self) -> bool:
        """Others have the episodes now, but these calls still cost money."""
        if finished := self._calls.next_to_store():
            async with self._database.on_behalf_of(self._lease.tenant_id) as db:
                await reconcile_late_calls(
                    db, self._lease.id, self._lease.account, [each.call for each in finished]
                )
            self._calls.forget(finished)
        if not self._calls.finished and (self._abandoned or not self._calls.in_flight):
            return True
        await self._calls.wait(LONGEST_WAIT_SECONDS)
        return False
