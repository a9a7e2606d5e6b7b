"""Results on other cases of the same tasks. A sample or a new version must not hide what they show."""

from collections.abc import Mapping, Sequence
from uuid import UUID

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Subquery, case, func, select, union_all
from sqlalchemy.dialects.postgresql import distinct_on

from caseboard.results.evidence.reading import Evidence, read_evidence, served_by, without
from caseboard.results.evidence.scope import (
    AnySelect,
    beyond_episodes,
    count_tried,
    counted_episodes,
    find_kin,
    scopes_of_models,
)
from caseboard.results.evidence.selection import Subject
from caseboard.results.leaderboards.tallies import critical_errors_of
from caseboard.schemas.analysis import Elsewhere
from caseboard.schemas.probes import ProbeKind
from caseboard.store.database import TenantTransaction, Transaction
from caseboard.store.tables.episodes import episodes
from caseboard.store.tables.models import model_revisions
from caseboard.suites.copies import with_known_copies
from caseboard.suites.parts import SuitePart, read_parts
from caseboard.suites.terms import Terms

_EVERY_CASE = 2**63 - 1
# The seeds of another tenant's published rulebook are its owner's rows, so the suites name the sets.
_SETS = """
    SELECT DISTINCT (part ->> 'case_set_id')::int AS id, part ->> 'probe' AS probe,
        split_part(part ->> 'task_id', '/', 1) AS task_id,
        d.name || '@' || d.version || CASE WHEN source.held_out THEN '~holdout' ELSE '' END AS dataset,
        d.name AS dataset_name
    FROM suites AS s CROSS JOIN jsonb_array_elements(s.parts) AS part
    LEFT JOIN case_sets AS c ON c.id = (part ->> 'case_set_id')::int
    LEFT JOIN case_sets AS source ON source.id = coalesce(c.source_id, c.id)
    LEFT JOIN datasets AS d ON d.id = source.dataset_id
    WHERE s.tenant_id = :tenant_id AND s.hidden_suite_id IS NULL
"""
# A version's first case set has its working cases. The next, without their photos, has no other side.
_ACROSS_HOLDOUT = """
    SELECT s.name, s.parts, other.sealed, h.evaluations
    FROM case_sets AS own
    JOIN datasets AS d ON d.id = own.dataset_id AND d.held_out > 0
    JOIN holdouts AS h ON h.tenant_id = d.tenant_id AND h.dataset = d.name
    JOIN case_sets AS other ON other.dataset_id = d.id AND other.held_out <> own.held_out
    JOIN suites AS s ON s.dataset_id = d.id AND (s.parts -> 0 ->> 'case_set_id')::int = other.id
    WHERE own.id = :id AND other.source_id IS NULL AND s.parts -> 0 -> 'seeds' IS NULL
        AND (own.held_out OR own.id = (SELECT min(id) FROM case_sets WHERE dataset_id = d.id))
    ORDER BY other.id, s.id LIMIT 1
"""
_VERSIONS = """
    SELECT DISTINCT ON (d.version, other.held_out)
        other.id, s.name, s.parts, d.version, d.id = own.id AS is_own, d.task_id, own.task_id AS own_task_id
    FROM datasets AS own
    JOIN datasets AS d ON d.tenant_id = own.tenant_id AND d.name = own.name
    JOIN case_sets AS other ON other.dataset_id = d.id AND other.source_id IS NULL
    JOIN suites AS s ON s.dataset_id = d.id AND (s.parts -> 0 ->> 'case_set_id')::int = other.id
    WHERE own.id = (SELECT dataset_id FROM case_sets WHERE id = :id) AND s.parts -> 0 -> 'seeds' IS NULL
    ORDER BY d.version, other.held_out, other.id, s.id
"""


class _CaseSet(Struct):
    id: int
    probe: ProbeKind | None
    task_id: str
    dataset: str | None
    dataset_name: str | None


class OtherSide(Struct, frozen=True):
    """The cases across a data set's holdout from those in hand, and what some models did on them."""

    suite: str
    is_sealed: bool
    """Whether these are the held-out cases, and nobody has seen them."""
    models: list[Evidence]
    models_tried: int
    evaluations: int
    """Those on the held-out cases of any version, deleted ones too."""


async def across_holdout(
    db: TenantTransaction, models: Sequence[Evidence], part: SuitePart
) -> OtherSide | None:
    """Keeps to the served models that gave the results in hand. None if the data set has no holdout."""
    if not part.stored or not (row := await db.first(_ACROSS_HOLDOUT, id=part.case_set_id)):
        return None
    parts = await with_known_copies(db, [replace(read_parts(row.parts)[0], task_id=part.task_id)])
    selection = models[0].selection.only(*(each.with_every_run for each in models))
    found = await read_evidence(db, replace(selection, suite=row.name, parts=parts, probed=[]))
    return OtherSide(row.name, row.sealed, found, await count_tried(db, db.tenant_id, parts), row.evaluations)


class OtherVersion(Struct, frozen=True):
    """One side of another version of a data set, which has errors that the version in hand does not."""

    suite: str
    models: list[Evidence]
    errors: list[UUID]
    """The unsolved replies that are not also in the version in hand or a later one, whose key counts."""


async def in_other_versions(
    db: TenantTransaction, models: Sequence[Evidence], part: SuitePart
) -> list[OtherVersion]:
    """Uploading the cases again must not bury a bad run, the cases that it failed, or a failed holdout."""
    rows = await db.rows(_VERSIONS, id=part.case_set_id) if part.stored else []
    subjects, found = [each.with_every_run for each in models], []
    reply = episodes.alias().c
    for row in (row for row in rows if not row.is_own and row.task_id == row.own_task_id):
        parts = [replace(read_parts(row.parts)[0], task_id=part.task_id)]
        counted = select(func.coalesce(reply.origin_id, reply.id)).where(
            reply.revision_id.in_([each.scope.revision_id for each in subjects]),
            reply.case_set_id.in_([each.id for each in rows if each.is_own or each.version > row.version]),
            reply.status == "graded",
        )
        errors = union_all(*(_unsolved(each, parts) for each in subjects)).subquery()
        if own := await db.values(select(errors).except_(counted)):
            selection = models[0].selection.only(*subjects)
            selection = replace(
                selection, suite=row.name, parts=await with_known_copies(db, parts), probed=[]
            )
            found.append(OtherVersion(row.name, await read_evidence(db, selection), own))
    return found


def _unsolved(subject: Subject, parts: Sequence[SuitePart]) -> AnySelect:
    episode = served_by(subject.served_by, counted_episodes(subject.scope, parts)).c
    return select(func.coalesce(episode.origin_id, episode.id)).where(~episode.solved)


async def with_other_cases(db: Transaction, evidence: Evidence) -> Evidence:
    """Widens a sample to all the cases of its data sets or seeds that the revision has answered."""
    every, parts = evidence.with_every_run, []
    for part in evidence.selection.parts:
        beyond = served_by(every.served_by, beyond_episodes(every.scope, [part]))
        others = await db.values(select(beyond.c.case_number).distinct())
        numbers = sorted([*part.numbers, *others])
        parts.append(replace(part, seeds=numbers, count=len(numbers), erased=()) if others else part)
    [wider] = await read_evidence(db, replace(evidence.selection.only(every), parts=parts))
    return wider


async def read_elsewhere(db: TenantTransaction, evidence: Evidence, terms: Terms) -> list[Elsewhere]:
    """Sums up all else that its served model did on any version of these tasks, under any revision or name.

    It reads every such episode, which suits a memo and not a page that is polled.
    """
    subject, selection = evidence.subject, evidence.selection
    if subject.scope.provider == "baseline":
        return []
    critical = {_name(task_id): tuple(each.stakes.critical) for task_id, each in terms.items()}
    sets = {
        each.id: each
        for each in await db.rows_as(_CaseSet, _SETS, tenant_id=db.tenant_id)
        if _name(each.task_id) in critical
    }
    parts: Sequence[SuitePart] = [SuitePart(each.task_id, 0, each.id, _EVERY_CASE) for each in sets.values()]
    harms = tuple(critical[_name(part.task_id)] for part in parts)
    kin = (await find_kin(db, [subject.scope.revision_id]))[subject.scope.revision_id]
    own, found = counted_episodes(subject.scope, selection.parts), []
    for scope in await scopes_of_models(db, db.tenant_id, model_revisions.c.id.in_(kin)):
        counted = served_by(evidence.with_every_run.served_by, counted_episodes(scope, parts))
        others = without(_each_reply_once(counted, sets), own)
        episode = others.c
        for set_id, played, errors, critical_errors in await db.rows(
            select(
                episode.case_set_id,
                func.count(),
                func.count().filter(~episode.solved),
                func.count().filter(critical_errors_of(others, parts, harms) > 0),
            )
            .group_by(episode.case_set_id)
            .order_by(episode.case_set_id)
        ):
            found.append(
                Elsewhere(
                    model=scope.name,
                    revision=scope.revision,
                    cases=sets[set_id].dataset or f"generated cases of {sets[set_id].task_id}",
                    probe=sets[set_id].probe,
                    is_same_set=any(part.case_set_id == set_id for part in selection.parts),
                    episodes=played,
                    errors=errors,
                    critical=critical_errors,
                )
            )
    return sorted(found, key=lambda each: (each.model, each.revision))


def _each_reply_once(others: Subquery, sets: Mapping[int, _CaseSet]) -> Subquery:
    """A reply that was rescored counts under the last version that has it. The trail tells of the rest."""
    if not (names := {id_: each.dataset_name for id_, each in sets.items() if each.dataset_name}):
        return others
    episode = others.c
    same = func.coalesce(episode.origin_id, episode.id), case(names, value=episode.case_set_id)
    return select(others).ext(distinct_on(*same)).order_by(*same, episode.case_set_id.desc()).subquery()


def _name(task_id: str) -> str:
    """Is the same for every version of a rulebook, and for every data set of a task."""
    return task_id.partition("/")[0].partition("@")[0]
