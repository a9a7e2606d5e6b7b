"""Redis as hosts restrict it."""

import asyncio
import subprocess
from contextlib import asynccontextmanager

import pytest
from redis.asyncio import Redis
from redis.exceptions import RedisError

from caseboard.admin.checkup import check_storage
from caseboard.app.server import serve
from caseboard.local.account import Account
from caseboard.local.programs import find_redis
from caseboard.store.redis_check import RedisUnusable, refuse_unusable_redis
from caseboard_workers.worker import work
from tests.support.deployment import DEFAULTS, Deployment, free_port
from tests.support.in_process import running_here
from tests.support.tenant import until

pytestmark = pytest.mark.system
ADVISED_RULES = "+@all -@dangerous +info ~caseboard:* ~arq:*"


@asynccontextmanager
async def on_redis(databases, folder, rules=ADVISED_RULES, cluster=False, password="secret"):
    port = free_port()
    config = f"bind 127.0.0.1\nport {port}\nsave ''\nuser app on >secret {rules}\n"
    config += f"cluster-enabled yes\ncluster-port {free_port()}\n" if cluster else ""
    (folder / "redis.conf").write_text(config)
    server = subprocess.Popen(
        [find_redis(Account.current()), "redis.conf"], cwd=folder, stdout=subprocess.DEVNULL
    )
    urls = {"database_url": await databases.create(), "redis_url": f"redis://app:{password}@127.0.0.1:{port}"}
    deployment = Deployment(folder, DEFAULTS | urls | {"port": 0})

    async def is_up():
        try:
            return await administrator.set("up", 1)
        except RedisError:
            if cluster:
                await asyncio.gather(
                    administrator.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383), return_exceptions=True
                )

    try:
        async with Redis(host="127.0.0.1", port=port) as administrator:
            await until(is_up)
            yield deployment, administrator
    finally:
        await deployment.close()
        server.kill()
        server.wait()


async def test_the_advised_rules_allow_everything_that_is_needed(databases, tmp_path):
    async with on_redis(databases, tmp_path) as (deployment, administrator):
        async with running_here(deployment, workers=1) as here:
            tenant = await here.tenant()
            done = await tenant.evaluate("baseline/rules", tasks=["claim_settlement"], seeds=3)
            assert done["status"] == "completed"
            assert (await tenant.get("/ready")).status_code == 200
            assert await administrator.keys("*check:*") == []

        assert {entry["object"].partition("|")[0] for entry in await administrator.acl_log()} <= {"client"}
        findings = await check_storage(deployment.services, at_rest=True)
        assert [finding.ok for finding in findings if finding.check == "Redis"] == [True]


@pytest.mark.parametrize(
    ("restriction", "cause"),
    [
        ({"cluster": True}, "cluster mode"),
        ({"rules": "+@all ~caseboard:*"}, "~arq:"),
        ({"rules": "+@all -@dangerous ~caseboard:* ~arq:*"}, "'info' command"),
        ({"rules": "+@all -@transaction ~*"}, "refused a command"),
        ({"password": "wrong"}, "password"),
    ],
)
async def test_a_redis_that_could_carry_no_job_is_refused_with_the_cause(
    databases, tmp_path, restriction, cause
):
    async with on_redis(databases, tmp_path, **restriction) as (deployment, _):
        with pytest.raises(RedisUnusable, match=cause):
            await work(deployment.services, asyncio.Event())
        with pytest.raises(RedisUnusable, match=cause):
            await serve(deployment.services)
        async with running_here(deployment, workers=0) as here:
            ready = await here.client().get("/ready")
        assert ready.status_code == 503 and cause in ready.json()["detail"]


async def test_a_redis_that_is_down_or_full_does_not_prevent_a_start(databases, tmp_path):
    async with on_redis(databases, tmp_path) as (deployment, administrator):
        await administrator.config_set("maxmemory", 1)
        await refuse_unusable_redis(deployment.services.queue.redis)
        findings = await check_storage(deployment.services, at_rest=True)
        assert ["maxmemory" in finding.detail for finding in findings if not finding.ok] == [True]

        await administrator.shutdown(nosave=True)
        await refuse_unusable_redis(deployment.services.queue.redis)
