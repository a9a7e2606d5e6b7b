"""95% intervals for a score and for a rate."""

from collections.abc import Sequence

from msgspec import Struct

from caseboard.stats.estimate import NOISE, estimate_score


class Moments(Struct, frozen=True):
    """One task's per-case means. `variance` is their sample variance, and 0 for fewer than two cases."""

    count: int
    mean: float
    variance: float


class Clusters(Struct, frozen=True):
    """Sums over cases, each with `size` trials that may stand or fall together, and `hits` of them."""

    hits: float
    size: float
    hit_squares: float
    size_squares: float
    products: float

    @property
    def rate(self) -> float:
        return self.hits / self.size


def mean_interval(tasks: Sequence[Moments]) -> tuple[float, float]:
    """For the unweighted mean of the tasks' scores. It holds that mean, lies in 0..1 and is never a point.

    Every task needs at least one case.
    """
    low, high = estimate_score(
        [task.count for task in tasks], [task.mean for task in tasks], [task.variance for task in tasks]
    ).interval()
    return float(low), float(high)


def clustered_interval(clusters: Clusters) -> tuple[float, float]:
    """For `clusters.rate`, with the case as the unit. With cases of one size, this is `mean_interval`."""
    rate = clusters.rate
    # Kish's effective count: a few large cases are worth fewer than their number.
    cases = max(1.0, clusters.size**2 / clusters.size_squares)
    residuals = clusters.hit_squares - 2 * rate * clusters.products + rate**2 * clusters.size_squares
    variance = residuals / clusters.size_squares * cases / (cases - 1) if cases > 1 + NOISE else 0
    low, high = estimate_score([cases], [rate], [variance]).interval()
    return float(low), float(high)
