"""A memo on a period of production. It names no case."""

from collections.abc import Iterator
from datetime import datetime
from uuid import UUID

from msgspec import Struct

from caseboard import formats
from caseboard.formats import count
from caseboard.schemas.memos import MemoAnswer
from caseboard.schemas.monitors import Monitor, Month, MonthStatus
from caseboard.views.blocks import Block, Items, Note, chapter
from caseboard.views.monitor import NOTE_KINDS, added_up, breakdown, grounds, history
from caseboard.views.monitor_words import (
    STATUS_WORDS,
    basis,
    cautions,
    detectable_text,
    month_reason,
    rate_text,
    reference_name,
)
from caseboard.views.render.html import HtmlRenderer, templates
from caseboard.views.text import strong
from caseboard.views.wording import listed, moment, sentence

_LIMITS = [
    "The figures are of the cases in the logs. Caseboard cannot tell whether the logs hold every case.",
    "No alarm does not mean no rise: each month's line says what rise it would likely have shown.",
    "A rise is measured against the reference. Nothing here says that the reference's rate is acceptable.",
    "Checks that arrive after this memo may change any month's figures, and raise an alarm.",
    "The checks and the rules are taken to be right. Nothing here measures the checkers' own errors.",
    "Dollar figures are the amounts decided wrongly, such as a whole loan. They are not expected losses.",
]


class PeriodMemo(Struct, frozen=True, kw_only=True):
    id: UUID
    title: str
    tenant: str
    written_by: str
    as_of: datetime
    monitor: Monitor
    period: list[str]
    """Each of its months, whether or not a log has it."""

    @property
    def months(self) -> list[Month]:
        return [each for each in self.monitor.months if each.month in self.period]


def period_html(memo: PeriodMemo) -> str:
    html, (status, headline) = HtmlRenderer(), _finding(memo)
    return templates.get_template("period_memo.html").render(
        memo=memo,
        as_of=moment(memo.as_of),
        headline=headline,
        look={"alarm": "not_met", "no_rise": "met"}.get(status, "not_shown"),
        opening=html([Note(strong(f"{headline}."), NOTE_KINDS[status])]),
        summary=period_summary(memo)[1:],
        evidence=html(_evidence(memo)),
    )


def period_summary(memo: PeriodMemo) -> list[MemoAnswer]:
    monitor, months = memo.monitor, memo.months
    answers = {
        "What was found?": f"{_finding(memo)[1]}.",
        "Why the alarms?": " ".join(
            f"{m.month}: {month_reason(m, monitor.reference)}" for m in months if m.alarms
        ),
        "How many errors, and what did they cost?": _totals(memo),
        "What were the commonest causes?": _causes(memo),
        "What could have been missed?": " ".join(_blind_spots(memo)),
        "What do the figures rest on?": " ".join([*basis(monitor, months), *_of_reference(monitor)]),
        "What else bears on them?": " ".join(cautions(monitor, _with_reference(memo))),
        "What happened outside the period?": _outside(memo),
    }
    return [MemoAnswer(question, answer) for question, answer in answers.items() if answer]


def _finding(memo: PeriodMemo) -> tuple[MonthStatus, str]:
    months = memo.months
    if alarms := [each.month for each in months if each.alarms]:
        return "alarm", f"In alarm: {', '.join(alarms)}"
    clear = sum(each.status == "no_rise" for each in months)
    tested = len(memo.period) - any(each.status == "reference" for each in months)
    lapsed = [each.month for each in months if each.alarmed_at]
    if not tested and lapsed:
        return "inconclusive", "This month raised an alarm, and has since been made the reference"
    if not tested:
        return "reference", "This is the reference month, so nothing is said of a rise"
    if clear < tested:
        return (
            "inconclusive",
            f"No month is in alarm, but {tested - clear} of {count(tested, 'month')} cannot rule out a rise",
        )
    if lapsed:
        return "inconclusive", f"No rise is found now, but {listed(lapsed)} raised an alarm earlier"
    return "no_rise", f"No rise in the error rate was found in {count(tested, 'month')}"


def _totals(memo: PeriodMemo) -> str:
    def total(figure: str) -> int:
        return round(sum(getattr(each, figure) for each in memo.months))

    terms = memo.monitor.terms
    text = (
        f"Of {count(total('cases'), 'case')}, {total('graded'):,} were graded, with "
        f"{count(total('errors'), 'error')}."
    )
    if total("units"):
        text += f" The error rate over the period is {rate_text(total('wrong_units'), total('units'))}."
    if terms.has_critical:
        text += f" Critical errors found: {total('critical'):,}."
    if terms.has_dollars:
        much, little = (formats.harm(total(name), "_usd") for name in ("too_much_usd", "too_little_usd"))
        text += (
            f" In those cases, {much} was wrongly granted or overpaid, and {little} wrongly refused "
            "or underpaid."
        )
    if waiting := total("disputes"):
        text += f" No person has reviewed {waiting:,} of the errors."
    return text


def _causes(memo: PeriodMemo) -> str:
    causes = sorted(
        (each for each in added_up(memo.months) if each.kind == "cause"), key=lambda each: -each.errors
    )
    phrases = memo.monitor.terms.phrases
    return sentence(
        "; ".join(f"{phrases.get(each.name, each.name)} ({each.errors:,})" for each in causes[:3])
    )


def _blind_spots(memo: PeriodMemo) -> Iterator[str]:
    months = memo.months
    if missing := [name for name in memo.period if all(each.month != name for each in months)]:
        yield f"No log has a case in {listed(missing)}."
    if not months[-1].is_over:
        yield f"{months[-1].month} was not over when the latest log came."
    if rates := [
        each.detectable_rate for each in months if each.detectable_rate and each.status == "no_rise"
    ]:
        yield (
            "Each month with no rise found would likely have shown one to "
            f"{detectable_text(max(rates))}, and may miss a smaller one."
        )
    for each in (each for each in months if each.status == "inconclusive"):
        yield f"{each.month}: {month_reason(each, memo.monitor.reference)}"


def _of_reference(monitor: Monitor) -> list[str]:
    reference = monitor.reference
    rate = rate_text(reference.wrong_units, reference.units)
    return [f"The reference is {reference_name(reference)}, with {rate}.", *reference.notes]


def _with_reference(memo: PeriodMemo) -> list[Month]:
    """What is amiss with the reference month bears on every other."""
    return [
        each for each in memo.monitor.months if each.month in (*memo.period, memo.monitor.reference.month)
    ]


def _outside(memo: PeriodMemo) -> str:
    others = [each for each in memo.monitor.months if each.month not in memo.period]
    told = [each for each in others if each.alarms or each is memo.monitor.months[-1]]
    lapsed = [
        f"{each.month} raised an alarm earlier." for each in others if each.alarmed_at and not each.alarms
    ]
    reasons = [
        f"{m.month}: {STATUS_WORDS[m.status].lower()}. {month_reason(m, memo.monitor.reference)}"
        for m in told
    ]
    return " ".join(reasons + lapsed)


def _evidence(memo: PeriodMemo) -> Iterator[Block]:
    monitor, months = memo.monitor, memo.months
    yield chapter("The months", history(monitor, months))
    yield chapter("Causes and mix over the period", breakdown(monitor, months))
    yield chapter("What the figures rest on", [grounds(monitor, months)])
    yield chapter("Limits", [Items(_LIMITS)])
