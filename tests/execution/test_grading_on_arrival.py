"""A light reply is stored with its grade. Whatever could crash or stall a worker is stored first."""

import asyncio
import time

import pytest

from caseboard.concurrency.threads import run_on_loop
from caseboard.store.ids import new_id
from caseboard.suites import cases
from caseboard.tasks.registry import get_task
from tests.support.answers import right_answers
from tests.support.fake_provider import Error
from tests.support.gate import Gate
from tests.support.tenant import until

SEEDS = 6
# Rows that one transaction wrote share its id.
STORED_TOGETHER = """
    SELECT count(*) FILTER (WHERE s.xmin = g.xmin) FROM submissions AS s JOIN grades AS g USING (episode_id)
"""
GRADES = """
    SELECT score, outcome, components::text, tags, diagnoses, findings::text, search_keys
    FROM grades ORDER BY episode_id
"""


@pytest.fixture
async def deployment(in_process, monkeypatch):
    # On busy cores even light work can overrun.
    monkeypatch.setattr("caseboard.concurrency.threads._OVERRUN_SECONDS", 60)
    monkeypatch.setattr("caseboard.concurrency.threads.SLICE_SECONDS", 60)
    return await in_process()


async def evaluate(deployment, provider, respond):
    provider.respond, tenant = respond, await deployment.tenant()
    await tenant.add_model(provider)
    return await tenant.evaluate("fake", seeds=SEEDS)


async def test_an_episode_is_written_when_it_is_planned_and_once_more(deployment, provider):
    for statement in (
        "CREATE TABLE writes (status text)",
        """
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN INSERT INTO writes VALUES (NEW.status); RETURN NULL; END'
        """,
        "CREATE TRIGGER note AFTER INSERT OR UPDATE ON episodes FOR EACH ROW EXECUTE FUNCTION note()",
    ):
        async with deployment.services.database.system() as db:
            await db.execute(statement)

    await evaluate(deployment, provider, lambda request: "{}")

    writes = await deployment.rows("SELECT status, count(*) FROM writes GROUP BY 1")
    assert dict(map(tuple, writes)) == {"pending": SEEDS, "graded": SEEDS}
    assert await deployment.value(STORED_TOGETHER) == SEEDS


async def test_a_plug_ins_reply_is_stored_first_and_gets_the_same_grade(deployment, provider, monkeypatch):
    answers = list(right_answers(SEEDS).values())
    await evaluate(deployment, provider, lambda request: f"Here it is: {answers[0]}")
    monkeypatch.setattr(cases, "built_in_ids", set)

    await evaluate(deployment, provider, lambda request: f"Here it is: {answers[0]}")

    grades = await deployment.rows(GRADES)
    assert await deployment.value(STORED_TOGETHER) == SEEDS
    assert grades[:SEEDS] == grades[SEEDS:]


async def test_a_long_reply_is_stored_first(deployment, provider):
    evaluation = await evaluate(deployment, provider, lambda request: "Well. " * 5000)

    assert (evaluation["status"], await deployment.value(STORED_TOGETHER)) == ("completed", 0)


async def test_a_reply_whose_grader_fails_on_arrival_is_kept(deployment, provider, monkeypatch):
    answers = right_answers(SEEDS)
    monkeypatch.setitem(vars(get_task("task_1_easy")), "grade", lambda case, action: 1 / 0)

    evaluation = await evaluate(deployment, provider, lambda request: answers[request.prompt])

    assert (
        evaluation["counts"]["errored"] == await deployment.value("SELECT count(*) FROM submissions") == SEEDS
    )


async def test_an_episode_that_has_just_failed_is_not_claimed_again(deployment, provider):
    evaluation = await evaluate(deployment, provider, lambda request: Error(400, message="No."))

    assert evaluation["counts"]["errored"] == len(provider.requests) == SEEDS


async def test_the_episodes_that_a_worker_holds_are_shown_as_running(deployment, provider):
    provider.respond, tenant = Gate(), await deployment.tenant()
    await tenant.add_model(provider, max_concurrency=1)
    evaluation_id = await tenant.submit("fake", seeds=SEEDS)
    await until(lambda: provider.requests)

    listed = await tenant.episodes(evaluation=evaluation_id)
    first = await tenant.read(f"/v1/episodes/{listed[0]['id']}")
    found = [await tenant.episodes(evaluation=evaluation_id, status=each) for each in ("running", "pending")]
    provider.respond.open()

    # A lease holds twice its slots.
    assert [each["status"] for each in (first, *listed)] == ["running"] * 3 + ["pending"] * (SEEDS - 2)
    assert found == [listed[:2], listed[2:]]


def use_the_processor(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass
    return seconds


async def test_a_tenant_whose_work_overruns_is_kept_off_the_loop_for_a_while():
    heavy, light = new_id(), new_id()

    assert await run_on_loop(heavy, use_the_processor, [0.05, 0]) == [0.05]
    assert await run_on_loop(heavy, use_the_processor, [0]) == []
    assert await run_on_loop(light, use_the_processor, [0]) == [0]
    await until(lambda: run_on_loop(heavy, use_the_processor, [0]))


async def test_a_tenant_gets_one_moment_in_each_turn_of_the_loop_however_many_leases_it_has():
    tenant_id, done, by_turn = new_id(), [], []
    work = asyncio.gather(*(run_on_loop(tenant_id, done.append, [lease]) for lease in range(20)))

    while not work.done():
        before = len(done)
        await asyncio.sleep(0)
        by_turn.append(len(done) - before)

    assert (sum(by_turn), max(by_turn)) == (20, 1)


async def test_replies_that_wait_for_their_answers_to_fit_are_listed_as_submitted(deployment, provider):
    provider.respond, tenant = lambda request: "{}", await deployment.tenant()
    await tenant.add_model(provider, answers={"decisions": "nowhere"})

    evaluation = await tenant.evaluate("fake", seeds=SEEDS)

    held = await tenant.episodes(evaluation=evaluation["id"], status="submitted")
    assert (evaluation["status"], len(held)) == ("paused", SEEDS)
