"""Reading evaluations. A run is one model's share of an evaluation, and holds its counts."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from uuid import UUID

from msgspec import convert, structs
from sqlalchemy import func, literal_column, select
from sqlalchemy.dialects.postgresql import JSONB

from caseboard.episodes.errors import withheld
from caseboard.errors import NotFound
from caseboard.evaluations.stalls import LONG_AGO, find_retries, find_stalls
from caseboard.evaluations.stopping import saved_usd
from caseboard.evaluations.versions import add_versions
from caseboard.models.queries import source_of
from caseboard.money import to_usd
from caseboard.pages import Page, Paging
from caseboard.schemas.criteria import AcceptanceCriteria
from caseboard.schemas.evaluations import (
    ACTIVE,
    OPEN,
    Beaten,
    Counts,
    ErrorGroup,
    Evaluation,
    ModelProgress,
    Status,
)
from caseboard.store.database import AnyRow, TenantTransaction, Transaction
from caseboard.store.rows import EvaluationWithSuite, ModelRow, RunRow
from caseboard.store.tables.evaluations import evaluations, runs
from caseboard.store.tables.models import model_revisions
from caseboard.store.tables.suites import suites
from caseboard.suites.dataset_versions import uploaded_sets
from caseboard.suites.holdouts import is_sealed
from caseboard.suites.parts import read_parts
from caseboard.tenants.spend import Spend

PAGE_RUNS = 1500
"""A page of evaluations ends early rather than describe more models than this."""
_HELD_UP = "Waiting for a paused model to catch up, since stopping early compares them on the same cases."

# A suite's parts may list thousands of seeds, and a list of evaluations needs none of them.
_LISTED = select(
    evaluations,
    suites.c.name.label("suite"),
    suites.c.hidden_suite_id.is_not(None).label("scores_only"),
    suites.c.parts[0]["probe"].label("probe"),
).join(suites, suites.c.id == evaluations.c.suite_id)
_STORED_SETS = func.jsonb_path_query_array(
    suites.c.parts, literal_column("'$[*] ? (@.stored == true).case_set_id'"), type_=JSONB
).label("set_ids")
_EVALUATIONS = _LISTED.add_columns(suites.c.parts)
_RUNS = (
    select(runs, model_revisions.c.name, model_revisions.c.revision, model_revisions.c.provider)
    .add_columns((runs.c.moved_at < literal_column(LONG_AGO)).label("is_quiet"))
    .add_columns(func.coalesce(runs.c.last_reply_at < literal_column(LONG_AGO), True).label("is_unanswered"))
    .join(model_revisions, model_revisions.c.id == runs.c.revision_id)
    .order_by(runs.c.position)
)


async def find_evaluation(db: TenantTransaction, evaluation_id: UUID) -> EvaluationWithSuite:
    row = await db.first_as(
        EvaluationWithSuite,
        _EVALUATIONS.where(evaluations.c.tenant_id == db.tenant_id, evaluations.c.id == evaluation_id),
    )
    if row is None:
        raise NotFound(f"No evaluation {evaluation_id}.", code="unknown_evaluation")
    return row


async def find_any_evaluation(db: Transaction, evaluation_id: UUID) -> EvaluationWithSuite:
    """For workers, which serve every tenant."""
    row = await db.first_as(EvaluationWithSuite, _EVALUATIONS.where(evaluations.c.id == evaluation_id))
    if row is None:
        raise NotFound(f"No evaluation {evaluation_id}.", code="unknown_evaluation")
    return row


async def find_runs(db: Transaction, *evaluation_ids: UUID) -> list[RunRow]:
    return await db.rows_as(RunRow, _RUNS.where(runs.c.evaluation_id.in_(evaluation_ids)))


async def find_models(db: Transaction, evaluation_id: UUID) -> list[ModelRow]:
    return await db.rows_as(
        ModelRow, select(model_revisions).join(runs).where(runs.c.evaluation_id == evaluation_id)
    )


async def get_evaluation(db: TenantTransaction, evaluation_id: UUID) -> Evaluation:
    row, its_runs = await find_evaluation(db, evaluation_id), await find_runs(db, evaluation_id)
    [evaluation] = await _with_stalls(db, [await _with_versions(db, row, its_runs)], its_runs)
    return evaluation


async def describe_any_evaluation(db: Transaction, evaluation_id: UUID) -> Evaluation:
    """For workers, which serve every tenant."""
    row = await db.one_as(EvaluationWithSuite, _EVALUATIONS.where(evaluations.c.id == evaluation_id))
    return await _with_versions(db, row, await find_runs(db, evaluation_id))


async def _with_versions(db: Transaction, row: EvaluationWithSuite, its_runs: Sequence[RunRow]) -> Evaluation:
    evaluation = describe_evaluation(row, its_runs)
    await add_versions(db, [(evaluation, uploaded_sets(read_parts(row.parts)))])
    if row.rescored_from:
        evaluation.original_deleted = not await db.first(
            _EVALUATIONS.where(evaluations.c.id == row.rescored_from)
        )
    return evaluation


async def list_evaluations(
    db: TenantTransaction, paging: Paging, status: Status | None = None
) -> Page[Evaluation]:
    query = _LISTED.add_columns(_STORED_SETS).where(evaluations.c.tenant_id == db.tenant_id)
    if status:
        query = query.where(evaluations.c.status == status)
    models = select(func.count()).where(runs.c.evaluation_id == evaluations.c.id).scalar_subquery()
    rows = await db.rows(paging.newest_first(query.add_columns(models.label("models")), evaluations.c.id))
    fitting = sum(so_far <= PAGE_RUNS for so_far in accumulate(row.models for row in rows))
    page = Paging(min(paging.limit, fitting)).page(rows, lambda row: row.id)
    runs_of, all_runs = defaultdict(list), await find_runs(db, *(row.id for row in page.data))
    for run in all_runs:
        runs_of[run.evaluation_id].append(run)
    described = [describe_evaluation(row, runs_of[row.id]) for row in page.data]
    await add_versions(db, [(each, row.set_ids) for each, row in zip(described, page.data, strict=True)])
    return Page(await _with_stalls(db, described, all_runs), page.next_cursor)


async def open_evaluations_of(db: TenantTransaction, revision_ids: Sequence[UUID]) -> Sequence[AnyRow]:
    """The id and the start of each that still has episodes to run with any of these revisions."""
    unfinished = select(runs.c.evaluation_id).where(
        runs.c.revision_id.in_(revision_ids), runs.c.remaining > 0
    )
    return await db.rows(
        select(evaluations.c.id, evaluations.c.created_at)
        .where(evaluations.c.tenant_id == db.tenant_id, evaluations.c.status.in_(OPEN))
        .where(evaluations.c.id.in_(unfinished))
        .order_by(evaluations.c.id)
    )


async def latest_plain_suite(db: TenantTransaction) -> str | None:
    """Names the suite of the latest evaluation that is not a probe."""
    names = select(suites.c.name).join_from(evaluations, suites, suites.c.id == evaluations.c.suite_id)
    plain = names.where(evaluations.c.tenant_id == db.tenant_id, suites.c.parts[0]["probe"].is_(None))
    name: str | None = await db.value(plain.order_by(evaluations.c.id.desc()).limit(1))
    return name


async def _with_stalls(
    db: Transaction, described: list[Evaluation], their_runs: Sequence[RunRow]
) -> list[Evaluation]:
    """A stall is worked out as it is read, because its cause may be that nothing can be written."""
    active = {each.id: each for each in described if each.status in ACTIVE}
    going = [
        run for run in their_runs if run.evaluation_id in active and run.remaining and not run.pause_code
    ]
    if unanswered := {
        run.id: run for run in going if run.is_unanswered and source_of(run.provider) == "endpoint"
    }:
        for run_id, reason in (await find_retries(db, list(unanswered))).items():
            run = unanswered[run_id]
            for model in active[run.evaluation_id].models:
                if (model.model, model.revision) == (run.name, run.revision):
                    model.status_reason = reason
    if quiet := {run.evaluation_id for run in going if run.is_quiet}:
        for stall in await find_stalls(db, list(quiet)):
            active[stall.evaluation_id].status_reason = stall.reason
    return described


async def group_errors(db: TenantTransaction, evaluation_id: UUID) -> list[ErrorGroup]:
    evaluation = await find_evaluation(db, evaluation_id)
    failing = {run.id: run for run in await find_runs(db, evaluation_id) if run.errored}
    is_withheld = evaluation.scores_only or await is_sealed(db, read_parts(evaluation.parts))
    async with db.unconfined():
        rows = await db.rows(
            """
            SELECT run_id, error_code, min(error_message) AS message, count(*) AS episodes
            FROM episodes WHERE run_id = ANY(:run_ids) AND status = 'errored'
            GROUP BY run_id, error_code ORDER BY episodes DESC, error_code, run_id
            """,
            run_ids=list(failing),
        )
    return [
        ErrorGroup(
            model=failing[row.run_id].name,
            revision=failing[row.run_id].revision,
            code=row.error_code,
            message=withheld(row.error_code) if is_withheld else row.message,
            episodes=row.episodes,
        )
        for row in rows
    ]


def describe_evaluation(row: EvaluationWithSuite | AnyRow, its_runs: Sequence[RunRow]) -> Evaluation:
    models = [_describe_run(run, row.status, stop_early=row.stop_early) for run in its_runs]
    usage = Spend.total([Spend.of(run) for run in its_runs]).describe()
    if all(model.source == "self_reported" for model in models):
        usage.cost_usd = None
    return Evaluation(
        id=row.id,
        status=row.status,
        status_reason=row.status_reason,
        suite=row.suite,
        repeats=row.repeats,
        reuse=row.reuse,
        scores_only=row.scores_only,
        max_cost_usd=to_usd(row.max_cost_microusd),
        models=models,
        counts=Counts(
            **{
                name: sum(getattr(model.counts, name) for model in models)
                for name in Counts.__struct_fields__
            }
        ),
        usage=usage,
        created_at=row.created_at,
        finished_at=row.finished_at,
        probe=row.probe,
        label=row.label,
        stop_early=row.stop_early,
        rescored_from=row.rescored_from,
        criteria=convert(row.criteria, AcceptanceCriteria | None),
    )


def _describe_run(run: RunRow, evaluation_status: Status, *, stop_early: bool) -> ModelProgress:
    left = run.remaining
    status: Status
    if not left:
        status = "incomplete" if run.errored or (run.skipped and not stop_early) else "completed"
    elif run.pause_code and evaluation_status != "cancelled":
        status = "paused"
    else:
        status = evaluation_status
    cancelled = left if status == "cancelled" else 0
    usage = Spend.of(run).describe()
    return ModelProgress(
        model=run.name,
        revision=run.revision,
        source=source_of(run.provider),
        status=status,
        status_code=run.pause_code if status == "paused" else None,
        status_reason=(run.pause_reason or _HELD_UP) if status == "paused" else None,
        counts=Counts(
            total=run.total,
            pending=left - cancelled,
            graded=run.graded,
            errored=run.errored,
            cancelled=cancelled,
            reused=run.reused,
            skipped=run.skipped,
        ),
        # What an outside agent spent is not known here.
        usage=structs.replace(usage, cost_usd=None) if run.provider == "external" else usage,
        beaten=convert(run.beaten, Beaten | None),
        saved_usd=saved_usd(run, usage.cost_usd),
    )
