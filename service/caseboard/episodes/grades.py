"""A grade, as it is stored."""

import math
from collections.abc import Sequence
from uuid import UUID

from msgspec import Struct

from caseboard.episodes.findings import GradeDetails, findings_of
from caseboard.episodes.search_keys import keys_of_grade
from caseboard.suites.cases import CaseHandle
from caseboard.tasks.counts import fault_in_counts
from caseboard.tasks.play import Verdict
from caseboard.tasks.turns import Outcome

GRADE_TYPES = """
    grader_version smallint, outcome text, score float8, solved boolean,
    components json, tags text[], diagnoses text[], findings json, search_keys smallint[]
"""
GRADE_RECORDS = f"json_to_recordset(CAST(:grades AS json)) AS given (episode_id uuid, {GRADE_TYPES})"


class NewGrade(Struct):
    episode_id: UUID
    grader_version: int
    outcome: Outcome
    score: float
    solved: bool
    components: dict[str, float]
    tags: Sequence[str]
    diagnoses: Sequence[str]
    findings: GradeDetails
    search_keys: list[int]


GRADE_COLUMNS = ", ".join(NewGrade.__struct_fields__)


def new_grade(
    episode_id: UUID, handle: CaseHandle, verdict: Verdict, more_tags: Sequence[str] = ()
) -> NewGrade:
    task, case, grade = handle.task, handle.case, verdict.grade
    if not (
        0 <= grade.score <= 1 and math.isfinite(sum(grade.components.values()) + sum(grade.harm.values()))
    ):
        raise ValueError(f"The grader gave the score {grade.score!r}. It must be in 0..1, with finite parts.")
    if (grade.fields or grade.tables) and (fault := fault_in_counts(grade.fields, grade.tables)):
        raise ValueError(fault)
    tags = [*task.tags(case), *more_tags]
    return NewGrade(
        episode_id,
        task.grader_version,
        verdict.outcome,
        float(grade.score),
        bool(grade.solved),
        grade.components,
        tags,
        grade.diagnoses,
        findings_of(verdict),
        keys_of_grade(verdict, task.grader_version, tags),
    )
