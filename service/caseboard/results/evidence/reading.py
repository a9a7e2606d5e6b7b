"""Chooses the results that speak for a model on some cases, and finds everything that limits them."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from uuid import UUID

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import ARRAY, Subquery, Text, Uuid, any_, cast, func, literal, select

from caseboard.results.evidence.probes import read_probes
from caseboard.results.evidence.scope import ResultScope, beyond_episodes, counted_episodes, reused_by
from caseboard.results.evidence.selection import Selection, Subject
from caseboard.results.evidence.served import served_among, served_since
from caseboard.schemas.analysis import Side
from caseboard.schemas.leaderboards import OtherRuns
from caseboard.schemas.served import ServedModel, last_served
from caseboard.store.database import Transaction
from caseboard.store.deleted import lasting_run
from caseboard.store.ids import time_of
from caseboard.suites.parts import SuitePart, distinct_cases


class Evidence(Struct, frozen=True):
    selection: Selection
    subject: Subject
    graders: Mapping[int, int]
    """By case set, the grader version that counts: the newest that any subject of the selection has."""
    side: Side
    """What limits it, as every report, comparison, gate and memo gives that."""

    @property
    def graded_parts(self) -> list[tuple[SuitePart, int]]:
        """Lists the parts that some subject has results on, each with its grader version."""
        return [
            (part, self.graders[part.case_set_id])
            for part in self.selection.parts
            if part.case_set_id in self.graders
        ]

    def episodes(self, part: SuitePart) -> Subquery:
        """Selects its own graded episodes. Callers keep to the part's grader version."""
        return episodes_of(self.subject, self.selection, [part])

    @property
    def with_every_run(self) -> Subject:
        """Gives the subject that a bound must also hold for, so that trying again cannot buy a pass."""
        return _with_every_run(self.subject, self.selection, self.side)


async def read_evidence(db: Transaction, selection: Selection) -> list[Evidence]:
    """Gives each subject's, in order. Read it in the same snapshot as the figures that rest on it."""
    graded = [await _graded(db, episodes_of(each, selection, selection.parts)) for each in selection.subjects]
    graders: dict[int, int] = {}
    for row in (row for rows in graded for row in rows):
        graders[row.case_set_id] = max(row.grader_version, graders.get(row.case_set_id, 0))
    return [
        Evidence(selection, subject, graders, await _describe(db, subject, selection, rows, graders))
        for subject, rows in zip(selection.subjects, graded, strict=True)
    ]


def episodes_of(subject: Subject, selection: Selection, parts: Sequence[SuitePart]) -> Subquery:
    """Set against one of its own evaluations, a model is its other results, or the gap would be diluted."""
    own = served_by(subject.served_by, counted_episodes(subject.scope, parts))
    for rival in (each.scope for each in selection.subjects if each != subject):
        if rival.run_id and not subject.scope.run_id and rival.revision_id == subject.scope.revision_id:
            return without(own, counted_episodes(rival, parts))
    return own


async def other_runs(
    db: Transaction,
    run: ResultScope,
    revision: ResultScope,
    served: Sequence[ServedModel],
    parts: Sequence[SuitePart],
) -> OtherRuns | None:
    """Counts what a run's revision has on these cases besides, for a reader that keeps its own sums."""
    if run.provider == "baseline" or revision.changes == run.changes:
        return None
    last = last_served(served)
    every = served_by(last.name if last else None, counted_episodes(revision, parts))
    # Naming the other runs spares reading this one's episodes.
    played = "SELECT id FROM runs WHERE revision_id = :revision_id AND id <> :id AND changes > 0"
    run_ids = await db.values(played, revision_id=run.revision_id, id=run.id)
    theirs = select(every).where(every.c.run_id == any_(literal(run_ids, ARRAY(Uuid)))).subquery()
    return await _count_runs(db, without(theirs, reused_by(run, parts)))


async def earlier_results_from(db: Transaction, evidence: Evidence, evaluation_id: UUID) -> datetime | None:
    """Finds when the revision first answered these cases, if that was before the evaluation.

    Any served model counts here, since whoever submitted the evaluation could have seen its results.
    """
    graded = await _graded(db, counted_episodes(evidence.with_every_run.scope, evidence.selection.parts))
    first = min((time_of(UUID(row.first_id)) for row in graded), default=None)
    return first if first and first < time_of(evaluation_id) else None


def served_by(name: str | None, counted: Subquery) -> Subquery:
    return (
        select(counted).where(func.coalesce(counted.c.served_by == name, True)).subquery()
        if name
        else counted
    )


class _Graded(Struct):
    case_set_id: int
    grader_version: int
    cases: int
    first_id: str


async def _graded(db: Transaction, counted: Subquery) -> list[_Graded]:
    episode = counted.c
    keys = episode["case_set_id", "grader_version"]
    cases = func.count(episode.case_number.distinct()).label("cases")
    asked = func.coalesce(episode.origin_id, episode.id)
    first = func.min(cast(asked, Text).collate("C")).label("first_id")
    return await db.rows_as(_Graded, select(*keys, cases, first).group_by(*keys))


async def _describe(
    db: Transaction,
    subject: Subject,
    selection: Selection,
    graded: Sequence[_Graded],
    graders: Mapping[int, int],
) -> Side:
    scope, counted = subject.scope, [row for row in graded if row.grader_version == graders[row.case_set_id]]
    cases = sum(row.cases for row in counted)
    own = episodes_of(subject, selection, selection.parts)
    served = await served_among(db, own) if scope.is_endpoint and graded else []
    side = Side(
        model=scope.name,
        revision=scope.revision,
        evaluation_id=subject.evaluation_id,
        coverage=cases / selection.cases,
        incomplete_reason=_why_incomplete(
            subject, cases, selection.cases, outdated=len(counted) < len(graded)
        ),
        served=served,
        stopped_early=subject.stopped_early and cases < selection.cases,
        supplied=scope.provider == "external",
        served_since=await served_since(db, scope, served),
        picked_from=1 if scope.provider == "baseline" else selection.picked_from,
        distinct_cases=distinct_cases(selection.parts),
        answered_from=min((time_of(UUID(row.first_id)) for row in counted), default=None),
        probes=(await read_probes(db, {scope: served}, selection.parts))[scope] if selection.probed else [],
        datasets=selection.datasets,
        shared_cases=selection.shared_cases,
    )
    # A baseline gives the same answers every time.
    if not counted or scope.provider == "baseline":
        return side
    every = _with_every_run(subject, selection, side)
    beyond = beyond_episodes(every.scope, selection.parts)
    side.other_cases = await _count_runs(db, served_by(every.served_by, beyond))
    if scope.run_id:
        side.other_runs = await _count_runs(
            db, without(episodes_of(every, selection.only(every), selection.parts), own)
        )
    return side


def _with_every_run(subject: Subject, selection: Selection, side: Side) -> Subject:
    scope = next(each for each in selection.revisions if each.revision_id == subject.scope.revision_id)
    last = last_served(side.served)
    return replace(subject, scope=scope, served_by=last.name if last else subject.served_by)


async def _count_runs(db: Transaction, others: Subquery) -> OtherRuns | None:
    episode = others.c
    runs, played, errors, score = await db.one(
        select(
            func.count(lasting_run(others).distinct()),
            func.count(),
            func.count().filter(~episode.solved),
            func.avg(episode.score),
        )
    )
    return OtherRuns(runs=runs, episodes=played, errors=errors, score=round(score, 10)) if runs else None


def _why_incomplete(subject: Subject, graded: int, cases: int, *, outdated: bool) -> str | None:
    reasons = []
    if graded < cases:
        reasons += [
            f"{graded:,} of {cases:,} cases are graded.",
            *["The evaluation stopped early."] * subject.stopped_early,
        ]
    elif subject.ungraded:
        which = "the" if subject.evaluation_id else "its latest"
        reasons.append(f"In {which} evaluation, {subject.ungraded:,} of its episodes have no grade.")
    if outdated:
        reasons.append("Some episodes have only an older grader's score: regrade them.")
    return " ".join(reasons) or None


def without(counted: Subquery, others: Subquery) -> Subquery:
    """Postgres takes new cases to have few episodes, and as a join it would then compare every pair."""
    return select(counted).except_(select(others)).subquery()
