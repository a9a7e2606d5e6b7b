"""Jobs go through arq's own queue and worker, and a burst of them neither fills it nor is lost."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

from arq.constants import job_key_prefix

from caseboard.store.ids import new_id
from caseboard.store.jobs import FollowUp, Plan
from caseboard.store.queue import SHARED_QUEUE
from caseboard_workers import consumer, periodic_jobs
from caseboard_workers.background import cancel_all
from caseboard_workers.consumer import consume
from tests.support.tenant import until


@asynccontextmanager
async def consuming(services, workers=1, held=()):
    """Notes the jobs that are run and those that are looked at again. The `held` ones wait for `release`."""
    seen = SimpleNamespace(ran=[], looked_again=[], release=asyncio.Event())

    async def run(job):
        seen.ran.append(job)
        if job in held:
            await seen.release.wait()

    jobs = SimpleNamespace(services=services, run=run, look_for_work=seen.looked_again.append)
    tasks = [asyncio.create_task(consume(jobs, new_id(), SHARED_QUEUE)) for _ in range(workers)]
    try:
        yield seen
    finally:
        seen.release.set()
        await cancel_all(tasks)


async def is_empty(services):
    return await services.queue.redis.zcard(SHARED_QUEUE) == 0


async def test_a_burst_of_evaluations_queues_one_job_for_each_tenant(in_process):
    deployment = await in_process(workers=0)
    heavy, light = await deployment.tenant(), await deployment.tenant()

    for seed in range(10):
        await heavy.submit("baseline/naive", seeds=[seed])
    await light.submit("baseline/naive")

    queued = await deployment.services.queue.redis.queued_jobs(queue_name=SHARED_QUEUE)
    assert [(job.function, list(job.args)) for job in queued] == [
        ("Plan", [str(heavy.id)]),
        ("Plan", [str(light.id)]),
    ]


async def test_an_evaluation_is_carried_to_its_board_by_jobs_alone(in_process, monkeypatch):
    monkeypatch.setattr(periodic_jobs, "SWEEP_SECONDS", 3600)
    monkeypatch.setattr(periodic_jobs, "BOARD_SECONDS", 3600)
    tenant = await (await in_process()).tenant()

    for task in ("task_1_easy", "claim_investigation") * 3:
        evaluation = await tenant.evaluate("baseline/rules", tasks=[task], seeds=3)
        board = await tenant.read(f"/v1/evaluations/{evaluation['id']}/leaderboard")
        assert (evaluation["status"], board["entries"][0]["score"]) == ("completed", 1)


async def test_each_job_goes_to_one_worker_and_leaves_nothing_behind(in_process):
    services = (await in_process(workers=0)).services
    sent = [FollowUp(new_id()) for _ in range(100)]
    for job in sent:
        await services.queue.send([job])

    async with consuming(services, workers=3) as seen:
        await until(lambda: len(seen.looked_again) == len(sent))

    assert sorted(seen.ran, key=str) == sorted(sent, key=str)
    assert await services.queue.redis.keys("arq:*") == []
    assert await is_empty(services)


async def test_the_work_of_a_job_sent_while_its_like_runs_is_looked_for(in_process, monkeypatch):
    monkeypatch.setattr(consumer, "AWAITED_SECONDS", 3600)
    services, job = (await in_process(workers=0)).services, Plan(new_id())

    async with consuming(services, held=[job]) as seen:
        await services.queue.send([job])
        await until(lambda: seen.ran)
        await services.queue.send([job])
        assert not seen.looked_again
        seen.release.set()
        await until(lambda: seen.looked_again)

    assert (seen.ran, seen.looked_again) == ([job], [job])


async def test_long_work_frees_its_jobs_id(in_process):
    services, job = (await in_process(workers=0)).services, Plan(new_id())

    async with consuming(services, held=[job]) as seen:
        await services.queue.send([job])
        await until(lambda: seen.looked_again)
        await services.queue.send([job])
        await until(lambda: len(seen.ran) == 2)


async def test_a_job_that_is_unknown_unreadable_or_expired_loses_no_other(in_process):
    services, job = (await in_process(workers=0)).services, Plan(new_id())
    redis = services.queue.redis
    await redis.enqueue_job("from_a_later_release", _job_id="unknown", _queue_name=SHARED_QUEUE)
    await redis.set(f"{job_key_prefix}unreadable", b"\xc1")
    await redis.zadd(SHARED_QUEUE, {"unknown": 1, "unreadable": 2, "expired": 3})
    await services.queue.send([job])

    async with consuming(services) as seen:
        await until(lambda: is_empty(services))

    assert seen.ran == [job]
