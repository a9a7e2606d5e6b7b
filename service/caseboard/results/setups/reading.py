"""Gathers the evidence that set-ups are tested on, for a recommendation or for one model's automation."""

import math
from collections.abc import Callable, Mapping, Sequence
from uuid import UUID

from msgspec import Struct
from msgspec.structs import asdict, replace
from sqlalchemy import select

from caseboard.errors import Invalid
from caseboard.results.analysis.answering import analyse
from caseboard.results.analysis.decisions import require_plain_cases
from caseboard.results.evidence.elsewhere import OtherSide, across_holdout, with_other_cases
from caseboard.results.evidence.reading import Evidence, read_evidence
from caseboard.results.evidence.selection import Selection
from caseboard.results.setups.automation import judge_automation
from caseboard.results.setups.choosing import HeldOut, Question, choose
from caseboard.results.setups.plans import Asked
from caseboard.results.setups.stored import read_results
from caseboard.results.setups.testing import Ground
from caseboard.schemas.analysis import Side
from caseboard.schemas.setups import MOST_PERSON_COST_USD, AutomationReport, Errors, Recommendation
from caseboard.store.database import Database, TenantTransaction, Transaction
from caseboard.store.tables.evaluations import evaluations, runs
from caseboard.store.tables.suites import suites
from caseboard.suites.parts import SuitePart
from caseboard.suites.terms import Terms


class _Task(Struct, frozen=True):
    ground: Ground
    asked: list[Asked]
    other_side: OtherSide | None


async def automation(
    database: Database, tenant_id: UUID, selection: Selection, max_error: float, errors: Errors = "any"
) -> AutomationReport:
    return await analyse(database, tenant_id, selection, read_automation, max_error, errors)


async def recommend(
    database: Database, tenant_id: UUID, selection: Selection, question: Question
) -> Recommendation:
    return await analyse(database, tenant_id, selection, read_recommendation, question)


async def read_automation(
    db: TenantTransaction, selection: Selection, terms: Terms, max_error: float, errors: Errors = "any"
) -> Callable[[], AutomationReport]:
    _check(selection, max_error)
    [evidence] = await read_evidence(db, selection)
    tasks = await _read_tasks(db, [evidence], [part for part, _ in evidence.graded_parts], terms, errors)
    return lambda: AutomationReport(
        **asdict(evidence.side),
        suite=selection.suite,
        cases=selection.cases,
        max_error=max_error,
        errors=errors,
        tasks={
            task_id: judge_automation(
                task.ground, task.asked[0], max_error, errors, evidence.side.picked_from
            )
            for task_id, task in tasks().items()
        },
    )


async def read_recommendation(
    db: TenantTransaction, selection: Selection, terms: Terms, question: Question
) -> Callable[[], Recommendation]:
    _check(selection, question.max_error)
    if not (math.isfinite(cost := question.person_cost_usd) and 0 <= cost <= MOST_PERSON_COST_USD):
        message = f"What a person costs for one case must be from $0 to ${MOST_PERSON_COST_USD:,}."
        raise Invalid(message, field="person_cost_usd")
    # A baseline may know the rules, and nobody can buy one.
    subjects = {each.name: each for each in selection.subjects if each.scope.provider != "baseline"}
    models = await read_evidence(db, selection.only(*subjects.values()))
    tasks = await _read_tasks(db, models, selection.parts if models else [], terms, question.errors)

    def work_out() -> Recommendation:
        found = list(tasks().values())
        held_out = found[0].other_side if len(found) == 1 else None
        choice = choose(
            [task.ground for task in found],
            [_on_every_task(each) for each in zip(*(task.asked for task in found), strict=True)],
            question,
            selection.picked_from,
            _held_out(found[0].ground, held_out) if held_out and held_out.is_sealed else None,
        )
        sides = [task.other_side for task in found if task.other_side and task.other_side.is_sealed]
        return Recommendation(
            **asdict(choice),
            **asdict(question),
            suite=selection.suite,
            cases=selection.cases,
            models=[each.side for each in models],
            holdout_suite=sides[0].suite if sides else None,
        )

    return work_out


def _check(selection: Selection, max_error: float) -> None:
    if not 0 < max_error < 1:
        message = "The error bound must be above 0% and below 100%. As a share, 1% is 0.01."
        raise Invalid(message, field="max_error")
    require_plain_cases(selection.parts)


async def _read_tasks(
    db: TenantTransaction,
    models: Sequence[Evidence],
    parts: Sequence[SuitePart],
    terms: Terms,
    errors: Errors,
) -> Callable[[], dict[str, _Task]]:
    is_sample = any(each.side.other_cases for each in models)
    widened = [await with_other_cases(db, each) for each in models] if is_sample else []
    found = {}
    for part in parts:
        asking = part.task_id, terms[part.task_id], errors
        other_side = await across_holdout(db, models, part)
        found[part.task_id] = (
            await read_results(db, models, *asking),
            await read_results(db, widened, *asking) if widened else None,
            await read_results(db, other_side.models, *asking) if other_side else None,
            [await _asked(db, each, part) for each in models],
            other_side,
        )

    def work_out() -> dict[str, _Task]:
        tasks = {}
        for task_id, (own, wider, apart, asked, other_side) in found.items():
            ground = Ground(own(), _sides(models), wider() if wider else None, apart() if apart else None)
            stated = [
                replace(each, states_confidence=ground.results.states_confidence(each.model))
                for each in asked
            ]
            tasks[task_id] = _Task(ground, stated, other_side)
        return tasks

    return work_out


def _sides(models: Sequence[Evidence]) -> Mapping[str, Side]:
    return {each.subject.name: each.side for each in models}


def _held_out(working: Ground, side: OtherSide) -> HeldOut:
    assert working.apart
    ground = Ground(working.apart, _sides(side.models), apart=working.wider or working.results)
    return HeldOut(ground, side.models_tried, side.evaluations)


def _on_every_task(asked: Sequence[Asked]) -> Asked:
    return Asked(
        asked[0].model,
        min(each.repeats for each in asked),
        max(each.repeats_tried for each in asked),
        all(each.states_confidence for each in asked),
    )


async def _asked(db: Transaction, evidence: Evidence, part: SuitePart) -> Asked:
    """Gives the repeats of the evaluation, or else of the latest, and how many numbers of them were tried."""
    subject = evidence.subject
    tried = await db.values(
        select(evaluations.c.repeats)
        .select_from(runs.join(evaluations).join(suites, suites.c.id == evaluations.c.suite_id))
        .where(runs.c.revision_id == subject.scope.revision_id, runs.c.graded > 0)
        .where(suites.c.parts.contains([{"case_set_id": part.case_set_id}]))
        .order_by(runs.c.id == subject.latest_run_id, evaluations.c.id)
    )
    return Asked(subject.name, tried[-1], len(set(tried))) if tried else Asked(subject.name)
