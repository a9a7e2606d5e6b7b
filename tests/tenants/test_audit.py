import pytest
from sqlalchemy.exc import DBAPIError


async def entries(client, **query):
    return (await client.read("/v1/audit", **query))["data"]


async def test_a_change_is_recorded_with_its_author_and_no_secret(tenant, provider):
    secrets = {"api_key": "sk-secret-1", "params": {"token": "sk-secret-2"}, "system_prompt": "sk-secret-3"}
    await tenant.add_model(provider, max_concurrency=3, **secrets)
    response = await tenant.post("/v1/keys", json={"name": "ci", "role": "agent"})

    key, model = await entries(tenant)

    assert (key["action"], key["subject"]) == ("create_key", response.json()["id"])
    assert key["request_id"] == response.headers["X-Request-Id"]
    assert (model["action"], model["key_name"], model["role"]) == ("add_model", "first", "admin")
    assert model["fields"].items() >= {"max_concurrency": 3, "api_key": "(not recorded)"}.items()
    assert "sk-secret" not in str(model) and response.json()["api_key"] not in str(key)


async def test_reads_refusals_and_replays_leave_no_entry(tenant):
    for _ in range(2):
        await tenant.post("/v1/keys", json={"name": "ci"}, headers={"Idempotency-Key": "once"})
    await tenant.read("/v1/leaderboard")
    assert (await tenant.post("/v1/evaluations", json={"models": ["nobody"]})).is_client_error

    assert [entry["action"] for entry in await entries(tenant)] == ["create_key"]


async def test_a_tenant_sees_what_the_operator_did_to_it(shared, tenant):
    await shared.operator().patch(f"/v1/tenants/{tenant.id}", json={"monthly_budget_usd": 5})

    [entry] = await entries(tenant)

    assert (entry["role"], entry["fields"]) == ("operator", {"monthly_budget_usd": 5})
    [own] = await entries(shared.operator(), limit=1)
    assert (own["action"], own["subject"]) == ("create_tenant", str(tenant.id))


@pytest.mark.parametrize("sql", ["DELETE FROM audit_log", "UPDATE audit_log SET action = ''"])
async def test_a_tenants_transaction_cannot_rewrite_the_log(shared, tenant, sql):
    with pytest.raises(DBAPIError, match="permission denied"):
        async with shared.services.database.tenant(tenant.id) as db:
            await db.execute(sql)
