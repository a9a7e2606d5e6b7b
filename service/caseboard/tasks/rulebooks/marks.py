"""Marks a reply against its key: a verdict on every value, and what each answer earns."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property

from caseboard.tasks.contract import (
    NOT_UNDERSTOOD,
    Action,
    FieldCount,
    Json,
    MarkedValue,
    TableCount,
    ValueVerdict,
)
from caseboard.tasks.rulebooks.book import LIST_KINDS, Answer, Row, Rulebook
from caseboard.tasks.rulebooks.equality import as_given, is_equal, verdict_on, write_value
from caseboard.tasks.rulebooks.key import Key
from caseboard.tasks.rulebooks.numbers import Number, ratio
from caseboard.tasks.rulebooks.row_pairing import pair_rows

ERRORS = ("wrong", "missed", "invented")


def weights(book: Rulebook) -> dict[str, Fraction]:
    total = sum(answer.weight for answer in book.answers)
    return {answer.name: Fraction(answer.weight, total) for answer in book.answers}


def mark(answer: Answer, given: Json, key: Key) -> Number | None:
    """Marks an answer other than a table, from 0 to 1. None if there is nothing to mark it against."""
    due = key.get(answer.name)
    if due is None and given is not None and answer.optional and answer.name in key:
        return 0
    if due is None or (answer.kind == "reasons" and not due and given in (None, [])):
        return None
    if given is None:
        return 0
    if answer.kind not in LIST_KINDS:
        return int(is_equal(answer, given, due))
    named, wanted = set(given), set(due)
    return ratio(2 * len(named & wanted), len(named) + len(wanted)) if named or wanted else 1


class MarkedTable:
    def __init__(self, table: Answer, due: Sequence[Row], given: Sequence[Row]) -> None:
        self._table, self._due, self._given = table, due, given
        pairs = sorted(pair_rows(table, due, given))
        self._errors: list[tuple[int, Answer, Row, ValueVerdict]] = []
        self.fields = [self._mark_column(column, pairs) for column in table.columns]
        self._missed = sorted(set(range(len(due))).difference(at for at, _ in pairs))
        self._invented = sorted(set(range(len(given))).difference(at for _, at in pairs))
        self.count = TableCount(
            table.name,
            rows=len(due),
            rows_right=len(pairs) - len({at for at, *_ in self._errors}),
            rows_missed=len(self._missed),
            rows_invented=len(self._invented),
            cells_missed=sum(_values_in(due[at]) for at in self._missed),
            cells_invented=sum(_values_in(given[at]) for at in self._invented),
        )

    def _mark_column(self, column: Answer, pairs: list[tuple[int, int]]) -> FieldCount:
        name, verdicts = column.name, list[ValueVerdict]()
        for ours, theirs in pairs:
            due, given = self._due[ours], self._given[theirs]
            verdict = verdict_on(column, given, due[name]) if name in due else "ungraded"
            verdicts.append(verdict)
            if verdict in ERRORS:
                self._errors.append((ours, column, given, verdict))
        return FieldCount(f"{self._table.name}.{name}", **Counter[str](verdicts))

    @property
    def earned(self) -> Number | None:
        """F1 over the cells that are not blank. None if there are none."""
        right = 2 * sum(field.right for field in self.fields)
        # A wrong value is both one that was missed and one that should not be there.
        errors = sum(2 * field.wrong + field.missed + field.invented for field in self.fields)
        errors += self.count.cells_missed + self.count.cells_invented
        return ratio(right, right + errors) if right or errors else None

    def errors(self) -> Iterator[MarkedValue]:
        name = self._table.name
        for at, column, given, verdict in sorted(self._errors, key=lambda error: error[0]):
            due = self._due[at]
            yield MarkedValue(
                f"{name}.{column.name}",
                verdict,
                due[column.name],
                as_given(column, given),
                row_name(self._table, due, at),
            )
        for at in self._missed:
            yield MarkedValue(name, "missed", self._due[at], None, row_name(self._table, self._due[at], at))
        for at in self._invented:
            row = {column.name: as_given(column, self._given[at]) for column in self._table.columns}
            yield MarkedValue(name, "invented", None, row, row_name(self._table, row, at))


def _blurred(answer: Answer, value: Json) -> str:
    if value is None:
        return ""
    if answer.kind == "table":
        return repr(sorted([_blurred(each, row.get(each.name)) for each in answer.columns] for row in value))
    if answer.kind in LIST_KINDS:
        return repr(sorted(value))
    if answer.kind == "date":
        return str(value)[2:]
    if answer.kind == "number":
        number, step = float(str(value).removesuffix("%")), 10 * float(answer.tolerance.within)
        return str(round(number / step) if step else number)
    if answer.kind == "text":
        return "".join(sorted(filter(str.isalnum, value.casefold())))
    return str(value)


def row_name(table: Answer, row: Row, at: int) -> str:
    cells = [row.get(column.name) for column in table.key]
    return ", ".join(str(cell) for cell in cells if cell is not None) or f"row {at + 1}"


def _values_in(row: Row) -> int:
    return sum(len(cell) if name == NOT_UNDERSTOOD else cell is not None for name, cell in row.items())


class Marks:
    """One reply, marked. `ungraded` names the answers that apply, and that the key does not have."""

    def __init__(self, book: Rulebook, action: Action, key: Key, ungraded: Sequence[str] = ()) -> None:
        self._book, self._action, self._key = book, action, key
        self._tables: dict[Answer, MarkedTable] = {}
        self._verdicts: dict[Answer, ValueVerdict] = {}
        self._marks: dict[Answer, Number | None] = {}
        for answer in book.answers:
            if answer.name not in key:
                self._marks[answer] = None
                self._verdicts[answer] = "ungraded" if answer.name in ungraded else "blank"
            elif answer.kind == "table":
                table = self._tables[answer] = MarkedTable(
                    answer, key[answer.name], action[answer.name] or ()
                )
                self._marks[answer] = table.earned
            elif answer.kind in LIST_KINDS:
                self._mark_list(answer)
            else:
                verdict = self._verdicts[answer] = verdict_on(answer, action, key[answer.name])
                self._marks[answer] = None if verdict == "blank" else int(verdict == "right")
        self.wrong = [answer for answer, earned in self._marks.items() if earned not in (None, 1)]

    def _mark_list(self, answer: Answer) -> None:
        given = self._action[answer.name]
        earned = self._marks[answer] = mark(answer, given, self._key)
        if earned in (None, 1):
            self._verdicts[answer] = "right" if earned else "blank"
        else:
            self._verdicts[answer] = "missed" if given is None else "wrong"

    @cached_property
    def earned(self) -> dict[str, Number]:
        """What each answer earns, such that the score is their weighted mean.

        A decided answer with no mark earns what the first decided one does, so that a blank never pays by
        itself. Any other earns the mean of the rest, and so neither earns nor costs.
        """
        marks = dict(self._marks)
        decided = [answer for answer in marks if not answer.is_read]
        marks |= {answer: marks[decided[0]] for answer in decided if marks[answer] is None}
        if None not in marks.values():
            return {answer.name: earned or 0 for answer, earned in marks.items()}
        marked = {answer: earned for answer, earned in marks.items() if earned is not None}
        total = sum(answer.weight for answer in marked)
        rest = (
            Fraction(sum(answer.weight * earned for answer, earned in marked.items()), total) if total else 1
        )
        return {answer.name: marked.get(answer, rest) for answer in marks}

    def fields(self) -> Iterator[FieldCount]:
        for answer in self._book.answers:
            if table := self._tables.get(answer):
                yield from table.fields
            elif answer.kind != "table":
                yield FieldCount(answer.name, **{self._verdicts[answer]: 1})
            else:
                is_ungraded = int(self._verdicts[answer] == "ungraded")
                yield from (
                    FieldCount(f"{answer.name}.{each.name}", ungraded=is_ungraded) for each in answer.columns
                )

    def tables(self) -> Iterator[TableCount]:
        for answer in self._book.answers:
            if answer.kind == "table":
                yield self._tables[answer].count if answer in self._tables else TableCount(answer.name, 0)

    def errors_digest(self) -> int:
        """Values are blurred first, so that two which a person would call the same seldom differ."""
        given = [(answer.name, _blurred(answer, self._action[answer.name])) for answer in self.wrong]
        return zlib.crc32(repr(given).encode())

    def values(self) -> Iterator[MarkedValue]:
        for answer in self._book.answers:
            if table := self._tables.get(answer):
                yield from table.errors()
            elif answer.kind != "table":
                due = write_value(answer, self._key.get(answer.name))
                yield MarkedValue(answer.name, self._verdicts[answer], due, as_given(answer, self._action))
