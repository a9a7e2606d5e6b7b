"""A model's evaluations on one suite, over time."""

from collections.abc import Iterator, Sequence

from caseboard import formats
from caseboard.schemas.history import History, HistoryPoint
from caseboard.schemas.served import change_note, served_names
from caseboard.views.blocks import (
    NAME,
    Block,
    Chart,
    Column,
    Note,
    Table,
    Whisker,
    Whiskers,
    card,
    intervals,
    remarks,
)
from caseboard.views.caveats import shared_cases, ungraded_values
from caseboard.views.links import page, reference
from caseboard.views.plots import SIZES, Plot, Stroke, axis, path_through
from caseboard.views.text import NextStep, Span, Text, interval, strong
from caseboard.views.versions import versions
from caseboard.views.wording import unit_cost

_LABEL_WIDTH = 84
_LEGEND = "Bars are 95% intervals. A dashed line marks a change of served model, revision or grader."


def history_view(history: History, task_id: str | None = None) -> Iterator[Block]:
    yield from versions(history.datasets)
    if history.points and (note := change_note(history.served_since, history.points[-1].entry.served)):
        yield Note(note, "bad")
    yield from shared_cases(history.shared_cases)
    yield from ungraded_values(history.ungraded_values)
    if scored := [point for point in history.points if point.entry.interval]:
        plots = {name: _plot(scored, *size) for name, size in SIZES.items()}
        description = "Score and share solved in each evaluation."
        yield card("Score over time", Chart(plots, description, _LEGEND, ("Score", "Solved")))
    points = history.points[::-1]
    entries = [point.entry for point in points]
    evaluations = [
        Span(p.created_at, link=page(f"evaluations/{p.evaluation_id}"), code=_id(p)) for p in points
    ]
    notes = [Span(" ".join(point.notes), "caution") if point.notes else "" for point in points]
    critical = [
        "" if e.critical_errors is None else formats.critical_errors(e.critical_errors) for e in entries
    ]
    marks = [Whisker(entry.score, entry.interval) for entry in entries]
    scale = axis(bound for entry in entries for bound in entry.interval or ())
    columns: list[Column | Whiskers] = [
        Column("Evaluation", evaluations, "name", "Id"),
        Column("Started", [f"{point.created_at.astimezone():%Y-%m-%d}" for point in points], only="text"),
        Column("Label", [point.label or "" for point in points], "words", under=NAME),
        remarks(notes),
        Column("Served by", [served_names(entry.served) for entry in entries], "words"),
        Column("Score", [strong(formats.score(entry.score)) for entry in entries]),
        intervals(
            "Score", [interval(entry.interval) if entry.interval else "" for entry in entries], "Over time"
        ),
        Whiskers(scale, marks, "Over time", only="text"),
        Column("Solved", [formats.percent(entry.solved) for entry in entries]),
        Column("Critical errors", critical, short="Critical"),
        Column("Cost per 1,000", list(map(unit_cost, entries)), short="Per 1,000"),
        Column(
            "Compare", [_against_earlier(history, task_id, index) for index in range(len(points))], "words"
        ),
    ]
    yield card("", Table(columns, footnote=f"These are its latest {len(points)}." * history.has_earlier))


def _against_earlier(history: History, task_id: str | None, newer: int) -> Text:
    """`newer` is how many evaluations came after this one."""
    pair = history.points[::-1][newer : newer + 2]
    if len(pair) < 2:
        return ""
    a, b = (f"{point.evaluation_id}:{reference(point.entry)}" for point in pair)
    command = () if newer else ("compare", *(f"{_id(point)}:{reference(point.entry)}" for point in pair))
    return NextStep(
        "Against the one before", page("compare", a=a, b=b, suite=history.suite, task=task_id), command
    )


def _plot(scored: Sequence[HistoryPoint], width: int, height: int) -> Plot:
    """Spaces the evaluations evenly, since several often share a day."""
    values = (v for point in scored for v in (*(point.entry.interval or ()), point.entry.solved or 0))
    plot = Plot(width, height, axis(values), "{:.2f}")
    left, top, right, bottom = plot.edges
    every = 1 + int(_LABEL_WIDTH * len(scored) / (right - left))
    for index, point in enumerate(scored):
        entry, x = point.entry, plot.x((index + 0.5) / len(scored))
        plot.add_point(x, entry.solved or 0, None, f"Solved {formats.percent(entry.solved)}", filled=False)
        title = f"Score {formats.score(entry.score)} ({formats.interval(entry.interval)})"
        plot.add_point(x, entry.score or 0, entry.interval, title, filled=True)
        if index % every == every // 2:
            plot.x_ticks.append((x, str(point.created_at.date())))
        if point.changes:
            edge = f"M{plot.x(index / len(scored))} {top}V{bottom}"
            plot.lines.append(Stroke("change", edge, " ".join(point.changes)))
    plot.lines.append(Stroke("trend other", path_through(plot.points[::2])))
    plot.lines.append(Stroke("trend best", path_through(plot.points[1::2])))
    return plot


def _id(point: HistoryPoint) -> str:
    return str(point.evaluation_id)[-8:]
