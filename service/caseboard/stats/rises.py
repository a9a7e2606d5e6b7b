"""Whether a month's error rate has risen above a fixed reference. See docs/statistics.md."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from caseboard.stats.estimate import ALPHA

ALARM_LEVEL = ALPHA / 24
"""A year has 24 tests: each month alone, and each with the two before it."""
EARLY_LEVEL = ALARM_LEVEL / 20
"""For a month that is not over. Daily logs test it some twenty times, and each could be a false alarm."""
POOLED_MONTHS = 3
POWER = 0.8


class Count(NamedTuple):
    errors: int
    cases: int

    @property
    def rate(self) -> float:
        return self.errors / self.cases


def pooled(counts: Sequence[Count]) -> Count:
    return Count(sum(each.errors for each in counts), sum(each.cases for each in counts))


def rise_p_value(seen: Count, reference: Count) -> float:
    """Fisher's one-sided test: the chance of so many of all the errors falling among the cases seen."""
    import numpy as np
    from scipy.special import gammaln

    def log_choose(whole: int, part: "int | np.ndarray") -> "np.ndarray":
        return np.asarray(gammaln(whole + 1) - gammaln(part + 1) - gammaln(whole - part + 1))

    errors, cases = pooled([seen, reference])
    here = np.arange(seen.errors, min(errors, seen.cases) + 1)
    ways = log_choose(seen.cases, here) + log_choose(reference.cases, errors - here)
    return min(1.0, float(np.exp(ways - log_choose(cases, errors)).sum()))


def detectable_rate(cases: int, reference: Count, level: float = ALARM_LEVEL) -> float | None:
    """The true rate at which so many cases raise an alarm four times in five. None if none would."""
    from scipy.special import betaincinv

    errors = bisect_left(
        range(cases + 1), True, key=lambda count: rise_p_value(Count(count, cases), reference) <= level
    )
    return float(betaincinv(errors, cases - errors + 1, POWER)) if errors <= cases else None
