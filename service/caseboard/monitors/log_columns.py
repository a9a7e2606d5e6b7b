"""A log as the reader of data sets sees it: a task whose cases have a date, and each answer twice.

The live answer `decision` is read as the record `answered.decision`, beside the check `decision`.
"""

import copy
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from caseboard.datasets.binding import ID, LINE_ID, RECORDED, Target
from caseboard.datasets.mapping import CellSource, Mapping
from caseboard.datasets.row_lists import with_usual_lists
from caseboard.datasets.targets import targets_of
from caseboard.files.bundles import Bundle
from caseboard.files.places import refuse_mapping
from caseboard.monitors.grading import live_answers
from caseboard.tasks import Columns, Field, TableTask

LIVE = "answered."
# No field's name can hold a space.
DATE = "case date"


class LogColumns(Struct):
    task: TableTask
    """Only its `columns` are of use."""
    mapping: Mapping
    targets: list[Target]


def has_only_checks(mapping: Mapping) -> bool:
    sections = {section for (section, _), each in mapping.sources.items() if each.column or each.join}
    return "recorded" in sections and not sections & {"answered", "date", "fields"}


def columns_of_log(task: TableTask, given: Mapping, bundle: Bundle | None = None) -> LogColumns:
    declared = task.columns

    log = _with_columns(
        task,
        replace(
            declared,
            fields=[Field(DATE, "date"), *_but_attachments(declared.fields)],
            lines=_but_attachments(declared.lines),
            answers=[*map(_live, live_answers(task)), *map(_check, declared.answers)],
            line_answers=[*map(_live, declared.line_answers), *map(_check, declared.line_answers)],
        ),
    )
    attached = {each.name for each in (*declared.fields, *declared.lines) if each.type == "attachments"}
    sources = {
        _renamed(*place): source
        for place, source in given.sources.items()
        if not (place[0] == "fields" and place[1] in attached)
    }
    mapping = replace(given, sources=sources)
    if bundle:
        # A sheet that is named as a table answer could hold the live rows or the checked ones.
        usual = with_usual_lists(log, mapping, bundle).sources
        mapping.sources = {
            place: each for place, each in usual.items() if place in sources or place[0] == "lines"
        }
    return LogColumns(log, mapping, list(_targets(log, mapping)))


def columns_of_checks(task: TableTask, given: Mapping) -> LogColumns:
    """For a file with only ids and checks. The answers of a case's one line are read as the case's."""
    declared = task.columns
    is_single = bool(declared.layout and declared.layout.most_lines == 1)
    answers = [each for each in declared.answers if each.type != "line_ids"] + [
        *declared.line_answers
    ] * is_single
    for answer in (each for each in (*declared.answers, *declared.line_answers) if each not in answers):
        if source := given.sources.get(("recorded", answer.name)):
            cause = f"A check of `{answer.name}` needs the case's lines. Send it with the case's whole rows."
            refuse_mapping(source.line, cause)
    log = _with_columns(task, Columns((), answers=list(map(_check, answers)), day_first=declared.day_first))
    sources = {
        place: each for place, each in given.sources.items() if place[0].startswith(("id", "recorded"))
    }
    if declared.layout:
        usual = declared.layout.line_ids[-1] if is_single else declared.layout.id
        sources.setdefault(("id", "id"), CellSource(1, usual))
    mapping = replace(given, sources=sources)
    return LogColumns(log, mapping, list(_targets(log, mapping, by_name=not given)))


def mappable_in_log(task: TableTask) -> list[Target]:
    """Lists each thing that a log's mapping can fill, once, under the name that a mapping gives it."""
    by_column: dict[str, Target] = {}
    for target in columns_of_log(task, Mapping()).targets:
        section, name = target.section.replace(RECORDED + LIVE, LIVE), target.field.name
        if name == DATE:
            section = name = "date"
        elif name.startswith(LIVE):
            section, name = "answered", name.removeprefix(LIVE)
        named = replace(target, section=section, field=replace(target.field, name=name))
        by_column.setdefault(target.column.name, named)
    # A mapping gives each section once.
    order = ["id", "line_id", "date", "lines", "fields", "answered", "recorded"]
    return sorted(by_column.values(), key=lambda each: order.index(each.section.partition(".")[0]))


def _with_columns(task: TableTask, columns: Columns) -> TableTask:
    """With rules as its key, a blank record is no fault."""
    log = copy.copy(task)
    log.columns = replace(columns, has_rules=True)
    return log


def _but_attachments(fields: Sequence[Field]) -> list[Field]:
    """No rule can read them."""
    return [each for each in fields if each.type != "attachments"]


def _check(answer: Field) -> Field:
    """Most cases have no check, so no blank is a fault. In a table's row one may still mean no value."""
    cells = [replace(each, has_no_rule=each.may_be_blank) for each in answer.columns]
    return replace(answer, has_no_rule=False, columns=cells)


def _live(answer: Field) -> Field:
    only_with = answer.only_with and (LIVE + answer.only_with[0], answer.only_with[1])
    return replace(_check(answer), name=LIVE + answer.name, only_with=only_with)


def _renamed(section: str, name: str) -> tuple[str, str]:
    if section == "date":
        return "fields", DATE
    if section == "answered":
        return "recorded", LIVE + name
    return (RECORDED + section if section.startswith(LIVE) else section), name


def _targets(log: TableTask, mapping: Mapping, *, by_name: bool | None = None) -> Iterator[Target]:
    """A column named `decision` could be the live answer or the check, so neither is read from it unasked."""
    layout = log.columns.layout
    case_id = LINE_ID if layout and layout.most_lines == 1 else ID
    by_name = not mapping if by_name is None else by_name
    for target in targets_of(log, mapping, "rules"):
        column, name = target.column, target.field.name
        if column.name == case_id:
            column = replace(column, required=True, labels=column.spellings or ("case_id",))
        elif name == DATE:
            column = replace(column, labels=("date",))
        elif target.section == "recorded":
            label = name.replace(LIVE, "answered_") if name.startswith(LIVE) else f"recorded_{name}"
            column = replace(column, labels=(label,) * by_name, aliases=())
        yield replace(target, column=column)
