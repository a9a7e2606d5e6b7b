"""Does a model's stated confidence mean anything? Each case counts once, by its first answer."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Subquery, Text, cast, func, select
from sqlalchemy.dialects.postgresql import distinct_on

from caseboard.schemas.analysis import ConfidenceBand, StatedConfidence
from caseboard.stats.error_bounds import exact_interval
from caseboard.stats.estimate import ALPHA
from caseboard.stats.separation import separation
from caseboard.store.database import Transaction
from caseboard.store.tables.episodes import grades
from caseboard.suites.parts import SuitePart
from caseboard.tasks.confidence import CONFIDENCE, THRESHOLDS

FEWEST = 10
"""With fewer wrong answers or right ones, the test's approximation fails."""


class Stated(NamedTuple):
    confidence: float
    right: int
    wrong: int


async def read_stated(
    db: Transaction, counted: Subquery, part: SuitePart, grader_version: int
) -> list[Stated]:
    episode, cluster = counted.c, part.cluster_of(counted.c.case_number)
    confidence = grades.c.findings[CONFIDENCE].as_float()
    first = (
        select(confidence.label("confidence"), episode.solved)
        .join_from(counted, grades, grades.c.episode_id == episode.id)
        .where(episode.grader_version == grader_version, grades.c.grader_version == grader_version)
        # Searching the text spares parsing the grades that have none.
        .where(cast(grades.c.findings, Text).contains(f'"{CONFIDENCE}"'), confidence.is_not(None))
        .ext(distinct_on(cluster))
        .order_by(cluster, episode.id)
        .subquery()
        .c
    )
    counts = select(first.confidence, func.count().filter(first.solved), func.count().filter(~first.solved))
    return [
        Stated(*row) for row in await db.rows(counts.group_by(first.confidence).order_by(first.confidence))
    ]


def describe_confidence(stated: Sequence[Stated]) -> StatedConfidence | None:
    if not stated:
        return None
    right, wrong = [each.right for each in stated], [each.wrong for each in stated]
    bands = [
        _band(low, own)
        for low, high in zip((*THRESHOLDS, 0), (2, *THRESHOLDS), strict=True)
        if (own := [each for each in stated if low <= each.confidence < high])
    ]
    if min(sum(right), sum(wrong)) < FEWEST:
        return StatedConfidence(result="too_few_cases", bands=bands)
    chance, p_value = separation(right, wrong)
    return StatedConfidence(
        result="informative" if p_value < ALPHA else "not_shown",
        bands=bands,
        separation=round(chance, 4),
        p_value=p_value,
    )


def _band(at_least: float, stated: Sequence[Stated]) -> ConfidenceBand:
    cases, errors = sum(each.right + each.wrong for each in stated), sum(each.wrong for each in stated)
    mean = sum(each.confidence * (each.right + each.wrong) for each in stated) / cases
    low, high = exact_interval(errors, cases)
    return ConfidenceBand(
        at_least=at_least,
        cases=cases,
        errors=errors,
        stated=round(mean, 4),
        solved_interval=(1 - high, 1 - low),
    )
