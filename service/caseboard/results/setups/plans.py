"""Which set-ups are weighed. That follows from how models were asked and priced, never from their errors."""

from collections.abc import Sequence
from itertools import combinations
from math import ceil, comb
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from caseboard.schemas.setups import Arrangement, SetUp
from caseboard.tasks.confidence import THRESHOLDS

Series: TypeAlias = list[Arrangement]
"""From strict to loose. Testing stops at the first that fails, so a series is one try."""


class Asked(Struct, frozen=True):
    model: str
    repeats: int = 1
    repeats_tried: int = 1
    """How many different numbers of repeats it was evaluated with."""
    states_confidence: bool = False


def plan_of(set_up: SetUp) -> Arrangement:
    return Arrangement(**{name: getattr(set_up, name) for name in Arrangement.__struct_fields__})


def as_evaluated(asked: Asked) -> list[Series]:
    """Lists one model's set-ups for the largest share: its repeats, and each threshold of its confidence."""
    alone, repeats = Arrangement(kind="single", models=(asked.model,)), asked.repeats
    # Only a majority is sure to be the one commonest answer.
    majorities = [
        replace(alone, kind="repeats", asks=repeats, agreeing=agreeing)
        for agreeing in range(repeats, repeats // 2, -1)
    ]
    sure = [[replace(alone, kind="confidence", confidence=each)] for each in _thresholds(asked)]
    return [majorities if repeats > 1 else [alone], *sure]


def of_one(asked: Asked) -> list[Series]:
    """Adds the set-ups that ask less often, and so cost less."""
    cheaper = [as_evaluated(replace(asked, repeats=asks))[0] for asks in (1, 2) if asks < asked.repeats]
    return [*cheaper, *as_evaluated(asked)]


def of_two(cheapest_first: Sequence[Asked]) -> list[Series]:
    found = []
    for cheap, strong in combinations(cheapest_first, 2):
        backed = Arrangement(kind="cascade", models=(cheap.model, strong.model))
        found += [replace(backed, kind="agreement"), backed]
        found += [replace(backed, asks=2, agreeing=2)] * (cheap.repeats > 1)
        found += [replace(backed, confidence=each) for each in _thresholds(cheap)]
    return [[each] for each in found]


def count_tries(models: Sequence[Asked], alone: int, together: int, picked_from: int) -> int:
    """Adds what was tried and is not weighed: other numbers of repeats, and the set-ups of other models."""
    weighed, tried = len(models), max(picked_from, len(models))
    alone += sum(each.repeats_tried - 1 for each in models)
    pairs = together * comb(tried, 2) / comb(weighed, 2) if together else 0
    return ceil(round(alone * tried / weighed + pairs, 6))


def _thresholds(asked: Asked) -> Sequence[float]:
    return THRESHOLDS if asked.states_confidence else ()
