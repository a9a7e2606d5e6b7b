"""Seeded draws that are the same on every Python version and platform."""

import hashlib
import json
import random
from collections.abc import Mapping, Sequence
from typing import TypeVar

from caseboard.tasks.contract import Json

T = TypeVar("T")


def hash_key(*key: str | int) -> int:
    """A 256-bit number from names and whole numbers of any size."""
    text = "\x1f".join([part if isinstance(part, str) else hex(part) for part in key])
    return int.from_bytes(hashlib.sha256(text.encode()).digest(), "big")


class Dice:
    """Built on `Random.random` alone, the one method whose sequence Python promises to keep."""

    def __init__(self, *key: str | int) -> None:
        self._random = random.Random(hash_key(*key)).random

    @classmethod
    def from_content(cls, value: Json) -> "Dice":
        return cls(json.dumps(value, sort_keys=True))

    def chance(self, probability: float) -> bool:
        return self._random() < probability

    def between(self, low: int, high: int) -> int:
        """Both ends included."""
        return low + int(self._random() * (high - low + 1))

    def edgy(self, low: int, high: int) -> int:
        """Like `between`, but one draw in six lands on an end, where the rules change."""
        roll = self._random()
        if roll < 1 / 6:
            return low if roll < 1 / 12 else high
        return low + int(self._random() * (high - low + 1))

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self._random() * len(options))]

    def weighted(self, weights: Mapping[T, int]) -> T:
        roll = int(self._random() * sum(weights.values()))
        for option, weight in weights.items():
            roll -= weight
            if roll < 0:
                return option
        raise ValueError("There is no option with a positive weight.")

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return sorted(items, key=lambda _: self._random())

    def sample(self, options: Sequence[T], count: int) -> list[T]:
        """`count` of the options, none drawn twice."""
        left = list(options)
        return [left.pop(int(self._random() * len(left))) for _ in range(count)]
