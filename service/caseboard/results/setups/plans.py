"""Which set-ups are weighed. That follows from how models were asked and priced, never from their errors."""

from collections.abc import Sequence
from itertools import combinations
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from caseboard.results.evidence.scope import Tried
from caseboard.schemas.setups import Arrangement, SetUp
from caseboard.tasks.confidence import THRESHOLDS

Series: TypeAlias = list[Arrangement]
"""From strict to loose. Testing stops at the first that fails, so a series is one try."""


class Asked(Struct, frozen=True):
    model: str
    repeats: int = 1
    states_confidence: bool = False


def plan_of(set_up: SetUp) -> Arrangement:
    return Arrangement(**{name: getattr(set_up, name) for name in Arrangement.__struct_fields__})


def of_one(asked: Asked) -> list[Series]:
    """Lists one model's set-ups: a series of its repeats, and then each threshold of its confidence."""
    alone, repeats = Arrangement(kind="single", models=(asked.model,)), asked.repeats
    # Only a majority is sure to be the one commonest answer.
    votes = [
        (repeats, repeats),
        (2, 2),
        *((repeats, agreeing) for agreeing in range(repeats, repeats // 2, -1)),
    ]
    repeated = [
        replace(alone, kind="repeats", asks=asks, agreeing=agreeing)
        for asks, agreeing in dict.fromkeys(votes)
        if repeats > 1
    ]
    sure = [[replace(alone, kind="confidence", confidence=each)] for each in _thresholds(asked)]
    return [[*repeated, alone], *sure]


def of_two(cheapest_first: Sequence[Asked]) -> list[Series]:
    found = []
    for cheap, strong in combinations(cheapest_first, 2):
        backed = Arrangement(kind="cascade", models=(cheap.model, strong.model))
        found += [replace(backed, kind="agreement"), backed]
        found += [replace(backed, asks=2, agreeing=2)] * (cheap.repeats > 1)
        found += [replace(backed, confidence=each) for each in _thresholds(cheap)]
    return [[each] for each in found]


def count_tries(tried: Sequence[Tried], *, asks_confidence: bool = False) -> int:
    """Counts the series of every model that was tried, so that naming only the winners buys nothing.

    Each further number of repeats is a series too. A new price could put either model of a pair first.
    """
    models = [
        Asked("", max(each.repeats, default=1), asks_confidence or each.names_confidence) for each in tried
    ]
    alone = sum(len(of_one(model)) + len(each.repeats[1:]) for model, each in zip(models, tried, strict=True))
    as_first = sorted(len(of_two([each, each])) for each in models)
    return max(1, alone + sum(partners * series for partners, series in enumerate(as_first)))


def _thresholds(asked: Asked) -> Sequence[float]:
    return THRESHOLDS if asked.states_confidence else ()
