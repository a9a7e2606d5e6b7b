"""Applies a mapping to a task's columns, and checks its names and values against the task."""

from collections.abc import Callable, Sequence
from datetime import date
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from caseboard.datasets import field_cells
from caseboard.datasets.codes import Codes, cell_text, code_key
from caseboard.datasets.mapping import PLAIN_DECIMAL, CellSource, Mapping
from caseboard.datasets.units import NumberColumn
from caseboard.errors import suggest
from caseboard.files import cells
from caseboard.files.dates import DateColumn, read_format
from caseboard.files.numbers import Notation
from caseboard.files.problems import BadCell, quote
from caseboard.files.records import Column, label_key
from caseboard.files.values import MISSING_WORDS, Given, Unusable, is_missing_word, is_null
from caseboard.tasks import Field, Json
from caseboard.tasks.spelling.numbers import parse_number
from caseboard.tasks.yaml_nodes import Node, Slip, Slips

GROUP = "groups."
"""Starts the name of a group's column, which no field's name can."""
# No field's name can hold a point, so these never clash with one.
ID, LINE_ID, LINES, RECORDED = ".id", ".line_id", ".lines", "recorded."

_SHORT_CELL = 40
_CELLS_REMEMBERED = 1000


class Target(Struct, frozen=True):
    """Something that a mapping can fill."""

    section: str
    """`id`, `line_id`, `lines`, `fields`, `recorded`, `groups`, or that of a table's columns."""
    field: Field
    """Its name in a mapping, and its type."""
    column: Column
    within: str = ""
    """For what each line or each row of a table has: the name of the column that may hold the list."""


def bind(mapping: Mapping, targets: Sequence[Target], *, takes_missing_words: bool) -> dict[str, Column]:
    """Each target's column as the mapping changes it, and a column for each group. Raises `Invalid`.

    If it `takes_missing_words`, `NA` may be an id or a text.
    """
    groups = [_group(name) for section, name in mapping.sources if section == "groups"]
    known = {(target.section, target.field.name): target for target in (*targets, *groups)}
    stated = frozenset({code_key(word) for word in mapping.missing} | {""})

    def missing(target: Target) -> frozenset[str | None]:
        # A document may print N/A, and a name may be Nan.
        is_read_text = target.field.type == "text" and target.column.name.startswith(RECORDED)
        return stated if is_read_text else stated | MISSING_WORDS

    slips = Slips("mapping")
    columns: dict[str, Column] = {}
    for place, source in mapping.sources.items():
        with slips.noting():
            if (target := known.get(place)) is None:
                raise Slip(source.line, _no_such_target(*place, targets))
            if target.column.name in columns:
                raise Slip(source.line, f"The mapping gives {target.column.name} twice. Keep one.")
            columns[target.column.name] = _mapped(target, source, missing(target))
    slips.raise_if_any()
    taken = taken_labels(mapping)
    for target in targets:
        column = _typed(target, None)
        aliases = tuple(alias for alias in column.aliases if label_key(alias) not in taken)
        is_verbatim = takes_missing_words and target.field.type == "text"
        screen = None if is_verbatim else _screen(target, missing(target), Codes())
        columns.setdefault(column.name, replace(column, aliases=aliases, screen=screen))
    return columns


def _typed(target: Target, times: Decimal | None) -> Column:
    """Gives a column what its field's type knows: a choice's values, or a number's unit."""
    field, column = target.field, target.column
    if field.type not in field_cells.NUMERIC:
        return replace(column, options=tuple(field.values))
    numbers = NumberColumn(field, column.read, times)
    return replace(column, read=numbers, heading_fault=numbers.heading_fault)


def taken_labels(mapping: Mapping) -> set[str]:
    """A column that the mapping gives a meaning is not also read under a name that it happens to have."""
    of_cases = (
        source for (section, _), source in mapping.sources.items() if not section.startswith(RECORDED)
    )
    return {label_key(source.column) for source in of_cases if source.column}


def _group(name: str) -> Target:
    read = field_cells.text(100)
    column = Column(GROUP + name, lambda cell, notation: read(cell_text(cell) or cell, notation), False)
    return Target("groups", Field(name, "text", optional=True), column)


def _no_such_target(section: str, name: str, targets: Sequence[Target]) -> str:
    if section in ("line_id", "lines"):
        return f"This task's cases have no lines. Remove `{section}`."
    names = [target.field.name for target in targets if target.section == section]
    if section.startswith(RECORDED):
        table = section.removeprefix(RECORDED)
        if not names:
            return f"`columns` is for a table, and the task has no table answer {table!r}."
        return f"The table `{table}` has no column {name!r}. {suggest(name, names)}"
    for target in sorted(targets, key=lambda target: target.section.startswith(RECORDED)):
        if target.field.name == name:
            place = f"{target.section}.columns" if target.section.startswith(RECORDED) else target.section
            return f"{name!r} belongs under `{place}`, not under `{section}`."
    return (
        f"The task has no {'answer' if section == 'recorded' else 'field'} {name!r}. {suggest(name, names)}"
    )


def _mapped(target: Target, source: CellSource, missing: frozenset[str | None]) -> Column:
    field, column = target.field, target.column
    if source.join:
        if field.type != "table":
            cause = f"Only lines and tables can stand apart, and `{field.name}` is of the type {field.type}."
            raise Slip(source.line, cause)
        return Column(column.name, cells.identifier, False, labels=source.join.on, ungraded=source.ungraded)
    if source.always is not None:
        value = _literal(source.always, target)
        if value is None and column.required:
            raise source.always.slip(f"`{field.name}` is not optional, so it cannot always be missing.")
        return replace(column, labels=(), default=value, in_header=False)
    codes: Codes[Given] = Codes()
    for code, node in source.codes.items():
        if not codes.add(code, Given(_literal(node, target))):
            alike = next(other for other in source.codes if code_key(other) == code_key(code))
            raise node.slip(f"The codes {quote(alike)} and {quote(code)} match the same cells. Keep one.")
    if source.times is not None and field.type not in field_cells.NUMERIC:
        raise Slip(source.line, f"`times` is for numbers, and `{field.name}` is of the type {field.type}.")
    column = _typed(target, source.times)
    read = field_cells.bands(source.bands) if source.bands else column.read
    if (format := source.date_format) is not None:
        if field.type != "date":
            raise format.slip(f"`date_format` is for dates, and `{field.name}` is of the type {field.type}.")
        try:
            read = DateColumn(read_format(format.text()), field.usual)
        except BadCell as error:
            raise format.slip(str(error)) from None
    otherwise, unreadable = (
        Given(_literal(node, target)) if node else None for node in (source.otherwise, source.if_unreadable)
    )
    _check_defaults(target, source)
    assert source.column
    return replace(
        column,
        read=read,
        labels=(source.column, *source.longer_names),
        in_header=True,
        line=source.line,
        ungraded=source.ungraded,
        # Codes say what the cells mean, whatever the heading does.
        heading_fault=None if source.codes or otherwise else column.heading_fault,
        screen=_screen(target, missing, codes, otherwise, unreadable),
        default=_literal(source.if_missing, target) if source.if_missing else None,
    )


def _check_defaults(target: Target, source: CellSource) -> None:
    """A column of numbers is one of codes only if some code is a number that stands for a value."""
    name, kind = target.field.name, target.field.type
    if source.if_unreadable and (source.otherwise or kind not in field_cells.MAY_BE_UNREADABLE):
        raise source.if_unreadable.slip(
            f"No cell of `{name}` is left for `if_unreadable`. Use `otherwise` alone."
        )
    if source.otherwise and kind in (*field_cells.NUMERIC, "date"):
        coded = (code for code, node in source.codes.items() if not node.is_null)
        if not any(_is_of_its_type(target, code) for code in coded):
            raise source.otherwise.slip(
                f"`otherwise` would replace the valid values of `{name}` too. Use `if_unreadable`."
            )


def _is_of_its_type(target: Target, cell: Json) -> bool:
    """A number out of bounds or a date in doubt is of its type, so it is refused and never replaced."""
    text = cell_text(cell) or ""
    if target.field.type in field_cells.NUMERIC:
        return parse_number(text) is not None
    if target.field.type == "date":
        return any(map(str.isdigit, text))
    return target.column.takes(cell)


def _literal(node: Node, target: Target) -> Json:
    """A value written in the mapping, read as the field's type. None is a missing value."""
    field = target.field
    is_list = field.type in ("set", "line_ids") and isinstance(node.value, list)
    value: Json = [_whole(item, field) for item in node.items()] if is_list else _whole(node, field)
    if value == "":
        choices = f", one of {', '.join(field.values[:12])}" if field.values else ""
        raise node.slip(f"{quote(node.key)} needs a value{choices}. Write null for a missing one.")
    if value not in field.values and (node.is_null or (is_missing_word(value) and not node.quoted)):
        return None
    if field.type == "table":
        raise node.slip(f"`{field.name}` is a list of rows, so a mapping can give it no value but null.")
    if field.type in field_cells.NUMERIC:
        if not PLAIN_DECIMAL.fullmatch(value):
            raise node.slip(f"`{field.name}` is a number, so write a plain one, not {quote(value)}.")
        value = Decimal(value)
    try:
        return target.column.read(value, Notation())
    except BadCell as error:
        raise node.slip(f"For `{field.name}`: {error}") from None


def _whole(node: Node, field: Field) -> str:
    """Gives a text or a label back what YAML took for a comment, as in `Form #12`."""
    text, names = node.text().strip(), node.names()
    if field.type == "text":
        return names[0] if text else text
    return next((name for name in reversed(names) if name in field.values), text)


def _screen(
    target: Target,
    missing: frozenset[str | None],
    codes: Codes[Given],
    otherwise: Given | None = None,
    unreadable: Given | None = None,
) -> Callable[[Json], Json]:
    field = target.field
    absent = missing - {code_key(value) for value in field.values}
    takes_dates = field.type == "date"
    remembered: dict[str, Json] = {}

    def judge(cell: Json) -> Json:
        key = code_key(cell)
        if coded := codes.find(key):
            return coded
        if key in absent or (field.is_compared and field.type == "text" and is_null(cell)):
            return None
        if type(cell) is not Unusable:
            return unreadable if unreadable and not _is_of_its_type(target, cell) else otherwise or cell
        return (otherwise or cell.shown) if takes_dates and isinstance(cell.shown, date) else cell

    def screen(cell: Json) -> Json:
        if type(cell) is not str or len(cell) > _SHORT_CELL:
            return judge(cell)
        if cell in remembered:
            return remembered[cell]
        judged = judge(cell)
        if len(remembered) < _CELLS_REMEMBERED:
            remembered[cell] = judged
        return judged

    return screen
