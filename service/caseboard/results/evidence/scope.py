"""Which episodes count for one row of a board. Everything that reports on scores starts from here."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Any
from uuid import UUID

from msgspec import Struct
from sqlalchemy import (
    ARRAY,
    ColumnElement,
    Select,
    Subquery,
    Uuid,
    any_,
    bindparam,
    exists,
    func,
    select,
    union_all,
)

from caseboard.evaluations.queries import find_runs
from caseboard.models.queries import source_of
from caseboard.store.database import AnyRow, Transaction
from caseboard.store.deleted import find_deleted_runs, kept
from caseboard.store.kin import KIN_SQL
from caseboard.store.tables.episodes import episodes, reused_episodes
from caseboard.store.tables.evaluations import runs
from caseboard.store.tables.models import model_revisions
from caseboard.store.tables.tenants import tenants
from caseboard.suites.parts import SuitePart, within

AnySelect = Select[*tuple[Any, ...]]

KEPT_STATEMENTS = 32
_SCOPES_AT_ONCE = 10
"""An evaluation's models share each page of episodes, so they are read together. More would spill to disk."""


class ScopeKind(Struct, frozen=True):
    """Scopes of one kind differ only in their id, and so can share a statement."""

    is_run: bool
    deleted_runs: tuple[UUID, ...]


class ResultScope(Struct, frozen=True):
    """A model revision's results: those of one run, or with no `run_id` all that it has."""

    revision_id: UUID
    run_id: UUID | None
    name: str
    revision: int
    provider: str
    changes: int
    """Only rises, and does so whenever its scores may change. At 0 it has no graded episode."""
    deleted_runs: tuple[UUID, ...] = ()
    """Runs whose episodes are still stored, but no longer count."""

    @property
    def id(self) -> UUID:
        return self.run_id or self.revision_id

    @property
    def is_endpoint(self) -> bool:
        return source_of(self.provider) == "endpoint"

    @property
    def kind(self) -> ScopeKind:
        return ScopeKind(self.run_id is not None, self.deleted_runs)


async def find_scopes(db: Transaction, tenant_id: UUID, evaluation_id: UUID | None) -> list[ResultScope]:
    if evaluation_id:
        return [
            ResultScope(run.revision_id, run.id, run.name, run.revision, run.provider, run.changes)
            for run in await find_runs(db, evaluation_id)
        ]
    has_run = select(runs.c.id).where(runs.c.revision_id == model_revisions.c.id).exists()
    return await scopes_of_models(db, tenant_id, model_revisions.c.archived_at.is_(None) & has_run)


async def latest_scopes(db: Transaction, tenant_id: UUID, suite_id: UUID) -> dict[ResultScope, UUID]:
    """Each model revision's newest run on the suite that has answers of its own, with its evaluation."""
    rows = await db.rows(
        """
        SELECT DISTINCT ON (r.revision_id)
            r.revision_id, r.id, m.name, m.revision, m.provider, r.changes, r.evaluation_id
        FROM evaluations AS e
        JOIN runs AS r ON r.evaluation_id = e.id
        JOIN model_revisions AS m ON m.id = r.revision_id
        WHERE e.tenant_id = :tenant_id AND e.suite_id = :suite_id AND NOT e.deleted
            AND m.archived_at IS NULL AND (
                r.graded > r.reused
                OR EXISTS (SELECT FROM episodes WHERE run_id = r.id AND origin_id IS NOT NULL)
            )
        ORDER BY r.revision_id, e.id DESC
        """,
        tenant_id=tenant_id,
        suite_id=suite_id,
    )
    return {ResultScope(*row[:-1]): row.evaluation_id for row in rows}


async def scopes_of_models(db: Transaction, tenant_id: UUID, which: ColumnElement[bool]) -> list[ResultScope]:
    """All the results of each of these model revisions."""
    model = model_revisions.c
    own = select(func.coalesce(func.sum(runs.c.changes), 0)).where(runs.c.revision_id == model.id)
    deleted_runs = await find_deleted_runs(db, tenant_id)
    rows = await db.rows(
        select(model.id, model.name, model.revision, model.provider)
        .add_columns((own.scalar_subquery() + tenants.c.deleted_changes).label("changes"))
        .join_from(model_revisions, tenants)
        .where(model.tenant_id == tenant_id, which)
    )
    return [
        ResultScope(row.id, None, row.name, row.revision, row.provider, int(row.changes), deleted_runs)
        for row in rows
    ]


async def find_kin(db: Transaction, revision_ids: Collection[UUID]) -> dict[UUID, list[UUID]]:
    pairs = f"SELECT own.id, array_agg(kin.id) kin FROM {KIN_SQL} WHERE own.id = ANY(:ids) GROUP BY own.id"
    return {row.id: row.kin for row in await db.rows(pairs, ids=list(revision_ids))}


async def count_tried(db: Transaction, tenant_id: UUID, parts: Sequence[SuitePart]) -> int:
    """Counts the revisions with a result on these cases, baselines aside. Archived ones count too."""
    return max(1, int(await db.value(select(func.count()).where(tried_on(tenant_id, parts)))))


def tried_on(tenant_id: UUID, parts: Sequence[SuitePart]) -> ColumnElement[bool]:
    """Whether a model revision has a result on these cases, and is no baseline."""
    model = model_revisions.c
    graded = exists().where(
        episodes.c.revision_id == model.id, episodes.c.status == "graded", within(episodes, parts)
    )
    return (model.tenant_id == tenant_id) & (model.provider != "baseline") & graded


def counted_episodes(scope: ResultScope, parts: Sequence[SuitePart]) -> Subquery:
    """Its graded episodes on these cases, each once. Callers keep to one grader version for each task."""
    return union_all(
        *(each.where(owner == scope.id) for owner, each in _counted(scope.kind, parts))
    ).subquery()


def beyond_episodes(revision: ResultScope, parts: Sequence[SuitePart]) -> Subquery:
    """Selects a revision's graded episodes on the rest of the data sets or seeds of these cases."""
    sets = [part.case_set_id for part in parts if not part.probe]
    return (
        select(episodes)
        .where(episodes.c.status == "graded", episodes.c.revision_id == revision.revision_id)
        .where(episodes.c.case_set_id.in_(sets), ~within(episodes, parts), kept(revision.deleted_runs))
        .subquery()
    )


def reused_by(run: ResultScope, parts: Sequence[SuitePart]) -> Subquery:
    """Selects those of a run's episodes that other runs played."""
    _, (owner, reused) = _counted(run.kind, parts)
    return reused.where(owner == run.id).subquery()


def counted_episodes_of_any(kind: ScopeKind, parts: Sequence[SuitePart]) -> Subquery:
    """Selects several scopes' episodes, each with its `scope_id`, for a statement that `read_each` runs.

    Keep that statement: building one takes the event loop several times as long as running it.
    """
    wanted = any_(bindparam("scope_ids", type_=ARRAY(Uuid)))
    return union_all(
        *(
            each.add_columns(owner.label("scope_id")).where(owner == wanted)
            for owner, each in _counted(kind, parts)
        )
    ).subquery()


async def read_each(
    db: Transaction, scopes: Sequence[ResultScope], statement_for: Callable[[ScopeKind], AnySelect]
) -> list[list[AnyRow]]:
    """Gives each scope's rows of a statement that has a `scope_id`. One with no results has none."""
    by_kind, rows = defaultdict(list), defaultdict(list)
    for scope in sorted({scope for scope in scopes if scope.changes}, key=lambda scope: scope.id):
        by_kind[scope.kind].append(scope.id)
    for kind, ids in by_kind.items():
        for start in range(0, len(ids), _SCOPES_AT_ONCE):
            for row in await db.rows(statement_for(kind), scope_ids=ids[start : start + _SCOPES_AT_ONCE]):
                rows[row.scope_id].append(row)
    return [rows[scope.id] for scope in scopes]


def _counted(kind: ScopeKind, parts: Sequence[SuitePart]) -> list[tuple[ColumnElement[UUID], AnySelect]]:
    """Gives each source of episodes, after the column that names the scope that they count for."""
    graded = select(episodes).where(episodes.c.status == "graded", within(episodes, parts))
    if not kind.is_run:
        return [(episodes.c.revision_id, graded.where(kept(kind.deleted_runs)))]
    return [(episodes.c.run_id, graded), (reused_episodes.c.run_id, graded.join(reused_episodes))]
