"""A row of a table or an object of a JSON file, which knows where it stands and reports its own faults."""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from caseboard.files.cells import CellReader, squash, verbatim
from caseboard.files.limits import MAX_COLUMNS
from caseboard.files.numbers import Notation
from caseboard.files.problems import BadCell, Problems, quote
from caseboard.files.values import Unusable, is_blank
from caseboard.tasks.contract import Json

_UNIT = re.compile(r"[(\[](?:\$|USD|US\$|%|years|y/n|yes/no)[)\]]\s*$", re.IGNORECASE)


class Column(Struct, frozen=True):
    name: str
    read: CellReader = verbatim
    required: bool = True
    aliases: tuple[str, ...] = ()
    nested: bool = False
    """It holds objects, so it means nothing in a table."""


class Source:
    """What the records of one file share: its vocabulary, its way with numbers, and its problems."""

    def __init__(self, columns: Sequence[Column], problems: Problems) -> None:
        self.columns = columns
        self.problems = problems
        self.notation = Notation()
        self.is_table = False
        self.labels: dict[str, str] = {}
        """How the file spells each column."""
        self.ignored: dict[str, None] = {}
        """The columns that mean nothing here, in the file's order."""
        self._known = {squash(name): column for column in columns for name in (column.name, *column.aliases)}
        self._layouts: dict[tuple[Json, ...], list[tuple[int, str]]] = {}

    def recognise(self, label: Json) -> str | None:
        if not isinstance(label, str):
            return None
        column = self._known.get(squash(_UNIT.sub("", label[:200])))
        return None if column is None or (column.nested and self.is_table) else column.name

    def refuse(self, row: int, name: str, cause: str) -> None:
        self.problems.add(row, self.labels.get(name, name), cause)

    def layout(self, row: int, labels: tuple[Json, ...]) -> list[tuple[int, str]]:
        """The position and name of each known column among a header's cells or an object's keys."""
        if (known := self._layouts.get(labels)) is not None:
            return known
        positions: dict[str, int] = {}
        for position, label in enumerate(labels):
            name = self.recognise(label)
            if name is None:
                if isinstance(label, str) and label.strip() and len(self.ignored) < MAX_COLUMNS:
                    self.ignored["".join(filter(str.isprintable, label.strip()[:100]))] = None
            elif positions.setdefault(name, position) != position:
                twin = quote(labels[positions[name]])
                raise self.problems.fatal(row, label, f"This and {twin} both give {name}. Remove one.")
            else:
                self.labels[name] = label.strip()
        layout = [(position, name) for name, position in positions.items()]
        if len(self._layouts) < 1000:
            self._layouts[labels] = layout
        return layout

    def record(self, row: int, value: Json, path: str = "") -> "Record | None":
        """The record of a JSON object, or None, with a problem noted, for any other value."""
        if not isinstance(value, dict):
            self.problems.add(row, path.rstrip(".") or None, f"{quote(value)} stands where an object is due.")
            return None
        values = list(value.values())
        return Record(self, row, {name: values[at] for at, name in self.layout(row, tuple(value))}, path)


class Record(Struct, gc=False):
    source: Source
    row: int
    """The row of a table, or the line on which a JSON record starts."""
    cells: dict[str, Json]
    path: str = ""
    """Leads to a nested object, as in `claim.line_items[2].`."""

    def has(self, name: str) -> bool:
        return not is_blank(self.cells.get(name))

    def refuse(self, name: str | None, cause: str) -> None:
        self.source.problems.add(
            self.row, self._place(name) if name else self.path.rstrip(".") or None, cause
        )

    def read(self, columns: Iterable[Column], *, partial: bool = False) -> dict[str, Json]:
        """The values of some columns. Blank cells are left out; bad ones are None, with a problem noted.

        A blank in a required column is a problem too, unless the record is `partial`.
        """
        values: dict[str, Json] = {}
        notation = self.source.notation
        for column in columns:
            name = column.name
            cell = self.cells.get(name)
            if is_blank(cell):
                if column.required and not partial:
                    self.refuse(name, "A value is required.")
                continue
            try:
                if type(cell) is Unusable:
                    raise BadCell(cell.cause)
                values[name] = column.read(cell, notation)
            except BadCell as error:
                values[name] = None
                self.refuse(name, str(error))
            if notation.assumed:
                notation.locate(self.row, self._place(name))
        return values

    def child(self, name: str) -> "Record | None":
        """The object under a key, if there is one."""
        if not self.has(name):
            return None
        return self.source.record(self.row, self.cells[name], f"{self._place(name)}.")

    def children(self, name: str) -> list["Record"]:
        """The objects of the list under a key."""
        items = self.cells.get(name)
        if not isinstance(items, list) or not items:
            self.refuse(name, "A list of one or more objects is required.")
            return []
        place = self._place(name)
        found = (self.source.record(self.row, item, f"{place}[{at}].") for at, item in enumerate(items))
        return [record for record in found if record is not None]

    def _place(self, name: str) -> str:
        return self.path + self.source.labels.get(name, name)
