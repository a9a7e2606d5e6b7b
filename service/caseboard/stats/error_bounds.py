"""Exact binomial bounds on an error rate."""

from bisect import bisect_left

from caseboard.stats.estimate import ALPHA

_MOST_CASES = 10**7


def error_bound(errors: float, cases: float, tries: int = 1) -> float:
    """Clopper and Pearson's one-sided 95% limit. It is within a bound when the exact test of that passes.

    With `tries`, it holds even for the best of so many models or set-ups.
    """
    from scipy.special import betaincinv

    return float(betaincinv(errors + 1, cases - errors, 1 - ALPHA / tries)) if errors < cases else 1.0


def exact_interval(errors: float, cases: float) -> tuple[float, float]:
    """Clopper and Pearson's two-sided 95% interval. Each end is a one-sided limit at half the risk."""
    return 1 - error_bound(cases - errors, cases, 2), error_bound(errors, cases, 2)


def cases_to_pass(error_rate: float, max_error: float, tries: int = 1) -> int | None:
    """How many cases with this rate of errors would pass. None if no practical number would."""
    cases = bisect_left(
        range(_MOST_CASES),
        True,
        lo=1,
        key=lambda count: error_bound(error_rate * count, count, tries) <= max_error,
    )
    return cases if cases < _MOST_CASES else None
