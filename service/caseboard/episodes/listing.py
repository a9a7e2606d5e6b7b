"""Lists of episodes: in case order within an evaluation, and otherwise newest first."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from sqlalchemy import ColumnElement, Select, exists, false, func, select, union_all
from sqlalchemy.dialects.postgresql import JSONB

from caseboard.episodes.schemas import NO_DECISION, EpisodeError, EpisodeFilter, EpisodeRow
from caseboard.evaluations.plan import episode_id_range
from caseboard.evaluations.queries import find_evaluation
from caseboard.models.queries import find_revision
from caseboard.money import to_usd
from caseboard.pages import Page, Paging
from caseboard.store.database import AnyRow, TenantTransaction
from caseboard.store.tables.episodes import episodes, grades, reused_episodes
from caseboard.store.tables.evaluations import evaluations, runs
from caseboard.store.tables.models import model_revisions
from caseboard.store.tables.suites import case_sets
from caseboard.suites.cases import CaseHandle, CaseLoader
from caseboard.suites.parts import read_parts, require_open, within
from caseboard.suites.queries import find_suite
from caseboard.tasks.registry import get_task

AnySelect = Select[*tuple[Any, ...]]
_ITS_GRADE = (grades.c.episode_id == episodes.c.id) & (grades.c.grader_version == episodes.c.grader_version)


async def list_episodes(db: TenantTransaction, wanted: EpisodeFilter, paging: Paging) -> Page[EpisodeRow]:
    page = paging.page(await find_episodes(db, wanted, paging), lambda row: row.id)
    return Page(await describe_rows(db, page.data), page.next_cursor)


async def find_episodes(db: TenantTransaction, wanted: EpisodeFilter, paging: Paging) -> Sequence[AnyRow]:
    """Rows of `episodes`, one more than the page holds."""
    query = select(episodes).where(episodes.c.tenant_id == db.tenant_id, *await _conditions(db, wanted))
    if wanted.evaluation is None:
        return await db.rows(paging.newest_first(query, episodes.c.id))
    evaluation = await find_evaluation(db, wanted.evaluation)
    require_open(read_parts(evaluation.parts))
    first, last = episode_id_range(evaluation.id)
    own = query.where(episodes.c.id.between(first, last))
    if not evaluation.reuse:
        return await db.rows(paging.oldest_first(own, episodes.c.id))
    its_runs = select(runs.c.id).where(runs.c.evaluation_id == evaluation.id)
    reused = query.join(reused_episodes).where(reused_episodes.c.run_id.in_(its_runs))
    # Reused ones that it took over when their evaluation was deleted.
    inherited = query.where(episodes.c.run_id.in_(its_runs), (episodes.c.id < first) | (episodes.c.id > last))
    every = union_all(
        *(paging.oldest_first(part, episodes.c.id) for part in (reused, inherited, own))
    ).subquery()
    return await db.rows(paging.oldest_first(select(every), every.c.id))


async def describe_rows(db: TenantTransaction, rows: Sequence[AnyRow]) -> list[EpisodeRow]:
    owners = await owners_of(db, {row.run_id for row in rows if row.run_id})
    handles = await CaseLoader().load(db, rows)
    return [
        describe_row(row, handle, owners.get(row.run_id)) for row, handle in zip(rows, handles, strict=True)
    ]


async def owners_of(db: TenantTransaction, run_ids: set[UUID]) -> dict[UUID, AnyRow]:
    """For each run, its evaluation and model."""
    model = model_revisions.c
    rows = await db.rows(
        select(
            runs.c.id,
            runs.c.evaluation_id,
            evaluations.c.status,
            model.name,
            model.revision,
            model.system_prompt,
        )
        .select_from(runs.join(evaluations).join(model_revisions))
        .where(runs.c.tenant_id == db.tenant_id, runs.c.id.in_(run_ids))
    )
    return {row.id: row for row in rows}


def describe_row(row: AnyRow, handle: CaseHandle, owner: AnyRow | None) -> EpisodeRow:
    # Cancelling writes to no episode, so that it takes no longer for a million than for one.
    cancelled = owner is not None and owner.status == "cancelled" and row.status in ("pending", "running")
    return EpisodeRow(
        id=row.id,
        evaluation_id=owner.evaluation_id if owner else None,
        case_id=handle.id,
        task_id=handle.task_id,
        seed=handle.seed,
        repeat=row.repeat,
        model=owner.name if owner else None,
        revision=owner.revision if owner else None,
        status="cancelled" if cancelled else row.status,
        outcome=row.outcome,
        score=row.score,
        solved=row.solved,
        cost_usd=to_usd(row.cost_microusd),
        latency_ms=row.latency_ms,
        error=EpisodeError(row.error_code, row.error_message) if row.status == "errored" else None,
    )


async def _conditions(db: TenantTransaction, wanted: EpisodeFilter) -> list[ColumnElement[bool]]:
    conditions: list[ColumnElement[bool]] = []
    if wanted.model is not None:
        conditions.append(await _played_by(db, wanted.model))
    if wanted.suite is not None:
        conditions.append(within(episodes, read_parts((await find_suite(db, wanted.suite)).parts)))
    if wanted.task is not None:
        set_ids = await db.values(select(case_sets.c.id).where(case_sets.c.task_id == wanted.task))
        if not set_ids:
            get_task(wanted.task)  # A misspelt task is an error, not an empty list.
        conditions.append(episodes.c.case_set_id.in_(set_ids))
    if wanted.status is not None:
        conditions.append(await _has_status(db, wanted.status))
    if wanted.outcome is not None:
        conditions.append(episodes.c.outcome == wanted.outcome)
    if wanted.solved is not None:
        conditions.append(episodes.c.solved == wanted.solved)
    if wanted.grader_version is not None:
        conditions.append(episodes.c.grader_version == wanted.grader_version)
    if of_grade := _grade_conditions(wanted):
        conditions.append(exists().where(_ITS_GRADE, *of_grade))
    return conditions


def _grade_conditions(wanted: EpisodeFilter) -> list[ColumnElement[bool]]:
    labels = ((wanted.tag, grades.c.tags), (wanted.diagnosis, grades.c.diagnoses))
    conditions = [column.contains([label]) for label, column in labels if label is not None]
    if wanted.harm is not None:
        conditions.append(grades.c.findings["harm"].has_key(wanted.harm))

    # The positions are those of `findings.StoredItem`.
    item = func.jsonb_array_elements(grades.c.findings["items"], type_=JSONB).column_valued("item")
    of_item = []
    if wanted.expected is not None:
        of_item.append(item[1].astext == wanted.expected)
    if wanted.given is not None:
        of_item.append(func.coalesce(item[2].astext, NO_DECISION) == wanted.given)
    if wanted.item_correct is not None:
        of_item.append(item[3].as_boolean() == wanted.item_correct)
    if wanted.item_tag is not None:
        of_item.append(item[4].has_key(wanted.item_tag))
    if of_item:
        conditions.append(select(item).where(*of_item).exists())
    return conditions


async def _played_by(db: TenantTransaction, reference: str) -> ColumnElement[bool]:
    """A bare name covers all its revisions."""
    row = await find_revision(db, reference)
    model = model_revisions.c
    which = model.name == row.name if reference == row.name else model.id == row.id
    return episodes.c.revision_id.in_(
        await db.values(select(model.id).where(model.tenant_id == db.tenant_id, which))
    )


async def _has_status(db: TenantTransaction, status: str) -> ColumnElement[bool]:
    if status not in ("pending", "running", "cancelled"):
        return episodes.c.status == status
    cancelled = evaluations.c.status == "cancelled"
    run_ids = await db.values(
        select(runs.c.id)
        .join(evaluations)
        .where(runs.c.tenant_id == db.tenant_id, runs.c.graded + runs.c.errored < runs.c.total)
        .where(cancelled if status == "cancelled" else ~cancelled)
    )
    if status == "cancelled":
        return episodes.c.status.in_(["pending", "running"]) & episodes.c.run_id.in_(run_ids)
    practice = episodes.c.run_id.is_(None) if status == "running" else false()
    return (episodes.c.status == status) & (episodes.c.run_id.in_(run_ids) | practice)
