import pytest

from tests.support.gate import Gate
from tests.support.tenant import until


@pytest.fixture
async def under_way(tenant, provider):
    """An evaluation of 50 episodes with 4 calls in flight."""
    provider.respond = Gate()
    await tenant.add_model(provider, max_concurrency=4)
    evaluation_id = await tenant.submit("fake", seeds=50)
    await until(lambda: provider.in_flight == 4)
    return evaluation_id


async def stop(shared, tenant, provider, evaluation_id, how):
    answer = await tenant.created(f"/v1/evaluations/{evaluation_id}/{how}")
    provider.respond.open()
    await until(lambda: shared.value("SELECT count(*) = 0 FROM batches WHERE tenant_id = :id", id=tenant.id))
    return answer["status"], await tenant.wait(evaluation_id, lambda state: state["counts"]["graded"] == 4)


async def test_pausing_starts_no_call_keeps_those_in_flight_and_resumes(shared, tenant, provider, under_way):
    at_once, paused = await stop(shared, tenant, provider, under_way, "pause")

    assert (at_once, paused["status"], len(provider.requests)) == ("paused", "paused", 4)
    await tenant.created(f"/v1/evaluations/{under_way}/resume")
    assert ((await tenant.wait(under_way))["status"], len(provider.requests)) == ("completed", 50)


async def test_cancelling_keeps_what_was_paid_for_and_is_final(shared, tenant, provider, under_way):
    at_once, cancelled = await stop(shared, tenant, provider, under_way, "cancel")

    assert (at_once, cancelled["status"], len(provider.requests)) == ("cancelled", "cancelled", 4)
    assert (cancelled["counts"]["cancelled"], cancelled["counts"]["pending"]) == (46, 0)
    assert [row["status"] for row in await tenant.episodes(status="cancelled")] == ["cancelled"] * 46
    assert await tenant.episodes(status="pending") == []
    assert (await tenant.board(under_way))["fake"]["episodes"] == 4
    assert (await tenant.post(f"/v1/evaluations/{under_way}/resume")).status_code == 409


async def test_a_finished_evaluation_cannot_be_paused_or_cancelled(tenant):
    path = f"/v1/evaluations/{(await tenant.evaluate('baseline/rules'))['id']}"

    assert [(await tenant.post(f"{path}/{how}")).status_code for how in ("pause", "cancel")] == [409, 409]
    assert (await tenant.created(f"{path}/resume"))["status"] == "completed"


async def test_a_changed_limit_reaches_a_running_evaluation(tenant, provider, under_way):
    await tenant.patch("/v1/models/fake", json={"max_concurrency": 10})

    await until(lambda: provider.in_flight == 10)
    provider.respond.open()
    assert ((await tenant.wait(under_way))["status"], len(provider.requests)) == ("completed", 50)


async def test_one_slow_call_holds_up_nothing_else(tenant, provider):
    gate = Gate()
    provider.respond = lambda request: gate(request) if request.number == 1 else "{}"
    await tenant.add_model(provider, max_concurrency=2)

    state = await tenant.wait(
        await tenant.submit("fake", seeds=40), lambda state: state["counts"]["graded"] == 39
    )

    assert (state["status"], provider.in_flight) == ("running", 1)
