"""Every pause and early stop of a run. A run has no status of its own: it is done, paused or going."""

from collections.abc import Mapping, Sequence
from uuid import UUID

from caseboard.schemas.evaluations import Beaten
from caseboard.store.database import AnyRow, Transaction, to_json
from caseboard.suites.holdouts import IS_SEALED_SQL, NOT_QUOTED

PAUSED_BY_USER = "paused_by_user"
COST_CAP = "cost_cap"
MONTHLY_BUDGET = "monthly_budget"
UNREAD_REPLIES = "bad_answers"
MONEY_PAUSES = (COST_CAP, MONTHLY_BUDGET)
"""These end by themselves when there is more money. All others wait for a resume."""
NOT_FAULTS = (*MONEY_PAUSES, PAUSED_BY_USER, "reservation_exceeded")
"""Every other cause of a pause is that the model could not be called."""


async def pause_run(db: Transaction, run_id: UUID, code: str, reason: str) -> None:
    """The first cause stands."""
    await db.execute(
        """
        UPDATE runs SET pause_code = :code, pause_reason = :reason, paused_at = now()
        WHERE id = :run_id AND pause_code IS NULL
        """,
        run_id=run_id,
        code=code,
        reason=reason,
    )


async def pause_runs_on_request(db: Transaction, evaluation_id: UUID) -> None:
    """It replaces a pause that would be lifted by itself, as by a raised limit or a new month."""
    await db.execute(
        """
        UPDATE runs SET pause_code = :code, pause_reason = 'Paused on request.', paused_at = now()
        WHERE evaluation_id = :id AND (pause_code IS NULL OR pause_code = ANY(:passing))
        """,
        id=evaluation_id,
        code=PAUSED_BY_USER,
        passing=(*MONEY_PAUSES, UNREAD_REPLIES),
    )


async def pause_unread_runs(db: Transaction, evaluation_id: UUID, at_least: int | None = None) -> None:
    """Pauses those whose replies fit no `answers`: when no more can come, or when so many are held."""
    async with db.unconfined():
        await db.execute(
            f"""
            UPDATE runs SET pause_code = :code, paused_at = coalesce(paused_at, now()),
                pause_reason = concat_ws(' ', CAST(:cause AS text), reason, CAST(:cure AS text))
            FROM (
                SELECT run_id, count(*) AS held,
                    min(CASE WHEN {IS_SEALED_SQL} THEN :not_quoted ELSE error_message END)
                        FILTER (WHERE NOT scores_only) AS reason
                FROM episodes WHERE status = 'submitted' AND due_at IS NULL
                    AND run_id IN (SELECT id FROM runs WHERE evaluation_id = :id)
                GROUP BY run_id
            ) AS unread
            WHERE id = run_id AND coalesce(pause_code, :code) = :code
                AND held >= least(remaining - held_back, CAST(:at_least AS int))
            """,
            id=evaluation_id,
            code=UNREAD_REPLIES,
            at_least=at_least,
            not_quoted=NOT_QUOTED,
            cause="No answer can be read from its replies where the model's settings say to look.",
            cure="Mend the settings, and the run goes on. The replies are kept, and are read at no cost.",
        )


async def unpause_unread_runs(db: Transaction, revision_id: UUID) -> Sequence[AnyRow]:
    """Returns their evaluations."""
    return await db.rows(
        """
        UPDATE runs SET pause_code = NULL, pause_reason = NULL, paused_at = NULL, moved_at = now()
        WHERE revision_id = :revision_id AND pause_code = :code RETURNING evaluation_id, tenant_id
        """,
        revision_id=revision_id,
        code=UNREAD_REPLIES,
    )


async def unpause_runs(db: Transaction, evaluation_id: UUID, code: str | None = None) -> None:
    """Those that were paused for this cause, or for any."""
    await db.execute(
        """
        UPDATE runs SET pause_code = NULL, pause_reason = NULL, paused_at = NULL, moved_at = now()
        WHERE evaluation_id = :id AND pause_code = coalesce(:code, pause_code)
        """,
        id=evaluation_id,
        code=code,
    )


async def skip_held_back(
    db: Transaction, evaluation_id: UUID, beaten: Mapping[UUID, Beaten], *, everyone: bool
) -> None:
    """The beaten runs, or all of them, get no more episodes. Those that are written are still played."""
    await db.execute(
        """
        UPDATE runs SET skipped = skipped + held_back, held_back = 0, changes = changes + 1,
            beaten = coalesce(CAST(:beaten AS json) -> CAST(id AS text), beaten)
        WHERE evaluation_id = :id AND (:everyone OR id = ANY(:ids))
        """,
        id=evaluation_id,
        ids=list(beaten),
        beaten=to_json(beaten),
        everyone=everyone,
    )
