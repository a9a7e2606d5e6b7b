"""Unbiased estimates of how a model fares over k attempts at a case.

Both take a histogram, `(trials, successes) -> cases`. They are None unless every case has at least k
trials: leaving cases out would compare models on different ones.
"""

from collections.abc import Callable, Mapping
from math import comb, fsum

Histogram = Mapping[tuple[int, int], int]


def pass_at_k(histogram: Histogram, k: int) -> float | None:
    """pass@k, the chance that at least one of k attempts succeeds (Chen et al., arXiv 2107.03374)."""
    return _mean_chance(histogram, k, lambda trials, successes: comb(trials, k) - comb(trials - successes, k))


def pass_all_k(histogram: Histogram, k: int) -> float | None:
    """pass^k, the chance that all of k attempts succeed (Yao et al., arXiv 2406.12045)."""
    return _mean_chance(histogram, k, lambda _, successes: comb(successes, k))


def _mean_chance(histogram: Histogram, k: int, passing_draws: Callable[[int, int], int]) -> float | None:
    rows = [(trials, successes, cases) for (trials, successes), cases in histogram.items() if cases]
    if k < 1 or not rows or any(trials < k for trials, _, _ in rows):
        return None
    chances = (
        cases * passing_draws(trials, successes) / comb(trials, k) for trials, successes, cases in rows
    )
    return fsum(chances) / sum(cases for _, _, cases in rows)
