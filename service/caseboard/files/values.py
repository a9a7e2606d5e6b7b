"""What a cell can hold besides a JSON value."""

from typing import TypeAlias

from msgspec import Struct

from caseboard.tasks.contract import Json

Row: TypeAlias = tuple[int, list[Json]]
"""The number that a spreadsheet shows beside a row, and its cells."""


class Percent(float):
    """A cell formatted as a percentage, as it is shown: 7.18 for a stored 0.0718."""


class Unusable(Struct, frozen=True):
    """A cell with no value to read. It is a problem only in a column that is used."""

    cause: str


def is_blank(value: Json) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
