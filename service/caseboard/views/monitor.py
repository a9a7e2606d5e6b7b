"""A monitor's months, for a page, a terminal and a memo."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from caseboard import formats
from caseboard.formats import count, fine_percent
from caseboard.schemas.monitors import (
    AddedLog,
    Monitor,
    MonitorReview,
    MonitorSummary,
    Month,
    MonthStatus,
    Tally,
)
from caseboard.views.blocks import (
    Block,
    Chart,
    Column,
    Facts,
    Items,
    Note,
    NoteKind,
    Section,
    Table,
    card,
    chapter,
    intervals,
    names,
)
from caseboard.views.links import here, page
from caseboard.views.monitor_words import (
    DOUBT_WORDS,
    STATUS_WORDS,
    basis,
    cautions,
    detectable_text,
    month_reason,
    rate_text,
    reference_name,
)
from caseboard.views.plots import SIZES, Plot, Stroke, axis
from caseboard.views.review import place_text
from caseboard.views.text import NextStep, Span, Text, Tone, interval, strong
from caseboard.views.wording import listed, sentence, spaced

NOTE_KINDS: dict[MonthStatus, NoteKind] = {
    "alarm": "bad",
    "no_rise": "good",
    "inconclusive": "warn",
    "reference": "info",
}
_TONES: dict[MonthStatus, Tone] = {
    "alarm": "danger",
    "no_rise": "",
    "inconclusive": "caution",
    "reference": "quiet",
}
_MOST_ROWS = 12
_MOST_MONTHS = _MOST_CAUSES = 6
_MOST_SKIPPED = 10
_LABEL_WIDTH = 64


def monitors_view(monitors: Sequence[MonitorSummary]) -> Iterator[Block]:
    latest = [each.latest_month + " (out of date)" * each.is_stale for each in monitors]
    columns = [
        names("Monitor", [Span(each.name, link=page(f"monitors/{each.name}")) for each in monitors]),
        Column("Task", [each.task_id for each in monitors], "words"),
        Column("Latest month", latest, "words"),
        Column("Result", [_status(each.status) for each in monitors], "words"),
        Column("Months in alarm", [", ".join(each.alarm_months) for each in monitors], "words"),
    ]
    yield card("", Table(columns))


def monitor_view(monitor: Monitor, month: str | None = None) -> Iterator[Block]:
    """Gives the causes of one `month`, by default the latest."""
    yield from standing(monitor)
    yield from history(monitor, monitor.months)
    if len(monitor.months) > 1:
        causes = _causes_by_month(monitor, monitor.months[-_MOST_MONTHS:])
        yield card(
            "The commonest causes over time", causes, lede="Each as a share of the month's graded cases."
        )
    shown = next((each for each in monitor.months if each.month == month), monitor.months[-1])
    lede = (
        ""
        if shown is monitor.months[-1]
        else f"{STATUS_WORDS[shown.status]}. {month_reason(shown, monitor.reference)}"
    )
    yield chapter(f"In {shown.month}", breakdown(monitor, [shown]), lede, anchor="month")
    yield chapter("What the figures rest on", [grounds(monitor, monitor.months), _logs(monitor)])


def standing(monitor: Monitor) -> Iterator[Block]:
    """The latest month, and all that must be read with it."""
    latest = monitor.months[-1]
    earlier = [each for each in monitor.months[:-1] if each.alarms]
    kind = (
        "warn" if latest.status == "no_rise" and (earlier or monitor.is_stale) else NOTE_KINDS[latest.status]
    )
    so_far = " so far" * (not latest.is_over)
    headline = strong(f"{latest.month}{so_far}: {STATUS_WORDS[latest.status].lower()}.")
    yield Note([headline, " ", month_reason(latest, monitor.reference)], kind)
    if earlier:
        details = [f"{each.month}: {month_reason(each, monitor.reference)}" for each in reversed(earlier)]
        yield Note(f"Also in alarm: {', '.join(each.month for each in earlier)}.", "bad", details)
    gaps = [f"No log has a case in {listed(monitor.missing_months)}."] if monitor.missing_months else []
    if monitor.is_stale:
        gaps.append(f"The logs end in {latest.month}, so nothing is known of the months since.")
    yield Note(" ".join(gaps), "warn")
    if {"too_few", "no_reference"} & set(latest.doubts) and 2 * monitor.reference.units < latest.units:
        command = ("monitor", "set", monitor.name, "--reference", "MONTH")
        step = NextStep("Name a fuller one", replace(here(), anchor="settings"), command)
        yield Note([f"The reference rests on only {count(monitor.reference.units, 'case')}.", step], "warn")
    if not monitor.terms.has_rules and any(each.unstated_checks for each in monitor.months):
        command = ("monitor", "set", monitor.name, "--checks", "random")
        step = NextStep("If they were, say so", replace(here(), anchor="settings"), command)
        yield Note(
            ["Were the checks drawn at random? Only those that were give an error rate.", step], "warn"
        )
    if waiting := sum(each.disputes for each in monitor.months if not each.expired):
        step = NextStep(
            "Review them", page(f"monitors/{monitor.name}/review"), ("monitor", "review", monitor.name)
        )
        yield Note(
            [f"The live answer and the rules differ in {count(waiting, 'case')} with no check.", step], "info"
        )
    yield card("Read the figures with this in mind", Items(list(cautions(monitor, monitor.months))))


def history(monitor: Monitor, months: Sequence[Month]) -> Iterator[Block]:
    if any(each.interval for each in months):
        legend = "Bars are exact 95% intervals, and the dashed line is the reference."
        plots = {name: _rates(monitor, months, *size) for name, size in SIZES.items()}
        yield card(
            "Error rate", Chart(plots, "The error rate of each month.", legend, ("In alarm", "Not in alarm"))
        )
    yield card("Month by month", _results(months[::-1]))
    yield card("Cases and dollars", _counts(monitor, months[::-1]))
    if len(months) > 1 and any(map(_dollars, months)):
        legend = "The amounts decided wrongly in graded cases, such as a whole loan. They are not losses."
        plots = {name: _amounts(months, *size) for name, size in SIZES.items()}
        yield card(
            "Dollars",
            Chart(plots, "The dollars decided wrongly in each month.", legend, ("In alarm", "Not in alarm")),
        )


def breakdown(monitor: Monitor, months: Sequence[Month]) -> Iterator[Block]:
    """Gives the causes and the mix of these months together, beside those of the reference or first month."""
    first = next(
        (each for each in monitor.months if each.month == monitor.reference.month), monitor.months[0]
    )
    before = None if list(months) == [first] else first
    tallies = added_up(months)
    earlier = {(each.kind, each.name): each for each in (before.tallies if before else ())}

    phrase = partial(_phrase, monitor)

    def table(kind: str, title: str, name: Callable[[str], str], *, is_mix: bool = False) -> Table:
        rows = [each for each in tallies if each.kind == kind]
        rows.sort(key=lambda each: (-each.cases if is_mix else -each.errors, each.name))
        shown = rows[:_MOST_ROWS]
        then = [earlier.get((each.kind, each.name), Tally(each.kind, "", 0, 0, 0, 0)) for each in shown]

        def figure(tally: Tally, among: Sequence[Month]) -> Text:
            cases, graded = sum(each.cases for each in among), sum(each.graded for each in among)
            if is_mix:
                return fine_percent(tally.cases / cases if cases else None)
            return f"{tally.errors:,} of {tally.graded if kind == 'group' else graded:,}"

        dollars = ["" if is_mix or not each.dollars else formats.harm(each.dollars, "_usd") for each in shown]
        columns = [
            names(title, [name(each.name) for each in shown]),
            Column("Share of cases" if is_mix else "Errors", [figure(each, months) for each in shown]),
            Column("Dollars", dollars),
        ]
        if before:
            columns.append(
                Column(
                    "Reference" if monitor.reference.month else "First month",
                    [figure(each, [before]) for each in then],
                )
            )
        more = f"And {len(rows) - _MOST_ROWS:,} more, with no larger counts." * (len(rows) > _MOST_ROWS)
        return Table(columns, "dense", footnote=more)

    if not any(each.errors for each in months):
        yield Note(
            f"No error was found in {count(sum(each.graded for each in months), 'graded case')}.", "quiet"
        )
    yield card("Errors by rule", table("cause", "Cause", phrase), lede="One error may have several causes.")
    by_group = "Counts of graded cases. Differences between groups are not tested."
    by_field = card("Errors by field", table("field", "Field", lambda name: sentence(spaced(name))))
    yield Section(
        "", [by_field, card("Errors by group", table("group", "Group", str), lede=by_group)], look="halves"
    )
    harder = "Harder cases raise the error rate too."
    mix = [
        card("Mix of answers", table("answer", "Live answer", str, is_mix=True)),
        card("Mix of cases", table("tag", "Tag", phrase, is_mix=True), lede=harder),
    ]
    yield Section("", mix, look="halves")


def grounds(monitor: Monitor, months: Sequence[Month]) -> Block:
    reference = monitor.reference
    facts: dict[str, Text] = {
        "Task": monitor.task_id,
        "Reference": f"{reference_name(reference)}, with {rate_text(reference.wrong_units, reference.units)}",
        "Served by": ", ".join(reference.served),
        "Answered": f"{reference.answered_at:%Y-%m-%d}" if reference.answered_at else "",
        "Cases are kept": f"{count(monitor.kept_days, 'day')} from their month's end"
        if monitor.kept_days
        else "",
        "Cases have expired in": ", ".join(each.month for each in months if each.expired),
    }
    method = (
        "An error is anything wrong that reaches the customer. Each month, and the last three "
        "together, is set "
        "against the reference by Fisher's one-sided test at 5% / 24. Until a month is over, it "
        "takes 5% / 480."
    )
    method += " Any critical error is an alarm by itself." * monitor.terms.has_critical
    of_reference = [f"Of the reference: {note}" for note in reference.notes]
    return card("", Facts(facts), Items([*basis(monitor, months), method, *of_reference]))


def added_view(added: AddedLog) -> Iterator[Block]:
    """What one file did."""
    log = added.log
    done = [
        count(log.new, "new case"),
        count(log.checks, "new check"),
        f"{log.changed:,} came again with another live answer, date or inputs, and the first row stands"
        * bool(log.changed),
        f"{log.replaced:,} replaced" * bool(log.replaced),
        f"{count(log.cleared, 'error')} cleared" * bool(log.cleared),
        f"{log.skipped:,} skipped" * bool(log.skipped),
        f"{log.not_kept:,} not kept, being erased or of an expired month" * bool(log.not_kept),
    ]
    is_plain = not (log.changed or log.cleared or log.skipped or log.not_kept)
    yield Note(
        f"Read {count(log.rows, 'case')}: {'; '.join(filter(None, done))}.", "plain" if is_plain else "warn"
    )
    if added.new_alarms:
        yield Note(f"This log raised an alarm for {', '.join(added.new_alarms)}.", "bad")
    yield from (Note(note, "info") for note in added.notes)
    if added.ignored_columns:
        yield Note(f"Not read, and not stored: {', '.join(added.ignored_columns[:30])}.", "quiet")
    skipped = added.skipped[:_MOST_SKIPPED]
    columns = [
        names("Skipped row", [str(each.row) for each in skipped]),
        Column("Case", [each.id or "" for each in skipped], "words"),
        Column("Column", [each.column or "" for each in skipped], "words"),
        Column("Problem", [each.cause for each in skipped], "words"),
    ]
    yield card(
        "", Table(columns, "dense", f"These are the first {len(skipped)}." * (log.skipped > len(skipped)))
    )


def queue_view(review: MonitorReview, most_items: int | None = None) -> Iterator[Block]:
    yield Note(
        f"The live answer and the rules differ in {count(review.waiting, 'case')} with no check. "
        "Each counts as "
        "an error unless a person rules otherwise. A ruling counts at once, as a check that was chosen."
    )
    waiting = [each for each in review.items if not each.ruling][:most_items]
    ruled = [each for each in review.items if each.ruling][:most_items]
    for title, items in (("To rule on, most dollars first", waiting), ("Latest rulings", ruled)):
        rulings = [each.ruling for each in items]
        cases = [
            Span(each.case_id, link=page(f"monitors/{review.monitor}/review/{each.id}")) for each in items
        ]
        columns = [
            names("Case", cases),
            Column("Value", [place_text(each.field, each.row) for each in items], "words"),
            Column(
                "Rivals", [" | ".join(rival.text[:60] for rival in each.rivals) for each in items], "words"
            ),
            Column("At stake", [formats.dollars(each.dollars) if each.dollars else "" for each in items]),
            Column(
                "Ruling",
                [f"{each.text[:60]}: {each.reason[:200]}" if each else "" for each in rulings],
                "words",
            ),
            Column("By", [each.by if each else "" for each in rulings], "words"),
        ]
        is_cut = items is waiting and len(items) < review.waiting
        yield card(title, Table(columns, "dense", f"These are the first {len(items):,}." * is_cut))


def added_up(months: Sequence[Month]) -> list[Tally]:
    sums: dict[Tally, Counter[str]] = {}
    figures = ("cases", "graded", "errors", "dollars")
    for tally in (tally for each in months for tally in each.tallies):
        blank = Tally(tally.kind, tally.name, 0, 0, 0, 0)
        sums.setdefault(blank, Counter()).update({name: getattr(tally, name) for name in figures})
    return [replace(blank, **counted) for blank, counted in sums.items()]


def _status(status: MonthStatus) -> Text:
    return Span(STATUS_WORDS[status], _TONES[status], strong=status == "alarm")


def _why(month: Month) -> str:
    causes = {
        "critical": "critical error",
        "month": "the month by itself",
        "pooled": "with the months before",
    }
    if month.alarms:
        return ", ".join(
            causes[each] for each in month.alarms if each != "pooled" or "month" not in month.alarms
        )
    return "; ".join(
        DOUBT_WORDS[each] for each in month.doubts if each != "no_reference" or month.status != "reference"
    )


def _results(months: Sequence[Month]) -> Table:
    def cells(write: Callable[[Month], Text]) -> list[Text]:
        return list(map(write, months))

    test = "The test"
    columns = [
        _month_names(months),
        Column("Result", cells(lambda m: _status(m.status)), "words"),
        Column("Why", cells(_why), "words", under="Result"),
        Column("Error rate", cells(lambda m: strong(fine_percent(m.error_rate)))),
        intervals("Error rate", cells(lambda m: interval(m.interval, fine_percent) if m.interval else "")),
        Column(
            "Rests on", cells(lambda m: f"{m.wrong_units:,} of {m.units:,}" if m.units else ""), part=test
        ),
        Column("p", cells(lambda m: "" if m.p_value is None else _p_value(m.p_value)), part=test),
        Column(
            "p of three months", cells(lambda m: _p_value(m.pooled.p_value) if m.pooled else ""), part=test
        ),
        Column("Would show a rise to", cells(lambda m: detectable_text(m.detectable_rate)), part=test),
    ]
    return Table(columns)


def _counts(monitor: Monitor, months: Sequence[Month]) -> Table:
    terms = monitor.terms
    checks = [each.random_checks + each.chosen_checks + each.unstated_checks for each in months]

    def cells(figure: str, *, shown: bool = True) -> list[Text]:
        values = (getattr(each, figure) for each in months)
        return [(formats.harm(v, figure) if figure.endswith("_usd") else v) if shown else "" for v in values]

    columns = [
        _month_names(months),
        Column("Cases", cells("cases")),
        Column("Skipped", cells("skipped", shown=any(each.skipped for each in months))),
        Column("Graded", cells("graded")),
        Column("Errors", cells("errors")),
        Column("Critical", cells("critical", shown=terms.has_critical)),
        Column("Checked", [each if any(checks) else "" for each in checks]),
        Column("Of them wrong", cells("checked_errors", shown=any(checks)), under="Checked", says="{} wrong"),
        Column("Too much", cells("too_much_usd", shown=terms.has_dollars), part="Dollars"),
        Column("Too little", cells("too_little_usd", shown=terms.has_dollars), part="Dollars"),
    ]
    note = "Too much was wrongly granted or overpaid. Too little was wrongly refused or underpaid."
    return Table(columns, footnote=note * terms.has_dollars)


def _causes_by_month(monitor: Monitor, months: Sequence[Month]) -> Table:
    causes = sorted(
        (each for each in added_up(months) if each.kind == "cause"), key=lambda each: -each.errors
    )
    codes = [each.name for each in causes[:_MOST_CAUSES]]
    columns = [names("Cause", [_phrase(monitor, code) for code in codes])]
    for month in months:
        errors = {each.name: each.errors for each in month.tallies if each.kind == "cause"}
        shares = [
            fine_percent(errors.get(code, 0) / month.graded if month.graded else None) for code in codes
        ]
        columns.append(Column(month.month, shares))
    return Table(columns, "dense")


def _month_names(months: Sequence[Month]) -> Column:
    return names(
        "Month", [Span(each.month, link=replace(here(month=each.month), anchor="month")) for each in months]
    )


def _phrase(monitor: Monitor, code: str) -> str:
    return sentence(monitor.terms.phrases.get(code) or spaced(code))


def _p_value(value: float) -> str:
    """An alarm turns on the fourth decimal."""
    return "<0.0001" if value < 0.0001 else f"{value:.4f}" if value < 0.01 else f"{value:.2f}"


def _logs(monitor: Monitor) -> Block:
    logs = monitor.logs[::-1][:_MOST_ROWS]
    titles = {"rows": "Cases", "new": "New", "checks": "Checks"}
    rare = {"changed": "Changed", "replaced": "Replaced", "cleared": "Errors cleared", "skipped": "Skipped"}
    columns = [
        names("Added", [each.at for each in logs]),
        Column("By", [each.by for each in logs], "words"),
        *(Column(title, [getattr(each, name) for each in logs]) for name, title in titles.items()),
        *(Column(title, [getattr(each, name) or "" for each in logs]) for name, title in rare.items()),
    ]
    return card("Latest logs", Table(columns, "dense"))


def _dollars(month: Month) -> float:
    return month.too_much_usd + month.too_little_usd


def _placed(plot: Plot, months: Sequence[Month]) -> Iterator[tuple[float, Month]]:
    """Adds the months' labels, and yields where each goes. A month with no log leaves a gap."""
    numbers = [12 * int(each.month[:4]) + int(each.month[5:]) for each in months]
    for number, month in zip(numbers, months, strict=True):
        x = plot.x((number - numbers[0] + 0.5) / (numbers[-1] - numbers[0] + 1))
        if not plot.x_ticks or x - plot.x_ticks[-1][0] >= _LABEL_WIDTH:
            plot.x_ticks.append((x, month.month))
        yield x, month


def _rates(monitor: Monitor, months: Sequence[Month], width: int, height: int) -> Plot:
    reference = monitor.reference
    base = reference.wrong_units / reference.units if reference.units else 0
    plot = Plot(
        width, height, axis([0, base, *(each.interval[1] for each in months if each.interval)]), "{:.0%}"
    )
    left, _, right, _ = plot.edges
    if reference.units:
        plot.lines.append(
            Stroke("limit", f"M{left} {plot.y(base)}H{right}", f"Reference {fine_percent(base)}")
        )
    for x, month in _placed(plot, months):
        if month.error_rate is not None:
            title = f"{month.month}: {rate_text(month.wrong_units, month.units)}"
            plot.add_point(x, month.error_rate, month.interval, title, filled=bool(month.alarms))
    return plot


def _amounts(months: Sequence[Month], width: int, height: int) -> Plot:
    most = max(map(_dollars, months))
    unit, mark = next(
        each for each in ((10**9, "B"), (10**6, "M"), (1000, "k"), (1, "")) if most >= each[0] or not each[1]
    )
    plot = Plot(width, height, axis([0, most / unit]), "${:g}" + mark)
    for x, month in _placed(plot, months):
        if month.graded:
            title = f"{month.month}: {formats.harm(_dollars(month), '_usd')}"
            plot.add_point(x, _dollars(month) / unit, None, title, filled=bool(month.alarms))
    return plot
