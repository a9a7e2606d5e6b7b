"""Tallies only the cases with new grades: what they add up to now, less what they did before."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import UUID

from msgspec import Struct
from sqlalchemy import Boolean, Integer, Select, Subquery, select, text

from caseboard.results.evidence.scope import KEPT_STATEMENTS, ResultScope
from caseboard.results.evidence.served import read_served, served_columns
from caseboard.results.leaderboards.tallies import Harms, Tally, critical_harms, read_tally, tallies_of
from caseboard.schemas.served import ServedModel
from caseboard.store.database import Transaction, to_json
from caseboard.store.tables.episodes import episodes
from caseboard.suites.parts import SuitePart, within
from caseboard.suites.terms import Terms

_COLUMNS = """
    id case_set_id case_number grader_version outcome score solved
    cost_microusd latency_ms served_by served_at
""".split()  # noqa: SIM905
# `OFFSET 0` keeps each lookup on its index, however many rows Postgres expects.
_TOUCHED = f"""
    WITH fresh AS MATERIALIZED (
        SELECT row_number, revision_id, only_run_id, unnest(episode_ids) AS id
        FROM unnest(
            CAST(:row_numbers AS int[]), CAST(:revision_ids AS uuid[]), CAST(:only_run_ids AS uuid[]),
            CAST(:run_ids AS uuid[]), CAST(:seen AS bigint[])
        ) AS moved (row_number, revision_id, only_run_id, run_id, seen)
        JOIN new_grades AS noted ON noted.run_id = moved.run_id AND change > seen
    ), alike AS MATERIALIZED (
        SELECT CAST(CAST(:alike AS text) AS jsonb) AS of_set
    ), clusters AS (
        SELECT row_number, revision_id, only_run_id, case_set_id, size, cluster, array_agg(id) AS new_ids
        FROM fresh, alike,
            LATERAL (SELECT case_set_id, case_number FROM episodes WHERE id = fresh.id OFFSET 0) AS its,
            coalesce(CAST(of_set #>> ARRAY[case_set_id::text, 'size'] AS int), 1) AS size,
            coalesce(
                CAST(of_set #>> ARRAY[case_set_id::text, 'firsts', (case_number / size)::text] AS bigint),
                case_number / size
            ) AS cluster
        GROUP BY row_number, revision_id, only_run_id, case_set_id, size, cluster
    ), blocks AS (
        SELECT clusters.*, size * unnest(coalesce(
            CAST(of_set #>> ARRAY[case_set_id::text, 'copies', cluster::text] AS bigint[]), ARRAY[cluster]
        )) AS first
        FROM clusters, alike
    )
    SELECT row_number, counted.id = ANY(new_ids) AS is_new, counted.* FROM blocks AS c, LATERAL (
        SELECT {", ".join(_COLUMNS)} FROM episodes AS e
        WHERE status = 'graded' AND e.revision_id = c.revision_id AND e.case_set_id = c.case_set_id
            AND e.case_number BETWEEN first AND first + size - 1
            AND (only_run_id IS NULL OR e.run_id = only_run_id OR (
                SELECT true FROM reused_episodes WHERE run_id = only_run_id AND episode_id = e.id
            ))
        OFFSET 0
    ) AS counted
"""


class Moved(NamedTuple):
    """A run of a board's row, all of whose changes after `seen` are in `new_grades`."""

    scope: ResultScope
    run_id: UUID
    seen: int


class NewResults(Struct):
    before: list[Tally] = []
    after: list[Tally] = []
    served: list[ServedModel] = []
    """Of the new episodes alone."""


async def read_new_results(
    db: Transaction, moved: Sequence[Moved], parts: Sequence[SuitePart], terms: Terms
) -> dict[ResultScope, NewResults]:
    """Two statements serve all the rows."""
    found: dict[ResultScope, NewResults] = defaultdict(NewResults)
    if not moved:
        return found
    numbers = {each.scope: number for number, each in enumerate(moved)}
    given = {
        "row_numbers": [numbers[each.scope] for each in moved],
        "revision_ids": [each.scope.revision_id for each in moved],
        "only_run_ids": [each.scope.run_id for each in moved],
        "run_ids": [each.run_id for each in moved],
        "seen": [each.seen for each in moved],
        "alike": _alike(tuple(parts)),
    }
    tallies, served = _statements(tuple(parts), critical_harms(parts, terms))
    for number, is_after, *sums in await db.rows(tallies, **given):
        results = found[moved[number].scope]
        (results.after if is_after else results.before).append(read_tally(sums))
    for row in await db.rows(served, **given):
        found[moved[row.row_number].scope].served.append(read_served(row))
    return found


@lru_cache(KEPT_STATEMENTS)
def _alike(parts: tuple[SuitePart, ...]) -> str:
    """Writes, by case set, what leads from a case to all of its cluster."""
    return to_json(
        {
            part.case_set_id: {
                "size": part.block_size,
                "firsts": {number: same[0] for same in part.copies or () for number in same[1:]},
                "copies": {same[0]: f"{{{','.join(map(str, same))}}}" for same in part.copies or ()},
            }
            for part in parts
            if part.is_clustered
        }
    )


@lru_cache(KEPT_STATEMENTS)
def _statements(
    parts: tuple[SuitePart, ...], harms: Harms
) -> tuple[Select[*tuple[Any, ...]], Select[*tuple[Any, ...]]]:
    types = {name: episodes.c[name].type for name in _COLUMNS}
    touched = text(_TOUCHED).columns(row_number=Integer, is_new=Boolean, **types).subquery()
    moment = text("SELECT true AS is_after UNION ALL SELECT false").columns(is_after=Boolean).subquery()
    both: Subquery = (
        select(touched, moment)
        .join_from(touched, moment, moment.c.is_after | ~touched.c.is_new)
        .where(within(touched, parts))
        .subquery()
    )
    served = (
        select(touched.c.row_number, *served_columns(touched))
        .where(touched.c.is_new, touched.c.served_by.is_not(None), within(touched, parts))
        .group_by(touched.c.row_number, touched.c.served_by)
    )
    return tallies_of(both, parts, harms, by=("row_number", "is_after")), served
