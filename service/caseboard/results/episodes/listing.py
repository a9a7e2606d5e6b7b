"""Lists of episodes: in case order within an evaluation, and otherwise newest first."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from sqlalchemy import (
    ARRAY,
    Select,
    Uuid,
    any_,
    func,
    literal,
    select,
    union_all,
)

from caseboard.evaluations.queries import find_evaluation, find_runs
from caseboard.execution.plan import episode_id_range
from caseboard.money import to_usd
from caseboard.pages import Page, Paging
from caseboard.results.episodes.filters import SHOWN_COLUMNS, owned_by_runs, search_for
from caseboard.schemas.datasets import DatasetVersion
from caseboard.schemas.episodes import EpisodeError, EpisodeFilter, EpisodeRow
from caseboard.store.database import AnyRow, TenantTransaction
from caseboard.store.deleted import find_deleted_runs, kept
from caseboard.store.statuses import UNANSWERED
from caseboard.store.tables.episodes import episodes, reused_episodes
from caseboard.store.tables.evaluations import evaluations, runs
from caseboard.store.tables.models import model_revisions
from caseboard.suites.cases import CaseHandle, CaseLoader
from caseboard.suites.dataset_versions import datasets_by_set
from caseboard.suites.holdouts import require_unsealed
from caseboard.suites.parts import read_parts, require_open

AnySelect = Select[*tuple[Any, ...]]


async def list_episodes(db: TenantTransaction, wanted: EpisodeFilter, paging: Paging) -> Page[EpisodeRow]:
    page = paging.page(await find_episodes(db, wanted, paging), lambda row: row.id)
    return Page(await describe_rows(db, page.data), page.next_cursor)


async def count_episodes(db: TenantTransaction, wanted: EpisodeFilter, most: int) -> int:
    """Counting stops at one more than `most`, so that it is quick among millions."""
    search = await _page_search(db, wanted, Paging(most))
    async with db.unconfined():
        return int(await db.value(select(func.count()).select_from(search.subquery())))


async def find_episodes(db: TenantTransaction, wanted: EpisodeFilter, paging: Paging) -> Sequence[AnyRow]:
    """Rows of `episodes`, one more than the page holds. A reused one has the repeat that it stands for."""
    search = await _page_search(db, wanted, paging)
    # Row-level security keeps Postgres from using the index of search keys. It still guards the rows.
    async with db.unconfined():
        ids = await db.values(search)
    order = episodes.c.id if wanted.evaluation else episodes.c.id.desc()
    rows = _episodes_as_seen_from(wanted.evaluation)
    return await db.rows(rows.where(episodes.c.id == any_(literal(ids, ARRAY(Uuid)))).order_by(order))


def _episodes_as_seen_from(evaluation_id: UUID | None) -> AnySelect:
    if evaluation_id is None:
        return select(*SHOWN_COLUMNS)
    stands_for = (
        select(reused_episodes.c.repeat)
        .join_from(reused_episodes, runs, runs.c.id == reused_episodes.c.run_id)
        .where(reused_episodes.c.episode_id == episodes.c.id, runs.c.evaluation_id == evaluation_id)
        .scalar_subquery()
    )
    repeat = func.coalesce(stands_for, episodes.c.repeat).label("repeat")
    return select(*(repeat if column is episodes.c.repeat else column for column in SHOWN_COLUMNS))


async def _page_search(db: TenantTransaction, wanted: EpisodeFilter, paging: Paging) -> AnySelect:
    """The query for the ids of a page."""
    search, after = await search_for(db, wanted), paging.after_id()
    search.of_episode.append(kept(await find_deleted_runs(db, db.tenant_id)))
    if wanted.evaluation is None:
        return paging.newest_first(search.among(last=after).query(), episodes.c.id)
    evaluation = await find_evaluation(db, wanted.evaluation)
    require_open(parts := read_parts(evaluation.parts))
    await require_unsealed(db, [part.case_set_id for part in parts])
    search = search.among(first=after)
    if not evaluation.reuse:
        return paging.oldest_first(search.among(*episode_id_range(evaluation.id)).query(), episodes.c.id)
    its_runs = await find_runs(db, evaluation.id)
    own = (await owned_by_runs(db, search, its_runs)).query()
    linked = reused_episodes.c.run_id.in_([run.id for run in its_runs])
    reused = search.query().join(reused_episodes).where(linked)
    both = union_all(*(paging.oldest_first(part, episodes.c.id) for part in (reused, own))).subquery()
    return paging.oldest_first(select(both), both.c.id)


async def describe_rows(db: TenantTransaction, rows: Sequence[AnyRow]) -> list[EpisodeRow]:
    owners = await owners_of(db, {row.run_id for row in rows if row.run_id})
    handles = await CaseLoader().load(db, rows, keys_only=True)
    datasets = await datasets_by_set(db, {row.case_set_id for row in rows})
    return [
        describe_row(row, handle, owners.get(row.run_id), datasets.get(row.case_set_id))
        for row, handle in zip(rows, handles, strict=True)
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
            model.provider,
            model.system_prompt,
            model.answer_only,
            model.prompt,
            model.answers,
        )
        # A deleted evaluation is hidden, but still owns the episodes that it is about to hand over.
        .select_from(runs.outerjoin(evaluations).join(model_revisions))
        .where(runs.c.tenant_id == db.tenant_id, runs.c.id.in_(run_ids))
    )
    return {row.id: row for row in rows}


def describe_row(
    row: AnyRow, handle: CaseHandle, owner: AnyRow | None, dataset: DatasetVersion | None
) -> EpisodeRow:
    # Cancelling writes to no episode, so that it takes no longer for a million than for one.
    cancelled = owner is not None and owner.status == "cancelled" and row.status in UNANSWERED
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
        self_reported=owner is None or owner.provider == "external",
        error=EpisodeError(row.error_code, row.error_message) if row.status == "errored" else None,
        dataset=dataset,
        rescored_from=row.origin_id,
    )
