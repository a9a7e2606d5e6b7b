"""What a grade found beyond its score, kept compact because every episode has one."""

from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import astuple

from caseboard.tasks.contract import FieldCount, Grade, TableCount
from caseboard.tasks.play import Verdict

_RIGHT_ONCE = [1]


class StoredItem(Struct, array_like=True):
    id: str
    expected: str
    given: str | None
    correct: bool
    tags: tuple[str, ...]


class StoredCounts(Struct, omit_defaults=True):
    """The numbers of each `FieldCount` and `TableCount` by name, without their trailing zeros.

    A grade's components already name its answers. One that is in neither mapping is a field that was right
    once, so a reply with every answer right stores nothing here. One that is no field has no numbers.
    """

    fields: dict[str, list[int]] = {}
    tables: dict[str, list[int]] = {}

    def unpack(self, components: Collection[str]) -> tuple[list[FieldCount], list[TableCount]]:
        """Fields follow the components' order, with a table's columns in the table's place."""
        places = {name: place for place, name in enumerate(components)}
        fields = {name: _RIGHT_ONCE for name in components if name not in self.tables} | self.fields
        names = sorted(
            fields, key=lambda name: places.get(name, places.get(name.partition(".")[0], len(places)))
        )
        return (
            [FieldCount(name, *fields[name]) for name in names if fields[name]],
            [TableCount(name, *numbers) for name, numbers in self.tables.items()],
        )


class GradeDetails(Struct, omit_defaults=True):
    items: list[StoredItem] = []
    harm: dict[str, float] = {}
    """Harms of 0 are left out."""
    habits: tuple[str, ...] = ()
    counts: StoredCounts | None = None
    """None if the grader counted no field."""
    confidence: float | None = None


def findings_of(verdict: Verdict) -> GradeDetails:
    grade = verdict.grade
    return GradeDetails(
        [StoredItem(item.id, item.expected, item.given, item.correct, item.tags) for item in grade.items],
        {name: amount for name, amount in grade.harm.items() if amount},
        verdict.habits,
        _pack(grade) if grade.fields or grade.tables else None,
        verdict.confidence,
    )


def _pack(grade: Grade) -> StoredCounts:
    tables = {table.name: _numbers(table) for table in grade.tables}
    implied = grade.components.keys() - tables.keys()
    fields = {field.name: _numbers(field) for field in grade.fields}
    fields |= {name: [] for name in grade.components if name in implied and name not in fields}
    listed = {name: each for name, each in fields.items() if each != _RIGHT_ONCE or name not in implied}
    return StoredCounts(listed, tables)


def _numbers(count: FieldCount | TableCount) -> list[int]:
    numbers = list(astuple(count)[1:])
    while len(numbers) > 1 and not numbers[-1]:
        numbers.pop()
    return numbers
