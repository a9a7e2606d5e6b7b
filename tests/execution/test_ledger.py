"""What is charged when a provider or a worker does not behave as the reservation assumed."""

import pytest

from tests.support.fake_provider import Answer
from tests.support.gate import Gate
from tests.support.interrupted import PRICED
from tests.support.leases import run_out_leases
from tests.support.tenant import until


def costing(cents):
    """A `PRICED` call reserves 2 cents."""
    return lambda request: Answer("{}", output_tokens=100 * cents)


async def months(deployment):
    rows = await deployment.rows("SELECT * FROM monthly_spend WHERE calls <> 0 ORDER BY month")
    return [(row.calls, row.cost_microusd, row.unconfirmed_microusd) for row in rows]


async def lose_the_only_call(deployment, provider, **fields):
    tenant = await deployment.tenant()
    provider.respond = gate = Gate(costing(1))
    await tenant.add_model(provider, **PRICED)
    if budget := fields.pop("budget", None):
        await deployment.operator().patch(f"/v1/tenants/{tenant.id}", json={"monthly_budget_usd": budget})
    evaluation_id = await tenant.submit("fake", seeds=1, **fields)
    await until(lambda: provider.requests)

    async def lost():
        await run_out_leases(deployment)
        return await deployment.value("SELECT count(*) FROM failed_calls")

    await until(lost)
    assert (await tenant.wait(evaluation_id))["status"] == "paused"
    return tenant, evaluation_id, gate


@pytest.mark.parametrize("limit", ["max_cost_usd", "budget"])
async def test_a_late_refund_lifts_a_pause_for_money(in_process, provider, limit):
    deployment = await in_process(lease_seconds=100)
    tenant, evaluation_id, gate = await lose_the_only_call(deployment, provider, **{limit: 0.03})

    gate.open()

    evaluation = await tenant.wait(evaluation_id, lambda state: state["status"] == "completed")
    assert (evaluation["usage"]["cost_usd"], evaluation["usage"]["unconfirmed_calls"]) == (0.02, 0)


async def test_a_late_refund_goes_to_the_month_that_was_charged(in_process, provider):
    deployment = await in_process(lease_seconds=100)
    tenant, evaluation_id, gate = await lose_the_only_call(deployment, provider, max_cost_usd=0.03)
    await deployment.rows("UPDATE monthly_spend SET month = '2001-01-01'")
    await deployment.rows("UPDATE failed_calls SET created_at = '2001-01-31 23:59Z'")

    gate.open()

    await tenant.wait(evaluation_id, lambda state: state["status"] == "completed")
    assert await months(deployment) == [(1, 10_000, 0), (1, 10_000, 0)]


@pytest.mark.parametrize("count", ["input_tokens", "output_tokens"])
async def test_impossible_usage_is_unconfirmed_and_its_reply_is_kept(tenant, provider, count):
    provider.respond = lambda request: Answer("{}", **{count: 536_870_911})
    await tenant.add_model(provider, **PRICED)

    evaluation = await tenant.evaluate("fake", seeds=2, max_cost_usd=1)
    check = await tenant.created("/v1/model-checks", model="fake")

    assert (evaluation["status"], evaluation["usage"]["cost_usd"]) == ("completed", 0.04)
    assert check["cost_usd"] is None
    month = (await tenant.read("/v1/usage"))["months"][0]["usage"]
    assert (month[count], month["unconfirmed_calls"]) == (0, len(provider.requests))
    assert month["cost_usd"] == pytest.approx(0.02 * len(provider.requests))


async def test_a_call_past_its_reservation_goes_alone_and_pauses_a_capped_model(tenant, provider):
    provider.respond = costing(10)
    await tenant.add_model(provider, max_concurrency=32, **PRICED)

    evaluation = await tenant.evaluate("fake", seeds=40, max_cost_usd=0.75)

    (run,) = evaluation["models"]
    assert (run["status_code"], len(provider.requests)) == ("reservation_exceeded", 1)
    assert "cost $0.10," in evaluation["status_reason"]
    assert "at most $0.02. " in evaluation["status_reason"]

    await tenant.created(f"/v1/evaluations/{evaluation['id']}/resume")
    resumed = await tenant.wait(evaluation["id"])
    assert (resumed["models"][0]["status_code"], resumed["usage"]["cost_usd"]) == ("cost_cap", 0.6)


async def test_after_the_first_reply_a_capped_model_gets_all_its_slots(tenant, provider):
    provider.respond = Gate(costing(1), free=1)
    await tenant.add_model(provider, max_concurrency=8, **PRICED)

    evaluation_id = await tenant.submit("fake", seeds=20, max_cost_usd=5)

    await until(lambda: len(provider.requests) == 9)
    provider.respond.open()
    assert (await tenant.wait(evaluation_id))["status"] == "completed"


async def test_with_no_cap_a_dear_call_pauses_nothing(tenant, provider):
    provider.respond = costing(10)
    await tenant.add_model(provider, **PRICED)

    evaluation = await tenant.evaluate("fake", seeds=5)

    assert (evaluation["status"], evaluation["usage"]["cost_usd"]) == ("completed", 0.5)
