"""Finds what no job announces: leases that have expired, evaluations at rest, and a new month."""

from collections.abc import Collection
from uuid import UUID

from caseboard.evaluations.lifecycle import lift_pauses
from caseboard.evaluations.runs import MONTHLY_BUDGET
from caseboard.execution.leases import end_lease
from caseboard.store.database import Database, Transaction
from caseboard.store.statuses import ACTIVE_SQL, OPEN_SQL

STUCK_LEASE_SECONDS = 60

_CONTESTED = f"""
    SELECT evaluation_id, e.tenant_id FROM contests JOIN evaluations AS e ON e.id = evaluation_id
    WHERE status IN {ACTIVE_SQL}
"""
# Their status should have changed.
_RESTING = f"""
    SELECT e.id AS evaluation_id, e.tenant_id FROM evaluations AS e JOIN runs AS r ON r.evaluation_id = e.id
    WHERE e.status IN {OPEN_SQL}
    GROUP BY e.id
    HAVING bool_and(remaining = 0 OR (pause_code IS NOT NULL AND e.status <> 'paused'))
"""


async def expired_leases(db: Transaction, worker_id: UUID, running: Collection[UUID]) -> dict[UUID, UUID]:
    """Each with its tenant.

    A worker that is still in touch is left to judge its own leases: they may hold paid replies.
    """
    await db.execute("DELETE FROM workers WHERE expires_at < now()")
    rows = await db.rows(
        """
        SELECT id, tenant_id FROM leases WHERE expires_at < now() AND (
            worker_id NOT IN (SELECT id FROM workers)
            OR (worker_id = :worker_id AND id <> ALL(:running))
            OR (
                expires_at < now() - make_interval(secs => :stuck)
                AND worker_id NOT IN (SELECT id FROM workers WHERE fault IS NOT NULL)
            )
        )
        """,
        worker_id=worker_id,
        running=list(running),
        stuck=STUCK_LEASE_SECONDS,
    )
    return {row.id: row.tenant_id for row in rows}


async def expire_lease(database: Database, lease_id: UUID, tenant_id: UUID) -> None:
    """Unless it has been renewed meanwhile."""
    async with database.on_behalf_of(tenant_id) as db:
        if await db.value(
            "SELECT id FROM leases WHERE id = :id AND expires_at < now() FOR UPDATE SKIP LOCKED", id=lease_id
        ):
            await end_lease(db, lease_id, crashed=True)


async def follow_up_unasked(db: Transaction) -> None:
    """Notes the evaluations that may stop early, and those whose runs are at rest while they are not."""
    await db.execute(
        f"""
        INSERT INTO follow_ups (evaluation_id, tenant_id)
        SELECT * FROM (({_CONTESTED}) UNION ({_RESTING})) AS found
        WHERE NOT EXISTS (SELECT FROM follow_ups WHERE evaluation_id = found.evaluation_id)
        """
    )


async def begin_new_month(db: Transaction) -> None:
    for tenant_id in await db.values(
        f"""
        SELECT DISTINCT e.tenant_id FROM evaluations AS e JOIN runs AS r ON r.evaluation_id = e.id
        WHERE e.status IN {OPEN_SQL}
            AND pause_code = :code AND paused_at < date_trunc('month', now())
        ORDER BY 1
        """,
        code=MONTHLY_BUDGET,
    ):
        await lift_pauses(db, tenant_id, MONTHLY_BUDGET)
