"""A lease's loop, run in this process so that its transactions can be watched and broken."""

import asyncio
from contextlib import asynccontextmanager, suppress

import pytest
from sqlalchemy import event

from caseboard.store.database import DatabaseUnavailable
from caseboard_workers.background import cancel_all
from caseboard_workers.rollout import loop
from caseboard_workers.rollout.loop import Rollout
from tests.support.fake_provider import Error


@pytest.fixture
async def deployment(in_process):
    return await in_process()


async def test_a_commit_that_only_seemed_to_fail_loses_and_repeats_nothing(deployment, provider, monkeypatch):
    database, exchange, rounds = deployment.services.database, Rollout._exchange, []
    system = database.system

    async def counted_exchange(self, db, finished):
        rounds.append(db)
        return await exchange(self, db, finished)

    @asynccontextmanager
    async def loses_every_other_answer():
        async with system() as db:
            yield db
        if db in rounds[1::2]:
            raise DatabaseUnavailable("The connection broke after the commit.")

    monkeypatch.setattr(Rollout, "_exchange", counted_exchange)
    monkeypatch.setattr(database, "system", loses_every_other_answer)
    provider.respond = lambda request: Error(500) if request.number == 3 else "{}"
    tenant = await deployment.tenant()
    await tenant.add_model(provider, max_concurrency=8)

    evaluation = await tenant.evaluate("fake", seeds=40)

    assert len(rounds) > 10
    assert (evaluation["status"], len(provider.requests)) == ("completed", 41)
    assert (evaluation["usage"]["calls"], evaluation["usage"]["unconfirmed_calls"]) == (41, 0)


async def test_statements_are_spent_on_rounds_and_not_on_episodes(deployment, monkeypatch):
    exchange, rounds, statements = Rollout._exchange, [], []

    async def counted_exchange(self, db, finished):
        made = []
        event.listen(
            db.connection.sync_connection, "before_cursor_execute", lambda *args: made.append(args[2])
        )
        done = await exchange(self, db, finished)
        rounds.append(finished)
        statements.append(len(made))
        return done

    monkeypatch.setattr(Rollout, "_exchange", counted_exchange)

    await (await deployment.tenant()).evaluate("baseline/naive", seeds=2000)

    # Those are all that grading takes, too.
    assert max(statements) <= 12
    assert max(len(each) for each in rounds) == 128


async def test_stopping_outlasts_a_swallowed_cancel():
    async def stubborn():
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await asyncio.Event().wait()

    task = asyncio.create_task(stubborn())
    await asyncio.sleep(0)

    await cancel_all([task])

    assert task.cancelled()


async def test_the_next_step_of_a_lone_episode_does_not_wait_for_a_timer(in_process, provider, monkeypatch):
    monkeypatch.setattr(loop, "LONGEST_WAIT_SECONDS", 3600)
    tenant = await (await in_process(lease_seconds=3600)).tenant()
    provider.respond = lambda request: '{"tool_calls": [{"name": "no_such_tool", "arguments": {}}]}'
    await tenant.add_model(provider)
    evaluation = await tenant.evaluate("fake", tasks=["claim_investigation"], seeds=1)
    assert evaluation["status"] == "completed" and len(provider.requests) > 2
