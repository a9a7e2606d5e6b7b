"""Matches a task to a file's tables and columns, for a draft or for the dashboard."""

from collections.abc import Sequence

from msgspec import Struct

from caseboard.datasets.binding import LINES, Target
from caseboard.datasets.likely_matches import has_own_column, likely_columns, likely_value, values_to_code
from caseboard.datasets.mapping import Mapping
from caseboard.datasets.targets import targets_of
from caseboard.files.records import label_key
from caseboard.schemas.datasets import FileColumn, FileTable
from caseboard.tasks import Task

_IDS = {"id": "the column that names a case", "line_id": "the column that names a line"}


class Match(Struct):
    """One entry of a mapping, as text."""

    section: str
    name: str
    column: str = ""
    """For a list in a table of its own, the column that names each row's case."""
    codes: dict[str, str] = {}
    options: dict[str, str] = {}
    """The source's other keys, such as `times` or `always`."""
    comment: str = ""
    is_guess: bool = False
    is_needed: bool = True
    """An entry with no column that is not needed is written as a comment."""
    rows: FileTable | None = None
    """For lines or a table answer: where the list is."""
    guessed_codes: set[str] = set()
    has_shown_codes: bool = False
    """A person has seen its codes, so one that is blank is not guessed again."""

    def guess_codes(self, target: Target, column: FileColumn) -> None:
        """Lists each value that needs a code and has none, with its meaning if that can be guessed."""
        for code in (each for each in values_to_code(target, column) if each not in self.codes):
            self.codes[code] = "" if self.has_shown_codes else likely_value(target, code) or ""
            self.guessed_codes |= {code} if self.codes[code] else set()


class Matching(Struct):
    """Has a match for each of the `targets`, in their order, and then one for each group."""

    targets: Sequence[Target]
    tables: Sequence[FileTable]
    cases: FileTable
    matches: list[Match]

    def columns_of(self, target: Target | None) -> list[FileColumn]:
        """Gives the columns among which a target's is chosen. None stands for a group."""
        if target is None or not (target.within or is_list(target)):
            return self.cases.columns
        rows = self.list_match(target.within or target.column.name).rows
        if is_list(target):
            return rows.columns if rows and not rows.path else []
        return rows.columns if rows else self.cases.columns if target.within == LINES else []

    def list_match(self, name: str) -> Match:
        pairs = zip(self.targets, self.matches, strict=False)
        return next((match for target, match in pairs if target.column.name == name), Match("", ""))

    def lists_on_offer(self) -> list[FileTable]:
        """Lists the tables that could hold lines or a table answer."""
        return [
            table
            for table in self.tables
            if table != self.cases and (not table.path or _place(table) == _place(self.cases))
        ]

    def place_list(self, target: Target, rows: FileTable | None) -> None:
        """Puts a list in a table, and guesses afresh all that depends on it."""
        match = self.list_match(target.column.name)
        match.rows, match.is_guess = rows, bool(rows)
        match.column = self._shared_column(rows) if rows and not rows.path else ""
        if target.column.name == LINES:
            self.guess([each for each in self.targets if each.within == LINES or not each.within])
        else:
            self.guess([each for each in self.targets if each.within == target.column.name])

    def guess(self, targets: Sequence[Target]) -> None:
        """Guesses these targets' columns. Those that share a table are guessed together."""
        by_table: dict[int, list[Target]] = {}
        for target in (each for each in targets if not is_list(each)):
            by_table.setdefault(id(self.columns_of(target) or None), []).append(target)
        for together in by_table.values():
            columns = self.columns_of(together[0])
            if columns is not self.cases.columns:
                tie = self.list_match(together[0].within).column
                columns = [column for column in columns if column.name != tie]
            for target, match in zip(together, _guess_columns(together, columns), strict=True):
                self.matches[self.targets.index(target)] = match

    def _shared_column(self, rows: FileTable) -> str:
        ids = [match.column for match in self.matches if match.section == "id" and match.column]
        wanted = [label_key(name) for name in (*ids, *(column.name for column in self.cases.columns))]
        shared = [column.name for column in rows.columns if label_key(column.name) in wanted]
        # Each table may number its own rows in a column named `id`.
        return min(
            shared, key=lambda name: (label_key(name) == "id", wanted.index(label_key(name))), default=""
        )


def is_list(target: Target) -> bool:
    return target.field.type == "table"


def mappable(task: Task) -> list[Target]:
    """Each thing that a mapping can fill, once."""
    by_column: dict[str, Target] = {}
    for target in targets_of(task, Mapping()):
        by_column.setdefault(target.column.name, target)
    return list(by_column.values())


def guess_matching(
    targets: Sequence[Target], tables: Sequence[FileTable], cases: FileTable | None = None
) -> Matching:
    """Guesses which table holds the cases, unless that is given, and then where each list and value is."""
    of_cases = [target for target in targets if not target.within and not is_list(target)]
    cases = cases or max((table for table in tables if not table.path), key=lambda each: _fit(of_cases, each))
    blank = [Match(target.section, target.field.name, is_needed=False) for target in targets]
    matching = Matching(targets, tables, cases, blank)
    matching.guess(targets)
    free = matching.lists_on_offer()
    for target in filter(is_list, targets):
        own = [each for each in targets if each.within == target.column.name]
        fits = [_fit(own, table) + 2 * _is_named(table, target.field.name) for table in free]
        if fits and max(fits) > (_fit(own, cases) if target.section == "lines" else 0):
            matching.place_list(target, free.pop(fits.index(max(fits))))
    return matching


def table_title(table: FileTable) -> str:
    """Names a table as people would, such as `loans.xlsx, sheet Borrowers`."""
    parts = [
        table.file,
        table.sheet and f"sheet {table.sheet}",
        table.records and f"the list {table.records}",
    ]
    return (
        f"the list {table.path} in each case" if table.path else ", ".join(filter(None, parts)) or "the file"
    )


def _place(table: FileTable) -> tuple[str | None, ...]:
    return table.file, table.sheet, table.records


def _is_named(table: FileTable, name: str) -> bool:
    return label_key(name) in label_key(table.path or table.records or table.sheet or table.file or "")


def _fit(targets: Sequence[Target], table: FileTable) -> int:
    """Counts the targets that a table seems to have. One under its own name counts twice."""
    valued = [target for target in targets if target.section not in _IDS]
    found = sum(map(bool, likely_columns(valued, table.columns)))
    return found + sum(bool(has_own_column(target, table.columns)) for target in valued)


def _guess_columns(targets: Sequence[Target], columns: Sequence[FileColumn]) -> list[Match]:
    matches = []
    for target, likely in zip(targets, likely_columns(targets, columns), strict=True):
        field = target.field
        kind = f"one of {', '.join(field.values[:12])}" if field.type == "choice" else field.type
        kind = _IDS.get(target.section, kind)
        match = Match(target.section, field.name, comment=kind, is_needed=target.column.is_demanded)
        if likely:
            best, *others = likely
            match.column, match.is_guess = best.name, not has_own_column(target, columns)
            match.guess_codes(target, best)
            match.comment += f"; {'a guess, ' * match.is_guess}holds {' | '.join(best.examples) or 'nothing'}"
            match.comment += "; its codes are guesses" * bool(match.guessed_codes)
            match.comment += f"; or is it {' or '.join(other.name for other in others)}?" if others else ""
        matches.append(match)
    return matches
