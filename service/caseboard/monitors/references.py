"""What a monitor's months are set against: one of them, or an evaluation's counts, which are frozen."""

import re
from collections.abc import Callable, Iterator
from uuid import UUID

from caseboard import formats
from caseboard.errors import Invalid
from caseboard.results.analysis.answering import analyse
from caseboard.results.analysis.decisions import is_error, query_decisions, require_plain_cases
from caseboard.results.evidence.reading import Evidence, read_evidence
from caseboard.results.evidence.selection import Selection, select_results
from caseboard.schemas.monitors import MONTH_PATTERN, Reference
from caseboard.schemas.served import change_note, drift_note
from caseboard.store.database import Database, Transaction
from caseboard.suites.terms import Terms

# Production answers each case once, so only its first repeat counts.
_FIRST_ANSWERS = """
    SELECT DISTINCT ON (case_number) case_number, answered, solved, diagnoses,
        wrong_decisions + critical + too_much + too_little > 0 AS harms
    FROM decided ORDER BY case_number, id
"""
_EVALUATION = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(:.+)?", re.IGNORECASE)


def same_task(one: str, other: str) -> bool:
    """Versions of one rulebook are the same task."""
    return one.partition("@")[0] == other.partition("@")[0]


async def read_reference(database: Database, tenant_id: UUID, named: str, task_id: str) -> Reference:
    if re.fullmatch(MONTH_PATTERN, named):
        return Reference(month=named)
    if not _EVALUATION.fullmatch(named):
        message = "A reference is a month such as 2026-09, an evaluation's id, or that id and :MODEL."
        raise Invalid(message, field="reference")
    async with database.tenant(tenant_id) as db:
        parts = (await select_results(db, [named])).parts
        require_plain_cases(parts)
        if not (own := [part.task_id for part in parts if same_task(part.task_id, task_id)]):
            tasks = ", ".join(part.task_id for part in parts)
            raise Invalid(f"That evaluation is on {tasks}, and the monitor on {task_id}.", field="reference")
        selection = await select_results(db, [named], task=task_id if task_id in own else own[-1])
    return await analyse(database, tenant_id, selection, _read_counts)


async def _read_counts(db: Transaction, selection: Selection, terms: Terms) -> Callable[[], Reference]:
    [evidence] = await read_evidence(db, selection)
    side = evidence.side
    if side.incomplete_reason:
        raise Invalid(
            f"An incomplete evaluation cannot be the reference. {side.incomplete_reason}", field="reference"
        )
    [(part, grader)] = evidence.graded_parts
    stakes = terms[part.task_id].stakes
    answers = await db.rows(query_decisions(_FIRST_ANSWERS, evidence.episodes(part), grader, stakes))

    def count() -> Reference:
        numbers = [each.case_number for each in answers]
        firsts = dict(reversed(list(zip(part.clusters(numbers) or numbers, answers, strict=True)))).values()
        # A log's blank answers are never graded, so they must not raise the reference either.
        counted = [each for each in firsts if each.answered]
        unread = len(firsts) - len(counted)
        notes = [
            f"No answer could be read in {formats.count(unread, 'case')}, which its rate leaves out."
            * bool(unread),
            *("Its key has since been corrected." for each in side.datasets if each.corrected_in),
            *_limits(evidence),
        ]
        return Reference(
            evaluation_id=side.evaluation_id,
            model=evidence.subject.name,
            task_id=part.task_id,
            served=[each.name for each in side.served],
            answered_at=side.answered_from,
            units=len(counted),
            wrong_units=sum(is_error(stakes, a.diagnoses, solved=a.solved, harms=a.harms) for a in counted),
            notes=list(filter(None, notes)),
        )

    return count


def _limits(evidence: Evidence) -> Iterator[str | None]:
    side = evidence.side
    if not side.datasets:
        yield "Its cases were generated, and may be harder or easier than those of production."
    if side.supplied:
        yield "Its answers were supplied, and Caseboard did not call the model."
    if side.picked_from > 1:
        yield f"If the model was picked as the best of {side.picked_from}, its rate there is likely too low."
    if others := side.other_runs:
        yield (
            f"In {formats.count(others.runs, 'other run')} on the same cases, {others.errors:,} of its "
            f"{formats.count(others.episodes, 'answer')} were not entirely right. Those are not counted."
        )
    yield drift_note(side.served)
    yield change_note(side.served_since, side.served)
