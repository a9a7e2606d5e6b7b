"""A leaderboard, the tenant's own or a public one."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

from caseboard import formats
from caseboard.schemas.leaderboards import Entry, Leaderboard
from caseboard.schemas.served import change_note, drift_note
from caseboard.schemas.sharing import PublicEntry, PublicLeaderboard
from caseboard.views.blocks import (
    NAME,
    Block,
    Column,
    Note,
    Table,
    Whisker,
    Whiskers,
    card,
    intervals,
    names,
    remarks,
)
from caseboard.views.caveats import FEW_CUT_OFF, not_scored, other_runs_note, see_history
from caseboard.views.findings import findings_in_brief, findings_mark
from caseboard.views.links import Link, here, page, reference
from caseboard.views.plots import Axis, axis
from caseboard.views.text import Aside, Interval, NextStep, Span, TaskName, Text, interval, joined, strong
from caseboard.views.versions import versions
from caseboard.views.wording import label, unit_cost, words

AnyEntry: TypeAlias = Entry | PublicEntry
_Row = TypeVar("_Row", Entry, PublicEntry)

NOT_A_VERDICT = (
    "This is not yet a verdict. A lead seen while the evaluation runs may be luck, however clear it looks."
)
_OF_A_PROBE = (
    "These cases are a probe's altered twins, so their scores rank no model. "
    "What the probe found is on its evaluation's page."
)
_MOST_SQUEEZE, _SPAN_WITH_ROOM = 2, 0.1
_OUTCOMES = {
    "truncated": "cut off at the output limit",
    "unparseable": "with no readable answer",
    "refused": "refused",
    "empty": "empty",
}
_SORT_KEYS: dict[str, Callable[[Any], Any]] = {
    "rank": lambda entry: entry.rank,
    "model": lambda entry: (entry.model.casefold(), entry.revision),
    "score": lambda entry: entry.score,
    "solved": lambda entry: entry.solved,
    "coverage": lambda entry: entry.coverage,
    # A public board has neither of these.
    "critical": lambda entry: getattr(entry, "critical_errors", None),
    "cost": lambda entry: getattr(entry, "cost_per_episode_usd", None),
}
_LOWEST_FIRST = ("rank", "model", "critical", "cost")


def board_view(
    board: Leaderboard,
    order: str = "rank",
    scope: dict[str, Any] | None = None,
    title: str = "",
    step: Text = "",
) -> Iterator[Block]:
    """`scope` is the query of the links to reports and episodes, where the reader may see those."""
    yield from versions(board.datasets)
    yield from _caveats(board)
    entries = _sorted(board.entries, order)

    def link(path: str, entry: AnyEntry, **query: Any) -> Link | None:
        latest = {"evaluation": board.latest[reference(entry)]} if board.latest else {}
        return page(path, model=reference(entry), **scope | latest | query) if scope else None

    yield card(title, standings(entries, order, link), step=step)
    yield card("With repeats", _repeats(entries), lede="The share of cases solved.")


def standings(
    entries: Sequence[Entry],
    order: str = "rank",
    link: Callable[..., Link | None] = lambda *_, **__: None,
    chosen: Entry | None = None,
) -> Table:
    sources = [
        joined(" · ", [words(each.source), Span("On the frontier", "accent") if each.on_frontier else ""])
        for each in entries
    ]
    footnotes = [
        "Critical errors, which must never happen, are for one pass over the cases."
        * any(entry.critical_errors for entry in entries),
        "A self-reported row's answers were supplied: Caseboard graded them, but did not call its model. "
        "Its cost is its own word." * any(entry.source == "self_reported" for entry in entries),
    ]
    columns = [
        Column("Source", sources, "words", under=NAME, only="page"),
        remarks([_served_since(entry) for entry in entries]),
        remarks([findings_mark(entry.findings) for entry in entries]),
        remarks([entry.rank_basis or "" for entry in entries]),
        remarks([_unanswered(entry) for entry in entries]),
        Column("Critical errors", _critical(entries), short="Critical", sort="critical"),
    ]
    return _table(entries, order, link, columns, _costs(entries), footnotes, chosen)


def public_board_view(board: PublicLeaderboard, order: str = "rank") -> Iterator[Block]:
    entries = _sorted(board.entries, order)
    attempts = [f"{each.attempt} of {each.attempts}" for each in entries]
    columns = [
        Column("Source", list(map(_public_source, entries)), "words", under=NAME),
        Column("Tenant", [entry.tenant for entry in entries], "words", under=NAME, says=" · {}", only="page"),
        Column("Attempt", attempts, under=NAME, says=" · attempt {}"),
    ]
    footnote = "Verified rows ran on an endpoint that the operator approved."
    yield card("", _table(entries, order, lambda *_, **__: None, columns, [], [footnote]))


def _caveats(board: Leaderboard) -> Iterator[Block]:
    for entry in board.entries:
        yield from findings_in_brief(label(entry), entry.findings)
    yield from not_scored(board)
    if board.probe:
        yield Note(_OF_A_PROBE, "info")
    yield from (Note(said, "warn") for said in map(other_runs_note, board.entries) if said)
    yield from map(_cut_off, filter(_is_often_cut_off, board.entries))
    if board.live:
        yield Note(NOT_A_VERDICT, "info")
    if board.regrade_due:
        advice = "To score the stored replies again, at no cost, run "
        command = Span(f"caseboard regrade --suite {board.suite}", "code")
        older = f"Some scores on {', '.join(board.regrade_due)} come from an older grader. "
        yield Note([older, advice, command], "warn")
    mixed = [(entry, note) for entry in board.entries if (note := drift_note(entry.served))]
    for entry, note in mixed:
        steps: list[Text] = [see_history(entry.model, board.suite)]
        if board.evaluation_id is None and board.latest is None:
            latest = ("leaderboard", "--suite", board.suite, "--latest")
            steps.append(NextStep("Show only the latest results", here(latest="true"), latest))
        yield Note([strong(label(entry)), ": ", note, *steps], "warn")


def _is_often_cut_off(entry: Entry) -> bool:
    return entry.source == "endpoint" and entry.outcomes.get("truncated", 0) > FEW_CUT_OFF * entry.episodes


def _cut_off(entry: Entry) -> Note:
    said = (
        f"{entry.outcomes['truncated']:,} of {formats.count(entry.episodes, 'episode')} were cut off at the "
        "output limit and count as unanswered, so its score may be too low."
    )
    step = NextStep("Raise its output limit", page("model", name=reference(entry), fix="truncated"))
    return Note([strong(label(entry)), ": ", said, step], "warn")


def _table(
    entries: Sequence[AnyEntry],
    order: str,
    link: Callable[..., Link | None],
    after_solved: Sequence[Column],
    last: Sequence[Column],
    footnotes: Sequence[str],
    chosen: Entry | None = None,
) -> Table:
    is_open = any(isinstance(_rank(entry), list) for entry in entries)
    is_partial = any(entry.coverage < 1 for entry in entries)
    marks = [Whisker(entry.score, entry.interval, _mark_kind(entry)) for entry in entries]
    unranked = [
        Span(f"Unranked: {e.unranked_reason}", "caution") if e.unranked_reason else "" for e in entries
    ]
    columns: list[Column | Whiskers] = [
        Column("Rank", list(map(_rank, entries)), sort="rank", look="rank"),
        names("Model", [Span(label(e), link=link("report", e), code=_code(e)) for e in entries], "model"),
        Column("Score", [strong(formats.score(e.score)) for e in entries], sort="score", look="score"),
        intervals("Score", [interval(entry.interval) if entry.interval else "" for entry in entries]),
        Whiskers(board_axis(entries), marks, "Bars are 95% intervals. Baselines are programs, not models."),
        Column("Solved", [formats.fine_percent(entry.solved) for entry in entries], sort="solved"),
        *after_solved,
        remarks(unranked),
        *_task_columns(entries, link),
        Column("Coverage", [formats.fine_percent(e.coverage) * is_partial for e in entries], sort="coverage"),
        *last,
    ]
    sort = order.removeprefix("-")
    return Table(
        columns,
        "board",
        " ".join(
            filter(
                None, ["Beside a rank is the range that these cases cannot rule out." * is_open, *footnotes]
            )
        ),
        row_kinds=[
            "chosen" if e is chosen else "baseline" if e.source == "baseline" else "" for e in entries
        ],
        order=(sort, "ascending" if _ascends(order) else "descending", sort == order),
    )


def _task_columns(entries: Sequence[AnyEntry], link: Callable[..., Link | None]) -> Iterator[Column]:
    def cell(entry: AnyEntry, task_id: str) -> Text:
        if (task := entry.tasks.get(task_id)) is None or task.score is None:
            return formats.UNKNOWN
        hint: Text = ["95% interval ", interval(task.interval), f", on {formats.count(task.cases, 'case')}"]
        episodes = link("episodes", entry, task=task_id)
        return Span(formats.score(task.score), link=episodes, hint=hint, shade=task.score)

    task_ids = list(dict.fromkeys(task_id for entry in entries for task_id in entry.tasks))
    for task_id in task_ids:
        if len(task_ids) > 1:
            cells = [cell(entry, task_id) for entry in entries]
            yield Column(TaskName(task_id), cells, part="By task", sort=task_id, look="task")
        pairs = [entry.tasks[task_id].pairs if task_id in entry.tasks else None for entry in entries]
        part = f"Pairs of cases in {task_id}"
        solved = [formats.fine_percent(each.solved) if each else "" for each in pairs]
        yield Column("Both solved", solved, under="Solved", says="{} of pairs", part=part)
        bounds = [interval(each.interval, formats.fine_percent) if each else "" for each in pairs]
        yield intervals("Solved", bounds, part, " ({})")
        yield Column("Pairs", [each.count if each else "" for each in pairs], part=part, only="text")


def _costs(entries: Sequence[Entry]) -> list[Column]:
    def cells(write: Callable[[Entry], str]) -> list[Text]:
        return [write(entry) if entry.source != "baseline" else "" for entry in entries]

    frontier = {True: "yes", False: "no", None: formats.UNKNOWN}
    title, part = "Cost per 1,000", "Cost"
    latency = cells(lambda entry: "" if entry.latency_ms is None else formats.milliseconds(entry.latency_ms))
    return [
        Column(title, cells(unit_cost), short="1,000 episodes", part=part, sort="cost"),
        Column("In all", cells(lambda entry: formats.dollars(entry.cost_usd)), part=part, only="text"),
        Column("Latency", latency, under=title, says="{} each", part=part),
        Column("On the frontier", cells(lambda entry: frontier[entry.on_frontier]), part=part, only="text"),
    ]


def _repeats(entries: Sequence[Entry]) -> Table:
    repeated = [entry for entry in entries if entry.pass_at_k]
    k = min((max(entry.pass_at_k) for entry in repeated), default=1)
    columns = [
        names("Model", list(map(label, repeated))),
        Column("In one try", [formats.fine_percent(entry.pass_at_k[1]) for entry in repeated]),
        Column(f"In any of {k} (pass@{k})", [formats.fine_percent(entry.pass_at_k[k]) for entry in repeated]),
        Column(f"In all {k} (pass^{k})", [formats.fine_percent(entry.pass_all_k[k]) for entry in repeated]),
    ]
    return Table(columns, "dense")


def _rank(entry: AnyEntry) -> Text:
    place = strong(entry.rank or formats.UNKNOWN)
    if entry.rank_range is None or entry.rank_range[0] == entry.rank_range[1]:
        return place
    return [place, Aside(Interval(*map(str, entry.rank_range)))]


def _code(entry: AnyEntry) -> str:
    """A terminal has no small print, so the name says whose row it is, or that it calls for care."""
    if isinstance(entry, PublicEntry):
        return f"{label(entry)} of {entry.tenant}"
    return f"{label(entry)} (self-reported)" if entry.source == "self_reported" else ""


def _mark_kind(entry: AnyEntry) -> Literal["", "baseline", "unsure"]:
    return "unsure" if not entry.rank else "baseline" if entry.source == "baseline" else ""


def _critical(entries: Sequence[Entry]) -> list[Text]:
    if all(entry.critical_errors is None for entry in entries):
        return [""] * len(entries)
    counts = [entry.critical_errors for entry in entries]
    return [Span(formats.critical_errors(n), "danger" if n else "", strong=bool(n)) for n in counts]


def _served_since(entry: Entry) -> Text:
    note = change_note(entry.served_since, entry.served)
    return Span(note, "danger") if note else ""


def _unanswered(entry: Entry) -> Text:
    faults = [f"{n:,} {phrase}" for kind, phrase in _OUTCOMES.items() if (n := entry.outcomes.get(kind))]
    text = f"Of {formats.count(entry.episodes, 'episode')}, {', '.join(faults)}."
    return Span(text, "caution") if faults else ""


def _public_source(entry: PublicEntry) -> Text:
    if entry.source != "endpoint":
        return words(entry.source)
    return Span("Verified", "accent") if entry.verified else "Unverified"


def _ascends(order: str) -> bool:
    return (order.removeprefix("-") in _LOWEST_FIRST) != order.startswith("-")


def _sorted(entries: Sequence[_Row], order: str) -> list[_Row]:
    """Sorts by a column or a task's id, best first unless a minus leads. Rows that lack it come last."""
    column = order.removeprefix("-")

    def task_score(entry: AnyEntry) -> Any:
        return entry.tasks[column].score if column in entry.tasks else None

    key: Callable[[AnyEntry], Any] = _SORT_KEYS.get(column, task_score)
    known = sorted((each for each in entries if key(each) is not None), key=key, reverse=not _ascends(order))
    return known + [entry for entry in entries if key(entry) is None]


def score_axis(entries: Sequence[AnyEntry]) -> Axis:
    return axis(bound for entry in entries for bound in entry.interval or ())


def board_axis(entries: Sequence[AnyEntry]) -> Axis:
    """Fits the ranked models. Another row is fitted too, unless that would squeeze their intervals."""
    fitted = [entry for entry in entries if entry.rank and entry.source != "baseline"]
    if not fitted:
        return score_axis(entries)
    own = score_axis(fitted)
    room = max(_MOST_SQUEEZE * (own.high - own.low), _SPAN_WITH_ROOM)
    for entry in entries:
        wider = score_axis([*fitted, entry])
        if entry not in fitted and wider.high - wider.low <= room + 1e-9:
            fitted.append(entry)
    return score_axis(fitted)
