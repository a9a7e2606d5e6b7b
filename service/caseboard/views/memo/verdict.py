"""The verdict against the acceptance criteria. It never reads as a pass beside evidence against one. Pure."""

from collections.abc import Iterator, Mapping, Sequence

from caseboard import formats
from caseboard.formats import count
from caseboard.schemas.criteria import Criterion, CriterionResult, Verdict, VerdictResult
from caseboard.schemas.probes import findings_of
from caseboard.schemas.setups import AutomationResult, TaskAutomation
from caseboard.views.memo.contents import JudgedBound, JudgedRequirement, MemoContents
from caseboard.views.memo.groups import gaps_between_groups
from caseboard.views.memo.probes import open_findings, settled_probes
from caseboard.views.wording import day, listed, sentence

RESULT_WORDS: dict[CriterionResult, str] = {"met": "Met", "not_met": "Not met", "not_shown": "Not shown"}
_TESTS = {"<=": "at most", "<": "under", ">=": "at least", ">": "over", "==": "exactly"}
_FIGURES = {
    "score": "score",
    "solved": "cases entirely right",
    "cost_usd": "cost of all the cases",
    "cost_per_episode_usd": "cost of one case",
    "critical_errors": "critical errors",
    "errors": "values wrong, missed or invented",
    **{word: f"values {word}" for word in ("right", "wrong", "missed", "invented", "ungraded")},
}
BOUND_RESULTS: dict[AutomationResult, tuple[CriterionResult, str]] = {
    "too_many_errors": ("not_met", "too many errors"),
    "no_better_than_constant": ("not_shown", "not shown to beat one fixed answer"),
    "too_few_cases": ("not_shown", "too few cases"),
    "nothing_to_automate": ("not_shown", "no case was settled"),
    "incomplete": ("not_shown", "the run is incomplete"),
    "served_model_changed": ("not_shown", "the served model changed"),
}
_GRAVEST_FIRST: tuple[CriterionResult, ...] = ("not_met", "not_shown", "met")


def verdict_of(memo: MemoContents) -> Verdict:
    criteria = [
        *(_requirement(each, memo) for each in memo.judged.requirements),
        *(_bound(each, memo) for each in memo.judged.bounds),
    ]
    result, headline, reason = _conclude(memo, criteria)
    findings = findings_of(memo.report.probes)
    return Verdict(
        result=result,
        headline=headline,
        reason=reason,
        criteria=criteria,
        notes=[*_timing(memo), *_earlier_memos(memo, criteria), *_uncovered(memo)],
        score=memo.lead.score,
        solved=memo.lead.solved,
        critical_errors=memo.critical_errors,
        critical_tested=memo.critical_tested,
        critical_elsewhere=memo.critical_elsewhere,
        probe_findings=len(findings) if findings or settled_probes(memo) else None,
    )


def _conclude(memo: MemoContents, criteria: Sequence[Criterion]) -> tuple[VerdictResult, str, str]:
    results = [each.result for each in criteria]
    tallies = [
        f"{results.count(each)} {RESULT_WORDS[each].lower()}" for each in _GRAVEST_FIRST if each in results
    ]
    alarms, doubts = list(_alarms(memo)), list(_doubts(memo))
    said = [f"Criteria: {', '.join(tallies)}." if criteria else "There is nothing to pass or fail.", *doubts]
    if alarms:
        said.append(f"{memo.lead_name} has {listed(alarms)}, which the committee must weigh.")
    said += [each.summary for each in open_findings(memo)[:1] if each.speaks]
    if (repeats := memo.evaluation.repeats) > 1 and (memo.critical_errors or memo.judged.requirements):
        said.append(f"Errors are counted for one pass over the cases, as the average of {repeats}.")
    if criteria and (skipped := memo.report.skipped_count):
        said.append(f"No criterion covers the {count(skipped, 'case')} that the upload skipped.")
    reason = " ".join(said)
    if not criteria:
        return "no_criteria", "No acceptance criteria were set", reason
    if "not_met" in results:
        return "not_met", "Acceptance criteria not met", reason
    if "not_shown" in results or doubts:
        return "not_shown", "Not shown to meet the acceptance criteria", reason
    if alarms:
        return "needs_review", f"Not a pass: {listed(alarms)} to review", reason
    if any(each.set_beforehand for each in criteria):
        return "met", "Acceptance criteria met", reason
    return "met", "Criteria met, but given after results were in", reason


def _alarms(memo: MemoContents) -> Iterator[str]:
    if total := memo.critical_errors:
        yield f"{formats.critical_errors(total)} critical error{'s' * (total != 1)}"
    elif memo.critical_elsewhere:
        yield "critical errors in other runs"
    if findings := open_findings(memo):
        yield count(len(findings), "probe finding")
    if gaps := [gap for gap in gaps_between_groups(memo) if gap.is_sure]:
        yield f"{count(len(gaps), 'gap')} between groups"


def _uncovered(memo: MemoContents) -> Iterator[str]:
    """Says what the criteria's figures leave out."""
    if theirs := sum(each.critical for each in memo.elsewhere if not memo.is_own(each)):
        yield f"Other revisions or names of this model made critical errors in {count(theirs, 'attempt')}."
    if cleared := len(findings_of(memo.report.probes)) - len(open_findings(memo)):
        yield f"{count(cleared, 'probe finding')} did not recur when {memo.lead_name} was probed."


def _doubts(memo: MemoContents) -> Iterator[str]:
    report = memo.report
    if report.incomplete_reason:
        yield "The run is incomplete."
    if report.served_since:
        yield "The provider has since served another model."
    elif len(report.served) > 1:
        yield "The results mix several served models."


def _requirement(judged: JudgedRequirement, memo: MemoContents) -> Criterion:
    checked = judged.result

    def written(figure: float) -> str:
        if checked.unit == "share":
            return formats.fine_percent(figure) if judged.name == "solved" else formats.score(figure)
        return formats.harm(figure, "_usd") if checked.unit == "usd" else formats.tally(figure)

    def exactly(figure: float | None) -> str:
        return formats.exact_percent(figure) if figure and judged.name == "solved" else checked.text(figure)

    found = "unknown"
    if checked.value is not None and checked.limit is not None:
        # Rounding must not hide which side of the limit a figure is on.
        is_close = checked.value != checked.limit and written(checked.value) == written(checked.limit)
        found = exactly(checked.value) if is_close else written(checked.value)
    return Criterion(
        description=checked.requirement
        if checked.limit is None
        else f"{sentence(_figure(judged))}: {_TESTS[judged.test]} {exactly(checked.limit)}",
        requirement=checked.requirement,
        result="not_shown" if checked.met is None else "met" if checked.met else "not_met",
        value=checked.value,
        found=found,
        note=checked.note and checked.note.replace("The candidate", memo.lead_name),
        set_beforehand=judged.with_evaluation and not memo.earlier_results_from,
    )


def _figure(judged: JudgedRequirement) -> str:
    name, phrase = judged.name, (judged.phrase or "").rstrip(".")
    if name.startswith("tag:"):
        return f'score on the cases of "{phrase or name.removeprefix("tag:")}"'
    if phrase:
        return phrase
    if name.startswith(("fields.", "tables.")):
        field, _, counted = name.partition(".")[2].rpartition(".")
        return f"{_FIGURES.get(counted, counted)} in {field}".replace("_", " ")
    return _FIGURES.get(name) or name.replace("_", " ")


def _bound(judged: JudgedBound, memo: MemoContents) -> Criterion:
    report = judged.report
    outcomes = {task.name: _outcome(report.tasks.get(task_id)) for task_id, task in memo.tasks.items()}
    narrowed = " in a decision or a payment" * (report.errors == "decisions")
    result = min((result for result, _ in outcomes.values()), key=_GRAVEST_FIRST.index)
    chosen = [task.chosen for task in report.tasks.values() if task.chosen]
    return Criterion(
        description=f"Cases that go without a person: at most {formats.exact_percent(report.max_error)} "
        f"wrong{narrowed}",
        max_error=report.max_error,
        errors=report.errors,
        result=result,
        value=chosen[0].share if result == "met" and len(outcomes) == 1 else None,
        found=by_task({name: said for name, (_, said) in outcomes.items()}),
        set_beforehand=judged.with_evaluation and not memo.earlier_results_from,
    )


def by_task(said: Mapping[str, str]) -> str:
    """Joins what is said of each task, and says it once if it is the same for all."""
    if len(alike := set(said.values())) == 1:
        return alike.pop() + " in every task" * (len(said) > 1)
    return "; ".join(f"{words} in {task}" for task, words in said.items())


def _outcome(task: TaskAutomation | None) -> tuple[CriterionResult, str]:
    if task and task.result == "shown" and task.chosen:
        return "met", f"shown for {formats.fine_percent(task.chosen.share)} of cases"
    return BOUND_RESULTS[task.result if task else "incomplete"]


def _timing(memo: MemoContents) -> Iterator[str]:
    judged: list[JudgedRequirement | JudgedBound] = [*memo.judged.requirements, *memo.judged.bounds]
    added = sum(not each.with_evaluation for each in judged)
    if memo.evaluation.criteria and memo.earlier_results_from:
        yield (
            f"The evaluation was submitted with criteria, but {memo.lead_name} already had results on these "
            f"cases, from {day(memo.earlier_results_from)}."
        )
    if added and added == len(judged):
        yield "The criteria were given only after the results were in."
    elif len(memo.judged.bounds) > 1:
        yield "The error bound was changed after the results were in. The first one still counts."
        added -= 1
    if 0 < added < len(judged):
        yield f"{added} of the criteria {'was' if added == 1 else 'were'} added after the results were in."


def _earlier_memos(memo: MemoContents, criteria: Sequence[Criterion]) -> Iterator[str]:
    def asked(each: Criterion) -> object:
        return each.requirement and each.description, each.max_error, each.errors

    now = set(map(asked, criteria))
    before = [each for verdict in memo.judged.earlier for each in verdict.criteria if asked(each) not in now]
    before.sort(key=lambda each: _GRAVEST_FIRST.index(each.result))
    if dropped := dict.fromkeys(
        f"“{each.description}” ({RESULT_WORDS[each.result].lower()})" for each in before
    ):
        yield f"The criteria were changed. Earlier memos on this evaluation also had {listed(dropped)}."
