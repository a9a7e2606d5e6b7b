"""A model's `answers`, which say where a reply in its owner's format holds each of a task's answers."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Annotated, TypeAlias

import msgspec
from msgspec import Meta, Struct

from caseboard.errors import Invalid, suggest
from caseboard.paths import NotThere, follow, path_parts
from caseboard.tasks.codes_in_text import CodesInText
from caseboard.tasks.confidence import CONFIDENCE, graded_answers, read_confidence
from caseboard.tasks.contract import Action, Case, Json, Task
from caseboard.tasks.spelling.labels import Labels
from caseboard.tasks.values import folded_keys, read_items, read_text

MOST_ANSWERS = 200
MOST_CODES = 2000

_Path = Annotated[str, Meta(min_length=1, max_length=300, examples=["eligibility.status"])]
_Name = Annotated[str, Meta(min_length=1, max_length=200)]
_Meaning = Annotated[str, Meta(max_length=1000)] | int | float | bool | None
_NOT_IN_A_WORD = re.compile(r"[^\w.-]+")


class ColumnSource(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    path: _Path
    codes: Annotated[dict[_Name, _Meaning], Meta(max_length=MOST_CODES)] = {}
    """What each of the reply's codes means to the task. Any other code is a wrong answer."""


class AnswerSource(ColumnSource, frozen=True):
    columns: Annotated[dict[_Name, _Path | ColumnSource], Meta(max_length=MOST_ANSWERS)] = {}
    """For a table: where each of the rows that `path` leads to holds each column."""


Answers: TypeAlias = Annotated[
    dict[_Name, _Path | AnswerSource], Meta(max_length=MOST_ANSWERS, examples=[{"decision": "result.status"}])
]
"""A bare text is a path. An answer that is not named is read under its own name."""


class Mapped(Struct, frozen=True):
    reply: Json
    value: dict[str, Json]
    """In the task's shape."""
    misses: dict[str, str]
    """For each named answer or `table.column` that was not read, the reason."""
    found: bool
    """Whether any answer was there at all, be it in an unknown code."""


class Fit(Struct, frozen=True):
    """What one reply shows about each answer and `table.column` that a map names. Keys begin with the task.

    A path that leads nowhere may be a slip or the model's miss. Only another reply can tell which.
    """

    confirmed: tuple[str, ...] = ()
    """Those that were read."""
    doubts: dict[str, str] = {}
    """Those that were not, though the case has a value there, each with the reason."""


class AnswerMap:
    """With no answers named it changes no reply, but still tells whether one fits the task."""

    def __init__(self, stored: Mapping[str, Json]) -> None:
        self._given: Answers = msgspec.convert(stored, Answers)
        self.sources = {name: _Source(source) for name, source in self._given.items()}
        self.reads_text = any(source.reads_text for source in self.sources.values())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AnswerMap) and self._given == other._given

    def __hash__(self) -> int:
        return hash(frozenset(self._given))

    def applies_to(self, task: Task) -> bool:
        return any(name in self.sources for name in graded_answers(task))

    def read(self, task: Task, reply: Json, text: str | None = None) -> Mapped:
        """Reads one JSON value of a reply, or None if it has none. The path `$` reads `text`, if given."""
        schemas = graded_answers(task)
        own = folded_keys(reply)
        value = {name: own[name] for name in schemas if name not in self.sources and name in own}
        misses, found = {}, bool(value)
        for name in (name for name in schemas if name in self.sources):
            source, is_list = self.sources[name], "array" in types_of(schemas[name])
            notes = _Notes()
            try:
                if source.reads_text and text is not None:
                    value[name] = source.read_text(text, is_list, notes)
                else:
                    value[name] = source.read(reply, is_list, notes)
                found = True
            except NotThere as error:
                value[name], misses[name] = None, str(error)
            if notes.unknown_code is not None:
                misses[name] = f"`{source.path}` holds {notes.unknown_code!r}, which is not among its codes."
            misses |= {f"{name}.{column}": reason for column, reason in notes.missing_columns.items()}
        return Mapped(reply, value, misses, found)

    def fits(self, task: Task, misses: Collection[str]) -> bool:
        """Whether a reply with these misses shows the map to be right.

        A reply may rightly leave out a list or an optional answer, but not all that the map names.
        """
        schemas = graded_answers(task)
        named = [name for name in schemas if name in self.sources]
        missed = [name for name in named if name in misses]
        if any(not {"null", "array"} & types_of(schemas[name]) for name in missed):
            return False
        return not named or len(missed) < len(named)

    def fit_keys(self, task: Task) -> set[str]:
        """Lists all that replies to the task can confirm."""
        return {f"{task.id} {name}" for name, _, _ in self._named(task)}

    def fit(self, task: Task, case: Case, action: Action, misses: Mapping[str, str]) -> Fit:
        confirmed, doubts = [], {}
        expected = task.expected(case) if misses else {}
        for name, answer, column in self._named(task):
            if name not in misses:
                # An empty list says nothing about the paths into its items.
                if answer not in misses and action.get(answer) != [] and (action.get(answer) or not column):
                    confirmed.append(f"{task.id} {name}")
            elif _has_value(expected.get(answer), column):
                doubts[f"{task.id} {name}"] = (
                    f"For `{name}`: {misses[name]} If the model never gives it, take it out of `answers`."
                )
        return Fit(tuple(confirmed), doubts)

    def _named(self, task: Task) -> Iterator[tuple[str, str, str | None]]:
        """Yields each name as `misses` has it, with its answer and its column."""
        for answer in (name for name in graded_answers(task) if name in self.sources):
            yield answer, answer, None
            for column in self.sources[answer].columns:
                yield f"{answer}.{column}", answer, column

    def check_against(self, task: Task) -> None:
        """Refuses a misspelt name or meaning, which would otherwise be scored as the model's error."""
        stated = CONFIDENCE if self.names_confidence(task) else None
        graded = {name: source for name, source in self.sources.items() if name != stated}
        _check_sources(graded, graded_answers(task), task, "answers")

    def names_confidence(self, task: Task) -> bool:
        return CONFIDENCE in self.sources and CONFIDENCE not in graded_answers(task)

    def confidence_in(self, reply: Json) -> float | None:
        with suppress(NotThere):
            return read_confidence(self.sources[CONFIDENCE].read(reply, False, _Notes()))
        return None


class _Notes(Struct):
    """What was amiss in one answer that could still be read."""

    unknown_code: str | None = None
    missing_columns: dict[str, str] = {}
    """Those that no row has, each with the reason."""


class _Source:
    def __init__(self, given: str | ColumnSource) -> None:
        given = ColumnSource(given) if isinstance(given, str) else given
        self.path, self.codes = given.path, given.codes
        columns = given.columns if isinstance(given, AnswerSource) else {}
        self.columns = {name: _Source(column) for name, column in columns.items()}
        self.reads_text = not path_parts(self.path) and not self.columns
        self._labels = Labels(self.codes)
        self._in_text = CodesInText(self.codes, self._labels)

    def read(self, reply: Json, is_list: bool, notes: _Notes) -> Json:
        """Raises `NotThere` if the reply does not have it."""
        found = follow(self.path, reply)
        if found is None or (isinstance(found, str) and not found.strip()):
            return None
        if self.columns:
            return self._rows(found if isinstance(found, list) else [found], notes)
        if not self.codes:
            return found
        if not is_list:
            return self._meaning(found, notes)
        meanings = (self._meaning(item, notes) for item in read_items(found, self._labels.split))
        return [each for each in meanings if each is not None]

    def read_text(self, text: str, is_list: bool, notes: _Notes) -> Json:
        if not text.strip():
            raise NotThere("The reply has no text.")
        if not self.codes or is_list:
            return self.read(text.strip(), is_list, notes)
        if (code := self._in_text.find(text)) is None:
            raise NotThere("No one code stands alone in the reply, or is plainly stated there.")
        return self.codes[code]

    def _rows(self, rows: list[Json], notes: _Notes) -> list[dict[str, Json]]:
        read, named = [], folded_keys(dict.fromkeys(self.columns))
        misses: dict[str, list[str]] = defaultdict(list)
        for row in rows:
            cells = {name: cell for name, cell in folded_keys(row).items() if name not in named}
            for name, column in self.columns.items():
                try:
                    cells[name] = column.read(row, False, notes)
                except NotThere as miss:
                    cells[name] = None
                    misses[name].append(str(miss))
            read.append(cells)
        missing = {
            name: f"In the rows of `{self.path}`, {reasons[0]}"
            for name, reasons in misses.items()
            if len(reasons) == len(rows)
        }
        if len(missing) == len(self.columns):
            raise NotThere(next(iter(missing.values())))
        notes.missing_columns = missing
        return read

    def _meaning(self, value: Json, notes: _Notes) -> Json:
        if (code := self._labels.find(value)) is not None:
            return self.codes[code]
        if value is None:
            return None
        notes.unknown_code = read_text(value)[:60]
        # It must equal no right answer, also once a task has split it as a list.
        return f"unknown code {_NOT_IN_A_WORD.sub('_', notes.unknown_code)}"


def _has_value(expected: Json, column: str | None) -> bool:
    if column is None:
        return expected not in (None, [])
    return any(row.get(column) is not None for row in expected or ())


def _check_sources(sources: Mapping[str, _Source], schemas: Mapping[str, Json], task: Task, at: str) -> None:
    def refusal(name: str, cause: str) -> Invalid:
        return Invalid(f"`{at}.{name}` does not fit {task.id}: {cause}", code="bad_answers", field="models")

    unnamed = [name for name in schemas if name not in sources]
    for name, source in sources.items():
        if name not in schemas:
            # With every answer named, one more is no slip: it may serve another version of the task.
            if unnamed or not schemas:
                raise refusal(name, f"it has nothing of that name. {suggest(name, unnamed)}")
            continue
        schema = schemas[name]
        item = schema.get("items", schema)
        if source.columns:
            if not properties_of(item):
                raise refusal(name, "it is no table, so it takes no columns.")
            _check_sources(source.columns, properties_of(item), task, f"{at}.{name}.columns")
        options = [each for each in item.get("enum", ()) if isinstance(each, str)]
        labels = Labels(options)
        for meaning in source.codes.values() if options else ():
            if meaning is not None and labels.find(meaning) is None:
                raise refusal(name, f"{meaning!r} is not one of its values. {suggest(str(meaning), options)}")


def properties_of(schema: Mapping[str, Json]) -> Mapping[str, Json]:
    properties: Mapping[str, Json] = schema.get("properties", {})
    return properties


def types_of(schema: Mapping[str, Json]) -> set[str]:
    given = schema.get("type", ())
    return {given} if isinstance(given, str) else set(given)
