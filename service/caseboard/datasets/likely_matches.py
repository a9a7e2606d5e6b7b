"""Guesses which of a file's columns fills each field. A guess is only ever shown, never applied."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from caseboard.datasets.binding import Target
from caseboard.datasets.field_cells import NUMERIC
from caseboard.files.dates import DateColumn
from caseboard.files.records import Column, label_key
from caseboard.schemas.datasets import FileColumn

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:(?<=r)r|i)?(?:ed|al|e|y|s)$")
_SAME_WORDS = {
    **dict.fromkeys(("paid", "settlement", "payout"), "payment"),
    **dict.fromkeys(("no", "number", "num", "nbr", "ref", "reference"), "id"),
    **dict.fromkeys(("approved", "outcome", "action", "status"), "decision"),
    **dict.fromkeys(("pct", "ratio"), "percent"),
    "amt": "amount",
    "fico": "credit",
    "dt": "date",
    "yrs": "years",
    "cause": "peril",
    "val": "value",
}
_WEAK_WORDS = {"of", "to", "the", "is", "amount", "percent", "type", "code", "total", "annual", "id", "date"}
_LEAST_LIKENESS = 0.4
_OTHERS_NAMED = 2


def has_own_column(target: Target, columns: Sequence[FileColumn]) -> FileColumn | None:
    """The column that is read when a mapping leaves the target out."""
    keys = {label_key(spelling) for spelling in target.column.spellings}
    return next(
        (column for column in columns if label_key(column.name) in keys and "[*]" not in column.name), None
    )


def likely_columns(targets: Sequence[Target], columns: Sequence[FileColumn]) -> list[list[FileColumn]]:
    """For each target, its likeliest columns, the best first. No column is the best of two."""
    own = [has_own_column(target, columns) for target in targets]
    taken = {column.name for column in own if column}
    words = {column.name: _words(column.name) for column in columns if column.name not in taken}
    pairs = sorted(
        (-likeness, place, position)
        for place, target in enumerate(targets)
        for position, column in enumerate(columns)
        if not own[place] and column.name in words
        if (likeness := _likeness(target, column, words[column.name])) >= _LEAST_LIKENESS
    )
    found = [[column] if column else [] for column in own]
    for _, place, position in pairs:
        if columns[position].name not in taken and len(found[place]) <= _OTHERS_NAMED:
            if not found[place]:
                taken.add(columns[position].name)
            found[place].append(columns[position])
    return found


def values_to_code(target: Target, column: FileColumn) -> list[str]:
    """The column's values that the field cannot read, or that it would take for numbers in error."""
    kind = target.field.type
    if kind not in (*NUMERIC, "choice", "yes_no"):
        return []
    unread = [value for value in column.values if not target.column.takes(value.rstrip("%") or value)]
    is_coded = column.has_no_others and all(len(value) <= 2 for value in column.values)
    if kind in NUMERIC and is_coded and (unread or "code" in column.name.lower()):
        return list(column.values)
    return unread


def likely_value(target: Target, code: str) -> str | None:
    """Finds the choice that has the words of a code such as `Approved`, but for their endings."""
    alike = [value for value in target.field.values if _stems(value) == _stems(code)]
    return alike[0] if len(alike) == 1 else None


def _likeness(target: Target, column: FileColumn, words: list[str]) -> float:
    wanted = ["line", "id"] if target.section == "line_id" else _words(target.field.name)
    if not (wanted and words) or ("[*]" in column.name and target.field.type not in ("set", "attachments")):
        return 0
    weights = [0.3 if word in _WEAK_WORDS else 1 for word in wanted]
    initials = "".join(word[0] for word in words)
    found = [
        any(_is_same_word(word, other) for other in words) or _is_short_for(word, initials) for word in wanted
    ]
    share = sum(weight for weight, is_found in zip(weights, found, strict=True) if is_found) / sum(weights)
    if not share:
        return 0
    spare = sum(word not in wanted and word not in _WEAK_WORDS for word in words)
    return (share - 0.04 * spare) * (1 if _holds_the_type(target, column) else 0.6)


def _holds_the_type(target: Target, column: FileColumn) -> bool:
    if target.field.type == "date":
        return any(len(text) >= 6 and any(map(str.isdigit, text)) for text in column.examples)
    if target.field.type in ("choice", "yes_no"):
        return column.has_no_others
    if target.field.type in NUMERIC:
        return any(target.column.takes(text) for text in column.examples) and not _is_dates(column)
    return True


def _is_dates(column: FileColumn) -> bool:
    return all(Column("", DateColumn()).takes(text) for text in column.examples)


def _words(name: str) -> list[str]:
    return [_SAME_WORDS.get(word, word) for word in map(str.lower, _WORD.findall(name))]


def _stems(text: str) -> list[str]:
    return [_ENDING.sub("", word.lower()) for word in re.split(r"[\s_-]", text)]


def _is_same_word(one: str, other: str) -> bool:
    if one == other or min(len(one), len(other)) < 4:
        return one == other
    is_near = one[0] == other[0] and SequenceMatcher(None, one, other).ratio() >= 0.85
    return is_near or one.startswith(other) or other.startswith(one)


def _is_short_for(word: str, initials: str) -> bool:
    return len(word) >= 3 and initials.startswith(word)
