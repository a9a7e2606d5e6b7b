"""Lays out the JSON of any task's case and answers, by its shape alone."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from caseboard import formats
from caseboard.results.episodes.records import record_of
from caseboard.schemas.episodes import Episode, GradedItem
from caseboard.views.wording import words

_LONGEST_FACT = 36
_LONGEST_OPEN_TEXT = 600
# Text that is set in columns needs letters of one width.
_COLUMN_GAP = re.compile(r"\S {4,}\S")

ERRORS = ("wrong", "missed", "invented")

Shape = Literal["fact", "text", "long_text", "sheet", "table", "list", "record"]


def shape(value: Any) -> Shape:
    if isinstance(value, dict):
        return "record" if value else "fact"
    if isinstance(value, list) and value:
        if all(isinstance(row, dict) and all(map(_fits_a_cell, row.values())) for row in value):
            return "table"
        return "fact" if all(shape(member) == "fact" for member in value) else "list"
    if isinstance(value, str) and "\n" in value and _COLUMN_GAP.search(value):
        return "sheet"
    if isinstance(value, str) and (len(value) > _LONGEST_FACT or "\n" in value):
        return "long_text" if len(value) > _LONGEST_OPEN_TEXT else "text"
    return "fact"


def fields(record: dict[str, Any], *shapes: Shape) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in record.items() if shape(value) in shapes]


def columns(rows: list[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def is_amount(value: Any) -> bool:
    """Whether to set it flush right."""
    return value.startswith("$") if isinstance(value, str) else type(value) in (int, float)


def records(value: Any) -> Iterator[dict[str, Any]]:
    """Every object in a JSON value, outermost first."""
    if isinstance(value, dict):
        yield value
    for member in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from records(member)


class Pair(Struct):
    """A field of the answer beside the same field of the right answer. Only the grader says what is wrong."""

    name: str
    given: Any
    expected: Any

    @property
    def differs(self) -> bool:
        if isinstance(self.given, list) and isinstance(self.expected, list):
            return sorted(map(_name, self.given)) != sorted(map(_name, self.expected))
        return bool(self.given != self.expected)


class Line(Struct):
    item: GradedItem
    pairs: list[Pair]


class Marking(Struct):
    overall: list[Pair]
    lines: list[Line]


def marking(episode: Episode) -> Marking:
    """A field with a record for each item goes on the lines. The rest stand for the whole case.

    Where the grader has marked those itself, its `values` take their place.
    """
    given, expected = episode.action or {}, episode.expected or {}
    lines, itemised = [], {"task_id"}
    # A rulebook's decision is an item too, and already stands among the answers for the whole case.
    for item in (item for item in episode.items if item.id not in expected):
        pairs = [Pair("decision", item.given, item.expected)]
        for name, rows in expected.items():
            if right := record_of(item.id, rows):
                answer = record_of(item.id, given.get(name)) or {}
                pairs = [
                    Pair(key, answer.get(key), value) for key, value in right.items() if value != item.id
                ]
                itemised.add(name)
        lines.append(Line(item, [pair for pair in pairs if (pair.given, pair.expected) != (None, None)]))
    if episode.values or episode.tables:
        return Marking([], lines)
    overall = [Pair(name, given.get(name), value) for name, value in expected.items() if name not in itemised]
    return Marking(overall, lines)


def why_unsolved(episode: Episode) -> str:
    """Names what the grader faulted. A value that only differs may have earned full marks.

    A score weighs only some of an answer, so it can be full on a case that is not solved.
    """
    is_full = formats.score(episode.score) == formats.score(1)
    if episode.values or episode.tables:
        names = [words(each.field.partition(".")[0]) for each in episode.values if each.verdict in ERRORS]
    elif is_full:
        marks = marking(episode)
        wrong = [line for line in marks.lines if not line.item.correct]
        pairs = [pair for line in wrong for pair in line.pairs] + marks.overall
        names = [words(pair.name) for pair in pairs if pair.differs] or [line.item.id for line in wrong]
    else:
        names = [words(name) for name, share in episode.marked_components.items() if share < 1]
    start = "The slip here costs no marks, but a" if is_full else "A"
    where = "It differs from the right one in" if is_full else "It lost marks on"
    named = f" {where}: {', '.join(dict.fromkeys(names))}." if names else ""
    return f"{start} case is solved only if the whole answer is right.{named}"


def named_records(value: Any) -> list[tuple[str, list[str]]]:
    """A list of records that each hold one name and one list, such as findings with their pages."""
    rows = [list(row.values()) for row in value if isinstance(row, dict)] if isinstance(value, list) else []
    named = [(row[0], row[1]) for row in rows if [type(member) for member in row] == [str, list]]
    return named if named and len(named) == len(value) else []


def _name(member: Any) -> str:
    """A named record is compared by its name, since many lists may support it equally well."""
    named = named_records([member])
    return named[0][0] if named else str(member)


def _fits_a_cell(value: Any) -> bool:
    return shape(value) in ("fact", "text")
