"""Over every table, so that a new one cannot be forgotten."""

import asyncio

import pytest
from sqlalchemy.exc import DBAPIError

from caseboard.execution.repricing import request_repricing
from caseboard.store.locks import Lock
from caseboard.store.tables import metadata
from tests.support.tenant import until

# Only workers, the operator and public pages use these. A tenant's transaction cannot read them at all.
SERVICE_TABLES = {"approved_endpoints", "call_totals", "hosted_mark", "workers"}
OWNER = {
    name: table.info.get("tenant_column", "tenant_id")
    for name, table in metadata.tables.items()
    if name not in SERVICE_TABLES
}


@pytest.fixture
async def busy(stock, provider):
    """The stocked tenant, with calls in flight until the end of the test or until `release` is set."""
    stock.release = asyncio.Event()

    async def respond(request):
        await stock.release.wait()
        return "{}"

    provider.respond = respond
    await stock.tenant.submit(f"{stock.model}@1", f"{stock.model}@2", seeds=50, stop_early=True)
    await until(lambda: provider.in_flight)
    yield stock
    stock.release.set()


@pytest.fixture
async def repricing_due(shared, busy):
    """One of the tenant's runs waits to be repriced, which no worker can do until the end of the test."""
    database = shared.services.database
    async with database.system() as holder:
        # Only a model with an endpoint can be given a price, so no other run is ever due.
        run_id = await holder.value(
            """
            SELECT r.id FROM runs AS r JOIN model_revisions AS m ON m.id = r.revision_id
            WHERE r.tenant_id = :id AND m.base_url IS NOT NULL ORDER BY r.id LIMIT 1
            """,
            id=busy.tenant_id,
        )
        await holder.lock(Lock.REPRICING, run_id)
        async with database.system() as db:
            await request_repricing(db, [run_id])
        yield


@pytest.fixture
async def reread_grade(shared, busy):
    """A grade under mended `answers` is kept only until they are switched to, so one is put there."""
    await shared.rows(
        """
        INSERT INTO reread_grades (episode_id, tenant_id, revision_id, task_id, grade)
        SELECT id, tenant_id, revision_id, '', '{}' FROM episodes
        WHERE tenant_id = :id AND status = 'graded' AND revision_id IS NOT NULL LIMIT 1
        """,
        id=busy.tenant_id,
    )


@pytest.fixture
async def noted_request(shared, busy):
    """Requests are noted only once two sets of cases might share replies, so one is put there."""
    await shared.rows(
        """
        INSERT INTO case_requests (case_set_id, form, number, tenant_id, copy)
        SELECT id, tenant_id, 0, tenant_id, 1 FROM case_sets WHERE tenant_id = :id LIMIT 1
        """,
        id=busy.tenant_id,
    )


@pytest.fixture
async def follow_up(shared, busy):
    """A note lasts only until a worker takes it, which none can while it is locked."""
    async with shared.services.database.system() as holder:

        async def is_held():
            await shared.rows(
                "INSERT INTO follow_ups (tenant_id, evaluation_id) VALUES (:id, :id)", id=busy.tenant_id
            )
            return await holder.rows(
                "SELECT id FROM follow_ups WHERE evaluation_id = :id FOR UPDATE", id=busy.tenant_id
            )

        await until(is_held)
        yield


async def holdings(db, tenant_id):
    """The tables in which a query sees rows of this tenant."""
    seen = "SELECT EXISTS (SELECT FROM {} WHERE {} = :id)"
    return {name for name, owner in OWNER.items() if await db.value(seen.format(name, owner), id=tenant_id)}


async def test_row_security_alone_stops_a_query_with_no_tenant_filter(
    shared, tenant, busy, repricing_due, reread_grade, noted_request, follow_up
):
    database = shared.services.database
    async with database.tenant(busy.tenant_id) as db:
        assert await holdings(db, busy.tenant_id) == OWNER.keys(), "Add the missing kinds to `stock_tenant`."

    async with database.tenant(tenant.id) as db:
        for name, owner in OWNER.items():
            assert set(await db.values(f"SELECT DISTINCT {owner} FROM {name}")) <= {tenant.id, None}, name
        assert await db.values("UPDATE evaluations SET repeats = repeats RETURNING id") == []
        assert await db.values("DELETE FROM photos RETURNING id") == []
        assert await db.values("SELECT id FROM api_keys WHERE tenant_id IS NULL") == []

    theirs = f"INSERT INTO monthly_spend (tenant_id, month) VALUES ('{busy.tenant_id}', '2000-01-01')"
    for sql in (theirs, *(f"SELECT FROM {name}" for name in SERVICE_TABLES)):
        with pytest.raises(DBAPIError, match=r"row-level security|permission denied"):
            async with database.tenant(tenant.id) as db:
                await db.execute(sql)


async def test_every_table_with_tenants_data_has_a_policy(shared):
    protected = await shared.rows(
        """
        SELECT relname FROM pg_class JOIN pg_policy ON polrelid = pg_class.oid
        WHERE relrowsecurity AND polname = 'own_rows'
        """
    )
    assert {row.relname for row in protected} == OWNER.keys()
    assert not [name for name in SERVICE_TABLES if "tenant_id" in metadata.tables[name].columns]


async def test_deleting_a_tenant_leaves_nothing_and_touches_no_other(shared, tenant, busy, provider):
    others = await tenant.evaluate("baseline/rules")

    assert (await shared.operator().delete(f"/v1/tenants/{busy.tenant_id}")).status_code == 204
    busy.release.set()

    assert (await busy.tenant.get("/v1/usage")).status_code == 401
    assert (await tenant.get(f"/v1/public-suites/{busy.public}")).status_code == 404
    assert (await tenant.board(others["id"]))["baseline/rules"]["score"] == 1
    await until(lambda: not provider.in_flight)
    assert (await tenant.evaluate("baseline/rules"))["status"] == "completed"
    traces = f"{busy.tenant_id}|{busy.tenant.name}|{busy.mark}|{busy.evaluation_id}"
    async with shared.services.database.system() as db:
        assert await holdings(db, busy.tenant_id) == set()
        mention = "SELECT to_jsonb(t) ->> 'action' FROM {} AS t WHERE CAST(t AS text) ~ :traces"
        left = {name: await db.values(mention.format(name), traces=traces) for name in metadata.tables}
    assert {name: set(rows) for name, rows in left.items() if rows} == {
        "audit_log": {"create_tenant", "delete_tenant"}
    }
