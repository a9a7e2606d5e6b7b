"""Acceptance criteria: checked when an evaluation is submitted with them, and judged for its memo."""

from collections.abc import Callable, Sequence

import msgspec
from msgspec.structs import replace
from sqlalchemy import select

from caseboard.errors import Invalid, suggest
from caseboard.evaluations.accepting import resolve
from caseboard.results.analysis.count_requirements import names_of
from caseboard.results.analysis.figures import Figures, check_requirements
from caseboard.results.analysis.gating import Criteria, read_gate
from caseboard.results.analysis.requirements import Requirement, read_requirements
from caseboard.results.evidence.selection import Selection
from caseboard.results.setups.choosing import Question
from caseboard.results.setups.reading import read_automation
from caseboard.schemas.analysis import DEFAULT_MARGIN, Side
from caseboard.schemas.criteria import AcceptanceCriteria, Verdict
from caseboard.schemas.evaluations import Evaluation, NewEvaluation
from caseboard.schemas.memos import NewMemo
from caseboard.schemas.setups import DEFAULT_MAX_ERROR, DEFAULT_PERSON_COST_USD, AutomationReport
from caseboard.store.database import TenantTransaction
from caseboard.store.rows import ModelRow
from caseboard.store.tables.evaluations import memos
from caseboard.suites.parts import require_open
from caseboard.suites.terms import TaskTerms, Terms
from caseboard.tasks.rulebooks.book import Rulebook
from caseboard.tasks.rulebooks.task import RulebookTask
from caseboard.views.memo.contents import Judged, JudgedBound, JudgedRequirement

_EARLIER_MEMOS = 200
_NOT_RUN = Side(model="", revision=1, evaluation_id=None, coverage=0, incomplete_reason="It has not run.")


async def check_criteria(db: TenantTransaction, new: NewEvaluation, unsaved: Sequence[ModelRow] = ()) -> None:
    """Refuses a slip before anything is paid for, since an evaluation's criteria can never be changed."""
    if new.errors != "any" and new.max_error is None:
        raise Invalid("You chose what an error bound counts, so give a bound too.", field="errors")
    if new.criteria is None:
        return
    if new.probe:
        message = "A probe takes no acceptance criteria. Give them to the model's plain evaluation."
        raise Invalid(message, field="require" if new.require else "max_error")
    resolved = await resolve(db, new, unsaved)
    require_open(resolved.parts)
    terms = [TaskTerms(task.stakes, task.glossary) for task in resolved.tasks.values()]
    check_requirements(requirements := _read(new.require), terms, Figures(_NOT_RUN, []), None)
    books = [task.book for task in resolved.tasks.values() if isinstance(task, RulebookTask)]
    # Only its grades show which fields a plug-in counts.
    if len(books) == len(terms):
        known = _count_names(books)
        for each in requirements:
            if each.name.startswith(("fields.", "tables.")) and each.name not in known:
                raise each.refusal(f"These tasks count no {each.name!r}. {suggest(each.name, known)}")


def _count_names(books: Sequence[Rulebook]) -> set[str]:
    answers = [answer for book in books for answer in book.answers]
    tables = [each for each in answers if each.kind == "table"]
    fields = [each.name for each in answers if each.kind != "table"]
    fields += [f"{table.name}.{column.name}" for table in tables for column in table.columns]
    return names_of(fields, [table.name for table in tables])


def question_of(evaluation: Evaluation, new: NewMemo) -> Question:
    own = evaluation.criteria or AcceptanceCriteria()
    person = DEFAULT_PERSON_COST_USD if new.person_cost_usd is None else new.person_cost_usd
    return Question(new.max_error or own.max_error or DEFAULT_MAX_ERROR, person, new.errors or own.errors)


async def read_criteria(
    db: TenantTransaction, evaluation: Evaluation, new: NewMemo, alone: Selection, terms: Terms
) -> Callable[[], tuple[Judged, AutomationReport]]:
    """Judges the evaluation's own criteria, and then those that the memo adds.

    The report is at the last error bound that was given, or else at the default, which is no criterion.
    """
    own = evaluation.criteria or AcceptanceCriteria()
    by_meaning: dict[Requirement, Requirement] = {}
    for each in (*(replace(each, is_fixed=True) for each in _read(own.require)), *_read(new.require)):
        by_meaning.setdefault(replace(each, text="", unit="", is_fixed=False), each)
    requirements = tuple(by_meaning.values())
    limits = Criteria(DEFAULT_MARGIN, requirements, pools_agents=True)
    gate = await read_gate(db, alone, terms, limits) if requirements else None

    first = own.max_error, own.errors
    asked = question_of(evaluation, new)
    last = asked.max_error, asked.errors
    bounds = dict.fromkeys([first] * bool(own.max_error) + [last])
    reports = {
        (bound, errors): await read_automation(db, alone, terms, bound or DEFAULT_MAX_ERROR, errors)
        for bound, errors in bounds
    }
    verdicts = await db.values(
        select(memos.c.verdict)
        .where(memos.c.evaluation_id == evaluation.id, memos.c.verdict.is_not(None))
        .order_by(memos.c.id.desc())
        .limit(_EARLIER_MEMOS)
    )

    def work_out() -> tuple[Judged, AutomationReport]:
        automation = {bound: report() for bound, report in reports.items()}
        judged = Judged(
            requirements=[
                JudgedRequirement(each.name, each.test, _phrase(each.name, terms), result, each.is_fixed)
                for each, result in zip(requirements, gate().requirements if gate else (), strict=True)
            ],
            bounds=[
                JudgedBound(report, bound == first)
                for bound, report in automation.items()
                if new.max_error or own.max_error
            ],
            earlier=msgspec.convert(verdicts, list[Verdict]),
        )
        return judged, automation[last]

    return work_out


def _read(texts: list[str]) -> tuple[Requirement, ...]:
    return read_requirements(texts, has_baseline=False) if texts else ()


def _phrase(name: str, terms: Terms) -> str | None:
    """Finds what the tasks call the harm, the diagnosis or the tag that a requirement names."""
    code = name.removeprefix("tag:").removeprefix("diagnosis:").strip()
    return next((each.glossary[code] for each in terms.values() if code in each.glossary), None)
