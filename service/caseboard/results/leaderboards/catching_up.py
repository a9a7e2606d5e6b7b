"""Brings the sums behind a board's rows up to date, with work in proportion to what has changed.

Storing grades raises a run's `changes` by one, and notes the episodes in `new_grades`. Where those notes
account for the whole rise, only their cases are read. After any other change the row is tallied afresh.
"""

from collections import Counter
from collections.abc import Sequence
from uuid import UUID

from msgspec import Struct
from msgspec.structs import replace

from caseboard.results.evidence.scope import ResultScope
from caseboard.results.evidence.served import MAX_SERVED, add_served, served_models
from caseboard.results.leaderboards.new_results import Moved, NewResults, read_new_results
from caseboard.results.leaderboards.tallies import Tally, add_tallies, tally
from caseboard.schemas.served import ServedModel
from caseboard.store.database import Transaction
from caseboard.suites.parts import SuitePart
from caseboard.suites.terms import Terms

_RUNS = """
    SELECT id, revision_id, changes,
        (SELECT count(*) FROM new_grades WHERE run_id = id AND change > coalesce(seen, 0)) AS notes
    FROM runs
        LEFT JOIN unnest(CAST(:known_ids AS uuid[]), CAST(:seen AS bigint[])) AS known (id, seen) USING (id)
    WHERE changes > 0 AND (id = ANY(:scope_ids) OR revision_id = ANY(:scope_ids))
"""


class RowSums(Struct, frozen=True):
    scope: ResultScope
    tallies: list[Tally]
    served: list[ServedModel]


class Sums(Struct, frozen=True):
    rows: list[RowSums] = []
    run_changes: dict[UUID, int] = {}
    """Of each run behind the rows, as of the sums."""


async def catch_up(
    db: Transaction, known: Sums, scopes: Sequence[ResultScope], parts: Sequence[SuitePart], terms: Terms
) -> Sums:
    """The scopes must come from this transaction, and it must be a snapshot, or a grade could count twice."""
    runs = await db.rows(
        _RUNS,
        known_ids=list(known.run_changes),
        seen=list(known.run_changes.values()),
        scope_ids=[scope.id for scope in scopes],
    )
    by_id, by_identity = (
        {scope.id: scope for scope in scopes},
        {_identity(row.scope): row for row in known.rows},
    )
    notes, moved = Counter[ResultScope](), []
    for run in (run for run in runs if run.notes):
        scope = by_id.get(run.id) or by_id[run.revision_id]
        notes[scope] += run.notes
        moved.append(Moved(scope, run.id, known.run_changes.get(run.id, 0)))
    earlier = {
        scope: row
        for scope in scopes
        if (row := by_identity.get(_identity(scope))) and _can_catch_up(row, scope, notes[scope])
    }
    new = await read_new_results(db, [each for each in moved if each.scope in earlier], parts, terms)
    rows = {scope: _add(row, scope, new.get(scope, NewResults())) for scope, row in earlier.items()}
    afresh = [scope for scope in scopes if scope not in earlier]
    tallies, served = await tally(db, afresh, parts, terms), await served_models(db, afresh, parts)
    rows.update(zip(afresh, map(RowSums, afresh, tallies, served), strict=True))
    return Sums([rows[scope] for scope in scopes], {run.id: run.changes for run in runs})


def _identity(scope: ResultScope) -> ResultScope:
    return replace(scope, changes=0)


def _can_catch_up(row: RowSums, scope: ResultScope, notes: int) -> bool:
    if row.scope.changes + notes != scope.changes:
        return False
    return not notes or (not scope.deleted_runs and len(row.served) < MAX_SERVED)


def _add(row: RowSums, scope: ResultScope, new: NewResults) -> RowSums:
    served = add_served(row.served, new.served) if scope.is_endpoint else []
    return RowSums(scope, add_tallies(row.tallies, new.after, less=new.before), served)
