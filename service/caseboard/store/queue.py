"""Sends jobs to arq. Losing one is harmless: the sweep finds its work in Postgres."""

import asyncio
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

import msgspec
import structlog
from arq.connections import ArqRedis
from redis.asyncio import ConnectionPool, SSLConnection
from redis.exceptions import RedisError

from caseboard.errors import Invalid
from caseboard.store.jobs import Job, StartLeases
from caseboard.tls import with_usual_trust

SHARED_QUEUE = "caseboard:jobs"
SEND_TIMEOUT_SECONDS = 1
JOB_LIFETIME_SECONDS = 60
# arq leaves a job alone until its time has come by the worker's clock, which may be behind ours.
CLOCK_SKEW = timedelta(minutes=1)

log = structlog.get_logger()
encode_job = msgspec.msgpack.Encoder(enc_hook=repr).encode
decode_job = msgspec.msgpack.decode


def worker_queue(worker_id: UUID) -> str:
    return f"caseboard:worker:{worker_id}"


class _SecureConnection(SSLConnection):
    async def connect(self) -> None:
        if not self.is_connected:
            # redis-py takes no context, but keeps the one that it makes from the URL.
            with_usual_trust(self.ssl_context.get())
        await super().connect()  # type: ignore[no-untyped-call]


def connect_redis(url: str, **options: Any) -> ArqRedis:
    try:
        pool = ConnectionPool.from_url(url, **options)
    except ValueError:
        message = "CASEBOARD_REDIS_URL must be a redis://, rediss:// or unix:// URL."
        raise Invalid(message, code="bad_settings") from None
    if pool.connection_class is SSLConnection:
        pool.connection_class = _SecureConnection
    return ArqRedis(pool, job_serializer=encode_job, job_deserializer=decode_job)


class Queue:
    def __init__(self, redis_url: str) -> None:
        # A send that is cancelled still talks to Redis as it tidies up, so the socket needs its own limit.
        self.redis = connect_redis(redis_url, socket_timeout=2 * SEND_TIMEOUT_SECONDS)

    async def send(self, jobs: Collection[Job]) -> None:
        """Enqueues each job, unless its like is queued or running. Redis being down refuses no work."""
        try:
            async with asyncio.timeout(SEND_TIMEOUT_SECONDS):
                for job in jobs:
                    name, arguments = type(job).__name__, msgspec.structs.astuple(job)
                    await self.redis.enqueue_job(
                        name,
                        *arguments,
                        _job_id=":".join(map(str, ("caseboard", name, *arguments))),
                        _queue_name=worker_queue(job.worker_id)
                        if isinstance(job, StartLeases)
                        else SHARED_QUEUE,
                        _defer_until=datetime.now(UTC) - CLOCK_SKEW,
                        _expires=JOB_LIFETIME_SECONDS,
                    )
        except (RedisError, OSError) as error:
            log.warning("jobs left to the sweep", jobs=len(jobs), error=repr(error))

    async def close(self) -> None:
        await self.redis.aclose(close_connection_pool=True)
