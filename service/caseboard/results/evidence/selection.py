"""Whose results a question is about, and on which cases.

A reference is `MODEL` for all of a model's results, `EVALUATION:MODEL` for those of one evaluation, or
`EVALUATION` alone when that leaves no doubt.
"""

import hashlib
import re
from collections.abc import Sequence
from uuid import UUID

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import select

from caseboard import __version__
from caseboard.errors import Invalid, NotFound
from caseboard.evaluations.queries import find_evaluation, find_runs
from caseboard.formats import model_name
from caseboard.models.queries import find_revision
from caseboard.results.evidence.samples import is_sample, latest_sample, overlap, shared_cases
from caseboard.results.evidence.scope import ResultScope, count_tried, scopes_of_models, tried_on
from caseboard.results.probes.outcomes import find_probed_runs
from caseboard.schemas.analysis import SharedCases
from caseboard.schemas.datasets import DatasetVersion
from caseboard.schemas.setups import MOST_MODELS
from caseboard.store.database import TenantTransaction
from caseboard.store.kin import KIN_SQL
from caseboard.store.rows import EvaluationWithSuite
from caseboard.store.tables.evaluations import evaluations, runs
from caseboard.store.tables.models import model_revisions
from caseboard.suites.copies import with_known_copies
from caseboard.suites.dataset_versions import datasets_of, uploaded_sets
from caseboard.suites.holdouts import is_sealed
from caseboard.suites.parts import SuitePart, read_parts, require_open
from caseboard.suites.queries import DEFAULT_SUITE, find_suite

_IN_EVALUATION = re.compile(r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?::(.+))?", re.IGNORECASE)

_KIN_CHANGES = f"""
    SELECT coalesce(sum(changes), 0)::bigint FROM runs
    WHERE NOT deleted AND revision_id IN (SELECT kin.id FROM {KIN_SQL} WHERE own.id = ANY(:ids))
"""


class Subject(Struct, frozen=True):
    scope: ResultScope
    evaluation_id: UUID | None
    latest_run_id: UUID | None
    """The evaluation's run, or else the model's latest on the suite. It is here for the ETag."""
    ungraded: int
    """Episodes of that run that have no grade."""
    stopped_early: bool = False
    served_by: str | None = None
    """Leaves out the results that another served model is known to have given."""

    @property
    def name(self) -> str:
        return model_name(self.scope.name, self.scope.revision)


class Selection(Struct, frozen=True):
    suite: str
    parts: list[SuitePart]
    subjects: list[Subject]
    revisions: list[ResultScope]
    """For each subject, all that its revision has. Any change there may change what limits the subject."""
    picked_from: int
    probed: list[tuple[UUID, str | None]]
    """The state of each probe of these models. It is here for the ETag."""
    kin_changes: int
    """Rises with the results of their kin, which may show another served model. It is here for the ETag."""
    is_sealed: bool = False
    """Whether any of the cases are held out, so that nothing may be said of a single one."""
    datasets: list[DatasetVersion] = []
    shared_cases: list[SharedCases] = []

    @property
    def cases(self) -> int:
        return sum(part.count for part in self.parts)

    @property
    def revision_ids(self) -> list[UUID]:
        return [scope.revision_id for scope in self.revisions]

    def only(self, *subjects: Subject) -> "Selection":
        by_id = {scope.revision_id: scope for scope in self.revisions}
        return replace(
            self, subjects=list(subjects), revisions=[by_id[each.scope.revision_id] for each in subjects]
        )

    @property
    def etag(self) -> str:
        """Differs whenever the figures may, and is known before any is worked out."""
        return hashlib.sha256(msgspec.json.encode((__version__, self))).hexdigest()[:32]


async def select_results(
    db: TenantTransaction,
    references: Sequence[str],
    *,
    evaluation: UUID | None = None,
    suite: str | None = None,
    task: str | None = None,
) -> Selection:
    """`evaluation` serves the references that name none. The suite defaults to the last one's named."""
    named: list[tuple[EvaluationWithSuite | None, str | None]] = []
    for reference in references:
        found = _IN_EVALUATION.fullmatch(reference)
        evaluation_id, model = (UUID(found[1]), found[2]) if found else (evaluation, reference)
        named.append((await find_evaluation(db, evaluation_id) if evaluation_id else None, model))
    suites = [DEFAULT_SUITE, *(row.suite for row, _ in named if row)]
    chosen = await find_suite(db, suites[-1] if suite is None else suite)
    require_open(parts := read_parts(chosen.parts, task))
    subjects = [
        await _in_evaluation(db, row, model) if row else await _in_all(db, model or "", chosen.id)
        for row, model in named
    ]
    ids = [subject.scope.revision_id for subject in subjects]
    revisions = {
        each.revision_id: each
        for each in await scopes_of_models(db, db.tenant_id, model_revisions.c.id.in_(ids))
    }
    return Selection(
        chosen.name,
        await with_known_copies(db, parts),
        subjects,
        [revisions[id_] for id_ in ids],
        await count_tried(db, db.tenant_id, parts),
        [(run.id, run.state) for run in await find_probed_runs(db, ids)],
        await db.value(_KIN_CHANGES, ids=ids),
        await is_sealed(db, parts),
        await datasets_of(db, parts),
        await _shared_cases(db, chosen.name, parts, subjects, [row.suite for row, _ in named if row]),
    )


async def select_candidates(
    db: TenantTransaction,
    references: Sequence[str] = (),
    *,
    evaluation: UUID | None = None,
    suite: str | None = None,
    task: str | None = None,
) -> Selection:
    """Selects the models named, or else the evaluation's, or else all that have results on the suite."""
    if evaluation:
        suite = suite or (await find_evaluation(db, evaluation)).suite
        references = references or [f"{run.name}@{run.revision}" for run in await find_runs(db, evaluation)]
    elif not references:
        require_open(parts := read_parts((await find_suite(db, suite or DEFAULT_SUITE)).parts, task))
        model = model_revisions.c
        tried = select(model.name, model.revision).where(
            tried_on(db.tenant_id, parts), model.archived_at.is_(None)
        )
        references = [
            f"{name}@{revision}" for name, revision in await db.rows(tried.order_by(*tried.selected_columns))
        ]
    if len(references) > MOST_MODELS:
        message = (
            f"At most {MOST_MODELS} models can be weighed together, and these are {len(references):,}. "
            "Name those to weigh, or archive the others."
        )
        raise Invalid(message, code="too_many_models", field="models")
    return await select_results(db, references, evaluation=evaluation, suite=suite, task=task)


async def _shared_cases(
    db: TenantTransaction,
    suite: str,
    parts: Sequence[SuitePart],
    subjects: Sequence[Subject],
    named: Sequence[str],
) -> list[SharedCases]:
    """On a whole data set, two subjects may each have played only a sample of it."""
    if is_sample(parts):
        return await shared_cases(db, suite, parts, named)
    if len(subjects) != 2 or not uploaded_sets(parts):
        return []
    a, b = [
        await latest_sample(db, parts, each.scope.revision_id, each.scope.run_id)
        if each.evaluation_id or not each.latest_run_id
        else None
        for each in subjects
    ]
    return overlap(a, b, parts) if a and b else []


async def _in_evaluation(
    db: TenantTransaction, evaluation: EvaluationWithSuite, model: str | None
) -> Subject:
    evaluation_id = evaluation.id
    every = await find_runs(db, evaluation_id)
    if model is None:
        fitting = [run for run in every if run.provider != "baseline"] or list(every)
    else:
        fitting = [run for run in every if model in (run.name, f"{run.name}@{run.revision}")]
    if len(fitting) != 1:
        names = ", ".join(f"{run.name}@{run.revision}" for run in fitting or every)
        if fitting:
            message = (
                f"Evaluation {evaluation_id} has several models. Name one, as EVALUATION:MODEL: {names}."
            )
            raise Invalid(message, code="ambiguous_model")
        message = f"Evaluation {evaluation_id} has no model {str(model)[:200]!r}. It has: {names}."
        raise NotFound(message, code="unknown_model")
    [run] = fitting
    scope = ResultScope(run.revision_id, run.id, run.name, run.revision, run.provider, run.changes)
    return Subject(
        scope, evaluation_id, run.id, run.total - run.graded, evaluation.stop_early and run.skipped > 0
    )


async def _in_all(db: TenantTransaction, reference: str, suite_id: UUID) -> Subject:
    model = await find_revision(db, reference)
    own = runs.c.revision_id == model.id
    [scope] = await scopes_of_models(db, db.tenant_id, model_revisions.c.id == model.id)
    stopped_early = evaluations.c.stop_early & (runs.c.skipped > 0)
    latest = await db.first(
        select(runs.c.id, (runs.c.total - runs.c.graded).label("ungraded"), stopped_early)
        .join(evaluations)
        .where(own, evaluations.c.suite_id == suite_id)
        .order_by(evaluations.c.id.desc())
        .limit(1)
    )
    return Subject(scope, None, *(latest or (None, 0)))
