"""What a monitor's months show, in sentences. Pages, terminals, memos and webhooks all use these."""

from collections.abc import Iterator, Sequence
from math import ceil

from caseboard.formats import count, fine_percent
from caseboard.schemas.monitors import Checks, Doubt, Monitor, Month, MonthStatus, Reference
from caseboard.views.wording import listed

STATUS_WORDS: dict[MonthStatus, str] = {
    "alarm": "Alarm",
    "no_rise": "No rise found",
    "inconclusive": "Inconclusive",
    "reference": "Reference",
}
CHECK_WORDS: dict[Checks, str] = {"random": "drawn at random", "chosen": "chosen, and not drawn at random"}
DOUBT_WORDS: dict[Doubt, str] = {
    "no_estimate": "no error rate",
    "no_reference": "the reference has no rate",
    "too_few": "too few cases",
    "higher": "higher, but short of an alarm",
    "higher_pooled": "higher with the months before",
    "higher_in_checks": "higher in the random checks",
    "skipped": "rows were skipped",
    "set_aside": "errors were set aside",
    "fewer_answers": "fewer answers graded than in the reference",
}


def reference_name(reference: Reference) -> str:
    return reference.month or f"{reference.model} in evaluation {str(reference.evaluation_id)[-8:]}"


def rate_text(errors: int, units: int) -> str:
    return f"{fine_percent(errors / units)} ({errors:,} of {units:,})" if units else "no error rate"


def detectable_text(rate: float | None) -> str:
    """Rounded up, so that it promises no more than was worked out."""
    return "" if rate is None else f"{ceil(1000 * rate) / 1000:.1%}"


def month_reason(month: Month, reference: Reference) -> str:
    """Says why a month has its status."""
    if month.alarms:
        return alarm_reason(month, reference)
    rate = rate_text(month.wrong_units, month.units)
    if month.status == "reference":
        own = f"Its error rate is {rate}." if month.units else _why_no_rate(month)
        return f"Other months are set against it, so nothing is said of a rise. {own}"
    sentences = [f"The error rate is {rate}, {_against(reference)}."] if month.p_value is not None else []
    sentences += [_doubt(doubt, month) for doubt in month.doubts]
    if month.detectable_rate is not None:
        seen = detectable_text(month.detectable_rate)
        sentences.append(
            f"A month of this size would likely show a rise to {seen}, and may miss a smaller one."
        )
    return " ".join(sentences)


def alarm_reason(month: Month, reference: Reference) -> str:
    sentences = []
    if "critical" in month.alarms:
        sentences.append(f"{count(month.critical, 'case')} had a critical error.")
    if "month" in month.alarms:
        sentences.append(
            f"The error rate is {rate_text(month.wrong_units, month.units)}, {_against(reference)}."
        )
    elif "pooled" in month.alarms and month.pooled:
        whole = month.pooled
        sentences.append(
            f"Over {listed(whole.months)} together, the error rate is "
            f"{rate_text(whole.wrong_units, whole.units)}, "
            f"{_against(reference)}. This month alone has {rate_text(month.wrong_units, month.units)}."
        )
    return " ".join(sentences)


def basis(monitor: Monitor, months: Sequence[Month]) -> Iterator[str]:
    """Says what is taken to be right, and what the error rate rests on."""
    if monitor.terms.has_rules:
        yield (
            "What is right is a person's check where there is one, and otherwise the rules. The error rate "
            "rests on every graded case. An error that only a person can see counts only where one looked."
        )
    else:
        yield "The task has no rules, so the error rate rests only on checks that were drawn at random."
    kinds = {
        CHECK_WORDS["random"]: sum(each.random_checks for each in months),
        "chosen or ruled on in review": sum(each.chosen_checks for each in months),
        "of which it was not stated how they were picked": sum(each.unstated_checks for each in months),
    }
    said = [f"{number:,} {kind}" for kind, number in kinds.items() if number]
    yield f"Checks by a person: {'; '.join(said) or 'none'}."


def cautions(monitor: Monitor, months: Sequence[Month]) -> Iterator[str]:
    """Lists all that is stored and that speaks against taking these months' figures at face value."""

    def by_month(figure: str) -> str:
        return ", ".join(
            f"{getattr(each, figure):,} in {each.month}" for each in months if getattr(each, figure)
        )

    for each in months:
        if each.alarmed_at and not each.alarms:
            yield (
                f"{each.month} raised an alarm on {each.alarmed_at:%Y-%m-%d}, which its figures no "
                "longer give."
            )
    if found := by_month("skipped"):
        yield f"Bad rows were skipped, and may hold errors: {found}. Send them again once they are mended."
    if found := by_month("changed"):
        which = (
            "Some were replaced, on request."
            if any(log.replaced for log in monitor.logs)
            else "The first row stands."
        )
        yield f"Cases came again with another live answer, date or inputs: {found}. {which}"
    if found := by_month("changed_to_error"):
        yield f"The later row would be an error where the first is not: {found}. The rates leave those out."
    if found := by_month("cleared"):
        yield (
            "Errors by the rules or an earlier grade were cleared by a check, a ruling or a replaced "
            f"row: {found}."
        )
    if found := by_month("erased"):
        errors = sum(each.erased_errors for each in months)
        yield f"Cases were erased, and are in no rate: {found}. They held {count(errors, 'error')}."
    if ungraded := _names(months, "ungraded"):
        yield f"Where a log or a check lacks it, nothing is known of errors in: {', '.join(ungraded)}."
    if monitor.terms.has_rules and (unruled := monitor.terms.without_rule):
        yield (
            f"No rule gives {listed(unruled)}, so errors there count only in checked cases, and the "
            "rate is too low."
        )
    if many := [f"{each.copies:,} in {each.month}" for each in months if each.copies > each.cases / 10]:
        yield (
            f"Many cases have the same day and inputs as another: {', '.join(many)}. Each counts, so see "
            "that none was sent twice under two spellings of its id."
        )
    if len(versions := _names(months, "task")) > 1:
        yield (
            f"These cases were graded by different versions, which may move the rate: {'; '.join(versions)}."
        )
    if monitor.reference.task_id not in (None, monitor.task_id):
        yield (
            f"The reference was graded by {monitor.reference.task_id}, and new cases are by "
            f"{monitor.task_id}."
        )
    for change in monitor.changes:
        yield f"{change.at:%Y-%m-%d}, {change.by}: {change.text}"


def _names(months: Sequence[Month], kind: str) -> list[str]:
    return list({tally.name: None for each in months for tally in each.tallies if tally.kind == kind})


def _against(reference: Reference) -> str:
    where = f"in {reference.month}" if reference.month else f"for {reference_name(reference)}"
    return f"against {rate_text(reference.wrong_units, reference.units)} {where}"


def _why_no_rate(month: Month) -> str:
    if month.unstated_checks:
        return "It has no error rate until it is stated whether its checks were drawn at random."
    if month.chosen_checks:
        return "Its checks were not drawn at random, so they give no error rate."
    return "None of its cases has been graded, so it has no error rate."


def _doubt(doubt: Doubt, month: Month) -> str:
    together = month.pooled and rate_text(month.pooled.wrong_units, month.pooled.units)
    return {
        "no_estimate": _why_no_rate(month),
        "no_reference": "The reference has no error rate to set it against.",
        "too_few": "It or the reference has too few cases to rule out a rise of ten points.",
        "higher": "That is higher than chance usually gives, though short of an alarm.",
        "higher_pooled": f"With the months before, it is higher than chance usually gives: {together}.",
        "higher_in_checks": "The random checks find more errors than chance usually gives: "
        f"{rate_text(month.random_errors, month.random_checks)}.",
        "skipped": f"{count(month.skipped, 'bad row')} went ungraded.",
        "set_aside": "With the errors that were erased or came in later rows, it would look higher.",
        "fewer_answers": "Its log or checks lack answers that the reference has, which may hide a rise.",
    }[doubt]
