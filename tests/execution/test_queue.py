"""Workers empty the queue faster than a tenant can fill it."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager
from types import SimpleNamespace

from arq.constants import job_key_prefix
from redis.asyncio.connection import AbstractConnection

from caseboard.store.ids import new_id
from caseboard.store.jobs import RefreshStatus
from caseboard.store.queue import SHARED_QUEUE
from caseboard_workers.background import cancel_all
from caseboard_workers.consumer import Consumer
from tests.support.tenant import until


async def send_jobs(services, count):
    jobs = [RefreshStatus(new_id(), new_id()) for _ in range(count)]
    await services.queue.send([(job, SHARED_QUEUE) for job in jobs])
    return jobs


@asynccontextmanager
async def consuming(services, workers=1):
    taken = []

    async def run(job):
        taken.append(job)

    jobs = SimpleNamespace(services=services, run=run)
    tasks = [asyncio.create_task(Consumer(jobs, new_id(), SHARED_QUEUE).run()) for _ in range(workers)]
    try:
        yield taken
    finally:
        await cancel_all(tasks)


async def test_a_long_queue_is_read_in_few_round_trips(in_process, monkeypatch):
    services = (await in_process(workers=0)).services
    sent = await send_jobs(services, 1000)
    send, trips = AbstractConnection.send_packed_command, []

    async def count_trip(*arguments, **options):
        trips.append(None)
        await send(*arguments, **options)

    monkeypatch.setattr(AbstractConnection, "send_packed_command", count_trip)
    async with consuming(services) as taken:
        await until(lambda: len(taken) == len(sent))

    assert 0 < len(trips) < 50


async def test_each_job_goes_to_one_worker_and_leaves_nothing_behind(in_process):
    services = (await in_process(workers=0)).services
    sent = await send_jobs(services, 1000)

    async with consuming(services, workers=3) as taken:
        await until(lambda: set(taken) == set(sent))

    assert Counter(taken) == Counter(sent)
    assert await services.queue.redis.keys(f"{job_key_prefix}*") == []
    assert await services.queue.redis.zcard(SHARED_QUEUE) == 0


async def test_a_job_that_is_unknown_unreadable_or_expired_loses_no_other(in_process):
    services = (await in_process(workers=0)).services
    redis = services.queue.redis
    await redis.enqueue_job("from_a_later_release", _job_id="unknown", _queue_name=SHARED_QUEUE)
    await redis.set(f"{job_key_prefix}unreadable", b"\xc1")
    await redis.zadd(SHARED_QUEUE, {"unknown": 1, "unreadable": 2, "expired": 3})
    sent = await send_jobs(services, 3)

    async with consuming(services) as taken:
        await until(lambda: set(taken) == set(sent))

    assert await redis.zcard(SHARED_QUEUE) == 0
