"""JSON values that trip careless graders, for the conformance check."""

import math
from collections.abc import Iterator

from caseboard.tasks.contract import Json

ODD_VALUES: tuple[Json, ...] = (
    None,
    True,
    0,
    -1,
    0.5,
    1e308,
    5e-324,
    10**400,
    math.nan,
    math.inf,
    "",
    "nan",
    "1,2",
    "\x00\ud83c",
    [],
    [None],
    [[]],
    [{}],
    {},
    {"": {}},
)

_MEMBERS_OF_A_LIST = 2


def corruptions(value: Json) -> Iterator[Json]:
    """Copies of a value with one part, at any depth, dropped or replaced by an odd value."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield {name: kept for name, kept in value.items() if name != key}
            for replacement in (*ODD_VALUES, *corruptions(member)):
                yield {**value, key: replacement}
    elif isinstance(value, list):
        yield value + value
        for index, member in enumerate(value[:_MEMBERS_OF_A_LIST]):
            yield value[:index] + value[index + 1 :]
            for replacement in (*ODD_VALUES, *corruptions(member)):
                yield [*value[:index], replacement, *value[index + 1 :]]


def blank(value: Json) -> Json:
    """The same fields, with each list and text emptied and each number 0."""
    if isinstance(value, dict):
        return {key: blank(member) for key, member in value.items()}
    return type(value)()
