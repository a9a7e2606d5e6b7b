"""However much one tenant asks for, queues stay bounded and another tenant's work goes on."""

import asyncio
from uuid import UUID

from caseboard.execution import dispatch as dispatching
from caseboard.execution import model_checks
from caseboard.execution.dispatch import announce_worker, dispatch
from caseboard.execution.plan import plan_chunk
from caseboard.results.leaderboards import building
from caseboard.store.ids import new_id
from caseboard.store.locks import Lock
from caseboard.store.queue import worker_queue
from caseboard.tenants.spend import lock_spending
from caseboard_workers.background import AT_ONCE_EACH, Background, Work
from tests.support.gate import Gate
from tests.support.tenant import until


async def planned(deployment, tenant, count, model="baseline/naive"):
    for seed in range(count):
        evaluation_id = await tenant.submit(model, seeds=[seed])
        async with deployment.services.database.system() as db:
            await plan_chunk(db, UUID(evaluation_id), 0)


async def test_dispatch_sends_a_worker_one_job_and_a_bounded_number_of_each_tenants_leases(
    in_process, provider, monkeypatch
):
    monkeypatch.setattr(dispatching, "RUNS_EACH", 3)
    deployment, worker_id = await in_process(workers=0, lease_seconds=100), new_id()
    services, heavy, light = deployment.services, await deployment.tenant(), await deployment.tenant()
    await heavy.add_model(provider)
    await planned(deployment, heavy, 5)
    await planned(deployment, heavy, 1, "fake")
    await planned(deployment, light, 1)

    for _ in range(5):
        async with services.database.system() as db:
            await announce_worker(db, services.settings, worker_id, None)
            await dispatch(db, services.settings)

    leases = await deployment.rows("SELECT tenant_id, endpoint_id FROM leases")
    assert sorted((row.tenant_id == light.id, bool(row.endpoint_id)) for row in leases) == [
        (False, False),
        (False, False),
        (False, True),
        (True, False),
    ]
    assert await services.queue.redis.zcard(worker_queue(worker_id)) == 1


async def test_a_dispatch_leaves_its_work_to_one_that_is_already_waiting(in_process):
    deployment = await in_process(workers=0, lease_seconds=100)
    services, tenant = deployment.services, await deployment.tenant()
    async with services.database.system() as db:
        await announce_worker(db, services.settings, new_id(), None)

    async def dispatch_now():
        async with services.database.system() as db:
            await dispatch(db, services.settings)

    async with services.database.system() as db:
        await db.lock(Lock.DISPATCH)
        assert not await db.is_awaited(Lock.DISPATCH)
        waiting = asyncio.create_task(dispatch_now())
        await until(lambda: db.is_awaited(Lock.DISPATCH))
        await planned(deployment, tenant, 1)
        await until(asyncio.create_task(dispatch_now()).done)
    await waiting

    assert await deployment.value("SELECT count(*) FROM leases") == 1


async def test_work_is_found_in_postgres_when_no_job_ever_arrives(in_process, monkeypatch):
    deployment = await in_process(workers=0)
    tenant = await deployment.tenant()
    evaluation_id = await tenant.submit("baseline/rules", tasks=["task_1_easy", "claim_investigation"])
    await deployment.services.queue.redis.flushdb()

    async def lose(jobs):
        pass

    async def ended():
        return (await tenant.evaluation(evaluation_id))["status"] == "completed"

    monkeypatch.setattr(deployment.services.queue, "send", lose)
    deployment.start_worker()

    await until(ended)


async def test_work_waits_only_behind_its_own_tenant_and_is_held_once():
    heavy, light, opened, done = new_id(), new_id(), asyncio.Event(), []

    async def work(name):
        if name != "light":
            await opened.wait()
        done.append(name)

    async with Background() as background:
        for _ in range(10):
            for number in range(20):
                background.start(Work(work, number, behind=heavy))
            await asyncio.sleep(0)
        background.start(Work(work, "light", behind=light))
        await until(lambda: done == ["light"])
        opened.set()
        await until(lambda: not background._runs.tasks)

    # Those that were running when they were asked for again run once more.
    assert len(done) == 1 + 20 + AT_ONCE_EACH


async def test_a_tenant_whose_rounds_are_blocked_holds_up_neither_others_nor_the_heartbeat(
    in_process, provider
):
    deployment = await in_process(database_connections=6, lease_seconds=100)
    heavy, light = await deployment.tenant(), await deployment.tenant()
    provider.respond = gate = Gate()
    await heavy.add_model(provider, max_concurrency=32)
    ids = [await heavy.submit("fake", seeds=1) for _ in range(8)]
    await until(lambda: len(provider.requests) == 8)
    waiting = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"

    async with deployment.services.database.system() as db:
        await lock_spending(db, heavy.id)
        gate.open()
        await until(lambda: db.value(waiting))
        # Dispatch now wants to take the slots of leases whose rows are locked.
        for each in ids:
            await heavy.created(f"/v1/evaluations/{each}/cancel")

        assert (await light.evaluate("baseline/rules"))["status"] == "completed"


async def test_a_tenant_whose_boards_are_slow_leaves_connections_for_others(in_process, monkeypatch):
    deployment = await in_process(database_connections=AT_ONCE_EACH, lease_seconds=100)
    heavy, light = await deployment.tenant(), await deployment.tenant()
    find_scopes, opened, stuck = building.find_scopes, asyncio.Event(), []

    async def find_slowly(db, tenant_id, evaluation_id):
        if tenant_id == heavy.id:
            stuck.append(evaluation_id)
            await opened.wait()
        return await find_scopes(db, tenant_id, evaluation_id)

    monkeypatch.setattr(building, "find_scopes", find_slowly)
    try:
        for seed in range(AT_ONCE_EACH):
            await heavy.evaluate("baseline/naive", seeds=[seed])
        await until(lambda: stuck)

        assert (await light.evaluate("baseline/rules"))["status"] == "completed"
    finally:
        opened.set()


async def test_the_heartbeat_goes_on_while_every_connection_is_taken(in_process):
    deployment = await in_process(database_connections=2, lease_seconds=100)
    await until(lambda: deployment.value("SELECT count(*) FROM workers"))
    database = deployment.services.database

    async with database.system() as db, database.system():
        before = await db.value("SELECT expires_at FROM workers")
        await until(lambda: db.value("SELECT expires_at > :before FROM workers", before=before))


async def test_a_tenant_has_a_bounded_number_of_model_checks_under_way(in_process, provider, monkeypatch):
    monkeypatch.setattr(model_checks, "CHECKS_EACH", 2)
    provider.respond = gate = Gate()
    here = await in_process()
    tenant, other = await here.tenant(), await here.tenant()
    for each in (tenant, other):
        await each.add_model(provider)

    def check(client):
        return asyncio.create_task(client.post("/v1/model-checks", json={"model": "fake"}))

    checks = [check(tenant) for _ in range(5)]
    await until(lambda: sum(each.done() for each in checks) == 3)
    checks.append(check(other))
    await until(lambda: len(provider.requests) == 3)
    gate.open()

    replies = await asyncio.gather(*checks)
    assert sorted(each.status_code for each in replies[:5]) == [200, 200, 429, 429, 429]
    assert (replies[5].status_code, (await check(tenant)).status_code) == (200, 200)
