"""Reads stored grades as the `Results` that set-ups are played over."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any
from uuid import UUID

import numpy as np
from sqlalchemy import ColumnElement, Text, cast, false, func, literal, select
from sqlalchemy.dialects.postgresql import JSONB

from caseboard.results.analysis.decisions import is_error, is_graded_whole, with_decisions
from caseboard.results.evidence.reading import Evidence, episodes_of
from caseboard.results.setups.trials import UNKNOWN_DECISION, Array, Marks, Replies, Results, TaskFacts
from caseboard.schemas.setups import Errors
from caseboard.store.database import AnyRow, Transaction, to_json
from caseboard.store.tables.episodes import grades
from caseboard.store.tables.suites import case_sets, datasets
from caseboard.suites.parts import SuitePart
from caseboard.suites.terms import TaskTerms

# A grade holds no answers, but two payments are equal when they are equally far from the key, and other
# answers agree when they got the same marks and, where the task gives one, the same digest of their errors.
_MARKS = """
    SELECT case_numbers, places, costs, is_cut_off, score, solved, due, critical, too_much, too_little,
        answered AND undecided = 0 AS settled,
        wrong_decisions > 0 AS wrong_decision,
        wrong_decisions + critical + too_much + too_little > 0 AS harms, diagnoses, is_excused,
        (findings ->> 'confidence')::float8 AS confidence,
        hashtextextended(concat_ws(
            '|', answered, decisions,
            CASE WHEN :pays THEN round(too_much - too_little) + 0 WHEN people = 0 THEN score END
        ), 0) AS outcome,
        CASE WHEN solved OR NOT :compares_flaws THEN 0 ELSE hashtextextended(
            concat_ws('|', score, findings -> 'counts', findings -> 'errors_digest'), 0
        ) END AS flaws
    FROM decided
"""


async def read_results(
    db: Transaction,
    models: Sequence[Evidence],
    task_id: str,
    terms: TaskTerms,
    errors: Errors,
    only: Sequence[UUID] | None = None,
) -> Callable[[], Results]:
    """Takes every run of each model's revision, so that trying again cannot buy a pass.

    With `only`, no other reply counts as an error.
    """
    parts = [next(part for part in each.selection.parts if part.task_id == task_id) for each in models]
    rows = {
        each.subject.name: await _read_marks(db, each, part, terms, errors, only)
        for each, part in zip(models, parts, strict=True)
    }
    dataset = await db.first(
        select(*datasets.c["cases", "held_out", "skipped_count", "erased_count", "constant_score"])
        .join(case_sets)
        .where(case_sets.c.id == parts[0].case_set_id)
    )
    facts = TaskFacts(
        part=max(parts, key=lambda part: part.count),
        stakes=terms.stakes,
        skipped_cases=dataset.skipped_count if dataset else 0,
        erased_cases=dataset.erased_count if dataset else 0,
        uploaded_cases=dataset.cases + dataset.held_out if dataset else parts[0].count,
        constant_score=dataset.constant_score if dataset else None,
        ungraded_values=sum(terms.ungraded.values()),
    )
    return lambda: _as_results(facts, rows, errors)


async def _read_marks(
    db: Transaction,
    evidence: Evidence,
    part: SuitePart,
    terms: TaskTerms,
    errors: Errors,
    only: Sequence[UUID] | None,
) -> Sequence[AnyRow]:
    """Gives a row for each different grade, so that Postgres parses its findings once."""
    every, grader_version = evidence.with_every_run, evidence.graders.get(part.case_set_id)
    counted = episodes_of(every, evidence.selection.only(every), [part]).c
    place = func.row_number().over(partition_by=counted.case_number, order_by=counted.id)
    is_excused = false() if only is None else ~_is_among(func.coalesce(counted.origin_id, counted.id), only)
    episode = (
        select(
            *counted["id", "case_number", "cost_microusd"],
            place.label("place"),
            is_excused.label("is_excused"),
        )
        .where(counted.grader_version == grader_version)
        .subquery()
    )
    alike = [*grades.c["outcome", "score", "solved", "diagnoses"], findings := cast(grades.c.findings, Text)]
    graded = (
        select(
            *grades.c["score", "solved", "diagnoses"],
            episode.c.is_excused,
            (grades.c.outcome == "answered").label("answered"),
            (grades.c.outcome == "truncated").label("is_cut_off"),
            cast(findings, JSONB).label("findings"),
            func.array_agg(episode.c.case_number).label("case_numbers"),
            func.array_agg(episode.c.place).label("places"),
            func.array_agg(episode.c.cost_microusd).label("costs"),
        )
        .join_from(episode, grades, grades.c.episode_id == episode.c.id)
        .where(grades.c.grader_version == grader_version)
        .group_by(*alike, episode.c.is_excused)
    )
    return await db.rows(
        with_decisions(_MARKS, graded, terms.stakes),
        pays=terms.stakes.pays,
        compares_flaws=errors == "any" or is_graded_whole(terms.stakes),
    )


def _is_among(id_: ColumnElement[UUID], ids: Sequence[UUID]) -> ColumnElement[bool]:
    """Postgres searches an object's keys by halves, where it might go through a list for every row."""
    keys = cast(literal(to_json(dict.fromkeys(map(str, ids))), Text), JSONB)
    return select(keys).scalar_subquery().bool_op("?")(cast(id_, Text))


def _as_results(facts: TaskFacts, by_model: Mapping[str, Sequence[AnyRow]], errors: Errors) -> Results:
    rows = [row for own in by_model.values() for row in own]
    decisions = sorted({row.due for row in rows} - {None})
    places = {None: UNKNOWN_DECISION} | {name: place for place, name in enumerate(decisions)}
    figures = "score", "critical", "too_much", "too_little", "confidence"
    wrong = [
        not row.is_excused
        and is_error(facts.stakes, row.diagnoses, solved=row.solved, harms=row.harms, errors=errors)
        for row in rows
    ]
    marks = Marks(
        **{name: _column(rows, name, bool) for name in ("settled", "wrong_decision", "solved")},
        **{name: _column(rows, name, float) for name in figures},
        wrong=np.array(wrong, bool),
        due=np.array([places[row.due] for row in rows], int),
        outcome=_column(rows, "outcome", np.int64),
        answer=_numbered([(row.outcome, row.flaws) for row in rows]),
    )
    firsts = np.cumsum([0, *map(len, by_model.values())])
    replies = {
        model: _replies(own, first) for (model, own), first in zip(by_model.items(), firsts, strict=False)
    }
    return Results(facts, marks, decisions, replies)


def _replies(rows: Sequence[AnyRow], first_mark: int) -> Replies:
    def joined(name: str, kind: type[Any]) -> Array:
        return np.array([each for row in rows for each in getattr(row, name)], kind)

    numbers, costs = joined("case_numbers", np.int64), joined("costs", float) / 1e6
    marks = first_mark + np.repeat(np.arange(len(rows)), [len(row.places) for row in rows])
    order = np.lexsort((joined("places", int), numbers))
    cut_off = sum(len(row.places) for row in rows if row.is_cut_off)
    return Replies(numbers[order], marks[order], costs[order], cut_off)


def _column(rows: Sequence[AnyRow], name: str, kind: type[Any]) -> Array:
    return np.array([getattr(row, name) for row in rows], kind)


def _numbered(values: Sequence[Hashable]) -> Array:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], int)
