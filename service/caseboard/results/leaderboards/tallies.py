"""Sums over a scope's episodes, with repeats averaged within each case first."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial, reduce
from operator import add
from typing import TYPE_CHECKING, Any, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import astuple
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Float,
    Select,
    Subquery,
    cast,
    false,
    func,
    literal,
    null,
    select,
)
from sqlalchemy import case as sql_case

from caseboard.episodes.search_keys import keys_of_filter
from caseboard.results.evidence.scope import (
    KEPT_STATEMENTS,
    ResultScope,
    ScopeKind,
    counted_episodes_of_any,
    read_each,
)
from caseboard.schemas.episodes import EpisodeFilter
from caseboard.store.database import Transaction
from caseboard.store.tables.episodes import grades
from caseboard.suites.parts import SuitePart
from caseboard.suites.terms import TaskTerms, Terms
from caseboard.tasks.turns import Outcome

if TYPE_CHECKING:
    from caseboard.stats.estimate import Floats

OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
_NO_TERMS: Terms = {}
_KEY_FIELDS = 4
"""A tally's first fields say which cases it is of. The others are sums."""
Harms = tuple[tuple[str, ...], ...]
"""For each part, the names of its task's critical harms."""


class Tally(Struct, array_like=True):
    """The cases of one task and grader version that had this many trials and successes."""

    case_set_id: int
    grader_version: int
    trials: int
    successes: int
    cases: int
    score_sum: float
    score_squares: float
    """This and the next two are the sums of `Clusters`, which a cluster's cases share among them."""
    size_squares: int
    products: float
    pairs_solved: float
    """This and the next mean something only where the part has pairs."""
    pairs_solved_squares: float
    critical_errors: float | None
    cost_microusd: int
    priced: int
    latency_ms: int
    timed: int
    outcomes: list[int]


async def tally(
    db: Transaction, scopes: Sequence[ResultScope], parts: Sequence[SuitePart], terms: Terms = _NO_TERMS
) -> list[list[Tally]]:
    """Gives each scope's tallies. Critical errors are counted for the tasks in `terms`."""
    harms = critical_harms(parts, terms)
    found = await read_each(db, scopes, lambda kind: _tallies_of_any(kind, tuple(parts), harms))
    return [[read_tally(row[1:]) for row in rows] for rows in found]


def critical_harms(parts: Sequence[SuitePart], terms: Terms) -> Harms:
    return tuple(tuple(terms.get(part.task_id, TaskTerms()).stakes.critical) for part in parts)


def read_tally(row: Sequence[Any]) -> Tally:
    split = -len(OUTCOMES)
    return msgspec.convert([*row[:split], row[split:]], Tally)


def add_tallies(tallies: Sequence[Tally], more: Sequence[Tally], *, less: Sequence[Tally]) -> list[Tally]:
    """`more` and `less` must each cover whole clusters."""
    sums: dict[tuple[int, ...], list[Any]] = {}
    for sign, each in [*((1, each) for each in (*tallies, *more)), *((-1, each) for each in less)]:
        fields = astuple(each)
        key, amounts = fields[:_KEY_FIELDS], [*fields[_KEY_FIELDS:-1], *each.outcomes]
        # Rounding could otherwise leave a sum just below zero.
        sums[key] = [
            total if amount is None else max(0, (total or 0) + sign * amount)
            for total, amount in zip(sums.get(key, [None] * len(amounts)), amounts, strict=True)
        ]
    return [each for key, amounts in sums.items() if (each := read_tally([*key, *amounts])).cases]


@lru_cache(KEPT_STATEMENTS)
def _tallies_of_any(kind: ScopeKind, parts: tuple[SuitePart, ...], harms: Harms) -> Select[*tuple[Any, ...]]:
    return tallies_of(counted_episodes_of_any(kind, parts), parts, harms, by=["scope_id"])


def tallies_of(
    counted: Subquery, parts: Sequence[SuitePart], harms: Harms, by: Sequence[str] = ()
) -> Select[*tuple[Any, ...]]:
    """Rows for `read_tally`, after the columns of `counted` that they are split `by`."""
    # Without the offset, Postgres would look a grade up again for each row that it spills to disk.
    errors = critical_errors_of(counted, parts, harms).label("critical_errors")
    episode = select(counted, errors).offset(0).subquery().c
    keys = [episode[name] for name in (*by, "case_set_id", "case_number", "grader_version")]
    answers = func.count().filter(episode.outcome == "answered")
    critical = func.sum(episode.critical_errors) / func.greatest(answers, 1)
    totals = [
        func.coalesce(func.sum(episode.cost_microusd), 0).label("cost_microusd"),
        func.count(episode.cost_microusd).label("priced"),
        func.coalesce(func.sum(episode.latency_ms), 0).label("latency_ms"),
        func.count(episode.latency_ms).label("timed"),
        *(func.count().filter(episode.outcome == outcome).label(outcome) for outcome in OUTCOMES),
    ]
    by_case = (
        select(
            *keys,
            func.count().label("trials"),
            func.count().filter(episode.solved).label("successes"),
            func.avg(episode.score).label("score"),
            cast(critical, Float).label("critical_errors"),
            *totals,
        )
        .group_by(*keys)
        .subquery()
    )
    case = _with_clusters(by_case, parts, by).c
    group = [case[name] for name in (*by, *Tally.__struct_fields__[:_KEY_FIELDS])]
    return select(
        *group,
        func.count(),
        func.sum(case.score),
        func.sum(case.score * case.cluster_score),
        cast(func.sum(case.cluster_size), BigInteger),
        func.sum(case.cluster_score),
        # Each pair is counted at both of its cases.
        func.sum(case.both_solved) / 2,
        func.sum(case.both_solved * case.both_solved) / 2,
        func.sum(case.critical_errors),
        *(cast(func.sum(case[total.name]), BigInteger) for total in totals),
    ).group_by(*group)


def critical_errors_of(counted: Subquery, parts: Sequence[SuitePart], harms: Harms) -> ColumnElement[Any]:
    """An episode's, or null if its task names none. Only the grades that may hold one are parsed."""
    episode = counted.c
    by_task = {}
    for part, names in zip(parts, harms, strict=True):
        if names:
            keys = [key for name in names for key in keys_of_filter(EpisodeFilter(harm=name))]
            amounts = [func.coalesce(grades.c.findings["harm"][name].as_float(), 0) for name in names]
            found = select(reduce(add, amounts)).where(
                grades.c.episode_id == episode.id,
                grades.c.grader_version == episode.grader_version,
                # Without `coalesce`, Postgres might search the index of keys for every episode.
                func.coalesce(grades.c.search_keys.overlap(keys), false()),
            )
            by_task[part.case_set_id] = sql_case(
                (episode.solved, 0), else_=func.coalesce(found.scalar_subquery(), 0)
            )
    return sql_case(by_task, value=episode.case_set_id) if by_task else cast(null(), Float)


def _with_clusters(by_case: Subquery, parts: Sequence[SuitePart], by: Sequence[str]) -> Subquery:
    """Adds each case's cluster's size and total score, and the chance that it and its partner are solved."""
    case = by_case.c
    if labels := {part.case_set_id: part.cluster_of(case.case_number) for part in parts if part.is_clustered}:
        by_case = select(
            by_case, sql_case(labels, value=case.case_set_id, else_=case.case_number).label("cluster")
        ).subquery()
        case = by_case.c
        together = [*(case[name] for name in by), case.case_set_id, case.grader_version, case.cluster]
        solved = cast(case.successes, Float) / cast(case.trials, Float)
        size, score = (
            func.count().over(partition_by=together),
            func.sum(case.score).over(partition_by=together),
        )
        both = solved * (func.sum(solved).over(partition_by=together) - solved)
        return select(
            by_case, size.label("cluster_size"), score.label("cluster_score"), both.label("both_solved")
        ).subquery()
    # A board whose cases stand alone is spared the sort that a window takes.
    alone = [
        literal(1).label("cluster_size"),
        case.score.label("cluster_score"),
        literal(0.0).label("both_solved"),
    ]
    return select(by_case, *alone).subquery()


def newest_graders(tallies: Sequence[Sequence[Tally]]) -> dict[int, int]:
    """The grader version that a board uses for each case set."""
    newest: dict[int, int] = defaultdict(int)
    for item in (item for of_contender in tallies for item in of_contender):
        newest[item.case_set_id] = max(newest[item.case_set_id], item.grader_version)
    return dict(newest)


def versions_by_task(parts: Sequence[SuitePart], graders: Mapping[int, int]) -> dict[str, int]:
    return {part.task_id: graders[part.case_set_id] for part in parts if part.case_set_id in graders}


async def case_scores(
    db: Transaction, scopes: Sequence[ResultScope], parts: Sequence[SuitePart], graders: Mapping[int, int]
) -> "list[list[Floats]]":
    """For each scope and each part, the mean score of each case that has one, in the order of the cases."""
    import numpy as np

    scores: list[list[Floats]] = [[] for _ in scopes]
    for part in parts:
        found = await read_each(db, scopes, partial(_scores, part, graders.get(part.case_set_id)))
        for of_scope, rows in zip(scores, found, strict=True):
            _, numbers, each = rows[0] if rows else (None, [], [])
            # Postgres takes several times as long to group and sort them.
            _, case = np.unique(np.array(numbers, dtype=np.int64), return_inverse=True)
            of_scope.append(np.bincount(case, weights=each) / np.bincount(case))
    return scores


@lru_cache(KEPT_STATEMENTS)
def _scores(part: SuitePart, grader_version: int | None, kind: ScopeKind) -> Select[*tuple[Any, ...]]:
    episode = counted_episodes_of_any(kind, [part]).c
    return (
        select(episode.scope_id, func.array_agg(episode.case_number), func.array_agg(episode.score))
        .where(episode.grader_version == grader_version)
        .group_by(episode.scope_id)
    )
