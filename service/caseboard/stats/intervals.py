"""95% intervals for a score and for a rate."""

from collections.abc import Sequence

from msgspec import Struct

from caseboard.stats.estimate import ALPHA, estimate_score


class Moments(Struct, frozen=True):
    """One task's per-case means. `variance` is their sample variance, and 0 for fewer than two cases."""

    count: int
    mean: float
    variance: float


def mean_interval(tasks: Sequence[Moments]) -> tuple[float, float]:
    """For the unweighted mean of the tasks' scores. It holds that mean, lies in 0..1 and is never a point.

    Every task needs at least one case.
    """
    low, high = estimate_score(
        [task.count for task in tasks], [task.mean for task in tasks], [task.variance for task in tasks]
    ).interval()
    return float(low), float(high)


def proportion_interval(successes: float, count: int) -> tuple[float, float]:
    """The central 95% of Beta(1 + successes, 1 + failures), the posterior under a uniform prior."""
    from scipy.special import betaincinv

    if not 0 <= successes <= count:
        raise ValueError(f"{successes} successes are not possible in {count} trials.")
    low, high = betaincinv(1 + successes, 1 + count - successes, [ALPHA / 2, 1 - ALPHA / 2])
    return float(low), float(high)
