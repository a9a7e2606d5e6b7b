"""Has arq's worker run the jobs of one queue, and outlives Redis."""

import asyncio
from contextlib import suppress
from typing import Any, get_args
from uuid import UUID

import msgspec
import structlog
from arq.connections import ArqRedis
from arq.worker import Function, Worker, func
from redis.exceptions import RedisError

from caseboard.store.jobs import Job
from caseboard.store.queue import connect_redis, decode_job, encode_job
from caseboard_workers.jobs import Jobs

POLL_SECONDS = 0.025
JOBS_AT_ONCE = 100
AWAITED_SECONDS = 0.5
"""Longer work goes on without its job, since arq asks Redis about every running job at each poll."""
RECONNECT_SECONDS = 0.25
REDIS_TIMEOUT_SECONDS = 10

log = structlog.get_logger()


async def consume(jobs: Jobs, worker_id: UUID, queue: str) -> None:
    redis = connect_redis(jobs.services.settings.redis_url, socket_timeout=REDIS_TIMEOUT_SECONDS)
    was_up = True
    try:
        while True:
            try:
                await redis.ping()
                was_up = True
                await _run_worker(jobs, redis, worker_id, queue)
            except (RedisError, OSError) as error:
                if was_up:
                    log.warning("Redis is not answering", queue=queue, error=repr(error))
                was_up = False
            await asyncio.sleep(RECONNECT_SECONDS)
    finally:
        await redis.aclose(close_connection_pool=True)


async def _run_worker(jobs: Jobs, redis: ArqRedis, worker_id: UUID, queue: str) -> None:
    """Runs until Redis fails. The worker is then dropped, since it may have lost count of its jobs."""

    async def look_again(context: dict[Any, Any]) -> None:
        # Until now arq dropped any job with the same id, whose work would have to wait for the sweep.
        if job := context.get("job"):
            jobs.look_for_work(job)

    worker = Worker(
        [_function(jobs, kind) for kind in get_args(Job)],
        queue_name=queue,
        redis_pool=redis,
        handle_signals=False,
        after_job_end=look_again,  # type: ignore[arg-type]
        max_jobs=JOBS_AT_ONCE,
        poll_delay=POLL_SECONDS,
        # After a crash a job's id stays locked for this long and 10 s more.
        job_timeout=REDIS_TIMEOUT_SECONDS / 2,
        # A result that is kept would block its id too.
        keep_result=0,
        health_check_key=f"{queue}:health:{worker_id}",
        job_serializer=encode_job,
        job_deserializer=decode_job,
    )
    polling = asyncio.create_task(worker.main())
    try:
        await asyncio.wait([polling])
        polling.result()
    finally:
        # It then ends after its next poll. Cancelled in the middle of one, it would leak a connection.
        worker.burst, worker.max_burst_jobs = True, 0
        await asyncio.gather(polling, *worker.tasks.values(), return_exceptions=True)


def _function(jobs: Jobs, kind: type[Job]) -> Function:
    async def run(context: dict[Any, Any], *args: Any) -> None:
        job = context["job"] = msgspec.convert(args, kind)
        with suppress(TimeoutError):
            await asyncio.wait_for(jobs.run(job), AWAITED_SECONDS)

    return func(run, name=kind.__name__)  # type: ignore[arg-type]
