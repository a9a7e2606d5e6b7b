"""The stored boards, and when each needs building again."""

from collections.abc import Sequence
from uuid import UUID

from msgspec import Struct, structs

from caseboard.store.database import AnyRow, Transaction
from caseboard.store.ids import new_id
from caseboard.store.jobs import OF_THE_JOBS_TENANT, BuildBoards
from caseboard.store.rows import EvaluationRow

WATCHED_SECONDS = 10
"""For this long after a read, workers keep a board fresh."""
REBUILD_SECONDS = 0.45
_HELD = "now() + interval '3 s'"

CURRENT_VERSION = """
    CASE WHEN b.public
        THEN (
            SELECT coalesce(sum(changes), 0) FROM attempts JOIN runs USING (evaluation_id)
            WHERE public_suite_id = b.suite_id
        )
        WHEN b.evaluation_id IS NULL
        THEN (SELECT coalesce(sum(changes), 0) FROM runs WHERE tenant_id = b.tenant_id)
            + (SELECT deleted_changes FROM tenants WHERE id = b.tenant_id)
        ELSE (SELECT coalesce(sum(changes), 0) FROM runs WHERE evaluation_id = b.evaluation_id)
            + (SELECT coalesce(sum(changes), 0) FROM board_changes WHERE tenant_id = b.tenant_id)
    END::bigint
"""
_COUNT_CHANGE = """
    INSERT INTO board_changes (tenant_id, changes) SELECT id, 1 FROM tenants WHERE id = :tenant_id
    ON CONFLICT (tenant_id) DO UPDATE SET changes = board_changes.changes + 1
"""


class BoardKey(Struct, frozen=True):
    tenant_id: UUID
    suite_id: UUID
    evaluation_id: UUID | None = None
    task_id: str | None = None
    public: bool = False
    latest: bool = False


async def add_board(db: Transaction, key: BoardKey, *, is_read: bool = True, build: bool = False) -> None:
    """Notes that it was read, and with `build` has it built. A new board is built in any case."""
    await db.execute(
        f"""
        INSERT INTO boards (id, tenant_id, suite_id, evaluation_id, task_id, public, latest, demands, read_at)
        VALUES (
            :id, :tenant_id, :suite_id, :evaluation_id, :task_id, :public, :latest, 1,
            now() - interval '{0 if is_read else WATCHED_SECONDS} s'
        )
        ON CONFLICT (tenant_id, suite_id, evaluation_id, task_id, public, latest)
        DO UPDATE SET read_at = greatest(boards.read_at, excluded.read_at),
            asked_at = CASE WHEN NOT :build THEN boards.asked_at END
        """,
        id=new_id(),
        build=build,
        **structs.asdict(key),
    )
    if build:
        db.enqueue(BuildBoards(key.tenant_id))


async def prepare_board(db: Transaction, evaluation: EvaluationRow) -> None:
    """Have an evaluation's board built before anyone asks for it. It is not kept fresh until someone does."""
    key = BoardKey(evaluation.tenant_id, evaluation.suite_id, evaluation.id)
    await add_board(db, key, is_read=False, build=True)


async def outdate_boards(db: Transaction, tenant_id: UUID, *evaluation_ids: UUID) -> None:
    """From now on, readers of the tenant's boards and the evaluations' wait for a newer snapshot.

    A model's findings, other runs and served model stand beside it everywhere, and rows are picked from all
    the models on the same cases. So the boards of the tenant's other evaluations get a new version.
    """
    if evaluation_ids:
        db.write_last(_COUNT_CHANGE, tenant_id)
    await db.execute(
        """
        UPDATE boards SET demands = demands + 1
        WHERE id IN (
            SELECT id FROM boards
            WHERE tenant_id = :tenant_id AND NOT public
                AND (evaluation_id IS NULL OR evaluation_id = ANY(:ids))
            ORDER BY id FOR NO KEY UPDATE
        )
        """,
        tenant_id=tenant_id,
        ids=list(evaluation_ids),
    )
    if entered := await db.values(
        "SELECT DISTINCT public_suite_id FROM attempts WHERE tenant_id = :tenant_id", tenant_id=tenant_id
    ):
        await outdate_public_boards(db, entered)


async def outdate_public_boards(db: Transaction, suite_ids: Sequence[UUID] | None = None) -> None:
    """Those of these public suites, or of all."""
    async with db.unconfined():
        await db.execute(
            """
            UPDATE boards SET demands = demands + 1 WHERE id IN (
                SELECT id FROM boards
                WHERE public AND coalesce(suite_id = ANY(CAST(:suite_ids AS uuid[])), true)
                ORDER BY id FOR NO KEY UPDATE
            )
            """,
            suite_ids=suite_ids,
        )


async def outdate_all_boards(db: Transaction) -> None:
    """For when the graders may have changed. A board is built again only once somebody reads it."""
    await db.execute(
        """
        UPDATE boards SET demands = demands + 1 WHERE id IN (
            SELECT id FROM boards WHERE built_for = demands AND NOT public FOR NO KEY UPDATE SKIP LOCKED
        )
        """
    )


async def claim_due_boards(db: Transaction, tenant_id: UUID | None) -> Sequence[AnyRow]:
    """Claims those that are wanted, and watched ones that are behind, unless a worker is building them."""
    return await db.rows(
        f"""
        UPDATE boards SET asked_at = now(), held_until = {_HELD} WHERE id IN (
            SELECT id FROM boards AS b
            WHERE {OF_THE_JOBS_TENANT} AND coalesce(held_until < now(), true) AND (
                asked_at IS NULL OR (
                    read_at > now() - interval '{WATCHED_SECONDS} s'
                    AND asked_at < now() - interval '{REBUILD_SECONDS} s'
                    AND (built_for < demands OR version <> {CURRENT_VERSION})
                )
            )
            FOR NO KEY UPDATE SKIP LOCKED
        )
        RETURNING id, tenant_id
        """,
        tenant_id=tenant_id,
    )


async def hold_board(db: Transaction, board_id: UUID) -> None:
    """Renews a claim, so that no other worker repeats a long build."""
    await db.execute(f"UPDATE boards SET held_until = {_HELD} WHERE id = :id", id=board_id)


async def release_board(db: Transaction, board_id: UUID) -> None:
    board = await db.first(
        "UPDATE boards SET held_until = NULL WHERE id = :id RETURNING tenant_id, asked_at", id=board_id
    )
    if board and board.asked_at is None:
        db.enqueue(BuildBoards(board.tenant_id))


async def forget_new_grades(db: Transaction) -> None:
    """A board that nobody has read for this long tallies its changed rows afresh."""
    await db.execute(
        """
        DELETE FROM new_grades WHERE (run_id, change) IN (
            SELECT run_id, change FROM new_grades WHERE created_at < now() - interval '3 min'
            FOR UPDATE SKIP LOCKED
        )
        """
    )
