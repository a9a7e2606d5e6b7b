"""An episode filter as SQL. Each condition has an index for the values that few episodes have."""

from collections.abc import Sequence
from typing import Self
from uuid import UUID

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import (
    ARRAY,
    Boolean,
    ColumnElement,
    Select,
    Text,
    Uuid,
    and_,
    any_,
    bindparam,
    case,
    exists,
    false,
    func,
    literal,
    select,
    text,
    type_coerce,
)
from sqlalchemy.dialects.postgresql import JSONB

from caseboard.episodes.search_keys import keys_of_filter
from caseboard.execution.plan import episode_id_range
from caseboard.models.queries import find_revision
from caseboard.schemas.episodes import NO_DECISION, EpisodeFilter, FieldVerdict
from caseboard.store.database import AnyRow, TenantTransaction
from caseboard.store.rows import RunRow
from caseboard.store.tables.episodes import episodes, grades
from caseboard.store.tables.evaluations import evaluations, leases, runs
from caseboard.store.tables.models import model_revisions
from caseboard.store.tables.suites import case_sets, suites
from caseboard.suites.catalog import find_task
from caseboard.suites.holdouts import require_unsealed, sealed_sets
from caseboard.suites.parts import read_parts, within
from caseboard.suites.queries import find_suite
from caseboard.tasks.counts import ERRORS, HARMLESS, MISREAD, UNCLEAR, VERDICTS

_ITS_GRADE = (grades.c.episode_id == episodes.c.id) & (grades.c.grader_version == episodes.c.grader_version)
_IS_HELD = episodes.c.id.in_(select(func.unnest(leases.c.held_ids)))
# The second halves follow from the first, and lead Postgres to small indexes.
_HAS_AGENT = (episodes.c.status == "running") & episodes.c.holder_id.is_not(None)
_IS_SUBMITTED = (episodes.c.status == "submitted") & (
    episodes.c.due_at.is_(None) | episodes.c.due_at.is_not(None)
)
_IS_PENDING = episodes.c.status == "pending"
_SHOWN_STATUS = case((_IS_PENDING & _IS_HELD, "running"), else_=episodes.c.status).label("status")
SHOWN_COLUMNS = [_SHOWN_STATUS if column is episodes.c.status else column for column in episodes.c]
"""Those of `episodes`. One that a worker has claimed is shown as `running`."""
# An episode that a run inherited from a deleted evaluation has an id outside the run's own range.
_OUTERMOST_IDS = """
    SELECT ends.id FROM unnest(CAST(:run_ids AS uuid[])) AS heirs (heir_id), LATERAL (
        (SELECT id FROM episodes WHERE run_id = heir_id ORDER BY id LIMIT 1)
        UNION ALL (SELECT id FROM episodes WHERE run_id = heir_id ORDER BY id DESC LIMIT 1)
    ) AS ends
"""
# See `findings.StoredCounts`, and `counts.row_verdicts` for a table's rows.
_HAS_VERDICT = """
    grades.findings -> 'counts' IS NOT NULL AND EXISTS (
        SELECT FROM (
            SELECT key, value FROM json_each(grades.findings #> '{counts,fields}')
            UNION ALL
            SELECT key, '[1]' FROM json_object_keys(grades.components) AS key
            WHERE grades.findings #> ARRAY['counts', 'fields', key] IS NULL
                AND grades.findings #> ARRAY['counts', 'tables', key] IS NULL
            UNION ALL
            SELECT key, json_build_array(
                value -> 1,
                (value ->> 0)::int - coalesce((value ->> 1)::int, 0) - coalesce((value ->> 2)::int, 0),
                value -> 2,
                value -> 3
            )
            FROM json_each(grades.findings #> '{counts,tables}')
        ) AS counted (name, numbers), unnest(CAST(:places AS int[])) AS place
        WHERE coalesce(name = :field, true) AND (numbers ->> place)::int > 0
    )
"""
_DIAGNOSIS = func.unnest(grades.c.diagnoses, type_=Text).column_valued("diagnosis")
_MISREAD = select(_DIAGNOSIS).where(_DIAGNOSIS.regexp_match(MISREAD)).exists()
_UNCLEAR = select(_DIAGNOSIS).where(_DIAGNOSIS.regexp_match(UNCLEAR)).exists()
_NOT_HARMLESS = select(_DIAGNOSIS).where(~_DIAGNOSIS.regexp_match(HARMLESS)).exists()
# As `counts.cause_of` does.
_CAUSE = case(
    (_MISREAD, "misread"),
    (_UNCLEAR | (func.cardinality(grades.c.diagnoses) == 0), "unclear"),
    (_NOT_HARMLESS, "misapplied"),
    else_="misread_harmless",
)


class Search(Struct, frozen=True):
    of_episode: list[ColumnElement[bool]]
    of_grade: list[ColumnElement[bool]]
    first: UUID = UUID(int=0)
    last: UUID = UUID(int=2**128 - 1)

    def among(self, first: UUID | None = None, last: UUID | None = None) -> Self:
        """Only the ids from `first` to `last`."""
        return replace(
            self, first=max(self.first, first or self.first), last=min(self.last, last or self.last)
        )

    def query(self) -> Select[UUID]:
        query = select(episodes.c.id).where(episodes.c.id.between(self.first, self.last), *self.of_episode)
        if not self.of_grade:
            return query
        # Postgres does not carry a range across a join, and would read the grades from the very first.
        in_range = grades.c.episode_id.between(self.first, self.last)
        return query.where(exists().where(_ITS_GRADE, in_range, *self.of_grade))


async def search_for(db: TenantTransaction, wanted: EpisodeFilter) -> Search:
    """Applies every filter but the evaluation. It is safe to run without row-level security."""
    conditions = [episodes.c.tenant_id == db.tenant_id, ~episodes.c.scores_only]
    if sealed := await sealed_sets(db):
        conditions.append(episodes.c.case_set_id.not_in(sealed))
    if wanted.suite is not None:
        parts = read_parts((await find_suite(db, wanted.suite)).parts)
        await require_unsealed(db, [part.case_set_id for part in parts])
        conditions.append(within(episodes, parts))
    if wanted.task is not None:
        conditions.append(episodes.c.case_set_id.in_(await case_sets_of_task(db, wanted.task)))
    if wanted.status is not None:
        conditions.append(await _has_status(db, wanted.status))
    search = Search(conditions, _grade_conditions(wanted))
    return search if wanted.model is None else await _played_by(db, search, wanted.model)


async def case_sets_of_task(db: TenantTransaction, name: str) -> list[int]:
    """`name` is a task's id, or the `TASK/DATASET` by which a suite of several data sets knows one."""
    if set_ids := await db.values(select(case_sets.c.id).where(case_sets.c.task_id == name)):
        return set_ids
    labelled = select(suites.c.parts).where(
        suites.c.tenant_id == db.tenant_id, suites.c.parts.contains([{"task_id": name}])
    )
    if set_ids := [
        part.case_set_id for parts in await db.values(labelled) for part in read_parts(parts, name)
    ]:
        return set_ids
    # A misspelt task is an error, not an empty list. A rulebook's bare name means its newest version.
    task = await find_task(db, name)
    return [] if task.id == name else await case_sets_of_task(db, task.id)


def _grade_conditions(wanted: EpisodeFilter) -> list[ColumnElement[bool]]:
    if not (keys := keys_of_filter(wanted)):
        return []
    conditions = [
        grades.c[name] == value
        for name in ("outcome", "solved", "grader_version")
        if (value := getattr(wanted, name)) is not None
    ]
    labels = ((wanted.tag, grades.c.tags), (wanted.diagnosis, grades.c.diagnoses))
    conditions += [column.contains([label]) for label, column in labels if label is not None]
    findings = grades.c.findings.cast(JSONB)
    if wanted.harm is not None:
        conditions.append(findings["harm"].has_key(wanted.harm))
    if wanted.habit is not None:
        conditions.append(findings["habits"].has_key(wanted.habit))

    if wanted.field_verdict is not None:
        conditions.append(_has_verdict(wanted.field, wanted.field_verdict))
    if wanted.cause is not None:
        conditions += [~grades.c.solved, grades.c.outcome == "answered", wanted.cause == _CAUSE]

    # The positions are those of `findings.StoredItem`.
    item = func.jsonb_array_elements(findings["items"], type_=JSONB).column_valued("item")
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
    # Without `coalesce`, Postgres would count the keys' rarity twice and expect far too few rows.
    return [grades.c.search_keys.contains(keys), func.coalesce(and_(*conditions), false())]


def _has_verdict(field: str | None, verdict: FieldVerdict) -> ColumnElement[bool]:
    places = [VERDICTS.index(each) for each in (ERRORS if verdict == "error" else [verdict])]
    found = text(_HAS_VERDICT).bindparams(bindparam("field", field, Text), places=places)
    return type_coerce(found, Boolean)


async def _played_by(db: TenantTransaction, search: Search, reference: str) -> Search:
    """A bare name covers all its revisions."""
    row = await find_revision(db, reference)
    model = model_revisions.c
    which = model.name == row.name if reference == row.name else model.id == row.id
    its_runs = await db.rows(
        select(runs.c.id, runs.c.evaluation_id, runs.c.reused)
        .join(model_revisions)
        .where(model.tenant_id == db.tenant_id, which)
    )
    return await owned_by_runs(db, search, its_runs)


async def owned_by_runs(db: TenantTransaction, search: Search, its_runs: Sequence[RunRow | AnyRow]) -> Search:
    search = replace(
        search, of_episode=[*search.of_episode, episodes.c.run_id.in_([run.id for run in its_runs])]
    )
    # Without the bounds, a model that was last run long ago is sought among all newer episodes.
    ids = [bound for run in its_runs for bound in episode_id_range(run.evaluation_id)]
    if heirs := [run.id for run in its_runs if run.reused]:
        ids += await db.values(_OUTERMOST_IDS, run_ids=heirs)
    return search.among(min(ids, default=None), max(ids, default=None))


async def _has_status(db: TenantTransaction, status: str) -> ColumnElement[bool]:
    if status not in ("pending", "running", "cancelled"):
        return _IS_SUBMITTED if status == "submitted" else episodes.c.status == status
    cancelled = evaluations.c.status == "cancelled"
    run_ids = await db.values(
        select(runs.c.id)
        .join(evaluations)
        .where(runs.c.tenant_id == db.tenant_id, runs.c.remaining > 0)
        .where(cancelled if status == "cancelled" else ~cancelled)
    )
    of_the_runs = episodes.c.run_id.in_(run_ids)
    if status == "cancelled":
        return (_IS_PENDING | _HAS_AGENT) & of_the_runs
    if status == "pending":
        return _IS_PENDING & ~_IS_HELD & of_the_runs
    # As a list, they are looked up by their key.
    held_ids = await db.values(
        select(func.unnest(leases.c.held_ids)).where(leases.c.tenant_id == db.tenant_id)
    )
    has_worker = _IS_PENDING & (episodes.c.id == any_(literal(held_ids, ARRAY(Uuid))))
    return (has_worker | _HAS_AGENT) & (of_the_runs | episodes.c.run_id.is_(None))
