"""The shape of a reply, and how one is read."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from caseboard.tasks.confidence import CONFIDENCE
from caseboard.tasks.contract import NOT_UNDERSTOOD, Action, Json
from caseboard.tasks.rulebooks.book import LIST_KINDS, Answer, Rulebook
from caseboard.tasks.rulebooks.numbers import (
    decimal_text,
    from_decimal,
    number_to_json,
)
from caseboard.tasks.spelling.dates import read_day
from caseboard.tasks.spelling.labels import Labels, read_yes_no, split_list
from caseboard.tasks.spelling.numbers import stated_unit
from caseboard.tasks.values import Ids, folded_keys, read_items, read_list, read_text, read_written_number

LINE_IDS_HINT = "The ids of the lines where it holds."
CONFIDENCE_HINT = "The chance that all your other answers are right."
NO_CENTURY = "xx"
"""Opens a date whose year was short, as in `xx26-03-04`."""

_MOST_KEPT = 200


def action_schema(book: Rulebook) -> dict[str, Json]:
    schema = _object_schema(book.answers)
    if book.asks_confidence:
        schema["properties"][CONFIDENCE] = {"type": "number", "description": CONFIDENCE_HINT}
        schema["required"].append(CONFIDENCE)
    return schema


def _object_schema(answers: Sequence[Answer]) -> dict[str, Json]:
    properties = {answer.name: _schema(answer) for answer in answers}
    return {"type": "object", "required": list(properties), "properties": properties}


def _schema(answer: Answer) -> dict[str, Json]:
    text: dict[str, Json] = {"type": "string"} | ({"enum": list(answer.options)} if answer.options else {})
    schema: dict[str, Json]
    if answer.kind == "table":
        schema = {"type": "array", "items": _object_schema(answer.columns)}
    elif answer.kind in LIST_KINDS:
        schema = {"type": "array", "items": text}
    elif answer.kind == "date":
        schema = {"type": "string", "format": "date"}
    else:
        schema = (
            {"type": {"yes_no": "boolean", "number": "number"}[answer.kind]}
            if answer.kind in ("yes_no", "number")
            else text
        )
    if answer.only_if or answer.optional:
        schema["type"] = [schema["type"], "null"]
        if "enum" in schema:
            schema["enum"].append(None)
    says = LINE_IDS_HINT if answer.kind == "line_ids" else answer.says
    return schema | ({"description": says} if says else {})


class ReplyReader:
    """Reads a reply's answers as the same words would be read in an upload."""

    def __init__(self, book: Rulebook) -> None:
        self._answers, self._day_first = book.answers, book.day_first
        values = [each for answer in book.answers for each in answer.columns or [answer]]
        self._labels = {each: Labels(each.options) for each in values}

    def read(self, value: Json, line_ids: Sequence[str]) -> Action | None:
        first, *others = self._answers
        if first.kind == "table" and not others and _is_bare_table(first, value):
            value = {first.name: value}
        given = folded_keys(value)
        if not any(answer.name in given for answer in self._answers):
            return None
        action: Action = {}
        for answer in self._answers:
            written = given.get(answer.name)
            if _is_blank(written):
                action[answer.name] = None
            elif answer.kind == "table":
                action[answer.name] = self._read_table(answer, written)
            elif answer.kind in LIST_KINDS:
                action[answer.name] = self._read_list(answer, written, line_ids)
            else:
                _put(action, answer.name, self._read_value(answer, written), written)
        return action

    def _read_list(self, answer: Answer, value: Json, line_ids: Sequence[str]) -> list[str]:
        if answer.kind == "line_ids":
            return [id_[:_MOST_KEPT] for id_ in Ids(line_ids).read_all(value)]
        labels = self._labels[answer]
        items = read_items(value, labels.split)
        return list({labels.find(item) or read_text(item)[:_MOST_KEPT]: None for item in items})

    def _read_value(self, answer: Answer, value: Json) -> Json:
        """Returns None for a blank, and for a value that cannot be read."""
        if answer.kind == "text":
            return (read_text(value) or None) if type(value) in (str, int, float) else None
        if answer.kind == "number":
            return _read_number(answer, value)
        if answer.kind == "date":
            return _read_date(value, self._day_first)
        return read_yes_no(value) if answer.kind == "yes_no" else self._labels[answer].find(value)

    def _read_table(self, table: Answer, value: Json) -> list[dict[str, Json]]:
        """Rows with no value are dropped. Anything that is no row stays as one, and so is never right."""
        items = read_items(value, lambda whole: read_list(whole) if split_list(whole) else [])
        written = [_cells(table, item) for item in items]
        rows: list[dict[str, Json]] = [{} for _ in written]
        for column in table.columns:
            # A column repeats its dates and amounts, and reading one costs more than looking it up.
            name, known = column.name, dict[str, Json]()
            for row, cells in zip(rows, written, strict=True):
                if type(cell := cells.get(name)) is not str:
                    found = None if cell is None else self._read_value(column, cell)
                elif (found := known.get(cell)) is None:
                    found = known[cell] = self._read_value(column, cell)
                _put(row, name, found, cell)
        return [row for row in rows if any(cell is not None for cell in row.values())]


def _is_bare_table(table: Answer, value: Json) -> bool:
    """Whether a reply is the list of rows itself, with no name before it."""
    if not (isinstance(value, list) and value and isinstance(value[0], dict)):
        return False
    return any(column.name in folded_keys(value[0]) for column in table.columns)


def _cells(table: Answer, item: Json) -> Mapping[str, Json]:
    if isinstance(item, list) and len(item) == len(table.columns):
        return {column.name: cell for column, cell in zip(table.columns, item, strict=True)}
    if isinstance(item, dict):
        spelt = _spellings(table, tuple(item))
        if spelt or not item:
            return {name: item[key] for name, key in spelt}
    return {} if _is_blank(item) else {table.columns[0].name: [item]}


@lru_cache(maxsize=64)
def _spellings(table: Answer, keys: tuple[str, ...]) -> list[tuple[str, str]]:
    """Pairs each column that a row has with the key that it stands under. Most rows have the same keys."""
    own = folded_keys({key: key for key in keys})
    return [(column.name, own[column.name]) for column in table.columns if column.name in own]


def _put(values: dict[str, Json], name: str, found: Json, written: Json) -> None:
    values[name] = found
    if found is None and not _is_blank(written) and written not in ([], {}):
        values.setdefault(NOT_UNDERSTOOD, {})[name] = read_text(written)[:_MOST_KEPT]


def _is_blank(value: Json) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _read_date(value: Json, day_first: bool | None) -> str | None:
    if not (found := read_day(read_text(value), day_first)):
        return None
    day, is_short = found
    return NO_CENTURY + day.isoformat()[2:] if is_short else day.isoformat()


def _read_number(answer: Answer, value: Json) -> Json:
    """A percentage keeps its sign, as `6.75%`, since the right answer may be 6.75 or 0.0675."""
    if (written := read_written_number(value)) is None or (written.percent and answer.money):
        return None
    in_points = not answer.money and stated_unit(answer.name, answer.says) == "points"
    if (number := from_decimal(written.value if in_points else written.alone)) is None:
        return None
    return f"{decimal_text(number)}%" if written.percent else number_to_json(number)
