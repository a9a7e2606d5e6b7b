"""Every release must upgrade the dumps of all releases before it, and read the same results from them."""

import gzip
import json

import asyncpg
import pytest

from caseboard import __version__
from caseboard.admin.rotation import review_secrets
from caseboard.execution.leases import end_lease
from caseboard.tasks.registry import get_task
from caseboard_migrations.upgrade import upgrade
from tests.support.agents import answer, next_step, open_session
from tests.support.stock import assert_holds
from tests.support.tenant import until
from tests.upgrade.make_dump import DUMPS

pytestmark = pytest.mark.system

# A version must have its dump before it is released.
DUE = set() if ".dev" in __version__ else {__version__}
RELEASES = sorted(DUE | {path.name.removesuffix(".sql.gz") for path in DUMPS.glob("*.sql.gz")})


def unpack(name):
    return gzip.decompress((DUMPS / f"{name}.gz").read_bytes()).decode()


def with_regrade_due(board):
    """A board keeps its scores, and names the tasks whose grader has changed since."""
    graders = board["grader_versions"].items()
    due = [task_id for task_id, version in graders if version < get_task(task_id).grader_version]
    return board | {"regrade_due": due} if "regrade_due" in board else board


def as_probes_are_shown(board):
    """The dump's probe has five twins of one case. They keep their scores, but are one unit with no rank."""
    if "~probe-" not in board["suite"]:
        return board
    [entry], one_unit = board["entries"], {"interval": [0, 1]}
    tasks = {task_id: task | one_unit | {"cases": 1} for task_id, task in entry["tasks"].items()}
    entry = entry | one_unit | {"rank": None, "rank_range": None, "tasks": tasks}
    del entry["unranked_reason"]
    return board | {"cases": 1, "entries": [entry]}


def reworded(text):
    """A gap's summary is written as it is read, and no longer calls the model "it"."""
    return text.replace(", it did not grant", ", the model did not grant").replace(
        ", its answer", ", the answer"
    )


@pytest.mark.parametrize("release", RELEASES)
async def test_a_releases_dump_upgrades_and_keeps_every_result(databases, tmp_path, release):
    facts, url = json.loads(reworded(unpack(f"{release}.json"))), await databases.create(template="template0")
    connection = await asyncpg.connect(url)
    await connection.execute(unpack(f"{release}.sql"))
    await connection.close()

    # With no address allowed, nothing can call the ports that the dump remembers.
    settings = {"database_url": url, "encryption_key": facts["encryption_key"], "allowed_addresses": ""}
    async with databases.deployment(tmp_path, **settings) as deployment:
        await upgrade(deployment.services)
        # The worker starts later, because it tidies away what has grown old.
        await deployment.start(workers=0)
        tenant = deployment.client(facts["api_key"])
        # The audit log is read first, since reading cases adds to it.
        paths = sorted(facts["records"], key=lambda path: path != "/v1/audit")
        records = {path: await tenant.read(path) for path in paths}
        if release == "0.1.0":
            # That release lacked this built-in suite.
            suites = records["/v1/suites"]
            suites["data"] = [suite for suite in suites["data"] if suite["name"] != "frontier"]
        assert_holds(records, facts["records"])
        secrets = await review_secrets(deployment.services.database, deployment.services.vault, rotate=False)
        assert secrets.keys() == {"current"}

        await deployment.rows("DELETE FROM boards")
        deployment.start_worker()
        boards = {
            path: as_probes_are_shown(with_regrade_due(board)) for path, board in facts["boards"].items()
        }
        assert_holds({path: await tenant.read(path) for path in boards}, boards)

        # The boards name the models that the stored replies named.
        named = await deployment.rows("SELECT DISTINCT served_by FROM submissions WHERE served_by <> ''")
        entries = [
            entry for path in facts["boards"] for entry in (await tenant.read(path)).get("entries", ())
        ]
        served = {each["name"] for entry in entries for each in entry.get("served", ())}
        assert served == {row.served_by for row in named} != set()

        session_id = await open_session(tenant, facts["open_evaluation"], None)
        assert (await answer(tenant, await next_step(tenant, session_id))).json()["grade"]["score"] == 1
        again = await tenant.evaluate("baseline/naive", seeds=5, reuse=True)
        assert (again["status"], again["counts"]["reused"]) == ("completed", 4)

        path = next(path for path in boards if path.startswith("/v1/leaderboard"))
        regrade = await tenant.created("/v1/regrades", suite=boards[path]["suite"])

        async def is_regraded():
            return (await tenant.read(f"/v1/regrades/{regrade['id']}"))["status"] == "completed"

        await until(is_regraded)
        board = await tenant.read(path)
        current = {task_id: get_task(task_id).grader_version for task_id in boards[path]["grader_versions"]}
        assert (board["regrade_due"], board["grader_versions"]) == ([], current)


async def test_what_a_killed_worker_held_is_charged_and_freed_after_the_upgrade(databases, tmp_path):
    url = await databases.create(template="template0")
    facts, connection = json.loads(unpack("0.2.0.json")), await asyncpg.connect(url)
    await connection.execute(unpack("0.2.0.sql"))
    episode_id = await connection.fetchval(
        """
        WITH held AS (
            UPDATE public.episodes SET status = 'running', holder_id = run_id, due_at = NULL
            WHERE id = (SELECT id FROM public.episodes WHERE status = 'pending' LIMIT 1) RETURNING *
        ), lease AS (
            INSERT INTO public.batches (id, tenant_id, run_id, worker_id, limits, slots, expires_at)
            SELECT run_id, tenant_id, run_id, run_id, '{}', 1, now() FROM held
        )
        INSERT INTO public.open_calls SELECT id, run_id, id, 1234 FROM held RETURNING episode_id
        """
    )
    await connection.close()

    settings = {"database_url": url, "encryption_key": facts["encryption_key"]}
    async with databases.deployment(tmp_path, **settings) as deployment:
        await upgrade(deployment.services)
        async with deployment.services.database.system() as db:
            await end_lease(db, await db.value("SELECT id FROM leases"), crashed=True)

        [left] = await deployment.rows(
            """
            SELECT status, crashes, code, f.cost_microusd FROM episodes AS e
            JOIN failed_calls AS f ON f.episode_id = e.id WHERE e.id = :id AND unconfirmed
            """,
            id=episode_id,
        )
    assert tuple(left) == ("pending", 1, "worker_lost", 1234)
