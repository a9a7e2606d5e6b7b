"""Notes that an evaluation's runs have moved.

Whoever moves them holds their rows, and must not then wait for the evaluation's. So it leaves a note.
"""

from collections.abc import Sequence
from uuid import UUID

from caseboard.store.database import AnyRow, Transaction
from caseboard.store.jobs import FollowUp, oldest_of_each_tenant


async def request_follow_up(db: Transaction, evaluation_id: UUID, tenant_id: UUID) -> None:
    await db.execute(
        "INSERT INTO follow_ups (evaluation_id, tenant_id) VALUES (:evaluation_id, :tenant_id)",
        evaluation_id=evaluation_id,
        tenant_id=tenant_id,
    )
    db.enqueue(FollowUp(tenant_id))


async def due_follow_ups(db: Transaction, tenant_id: UUID | None) -> Sequence[AnyRow]:
    noted = "SELECT DISTINCT evaluation_id, tenant_id FROM follow_ups"
    return await db.rows(oldest_of_each_tenant(noted), tenant_id=tenant_id)


async def take_follow_ups(db: Transaction, evaluation_id: UUID) -> bool:
    """Removes the evaluation's notes, and says whether it had any. Read its runs only after this."""
    taken = await db.execute(
        """
        DELETE FROM follow_ups
        WHERE id IN (SELECT id FROM follow_ups WHERE evaluation_id = :id FOR UPDATE SKIP LOCKED)
        """,
        id=evaluation_id,
    )
    return taken.rowcount > 0
