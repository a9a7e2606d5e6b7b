"""Postgres may believe that every episode is graded. A worker's statements must still read few."""

from uuid import UUID

import pytest

from caseboard.episodes import transitions
from caseboard.episodes.errors import Fault
from caseboard.episodes.grades import NewGrade
from caseboard.episodes.submissions import NewSubmission
from caseboard.execution import grading, leases
from caseboard.execution.dispatch import announce_worker, dispatch
from caseboard.execution.plan import plan_chunk
from caseboard.store.database import THEN_KEEP_PLANS
from caseboard.store.ids import new_id
from caseboard.tasks.turns import Turn

EACH = 1000
ROWS_READ = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'episodes'"


async def planned(deployment, tenant, change=None):
    evaluation_id = UUID(await tenant.submit("baseline/naive", seeds=EACH))
    async with deployment.services.database.system() as db:
        await plan_chunk(db, evaluation_id, 0)
        if change:
            run = "SELECT id FROM runs WHERE evaluation_id = :id"
            await db.execute(f"UPDATE episodes SET {change} WHERE run_id IN ({run})", id=evaluation_id)


@pytest.mark.parametrize("keeps_plans", [False, True])
async def test_each_statement_reads_only_the_episodes_that_it_is_about(in_process, keeps_plans):
    deployment = await in_process(workers=0, lease_seconds=100)
    services, tenant, costly = deployment.services, await deployment.tenant(), {}
    async with services.database.system() as db:
        await db.execute("ALTER TABLE episodes SET (autovacuum_enabled = false)")
    for _ in range(10):
        await planned(deployment, tenant, "status = 'graded', score = 0")
    async with services.database.system() as db:
        await db.execute("ANALYZE episodes")
    for status in ("submitted", "running"):
        await planned(deployment, tenant, f"status = '{status}', due_at = now() + interval '1 hour'")
    await planned(deployment, tenant)

    async with services.database.system() as db:

        async def measured(step):
            await (db.execute(f"SELECT FROM {THEN_KEEP_PLANS}") if keeps_plans else db.plan_afresh())
            before, result = await db.value(ROWS_READ), await step
            if (read := await db.value(ROWS_READ) - before) >= EACH / 2:
                costly[step.__qualname__] = read
            return result

        await announce_worker(db, services.settings, new_id(), None)
        await dispatch(db, services.settings)
        lease = await leases.start_lease(db, await db.value("SELECT id FROM leases"))
        ids = [each.id for each in await measured(leases.claim_episodes(db, lease, [], 8))]
        replies = [
            NewSubmission(episode_id=id_, step=0, turn=Turn(reply=""), final=True, prompt_digest=0)
            for id_ in ids[:4]
        ]
        await measured(transitions.store_submissions(db, replies))
        await measured(transitions.claim_for_grading(db, tenant.id, 4, range(1)))
        await measured(db.rows(grading._READ, ids=ids, status="submitted"))
        await measured(transitions.postpone(db, ids, "submitted", 5))
        await measured(transitions.show_next_step(db, ids, 5))
        await measured(transitions.hold_unread(db, {ids[0]: "No fit."}))
        await measured(
            transitions.store_grades(db, [NewGrade(ids[1], 1, "empty", 0, False, {}, [], [], {}, [])])
        )
        await measured(transitions.mark_errored(db, [Fault(ids[4], "failed", "No.")]))
        await measured(leases.release_episodes(db, lease, ids[:7], {ids[7]: 1}))
        await measured(leases.end_lease(db, lease.id, crashed=True))

    assert costly == {}
