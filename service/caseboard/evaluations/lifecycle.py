"""Every change of an evaluation's status, which follows from its runs.

queued -> running <-> paused           any of these -> cancelled, which is final
running -> completed | incomplete      incomplete -> running, when it is resumed
"""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import select

from caseboard.episodes.transitions import retry_errored
from caseboard.errors import Conflict
from caseboard.evaluations.caps import check_quota, require_bounded_cost
from caseboard.evaluations.queries import (
    find_any_evaluation,
    find_evaluation,
    find_models,
    find_runs,
    get_evaluation,
)
from caseboard.evaluations.runs import (
    COST_CAP,
    PAUSED_BY_USER,
    pause_runs_on_request,
    pause_unread_runs,
    unpause_runs,
)
from caseboard.evaluations.stopping import contenders
from caseboard.evaluations.webhooks.deliveries import queue_webhooks
from caseboard.money import to_microusd
from caseboard.schemas.evaluations import ACTIVE, OPEN, Evaluation, Status
from caseboard.settings import Settings
from caseboard.store.boards import outdate_boards, prepare_board
from caseboard.store.database import TenantTransaction, Transaction
from caseboard.store.follow_ups import take_follow_ups
from caseboard.store.jobs import Dispatch
from caseboard.store.rows import EvaluationRow, RunRow
from caseboard.store.tables.evaluations import evaluations, runs
from caseboard.tenants.spend import lock_spending


async def refresh_status(db: Transaction, evaluation_id: UUID) -> None:
    """Bring the status in line with the runs. Safe to call at any time."""
    evaluation = await lock_evaluation(db, evaluation_id)
    if evaluation is None or evaluation.status == "cancelled":
        return
    await pause_unread_runs(db, evaluation_id)
    its_runs = await find_runs(db, evaluation_id)
    unfinished = [run for run in its_runs if run.remaining]
    paused = [run for run in unfinished if run.pause_code]
    if not unfinished:
        reason = _why_incomplete(evaluation, its_runs)
        await _set_status(db, evaluation, "incomplete" if reason else "completed", reason)
    elif _can_go_on(its_runs):
        await _set_status(db, evaluation, "queued" if evaluation.planned_cases == 0 else "running")
    elif any(run.pause_code == PAUSED_BY_USER for run in unfinished) or not await is_busy(db, unfinished):
        await _set_status(db, evaluation, "paused", _why_paused(paused))
    # A model that has finished a probe has its findings, however long the others take.
    if 0 < len(unfinished) < len(its_runs) and (await find_any_evaluation(db, evaluation_id)).probe:
        await outdate_boards(db, evaluation.tenant_id, evaluation_id)


async def follow_up(db: Transaction, evaluation_id: UUID) -> bool:
    """Acts on the notes that its runs have moved. Returns whether there were any."""
    if not await take_follow_ups(db, evaluation_id):
        return False
    evaluation = await lock_evaluation(db, evaluation_id)
    await refresh_status(db, evaluation_id)
    # Replies still land after a pause or a cancel, and other evaluations' boards count them.
    if evaluation and evaluation.status in ("paused", "cancelled"):
        await outdate_boards(db, evaluation.tenant_id, evaluation_id)
    return True


async def pause_evaluation(db: TenantTransaction, evaluation_id: UUID) -> Evaluation:
    """No new call starts. Those in flight finish and are kept."""
    await _require(db, evaluation_id, OPEN, "paused")
    await pause_runs_on_request(db, evaluation_id)
    await refresh_status(db, evaluation_id)
    return await get_evaluation(db, evaluation_id)


async def resume_evaluation(db: TenantTransaction, settings: Settings, evaluation_id: UUID) -> Evaluation:
    """Lift every pause and try errored episodes again. A reply whose grader failed is not paid for twice."""
    await _require(db, evaluation_id, (*OPEN, "incomplete", "completed"), "resumed")
    if errored := sum(run.errored for run in await find_runs(db, evaluation_id)):
        await check_quota(db, settings, errored)
        # A tenant cannot otherwise reach its episodes on a hidden suite.
        async with db.unconfined():
            await retry_errored(db, evaluation_id)
    await unpause_runs(db, evaluation_id)
    await refresh_status(db, evaluation_id)
    db.enqueue(Dispatch())
    return await get_evaluation(db, evaluation_id)


async def cancel_evaluation(db: TenantTransaction, evaluation_id: UUID) -> Evaluation:
    """Final. Calls in flight finish, and their results are kept."""
    await _set_status(db, await _require(db, evaluation_id, (*OPEN, "cancelled"), "cancelled"), "cancelled")
    return await get_evaluation(db, evaluation_id)


async def cancel_unfinished(db: Transaction, evaluation_id: UUID, reason: str) -> None:
    """For an evaluation that can never go on, which includes an incomplete one."""
    evaluation = await lock_evaluation(db, evaluation_id)
    if evaluation and evaluation.status not in ("completed", "cancelled"):
        await _set_status(db, evaluation, "cancelled", reason)


async def cancel_as_deleted(db: Transaction, evaluation_ids: Sequence[UUID]) -> None:
    """From any status. No board is built and no webhook is sent, because nobody can see them any more."""
    await db.execute(
        """
        UPDATE evaluations SET deleted = true, status = 'cancelled', finished_at = now()
        WHERE id IN (SELECT id FROM evaluations WHERE id = ANY(:ids) ORDER BY id FOR NO KEY UPDATE)
        """,
        ids=evaluation_ids,
    )


async def change_cap(db: TenantTransaction, evaluation_id: UUID, max_cost_usd: float | None) -> Evaluation:
    await find_evaluation(db, evaluation_id)
    if max_cost_usd is not None:
        models = await find_models(db, evaluation_id)
        require_bounded_cost(models, "A cost cap", field="max_cost_usd")
    await lift_pauses(db, db.tenant_id, COST_CAP, evaluation_id)
    await db.execute(
        "UPDATE evaluations SET max_cost_microusd = :cap WHERE id = :id",
        id=evaluation_id,
        cap=to_microusd(max_cost_usd),
    )
    return await get_evaluation(db, evaluation_id)


async def record_planned(db: Transaction, evaluation_id: UUID, planned_cases: int | None) -> None:
    """So many cases of each task have their episodes, or with None all of them."""
    await db.execute(
        """
        WITH moved AS (UPDATE runs SET moved_at = now() WHERE evaluation_id = :id)
        UPDATE evaluations SET planned_cases = :planned WHERE id = :id
        """,
        id=evaluation_id,
        planned=planned_cases,
    )
    await refresh_status(db, evaluation_id)


async def lift_pauses(db: Transaction, tenant_id: UUID, code: str, evaluation_id: UUID | None = None) -> None:
    """Let runs that money paused try again. If the next call still does not fit, they pause again."""
    # Holding this, no worker can pause a run on the old figure.
    await lock_spending(db, tenant_id)
    paused = select(runs.c.evaluation_id).where(runs.c.tenant_id == tenant_id, runs.c.pause_code == code)
    if evaluation_id:
        paused = paused.where(runs.c.evaluation_id == evaluation_id)
    for paused_id in sorted(set(await db.values(paused))):
        await lock_evaluation(db, paused_id)
        await unpause_runs(db, paused_id, code)
        await refresh_status(db, paused_id)
        db.enqueue(Dispatch())


async def lock_evaluation(db: Transaction, evaluation_id: UUID) -> EvaluationRow | None:
    return await db.first_as(
        EvaluationRow,
        select(evaluations).where(evaluations.c.id == evaluation_id).with_for_update(key_share=True),
    )


async def _require(
    db: TenantTransaction, evaluation_id: UUID, statuses: Sequence[Status], verb: str
) -> EvaluationRow:
    evaluation = await lock_evaluation(db, evaluation_id) or await find_evaluation(db, evaluation_id)
    if evaluation.status not in statuses:
        raise Conflict(
            f"The evaluation is {evaluation.status}, so it cannot be {verb}.", code="evaluation_ended"
        )
    return evaluation


async def is_busy(db: Transaction, its_runs: Sequence[RunRow]) -> bool:
    """Whether calls or grades are still on their way."""
    return bool(
        await db.value(
            """
            SELECT EXISTS (SELECT FROM leases WHERE run_id = ANY(:run_ids))
                OR EXISTS (
                    SELECT FROM episodes
                    WHERE due_at IS NOT NULL AND status = 'submitted' AND run_id = ANY(:run_ids)
                )
            """,
            run_ids=[run.id for run in its_runs],
        )
    )


async def has_work_in_flight(db: TenantTransaction) -> bool:
    """Whether calls or grades are on their way for any of the tenant's evaluations, even a cancelled one."""
    return bool(
        await db.value(
            """
            SELECT EXISTS (SELECT FROM leases WHERE tenant_id = :id)
                OR EXISTS (
                    SELECT FROM episodes WHERE tenant_id = :id AND due_at IS NOT NULL AND status = 'submitted'
                )
            """,
            id=db.tenant_id,
        )
    )


def _can_go_on(its_runs: Sequence[RunRow]) -> bool:
    """A run that may stop early gets no more cases while a rival that is paused has yet to catch up."""
    is_held_up = any(run.pause_code and run.held_back for run in contenders(its_runs))
    return any(run.remaining > (run.held_back if is_held_up else 0) for run in its_runs if not run.pause_code)


def _why_incomplete(evaluation: EvaluationRow, its_runs: Sequence[RunRow]) -> str | None:
    errored, total = sum(run.errored for run in its_runs), sum(run.total for run in its_runs)
    reasons = [f"{errored:,} of {total:,} episodes errored. Resume to run them again."] if errored else []
    if not evaluation.stop_early and (lacking := sum(run.skipped for run in its_runs)):
        reasons.append(
            f"{lacking:,} of {total:,} episodes had no reply to rescore. Evaluate with reuse to ask those."
            if evaluation.rescored_from
            else f"The file of answers lacked {lacking:,} of {total:,} cases. Score a whole file."
        )
    return " ".join(reasons) or None


def _why_paused(paused: Sequence[RunRow]) -> str:
    if len({run.pause_reason for run in paused}) == 1:
        return str(paused[0].pause_reason)
    return " ".join(f"{run.name}: {run.pause_reason}" for run in paused)


async def _set_status(
    db: Transaction, evaluation: EvaluationRow, status: Status, reason: str | None = None
) -> None:
    if (evaluation.status, evaluation.status_reason) == (status, reason):
        return
    await db.execute(
        """
        UPDATE evaluations
        SET status = :status, status_reason = :reason, finished_at = CASE WHEN :ended THEN now() END
        WHERE id = :id
        """,
        id=evaluation.id,
        status=status,
        reason=reason,
        ended=status not in OPEN,
    )
    if status not in ACTIVE:
        # Committed with the status, so that whoever reads the one gets an exact board.
        await outdate_boards(db, evaluation.tenant_id, evaluation.id)
        await prepare_board(db, evaluation)
        if status != evaluation.status:
            await queue_webhooks(db, evaluation, status)
