"""Gathers the rows of a file into cases. A case's rows may stand anywhere in the file."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from caseboard.files.limits import too_large
from caseboard.files.problems import quote
from caseboard.files.records import Column, Record
from caseboard.tasks.contract import Json

MAX_CASES = 200_000


class Member(Struct, gc=False):
    """One applicant, or one line of a claim."""

    row: int
    values: dict[str, Json]


class Draft(Struct, gc=False):
    """A case that is being read."""

    key: str
    row: int
    whole: bool
    """It came as one JSON object, so no other record may add to it."""
    values: dict[str, Json] = {}
    members: list[Member] = []
    photos: list[str] = []
    _last_cells: list[Json] | None = None

    def merge(self, record: Record, columns: Sequence[Column]) -> None:
        """Take values that belong to the whole case. Any of its rows may give them, and all must agree."""
        if record.source.is_table:
            cells = [record.cells.get(column.name) for column in columns]
            if cells == self._last_cells:
                return
            self._last_cells = cells
        given = [column for column in columns if column.name in record.cells]
        for name, value in record.read(given, partial=True).items():
            earlier = self.values.setdefault(name, value)
            if earlier != value and None not in (earlier, value):
                record.refuse(
                    name,
                    f"{quote(value)} differs from what {quote(self.key)}, which starts at row {self.row}, "
                    "already has. Give one value for the whole case.",
                )

    def add(self, record: Record, values: dict[str, Json], *, most: int, what: str) -> None:
        if len(self.members) == most:
            record.refuse(None, f"{quote(self.key)} has too many {what}: this task takes {most:,} a case.")
        self.members.append(Member(record.row, values))

    def repeats(self, name: str) -> Iterable[tuple[int, str]]:
        """The row and the cause for each member whose id is taken. Graders ignore the case of ids."""
        rows: dict[str, Member] = {}
        for member in self.members:
            id = member.values.get(name)
            if id is not None and (first := rows.setdefault(id.casefold(), member)) is not member:
                yield member.row, f"{quote(self.key)} already has {quote(id)}, at row {first.row}."


class Drafts:
    """The cases of one file, in order of first appearance."""

    def __init__(self) -> None:
        self._by_key: dict[str, Draft] = {}

    def __len__(self) -> int:
        return len(self._by_key)

    def open(self, record: Record, column: str, key: str, *, whole: bool) -> Draft | None:
        """The case that a record belongs to, or None, with a problem noted, if its id is taken."""
        draft = self._by_key.get(key.casefold())
        if draft is None:
            if len(self._by_key) == MAX_CASES:
                raise too_large(f"The file holds more than {MAX_CASES:,} cases")
            draft = self._by_key[key.casefold()] = Draft(key, record.row, whole)
        elif whole or draft.whole:
            record.refuse(column, f"The id {quote(key)} is already used at row {draft.row}.")
            return None
        elif draft.key != key:
            cause = f"Row {draft.row} has {quote(draft.key)}. Spell the two alike, or tell them apart."
            record.refuse(column, cause)
            return None
        return draft

    def all(self) -> list[Draft]:
        return list(self._by_key.values())
