"""Whether Redis can carry the queue. One that answers a ping may still refuse every job."""

import asyncio
from uuid import uuid4

from arq.connections import log_redis_info
from arq.constants import job_key_prefix
from redis.asyncio import Redis
from redis.exceptions import (
    AuthenticationError,
    ExecAbortError,
    NoPermissionError,
    RedisError,
    ResponseError,
)

from caseboard.errors import Unavailable

TIMEOUT_SECONDS = 2
_CLUSTER_SIGNS = ("CROSSSLOT", "CLUSTERDOWN", "MOVED", "same slot", "cluster mode")


class RedisUnusable(Unavailable):
    """It stays so until the operator changes something."""

    code = "redis_unusable"


async def check_redis(redis: Redis) -> None:
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            await _rehearse(redis)
    except AuthenticationError:
        raise RedisUnusable("Redis refused the user or the password in CASEBOARD_REDIS_URL.") from None
    except ResponseError as error:
        raise _explain(error) from None
    except (RedisError, OSError) as error:
        message = "Redis is not answering. Work is accepted, and waits."
        raise Unavailable(message, code="redis_unavailable") from error


async def refuse_unusable_redis(redis: Redis) -> None:
    """For a process that is starting. It may start while Redis is down, full or failing over."""
    try:
        await check_redis(redis)
    except RedisUnusable:
        raise
    except Unavailable:
        pass


async def _rehearse(redis: Redis) -> None:
    """Uses each kind of command that arq uses, on keys of both prefixes, and leaves nothing behind."""
    # The tags in braces put the keys in different slots of a cluster, as jobs and queues are.
    name = f"check:{uuid4().hex}"
    job, queue = f"{job_key_prefix}{name}{{a}}", f"caseboard:{name}{{b}}"
    await redis.ping()
    async with redis.pipeline() as pipeline:
        await pipeline.watch(job)
        pipeline.multi()  # type: ignore[no-untyped-call]
        pipeline.psetex(job, 1000, 1)
        pipeline.exists(job)
        pipeline.get(job)
        pipeline.incr(job)
        pipeline.expire(job, 1)
        pipeline.zadd(queue, {job: 0})
        pipeline.zrangebyscore(queue, 0, 0)
        pipeline.zscore(queue, job)
        pipeline.zcard(queue)
        pipeline.zrem(queue, job)
        pipeline.delete(job, queue)
        await pipeline.execute()
    # An arq worker begins with this, which sends INFO.
    await log_redis_info(redis, lambda _: None)


def _explain(error: ResponseError) -> Unavailable:
    said = str(error).rpartition("caused error: ")[2].rstrip(".")
    if any(sign in said for sign in _CLUSTER_SIGNS):
        return RedisUnusable(
            "Redis is in cluster mode, in which one transaction cannot change a job and its queue. "
            "Set CASEBOARD_REDIS_URL to a Redis with cluster mode off."
        )
    if isinstance(error, NoPermissionError | ExecAbortError) or "unknown command" in said:
        return RedisUnusable(
            f"Redis refused a command: {said}. Give its user `+@all -@dangerous +info ~caseboard:* ~arq:*`."
        )
    return Unavailable(f"Redis takes no jobs: {said}. Work is accepted, and waits.", code="redis_unavailable")
