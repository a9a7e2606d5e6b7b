"""One worker process, from its start to its drain."""

import asyncio
import faulthandler
import importlib
import signal
from contextlib import aclosing
from typing import Any

import structlog

from caseboard.concurrency.threads import favour_the_event_loop, longest_slice_seconds
from caseboard.execution.dispatch import withdraw_worker
from caseboard.services import Services
from caseboard.store.boards import outdate_all_boards
from caseboard.store.hosted_mark import HostedDatabase, join_storage, until_hosted
from caseboard.store.ids import new_id
from caseboard.store.queue import SHARED_QUEUE, worker_queue
from caseboard_workers.background import Background, attempt, cancel_all
from caseboard_workers.consumer import consume
from caseboard_workers.heartbeat import Heartbeat
from caseboard_workers.jobs import Jobs
from caseboard_workers.periodic_jobs import PeriodicJobs
from caseboard_workers.providers.caller import Caller
from caseboard_workers.rollout.leases import HeldLeases

STUCK_SECONDS = 120

log = structlog.get_logger()


async def work(services: Services, stop: asyncio.Event) -> None:
    """Run jobs until `stop` is set, and then drain."""
    await join_storage(services.database, local=services.settings.local)
    settings, worker_id = services.settings, new_id()

    async def withdraw() -> None:
        async with services.database.system() as db:
            await withdraw_worker(db, worker_id)

    async def outdate_boards() -> None:
        # This worker may bring a newer grader, and then the boards must say that a regrade is due.
        async with services.database.system() as db:
            await outdate_all_boards(db)

    async with (
        Caller(services.guard, settings.max_reply_bytes, services.identity) as caller,
        aclosing(Heartbeat(services, worker_id)) as heartbeat,
        Background() as background,
    ):
        jobs = Jobs(services, caller, HeldLeases(services, caller), background)
        await attempt("outdate boards", outdate_boards())
        await heartbeat.beat()
        async with asyncio.TaskGroup() as group:
            periodic = PeriodicJobs(jobs, heartbeat, worker_id).start(group)
            consumers = [
                group.create_task(consume(jobs, worker_id, queue))
                for queue in (SHARED_QUEUE, worker_queue(worker_id))
            ]
            log.info("worker ready", worker_id=worker_id, slots=settings.worker_slots)
            try:
                displaced = await _wait_to_stop(services, stop)

                # Before anything is awaited: the periodic jobs can take seconds to stop.
                jobs.leases.start_no_more_calls()
                log.info("worker draining")
                await cancel_all(periodic)
                await asyncio.gather(
                    jobs.leases.drain(settings.drain_seconds), attempt("withdraw", withdraw())
                )
            finally:
                # The group would cancel each only once, and then wait for ever for one that swallowed it.
                await cancel_all([*periodic, *consumers])
    if displaced:
        raise HostedDatabase


async def _wait_to_stop(services: Services, stop: asyncio.Event) -> bool:
    """True if this worker is in local mode, and must leave because a hosted service has started."""
    reasons: list[asyncio.Task[Any]] = [asyncio.create_task(stop.wait())]
    if services.settings.local:
        reasons.append(asyncio.create_task(until_hosted(services.database)))
    try:
        await next(asyncio.as_completed(reasons))
    finally:
        await cancel_all(reasons)
    return not stop.is_set()


async def work_until_signalled(services: Services) -> None:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for signum in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(signum, stop.set)

    def still_alive() -> None:
        # A task's code that never returns cannot be stopped. Dying frees its thread, and says where.
        faulthandler.dump_traceback_later(max(1, STUCK_SECONDS - longest_slice_seconds()), exit=True)
        loop.call_later(STUCK_SECONDS / 10, still_alive)

    still_alive()
    favour_the_event_loop()
    # Otherwise the first board would wait for it.
    loop.run_in_executor(None, importlib.import_module, "scipy.special")
    await work(services, stop)
