"""A model's evaluations on one suite, one after another."""

from uuid import UUID

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import select

from caseboard.concurrency.threads import in_thread
from caseboard.models.queries import find_revision
from caseboard.results.evidence.samples import shared_cases
from caseboard.results.evidence.scope import ResultScope
from caseboard.results.evidence.served import served_models, served_since
from caseboard.results.leaderboards.entries import describe_entry
from caseboard.results.leaderboards.tallies import newest_graders, tally
from caseboard.schemas.analysis import SharedCases
from caseboard.schemas.datasets import DatasetVersion
from caseboard.schemas.history import History, HistoryPoint
from caseboard.schemas.served import served_change
from caseboard.store.database import AnyRow, Database, TenantTransaction, columns_of
from caseboard.store.tables.evaluations import evaluations, runs
from caseboard.store.tables.models import model_revisions
from caseboard.suites.copies import with_copies
from caseboard.suites.dataset_versions import datasets_of
from caseboard.suites.parts import SuitePart, read_parts, require_open
from caseboard.suites.queries import find_suite
from caseboard.suites.terms import load_terms, ungraded_values

MAX_POINTS = 50


class _Found(Struct):
    model: str
    suite: str
    parts: list[SuitePart]
    runs: list[AnyRow]
    """Newest first, with one more than is shown if there are more."""
    datasets: list[DatasetVersion]
    shared_cases: list[SharedCases]


async def read_history(
    database: Database, tenant_id: UUID, model: str, suite: str, task_id: str | None = None
) -> History:
    """A bare name covers all of the model's revisions, and `NAME@N` one."""
    async with database.tenant(tenant_id) as db:
        found = await _find_runs(db, model, suite, task_id)
    # A run's `changes` rises whenever its scores may change.
    key = (
        read_history,
        found.model,
        found.suite,
        task_id,
        *found.shared_cases,
        *found.datasets,
        *map(tuple, found.runs),
    )
    history = await database.shares.recall(tenant_id, key, lambda: _describe(database, tenant_id, found))
    if not history.points:
        return history
    # The change may have been met on another suite.
    latest = msgspec.convert(columns_of(found.runs[0]), ResultScope)
    async with database.tenant(tenant_id) as db:
        return replace(history, served_since=await served_since(db, latest, history.points[-1].entry.served))


async def _find_runs(db: TenantTransaction, reference: str, suite_name: str, task_id: str | None) -> _Found:
    model, suite = await find_revision(db, reference), await find_suite(db, suite_name)
    require_open(parts := read_parts(suite.parts, task_id))
    revision, evaluation = model_revisions.c, evaluations.c
    rows = await db.rows(
        select(runs.c.id.label("run_id"), runs.c.revision_id, runs.c.changes, runs.c.reused)
        .add_columns(runs.c.rescored_from)
        .add_columns(revision.name, revision.revision, revision.provider)
        .add_columns(runs.c.evaluation_id, evaluation.label, evaluation.status, evaluation.created_at)
        .join_from(runs, evaluations)
        .join(model_revisions, revision.id == runs.c.revision_id)
        .where(runs.c.tenant_id == db.tenant_id, evaluation.suite_id == suite.id, runs.c.graded > 0)
        .where(revision.name == model.name if reference == model.name else revision.id == model.id)
        .order_by(evaluation.id.desc(), revision.revision.desc())
        .limit(MAX_POINTS + 1)
    )
    shared = await shared_cases(db, suite.name, parts)
    return _Found(model.name, suite.name, parts, list(rows), await datasets_of(db, parts), shared)


async def _describe(database: Database, tenant_id: UUID, found: _Found) -> History:
    parts, points = await with_copies(database, tenant_id, found.parts), list[HistoryPoint]()
    terms = await load_terms(database, tenant_id, parts)
    for run in reversed(found.runs[:MAX_POINTS]):
        scope = msgspec.convert(columns_of(run), ResultScope)
        async with database.tenant(tenant_id, snapshot=True) as db:
            [tallies] = await tally(db, [scope], parts, terms)
            [served] = await served_models(db, [scope], parts)
        graders = newest_graders([tallies])
        point = HistoryPoint(
            evaluation_id=run.evaluation_id,
            label=run.label,
            status=run.status,
            created_at=run.created_at,
            reused=run.reused,
            rescored=run.rescored_from is not None,
            grader_versions={
                each.task_id: graders[each.case_set_id] for each in parts if each.case_set_id in graders
            },
            entry=await in_thread(describe_entry, scope, tallies, parts, graders),
            changes=[],
        )
        point.entry.served = served
        point.changes = _changes(points[-1], point) if points else []
        points.append(point)
    return History(
        model=found.model,
        suite=found.suite,
        cases=sum(part.original_count for part in parts),
        points=points,
        has_earlier=len(found.runs) > MAX_POINTS,
        ungraded_values=ungraded_values(terms),
        datasets=found.datasets,
        shared_cases=found.shared_cases,
    )


def _changes(before: HistoryPoint, after: HistoryPoint) -> list[str]:
    changes = []
    if change := served_change(before.entry.served, after.entry.served):
        changes.append(f"The served model changed {change}.")
    if before.entry.revision != after.entry.revision:
        changes.append(f"It ran revision {after.entry.revision} of the model's settings.")
    if any(after.grader_versions.get(task, old) != old for task, old in before.grader_versions.items()):
        changes.append("Another version of the grader scored it.")
    return changes
