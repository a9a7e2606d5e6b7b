"""Answer files. A row names an episode or a case, and holds an action, a reply, or answers as columns."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from difflib import get_close_matches
from typing import IO

from msgspec import Struct

from caseboard.errors import Invalid
from caseboard.files import cells, json_text
from caseboard.files.encoding import known_encoding
from caseboard.files.headers import MissingColumns, listed
from caseboard.files.numbers import Notation
from caseboard.files.places import Place
from caseboard.files.problems import BadCell, Problems, quote, unreadable
from caseboard.files.records import Column, Record, Source, label_key
from caseboard.files.spool import ObjectSpool
from caseboard.files.uploads import Upload
from caseboard.files.values import Percent, Unusable, is_missing_word, is_null
from caseboard.schemas.sessions import MAX_REPORTED_TOKENS, MAX_REPORTED_USD
from caseboard.tasks.answer_maps import types_of
from caseboard.tasks.contract import Json
from caseboard.tasks.spelling.dates import read_day
from caseboard.tasks.tables import to_json

# No answer's name can hold a point, so an answer's column never clashes with one of ours.
_ANSWER = "answer."
_DAY_NUMBER = re.compile(r"[1-6][0-9]{4}(\.[0-9]+)?")
_IN_FIGURES = re.compile(r"([0-9]{1,2})[-/. ]+([0-9]{1,2})[-/. ]")
_WRITE_DATES = "Format the column's dates as 2026-03-04, or send the workbook itself."


_COLUMNS = (
    Column("step", cells.whole_number(0, 999), required=False),
    Column("action", cells.json_value, required=False),
    Column("reply", cells.verbatim, required=False),
    Column("input_tokens", cells.whole_number(0, MAX_REPORTED_TOKENS), required=False),
    Column("output_tokens", cells.whole_number(0, MAX_REPORTED_TOKENS), required=False),
    Column("cost_usd", cells.number(0, MAX_REPORTED_USD, seldom_large=True), required=False),
    Column("trace", lambda value, _: value, required=False),
)


class FileShape(Struct, frozen=True):
    """What to look for in a file."""

    id_columns: tuple[str, ...] = ("episode_id",)
    """The usual name comes first. Of several that a file has, the first is read."""
    id_advice: str = ""
    """What to do if the file has none of them."""
    answers: Mapping[str, Json] = {}
    """The JSON Schema of each answer that may be a column of its own."""
    encoding: str | None = None
    day_first: bool | None = None
    """How the task reads 03/04/26 in a reply, if it says."""
    ungraded: tuple[str, ...] = ()
    """Those of `answers` that a file may lack."""


class Answer(Struct, frozen=True):
    """Exactly one of `action` and `reply` is set."""

    row: int
    id: str
    """An episode's, or a case's."""
    step: int | None = None
    action: Json = None
    reply: str | None = None
    """Verbatim, so it may hold what Postgres cannot store."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    trace: Json = None


class AnswerFile(Struct):
    """Add to `problems` what only the caller can know, and then raise them, so that one refusal names all."""

    rows: ObjectSpool[Answer]
    """The sound ones."""
    problems: Problems
    id_column: str
    """As the file spells it."""
    notes: list[str]


def read_answers(data: bytes | IO[bytes], shape: FileShape = FileShape()) -> AnswerFile:  # noqa: B008
    if shape.encoding and not known_encoding(shape.encoding):
        message = f"{quote(shape.encoding)} is no encoding. Try utf-8, cp1252 or mac-roman."
        raise Invalid(message, field="encoding")
    reader = _RowReader(shape)
    upload = Upload(data, reader.columns, Place(encoding=shape.encoding and known_encoding(shape.encoding)))
    # Most replies hold a curly quote or a dash, so a note on UTF-8 would come with every file.
    upload.source.notes_utf8 = False
    rows = ObjectSpool[Answer]()
    try:
        for record in upload.records():
            if answer := reader.read(record):
                rows.add(answer)
    except MissingColumns as error:
        has = f"It has {listed(error.found)}." if error.found else "It has no header."
        message = f"The file lacks the column {shape.id_columns[0]!r}. {has} {shape.id_advice}".strip()
        errors = [{**each, "column": shape.id_columns[0]} for each in error.errors[:1]]
        raise Invalid(message, code="invalid_file", errors=errors) from None
    source = upload.source
    source.note_left_out(source.totals_rows, "row of totals", "Reword one that is an answer.")
    return AnswerFile(rows, upload.problems, source.label("id"), source.notes + reader.check_columns(source))


class _RowReader:
    def __init__(self, shape: FileShape) -> None:
        self._schemas, self._ungraded = shape.answers, shape.ungraded
        self._has_read_columns = False
        dated = (name for name, schema in shape.answers.items() if schema.get("format") == "date")
        self._dates = [_DateColumn(_ANSWER + name, shape.day_first) for name in dated]
        self._answers = [
            Column(_ANSWER + name, _cell_reader(schema), required=False, labels=(name,), screen=_as_written)
            for name, schema in shape.answers.items()
        ]
        # An answer that is called `action` or `step` keeps its name.
        taken = set(map(label_key, shape.answers))
        usual, *others = shape.id_columns
        labels = (*(label for label in reversed(others) if label_key(label) not in taken), usual)
        self._own = [
            Column("id", cells.identifier, labels=labels),
            *(column for column in _COLUMNS if label_key(column.name) not in taken),
        ]
        self.columns = [*self._own, *self._answers]

    def read(self, record: Record) -> Answer | None:
        before = len(record.source.problems)
        # A log may hold a reply that has already been parsed.
        is_parsed = isinstance(record.cells.get("reply"), dict | list) and not record.has("action")
        values = {"action": record.cells.pop("reply")} if is_parsed else {}
        values |= record.read(self._own)
        if ("input_tokens" in values) != ("output_tokens" in values):
            record.refuse(None, "Give both input_tokens and output_tokens, or neither.")
        if "action" in values and "reply" in values:
            record.refuse("reply", "The row has both an action and a reply. Keep one.")
        elif "action" not in values and "reply" not in values:
            values |= self._without_a_reply(record)
        return Answer(record.row, **values) if len(record.source.problems) == before else None

    def check_columns(self, source: Source) -> list[str]:
        """Refuses a file that lacks an answer's column, which every case would miss. Returns notes."""
        if not self._has_read_columns:
            return []
        for column in self._dates:
            column.check(source)
        needed = (name for name in self._schemas if name not in self._ungraded)
        lacking = [name for name in needed if _ANSWER + name not in source.labels]
        unused = {label_key(label): label for label in source.ignored}
        for name in lacking:
            # Any column that nothing reads may be this answer under another name.
            near = get_close_matches(label_key(name), unused, n=1, cutoff=0)
            if near or not _may_be_blank(self._schemas[name]):
                hint = f" Is it {quote(unused[near[0]])}? Then rename that." if near else ""
                raise unreadable(
                    f"The file has no column for the answer {name!r}.{hint} "
                    "If the model never gave it, add an empty column."
                )
        return [f"The file has no column for {listed(lacking)}, which counts as blank."] if lacking else []

    def _without_a_reply(self, record: Record) -> dict[str, Json]:
        # JSON can say that a model replied with nothing. A blank cell is more likely a row left for later.
        if not record.source.is_table and isinstance(record.cells.get("reply"), str):
            return {"reply": record.cells["reply"]}
        # Beside a column of replies, one that is named as an answer may well hold the right answer.
        if record.cells.keys().isdisjoint(("action", "reply")) and (action := self._action(record)):
            self._has_read_columns = True
            return {"action": action}
        wanted = f"a reply nor any of {listed(list(self._schemas))}" if self._schemas else ""
        lacks = wanted if wanted and "reply" not in record.cells else "an action nor a reply"
        record.refuse(None, f"The row has neither {lacks}. Answer it or remove it.")
        return {}

    def _action(self, record: Record) -> dict[str, Json]:
        """The answers in a row's own columns. Empty if it has none."""
        present = {name: each for name, each in self._schemas.items() if _ANSWER + name in record.cells}
        if not record.source.is_table:
            return {name: record.cells[_ANSWER + name] for name in present}
        values = record.read(self._answers)
        for column in self._dates:
            column.see(record, values.get(column.name))
        if not values and not all(map(_may_be_blank, present.values())):
            return {}
        return {
            name: values.get(_ANSWER + name, [] if types_of(schema) == {"array"} else None)
            for name, schema in present.items()
        }


class _DateColumn:
    """A spreadsheet rewrites dates in its owner's way, which must not count as the model's error."""

    def __init__(self, name: str, day_first: bool | None) -> None:
        self.name, self._day_first = name, day_first
        self._orders: set[bool] = set()
        self._doubtful: tuple[int, str] | None = None

    def see(self, record: Record, cell: Json) -> None:
        if _DAY_NUMBER.fullmatch(text := str(cell).strip()):
            record.refuse(self.name, f"{text} is a spreadsheet's number for a day. {_WRITE_DATES}")
        elif read_day(text, True) != read_day(text, False):
            self._doubtful = self._doubtful or (record.row, text)
        elif (found := _IN_FIGURES.match(text)) and max(map(int, found.groups())) > 12:
            self._orders.add(int(found[1]) > 12)

    def check(self, source: Source) -> None:
        if self._doubtful and (self._day_first is None or self._orders == {not self._day_first}):
            row, text = self._doubtful
            source.refuse(
                row, self.name, f"{quote(text)} may have the day or the month first. {_WRITE_DATES}"
            )


def _may_be_blank(schema: Json) -> bool:
    types = types_of(schema)
    return "null" in types or (types == {"array"} and "object" not in types_of(schema.get("items", {})))


def _as_written(cell: Json) -> Json:
    """A workbook's dates and percentages, as a reply would write them."""
    if type(cell) is Unusable and isinstance(cell.shown, date) and not cell.of_file:
        return cell.shown.isoformat()
    return f"{cell:.15g}%" if isinstance(cell, Percent) else cell


def _cell_reader(schema: Json) -> cells.CellReader:
    """Undoes only what the file did to a value. One that makes no sense is the model's wrong answer."""
    types = types_of(schema)

    def read(cell: Json, notation: Notation) -> Json:
        if not isinstance(cell, str):
            return int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 1e15 else cell
        if is_null(cell) if "string" in types else is_missing_word(cell):
            return None
        if types & {"number", "integer"}:
            with suppress(BadCell):
                return to_json(notation.parse(cell.strip(), thousands=None))
        elif types & {"array", "object"} and cell.lstrip().startswith(("[", "{")):
            with suppress(BadCell):
                return json_text.parse_loose_cell(cell)
        elif "string" in types and not schema.keys() & {"enum", "format"}:
            return cells.unspoilt(cell.strip())
        return cell

    return read
