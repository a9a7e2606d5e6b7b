"""Where a model goes wrong, and why. Each of `_SECTIONS` shows in the CLI, the dashboard and the memo."""

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from caseboard import formats
from caseboard.schemas.analysis import CaseSlice, Diagnosis, ItemSlice, Report, TaskReport
from caseboard.schemas.episodes import NO_DECISION
from caseboard.views.blocks import (
    Block,
    Blocks,
    Column,
    Note,
    Section,
    Table,
    Whisker,
    Whiskers,
    card,
    chapter,
    intervals,
    names,
)
from caseboard.views.caveats import limits_of, not_scored
from caseboard.views.confidence import stated_confidence
from caseboard.views.fields import field_counts, misreadings
from caseboard.views.links import Link, episodes
from caseboard.views.plots import axis
from caseboard.views.text import Aside, NextStep, Span, TaskName, Text, interval, strong
from caseboard.views.wording import sentence, words

SHOWN_ROWS = 5
_SHARES = axis([0, 1], 4)


def report_view(report: Report, *, everything: bool = False) -> Iterator[Block]:
    """With `everything`, no row is folded away, and a task with no errors has its tables too."""
    yield from limits_of(report, report.suite)
    yield from not_scored(report)
    if len(report.tasks) > 1:
        yield _task_scores(report)
    for number, (task_id, task) in enumerate(report.tasks.items(), 1):
        blocks = [block for section in _SECTIONS for block in section(task)]
        cards = [
            replace(block, blocks=[_folded(each, everything) for each in block.blocks])
            for block in blocks
            if isinstance(block, Section) and (task.errors or everything)
        ]
        others = [block for block in blocks if not isinstance(block, Section)]
        yield chapter(
            TaskName(task_id),
            [*others, *field_counts(task), Section("", cards, look="halves")],
            _lede(task),
            f"task-{number}",
        )
    if diagnoses := [row for task in report.tasks.values() for row in task.diagnoses]:
        yield Note(_list_episodes(max(diagnoses, key=lambda row: row.episodes)))


def _folded(block: Block, everything: bool) -> Block:
    return replace(block, shown=None) if everything and isinstance(block, Table) else block


def _task_scores(report: Report) -> Table:
    tasks = report.tasks.values()
    scores = [
        Span(formats.score(t.score), link=Link(None, anchor=f"task-{n}")) for n, t in enumerate(tasks, 1)
    ]
    columns = [
        names("Task", list(map(TaskName, report.tasks))),
        Column("Score", scores),
        intervals("Score", [interval(task.interval) for task in tasks]),
        Column(
            "Solved",
            [formats.fine_percent(task.solved) for task in tasks],
            under="Score",
            says=" · {} solved",
        ),
    ]
    return Table(columns, "tiles")


def _lede(task: TaskReport) -> Text:
    cases = Span(formats.count(task.cases, "case"), link=episodes(task.filter))
    lede: list[Text] = [
        f"Scores {formats.score(task.score)} (",
        interval(task.interval),
        ") on ",
        cases,
        ". ",
    ]
    if task.errors:
        unread = f", {task.unanswered:,} of them with no readable answer" if task.unanswered else ""
        failed = Span(_of_all(task.errors, task), link=episodes(task.filter, solved=False))
        lede += ["The model did not solve ", failed, f"{unread}."]
    else:
        lede.append("The model solved every one.")
    if pairs := task.pairs:
        lede += [" The cases come in pairs that differ in one fact, and both were solved in "]
        lede += [strong(formats.fine_percent(pairs.solved)), f" of {formats.count(pairs.count, 'pair')} ("]
        lede += [interval(pairs.interval, formats.fine_percent), ")."]
    return lede


def _critical_errors(task: TaskReport) -> Blocks:
    if (critical := task.critical) and not critical.tested:
        yield Note(
            f"Critical errors were not tested: no answered case could show {critical.description}.", "warn"
        )
    elif critical:
        cases = formats.count(critical.cases, "answered case")
        bounds = formats.harm_interval(critical.interval, "")
        rest = f" in {cases} (95% interval {bounds}), counting {critical.description}."
        total = strong(formats.critical_errors(critical.total))
        yield Note(["Critical errors: ", total, rest], "bad" if critical.total else "info")


def _habits(task: TaskReport) -> Blocks:
    for habit in task.habits:
        count = Span(_of_all(habit.episodes, task), link=episodes(habit.filter))
        did = Span(habit.description, code=f"{habit.description} (--habit {habit.code})")
        yield Note(["In ", count, " the model ", did, f". {habit.advice}"], "warn")


def _harm(task: TaskReport) -> Blocks:
    rows = task.harm
    totals = [Span(formats.total_harm(row.total, row.name), link=episodes(row.filter)) for row in rows]
    bounds = [formats.harm_interval(row.interval, row.name) if row.interval else "" for row in rows]
    columns = [
        names("Harm", [sentence(row.description) for row in rows]),
        Column("Total", totals),
        intervals("Total", bounds, says="95% interval {}"),
        Column("Per case", [formats.harm(r.per_case, r.name) for r in rows], under="Total", says="{} a case"),
        Column("Cases", [row.cases for row in rows], under="Total", says=" · {} case{s}"),
    ]
    yield Table(columns, "tiles")


def _weakest_rules(task: TaskReport) -> Blocks:
    rows = task.slices
    failing = [episodes(row.filter, solved=False) if row.score < 1 else episodes(row.filter) for row in rows]
    columns: list[Column | Whiskers] = [
        _tags(rows),
        Column("Cases", [Span(row.cases, link=episodes(row.filter)) for row in rows]),
        Column(
            "Score", [strong(formats.score(row.score), link) for row, link in zip(rows, failing, strict=True)]
        ),
        intervals("Score", [interval(row.interval) for row in rows]),
        Whiskers(_SHARES, [Whisker(row.score, row.interval) for row in rows]),
        Column("Solved", [formats.fine_percent(row.solved) for row in rows], only="text"),
    ]
    yield card(
        "Weakest rules",
        Table(columns, "dense", shown=SHOWN_ROWS),
        lede="Whole cases in which a rule applies.",
    )


def _diagnoses(task: TaskReport) -> Blocks:
    rows = task.diagnoses
    columns: list[Column | Whiskers] = [
        Column(
            "What went wrong", [Span(sentence(r.description), code=r.code) for r in rows], "name", "Diagnosis"
        ),
        Column("Meaning", [row.description for row in rows], "words", only="text"),
        Column("Errors", [Span(row.episodes, link=episodes(row.filter)) for row in rows]),
        Column("Share", [strong(formats.fine_percent(row.share)) for row in rows]),
        intervals("Share", [interval(row.interval, formats.fine_percent) for row in rows]),
        Whiskers(_SHARES, [Whisker(row.share, row.interval) for row in rows]),
    ]
    yield card("Diagnoses", Table(columns, "dense", shown=SHOWN_ROWS), lede="One error can have several.")


def _weakest_rules_by_line(task: TaskReport) -> Blocks:
    # With one line to a case, this would only repeat the table of whole cases.
    rows, lines = task.item_slices, sum(cell.count for cell in task.confusion)
    if lines <= task.episodes and all(row.items <= row.cases for row in rows):
        return
    failing = [episodes(r.filter, item_correct=False) if r.correct < 1 else episodes(r.filter) for r in rows]
    columns: list[Column | Whiskers] = [
        _tags(rows),
        Column("Lines", [Span(row.items, link=episodes(row.filter)) for row in rows]),
        Column("In cases", [row.cases for row in rows], only="text"),
        Column(
            "Right",
            [strong(formats.fine_percent(r.correct), link) for r, link in zip(rows, failing, strict=True)],
        ),
        intervals("Right", [interval(row.interval, formats.fine_percent) for row in rows]),
        Whiskers(_SHARES, [Whisker(row.correct, row.interval) for row in rows]),
    ]
    table = Table(columns, "dense", shown=SHOWN_ROWS)
    yield card("Weakest rules, by line", table, lede="Single applicants or claim lines.")


def _confusion(task: TaskReport) -> Blocks:
    found = {(cell.expected, cell.given or NO_DECISION): cell for cell in task.confusion}
    due = sorted({expected for expected, _ in found})

    def count(expected: str, given: str) -> Text:
        if (cell := found.get((expected, given))) is None or not cell.count:
            return Span(0, "quiet")
        share = cell.count / sum(each.count for each in task.confusion if each.expected == expected)
        text: Text = [strong(cell.count), Aside(formats.fine_percent(share))]
        return Span(text, "good" if expected == given else "danger", link=episodes(cell.filter))

    columns = [names("Right decision", [Span(words(expected), code=expected) for expected in due])]
    for given in dict.fromkeys([*due, *(given for _, given in found)]):
        columns.append(Column(f"Gave {given}", [count(expected, given) for expected in due]))
    yield card("Confusion matrix", Table(columns, "matrix"), lede="Decisions, and their share of the row.")


_SECTIONS: list[Callable[[TaskReport], Blocks]] = [
    _critical_errors,
    _habits,
    _harm,
    misreadings,
    _weakest_rules,
    _diagnoses,
    _weakest_rules_by_line,
    _confusion,
    stated_confidence,
]


def _tags(rows: Sequence[CaseSlice | ItemSlice]) -> Column:
    return Column("Rule", [Span(sentence(row.description), code=row.tag) for row in rows], "name", "Tag")


def _of_all(count: int, task: TaskReport) -> str:
    return f"{count:,} of {formats.count(task.episodes, 'episode')}"


def _list_episodes(diagnosis: Diagnosis) -> NextStep:
    wanted = diagnosis.filter.as_arguments()
    names = [name for name in wanted if name not in ("solved", "grader_version")]
    flags = [word for name in names for word in (f"--{name}", wanted[name])]
    return NextStep("List the commonest mistake", command=("episodes", *flags))
