"""The stored boards, and when each needs building again."""

from uuid import UUID

from caseboard.store.database import AnyRow, Transaction
from caseboard.store.ids import new_id

WATCHED_SECONDS = 10
"""For this long after a read, workers keep a board fresh."""
REBUILD_SECONDS = 0.6

CURRENT_VERSION = """
    CASE WHEN b.evaluation_id IS NULL
        THEN (SELECT coalesce(sum(changes), 0) FROM runs WHERE tenant_id = b.tenant_id)
        ELSE (SELECT coalesce(sum(changes), 0) FROM runs WHERE evaluation_id = b.evaluation_id)
    END::bigint
"""


async def add_board(
    db: Transaction, tenant_id: UUID, suite_id: UUID, evaluation_id: UUID | None, task_id: str | None
) -> UUID:
    board_id: UUID = await db.value(
        """
        INSERT INTO boards (id, tenant_id, suite_id, evaluation_id, task_id, demands)
        VALUES (:id, :tenant_id, :suite_id, :evaluation_id, :task_id, 1)
        ON CONFLICT (tenant_id, suite_id, evaluation_id, task_id) DO UPDATE SET read_at = now()
        RETURNING id
        """,
        id=new_id(),
        tenant_id=tenant_id,
        suite_id=suite_id,
        evaluation_id=evaluation_id,
        task_id=task_id,
    )
    return board_id


async def prepare_board(db: Transaction, evaluation: AnyRow) -> None:
    """Have an evaluation's board built before anyone asks for it."""
    db.enqueue(
        "build_board", await add_board(db, evaluation.tenant_id, evaluation.suite_id, evaluation.id, None)
    )


async def outdate_boards(
    db: Transaction, tenant_id: UUID, evaluation_id: UUID | None = None, *, forget: bool = False
) -> None:
    """From now on, readers of the tenant's boards and the evaluation's wait for a newer snapshot.

    Pass `forget` when results were removed, which the runs' counts of changes do not show.
    """
    await db.execute(
        """
        UPDATE boards SET demands = demands + 1, memo = CASE WHEN NOT :forget THEN memo END
        WHERE id IN (
            SELECT id FROM boards
            WHERE tenant_id = :tenant_id AND (evaluation_id IS NULL OR evaluation_id = :evaluation_id)
            ORDER BY id FOR NO KEY UPDATE
        )
        """,
        tenant_id=tenant_id,
        evaluation_id=evaluation_id,
        forget=forget,
    )


async def claim_lagging_boards(db: Transaction) -> list[UUID]:
    """Watched boards that are behind, and that nobody has just begun to build."""
    return await db.values(
        f"""
        UPDATE boards SET asked_at = now() WHERE id IN (
            SELECT id FROM boards AS b
            WHERE read_at > now() - interval '{WATCHED_SECONDS} s'
                AND (asked_at IS NULL OR asked_at < now() - interval '{REBUILD_SECONDS} s')
                AND (built_for < demands OR version <> {CURRENT_VERSION})
            FOR NO KEY UPDATE SKIP LOCKED
        )
        RETURNING id
        """
    )
