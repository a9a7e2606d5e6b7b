"""Set-ups against an error bound: a recommendation among all, and one model's automation."""

from collections.abc import Iterator, Sequence

from caseboard import formats
from caseboard.schemas.analysis import Side
from caseboard.schemas.leaderboards import Leaderboard
from caseboard.schemas.setups import (
    COSTED_CASES,
    Automated,
    AutomationPolicy,
    AutomationReport,
    Errors,
    Recommendation,
    SetUp,
    SetUpResult,
    TaskAutomation,
)
from caseboard.views.blocks import Block, Chart, Column, Items, Note, Table, card, chapter, names, remarks
from caseboard.views.caveats import limits_of
from caseboard.views.links import page, reference
from caseboard.views.plots import SIZES, Plot, Stroke, axis, path_through
from caseboard.views.text import NextStep, Span, TaskName, Text, interval, strong
from caseboard.views.wording import label, sentence

_PERSON = "A person takes every case that the model refers or leaves undecided."
_ERRORS: dict[Errors, str] = {
    "any": "An error is anything wrong that reaches the customer: a decision, amount, rate or reason.",
    "decisions": "Only a wrong decision, a wrong payment or a critical error counts as an error.",
}
_FLAWS = "A person takes every case with no readable answer. A case is an error unless all of it is right."
_TESTING = "Those on repeats are tested from the top, and testing stops at the first that fails."
_LEGEND = "A point is the error rate seen, and its bar reaches the 95% limit. The dashed line is the bound."
_RESULTS: dict[SetUpResult, str] = {
    "shown": "shown",
    "too_few_cases": "too few cases",
    "too_many_errors": "too many errors",
    "nothing_to_automate": "settles nothing",
    "incomplete": "incomplete",
    "served_model_changed": "served model changed",
    "no_better_than_constant": "no better than one answer",
    "not_confirmed": "not confirmed",
}
_MOST_LED_EPISODES = 100_000
_PLOTTED_BOUNDS = 5
"""Errors of more than so many times the bound would squeeze the points that matter."""


def can_lead(board: Leaderboard) -> bool:
    """Whether a board has a model to recommend, and is small enough not to be kept waiting for that."""
    models = [entry for entry in board.entries if entry.source != "baseline"]
    return (
        any(entry.rank for entry in models) and sum(entry.episodes for entry in models) <= _MOST_LED_EPISODES
    )


def recommendation_lead(found: Recommendation, task: str | None = None) -> Iterator[Block]:
    """Gives the answer alone, to stand above a board, which itself tells of cut-off replies."""
    if found.set_ups:
        step = NextStep(
            "See every set-up, or change the bound",
            page("recommend", suite=found.suite, task=task),
            ("recommend", "--suite", found.suite, *(("--task", task) if task else ())),
        )
        limits = _warnings(found)
        yield card(
            "Cheapest within the error bound",
            Note(found.verdict, "verdict"),
            Note(found.details),
            *limits,
            step=step,
        )


def recommendation_view(found: Recommendation, *, everything: bool = False) -> Iterator[Block]:
    """With `everything`, no set-up is folded away."""
    yield card(
        "",
        Note(found.verdict, "verdict"),
        Note(found.details),
        *_warnings(found),
        *(Note(each, "warn") for each in found.cut_off),
        *_confirming(found),
    )
    best = found.chosen or next(iter(found.promising), None)
    if best:
        sides = (side for side in found.models if _is_in(best, side))
        said = [block for side in sides for block in limits_of(side, found.suite)]
        yield from (
            block for at, block in enumerate(said) if block not in (*said[:at], *map(Note, found.warnings))
        )
    if chosen := found.chosen:
        yield _tiles(chosen)
        yield card(
            "The rule to put into production",
            Items(chosen.rule, numbered=True),
            *_by_decision(chosen, f"With {chosen.name}."),
        )
    if found.promising:
        yield card("What more cases might prove", _promising(found.promising))
    if found.set_ups:
        yield card("Cost against error", *_cost_chart(found), _set_ups(found, everything))
    yield card("What this rests on", Items(found.caveats))


def _warnings(found: Recommendation) -> list[Note]:
    left_out = (f"{model} is left out. {reason}" for model, reason in found.left_out.items())
    return [Note(each, "warn") for each in (*found.warnings, *left_out)]


def _is_in(set_up: SetUp, side: Side) -> bool:
    return label(side) in set_up.models or reference(side) in set_up.models


def _confirming(found: Recommendation) -> Iterator[Block]:
    best = found.chosen or next(iter(found.promising), None)
    if found.holdout_suite and best and not best.held_out:
        models = [reference(side) for side in found.models if _is_in(best, side)]
        repeats = ("--repeats", best.asks) if best.asks > 1 else ()
        step = NextStep(
            "Confirm it on the held-out cases",
            page("evaluations/new", suite=found.holdout_suite, models=models, repeats=best.asks),
            ("eval", "--suite", found.holdout_suite, *(w for each in models for w in ("-m", each)), *repeats),
        )
        yield Note(step)


def _tiles(chosen: SetUp) -> Table:
    calls = (
        "calls of unknown cost"
        if chosen.calls_usd is None
        else f"{formats.dollars(chosen.calls_usd)} in calls"
    )
    harms = [
        f"{_dollars(usd)} wrongly {how}"
        for usd, how in ((chosen.too_much_usd, "given"), (chosen.too_little_usd, "withheld"))
        if usd is not None
    ]
    tiles: dict[str, tuple[str, Text]] = {
        f"Cost of {COSTED_CASES:,} cases": (
            _cost(chosen),
            f"{calls}, {formats.dollars(chosen.people_usd)} in people",
        ),
        "Without a person": (
            formats.fine_percent(chosen.share),
            interval(chosen.share_interval, formats.fine_percent),
        ),
        "Error rate at most": (
            formats.percent_at_most(chosen.error_bound),
            ", ".join([f"{_errors(chosen)} wrong", *harms]),
        ),
    }
    figures, details = zip(*tiles.values(), strict=True)
    return Table(
        [names("", list(tiles)), Column("Is", figures, "words"), Column("", details, "words", under="Is")],
        "tiles",
    )


def _promising(rows: Sequence[SetUp]) -> Table:
    columns = [
        names("Set-up", [row.name for row in rows]),
        Column(f"Cost of {COSTED_CASES:,}", list(map(_cost, rows))),
        Column("More cases", [row.more_cases or 0 for row in rows]),
        Column("Their calls", [formats.dollars(row.more_cases_usd) for row in rows]),
    ]
    return Table(
        columns, "dense", "These hold if the rates seen do, and leave out the cost of keying the cases in."
    )


def _set_ups(found: Recommendation, everything: bool) -> Table:
    notable, safest = [], 1.0
    for each in found.set_ups:
        if (
            each.kind == "single"
            or each.held_out
            or each.error_bound < safest
            or each in (found.chosen, *found.promising)
        ):
            notable.append(each)
        safest = min(safest, each.error_bound)
    rows = found.set_ups if everything else notable + [each for each in found.set_ups if each not in notable]
    columns = [
        names("Set-up", [row.name for row in rows]),
        Column(f"Cost of {COSTED_CASES:,}", [strong(_cost(row)) for row in rows], short="Cost"),
        Column(
            "Calls",
            [formats.dollars(row.calls_usd) for row in rows],
            under=f"Cost of {COSTED_CASES:,}",
            says="{} in calls",
            only="page",
        ),
        *_figures(rows),
        Column(
            "Within the bound",
            [
                ("chosen" if row == found.chosen else _RESULTS[row.result]) + ", held out" * row.held_out
                for row in rows
            ],
            "words",
            short="Bound",
        ),
        remarks([row.note for row in rows]),
    ]
    folded = " Any that is folded away is neither cheaper nor safer than one above." * (
        len(notable) < len(rows)
    )
    return Table(
        columns,
        "dense",
        (_FLAWS if found.every_flaw_counts else _ERRORS[found.errors]) + folded * (not everything),
        shown=None if everything else len(notable),
        row_kinds=["chosen" if row == found.chosen else "" for row in rows],
    )


def _cost_chart(found: Recommendation) -> Iterator[Block]:
    if priced := [each for each in found.set_ups if each.cost_usd is not None and each.automated]:
        plots = {name: _cost_plot(found, priced, *size) for name, size in SIZES.items()}
        legend = "A point is an upper bound on errors, cut off at the top. The dashed line is your bound."
        yield Chart(
            plots,
            "Cost against the upper bound on errors.",
            legend,
            ("Shown to be within the bound", "Not shown"),
        )


def _cost_plot(found: Recommendation, priced: Sequence[SetUp], width: int, height: int) -> Plot:
    bounds = [each.error_bound for each in priced]
    highest = min(max(bounds), max(_PLOTTED_BOUNDS * found.max_error, 2 * min(bounds)))
    errors = axis([0, min(110 * found.max_error, 100), 100 * highest])
    plot = Plot(width, height, errors, "{:g}%", f"Cost of {COSTED_CASES:,} cases, with people (log scale)")
    x_of = plot.cost_axis([each.cost_usd or 0 for each in priced])
    for each in priced:
        title = f"{each.name}: {_cost(each)}, at most {formats.percent_at_most(each.error_bound)} wrong"
        plot.add_point(
            x_of(each.cost_usd or 0), 100 * each.error_bound, None, title, filled=each.result == "shown"
        )
    plot.lines = [_limit(plot, found.max_error)]
    plot.place_labels(
        ["Chosen" if each == found.chosen else each.name * (each.kind == "single") for each in priced]
    )
    return plot


def _cost(set_up: SetUp) -> str:
    return (
        f"{formats.dollars(set_up.people_usd)} + calls"
        if set_up.cost_usd is None
        else formats.dollars(set_up.cost_usd)
    )


def automation_view(report: AutomationReport) -> Iterator[Block]:
    yield from limits_of(report, report.suite)
    for task_id, task in report.tasks.items():
        caveats = [
            Note(caveat, "warn" if task.generated and not index else "quiet")
            for index, caveat in enumerate(task.caveats)
        ]
        verdict = card("", Note(task.verdict, "verdict"), *_inconsistency(task), *caveats)
        policy = task.chosen or next(iter(task.policies), None)
        policies = card(
            "Share against error",
            *_chart(task, report.max_error),
            _policies(task, report.errors),
            *_by_decision(policy, f"If cases go without a person when {policy and policy.description}."),
        )
        yield chapter(TaskName(task_id), [verdict, policies])


def _inconsistency(task: TaskAutomation) -> Iterator[Block]:
    if changed := task.inconsistency:
        what = "score" if task.every_flaw_counts else "decision or payment"
        low, high = map(formats.fine_percent, changed.interval)
        yield Note(
            f"Repeats changed the {what} in {changed.cases:,} of "
            f"{formats.count(task.cases, 'case')}: {formats.fine_percent(changed.share)} "
            f"(95% interval {low} to {high})."
        )


def _policies(task: TaskAutomation, errors: Errors) -> Table:
    rows = task.policies
    columns = [
        Column(
            "No person is needed when",
            [Span(sentence(r.description), code=_short(r)) for r in rows],
            "name",
            "Agreeing",
        ),
        *_figures(rows),
        Column("Within the bound", ["shown" if row.passed else "not shown" for row in rows], "words"),
    ]
    counted = _FLAWS if task.every_flaw_counts else f"{_PERSON} {_ERRORS[errors]}"
    return Table(columns, "dense", f"{counted} {_TESTING}" if task.repeats > 1 else counted)


def _short(policy: AutomationPolicy) -> str:
    if policy.confidence is None:
        return f"{policy.agreeing} of {policy.asks}"
    return f"{formats.exact_percent(policy.confidence)} sure"


def _figures(rows: Sequence[Automated]) -> list[Column]:
    shares, harm = [interval(row.share_interval, formats.fine_percent) for row in rows], "Harm"
    critical = ["" if r.critical_errors is None else formats.critical_errors(r.critical_errors) for r in rows]
    return [
        Column(
            "Share of cases", [strong(formats.fine_percent(row.share)) for row in rows], short="Automated"
        ),
        Column("", shares, under="Share of cases", only="page"),
        Column("Errors seen", list(map(_errors, rows)), short="Errors"),
        Column(
            "Error rate at most",
            [strong(formats.percent_at_most(r.error_bound)) for r in rows],
            short="At most",
        ),
        Column("Critical errors", critical, part=harm),
        Column("Wrongly given", [_dollars(row.too_much_usd) for row in rows], part=harm),
        Column("Wrongly withheld", [_dollars(row.too_little_usd) for row in rows], part=harm),
        Column(
            "Lesser flaws",
            [formats.tally(row.other_flaws) if row.other_flaws else "" for row in rows],
            part=harm,
        ),
    ]


def _errors(figures: Automated) -> str:
    return f"{formats.tally(figures.errors)} of {formats.tally(figures.automated)}"


def _dollars(usd: float | None) -> str:
    return "" if usd is None else formats.harm(usd, "_usd")


def _by_decision(figures: Automated | None, footnote: str) -> Iterator[Block]:
    if figures and len(rows := figures.by_decision) > 1:
        columns = [
            names("Right decision", [row.decision for row in rows]),
            Column("Cases", [row.cases for row in rows]),
            Column("Without a person", [formats.tally(row.automated) for row in rows]),
            Column("Errors in those", [formats.tally(row.errors) for row in rows]),
        ]
        yield Table(columns, "dense", footnote)


def _limit(plot: Plot, max_error: float) -> Stroke:
    path = f"M{plot.x(0)} {plot.y(100 * max_error)}H{plot.x(1)}"
    return Stroke("limit", path, f"Error bound: {formats.exact_percent(max_error)}")


def _chart(task: TaskAutomation, max_error: float) -> Iterator[Block]:
    if any(policy.automated for policy in task.policies):
        plots = {name: _plot(task, max_error, width, height - 60) for name, (width, height) in SIZES.items()}
        series = ("Shown to be within the bound", "Not shown")
        yield Chart(plots, "Share of cases automated against their error rate.", _LEGEND, series)


def _plot(task: TaskAutomation, max_error: float, width: int, height: int) -> Plot:
    shown = [policy for policy in task.policies if policy.automated]
    errors = axis([0, min(110 * max_error, 100), *(100 * policy.error_bound for policy in shown)])
    plot = Plot(width, height, errors, "{:g}%", "Cases that go without a person")
    plot.x_ticks = [(plot.x(tick / 100), f"{tick}%") for tick in range(0, 101, 20)]
    for policy in shown:
        rate, most = 100 * (policy.error_rate or 0), formats.percent_at_most(policy.error_bound)
        title = f"{sentence(policy.description)}: {formats.fine_percent(policy.share)}, at most {most} wrong"
        plot.add_point(
            plot.x(policy.share), rate, (rate, 100 * policy.error_bound), title, filled=policy.passed
        )
    plot.lines = [
        _limit(plot, max_error),
        Stroke("trend other", path_through(sorted(plot.points, key=lambda p: p.x))),
    ]
    if len(task.policies) > 1:
        plot.place_labels([_short(policy) for policy in shown])
    return plot
