"""Seeded simulations of the leaderboard's statistics: `python -m benchmarks.statistics_simulations`.

The tests hold the same simulations to their limits.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit
from scipy.stats import binom

from caseboard.stats.estimate import ALPHA, Estimate, estimate_difference, estimate_score
from caseboard.stats.intervals import Clusters, clustered_interval
from caseboard.stats.ranks import rank_ranges

SIZES = (10, 30, 100)
RUNS = 4000


class Population(NamedTuple):
    """Per-case values with a known mean."""

    name: str
    mean: float
    draw: Callable[[np.random.Generator, tuple[int, ...]], np.ndarray]


def beta(a: float, b: float) -> Population:
    return Population(f"Beta({a}, {b})", a / (a + b), lambda random, shape: random.beta(a, b, shape))


def discrete(chances: dict[float, float]) -> Population:
    values, weights = np.array(list(chances), dtype=float), np.array(list(chances.values()))
    return Population(
        str(chances), values @ weights, lambda random, shape: random.choice(values, shape, p=weights)
    )


def gap(a: Population, b: Population) -> Population:
    return Population(
        f"{a.name} - {b.name}",
        a.mean - b.mean,
        lambda random, shape: a.draw(random, shape) - b.draw(random, shape),
    )


ALL_OR_NOTHING = [
    discrete({1: p, 0: 1 - p}) for p in (0.01, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.85, 0.97, 0.99)
]
SKEWED = [
    beta(0.5, 5),
    beta(8, 1),
    beta(2, 0.3),
    beta(0.2, 0.5),
    discrete({1: 0.9, 0.6: 0.07, 0: 0.03}),
    discrete({0.9: 0.92, 0: 0.08}),
]
# Standard deviations of 0.10 (at means of 0.3, 0.5 and 0.6), 0.15, 0.29 and 0.50.
MID_RANGE = [beta(6, 14), beta(12, 12), beta(13.8, 9.2), beta(5, 5), beta(1, 1), discrete({1: 0.5, 0: 0.5})]
# From items that are independent to items that stand or fall together.
ITEM_CHANCES = [discrete({0.9: 1}), beta(2, 0.3), beta(1, 1), *ALL_OR_NOTHING[1::2]]
# Candidates that are 0.02 below their baselines.
AT_THE_MARGIN = [
    discrete({-1: 0.02, 0: 0.98}),
    discrete({-1: 0.12, 0: 0.78, 1: 0.1}),
    gap(beta(4.8, 5.2), beta(5, 5)),
]
DIFFERENCES = [
    gap(beta(5, 2), beta(4, 2)),
    gap(beta(2, 0.3), beta(8, 1)),
    discrete({1: 0.2, 0: 0.7, -1: 0.1}),
    discrete({1: 0.6, 0: 0.3, -1: 0.1}),
    discrete({0: 0.95, -1: 0.05}),
    discrete({0: 0.8, -1: 0.2}),
]
NO_DIFFERENCE = [
    gap(beta(2, 2), beta(2, 2)),
    discrete({1: 0.5, -1: 0.5}),
    discrete({1: 0.15, 0: 0.7, -1: 0.15}),
    discrete({0.05: 20 / 21, -1: 1 / 21}),  # A little better nearly always, and now and then far worse.
]


def sample(
    tasks: Sequence[Population], cases: int, runs: int = RUNS
) -> tuple[list[int], np.ndarray, np.ndarray]:
    """The counts, means and variances of `runs` evaluations."""
    random = np.random.default_rng([cases, len(tasks)])
    values = np.stack([task.draw(random, (runs, cases)) for task in tasks], axis=1)
    return [cases] * len(tasks), values.mean(axis=-1), values.var(axis=-1, ddof=1)


def coverage(estimator: Callable[..., Estimate], tasks: Sequence[Population], cases: int) -> float:
    truth = np.mean([task.mean for task in tasks])
    low, high = estimator(*sample(tasks, cases)).interval()
    return float(np.mean((low <= truth) & (truth <= high)))


def suites(populations: Sequence[Population], tasks: int) -> list[list[Population]]:
    """Suites whose tasks are all alike, and suites of neighbours in the list."""
    alike = [[population] * tasks for population in populations]
    mixed = [list(populations[start : start + tasks]) for start in range(len(populations) - tasks + 1)]
    return alike if tasks == 1 else alike + mixed


def lowest_coverage(
    estimator: Callable[..., Estimate], populations: Sequence[Population], tasks: int, cases: int
) -> float:
    return min(coverage(estimator, suite, cases) for suite in suites(populations, tasks))


def exact_lowest_coverage(cases: int) -> float:
    """For one all-or-nothing task, at the worst of 1,001 true rates. A short list can miss the dips."""
    successes = np.arange(cases + 1)
    means = successes[:, None] / cases
    low, high = estimate_score([cases], means, means * (1 - means) * cases / (cases - 1)).interval()
    truth = np.linspace(0, 1, 1001)[:, None]
    covered = (low <= truth) & (truth <= high)
    return float((binom.pmf(successes, cases, truth) * covered).sum(axis=1).min())


def clustered_coverage(chances: Population, cases: int, runs: int = RUNS) -> float:
    """Each case has 1 to 8 items, which share a chance of being right."""
    random = np.random.default_rng(cases)
    sizes = random.integers(1, 9, (runs, cases))
    hits = random.binomial(sizes, chances.draw(random, (runs, cases)))
    sums = np.stack([hits, sizes, hits**2, sizes**2, hits * sizes], axis=1).sum(axis=-1)
    intervals = (clustered_interval(Clusters(*run)) for run in sums.tolist())
    return sum(low <= chances.mean <= high for low, high in intervals) / runs


def width_against_student(population: Population, tasks: int, cases: int = 100) -> float:
    counts, means, variances = sample([population] * tasks, cases, runs=1000)
    low, high = estimate_score(counts, means, variances).interval()
    student = (
        2 * stdtrit(tasks * (cases - 1), 1 - ALPHA / 2) * np.sqrt(variances.sum(axis=-1) / cases) / tasks
    )
    return float(np.mean(high - low) / np.mean(student))


def false_verdicts(population: Population, tasks: int, cases: int) -> float:
    return float(np.mean(estimate_difference(*sample([population] * tasks, cases)).p_value() < ALPHA))


def false_separations(models: int, tasks: int, cases: int, all_or_nothing: bool, boards: int) -> float:
    """The share of boards on which any two of some equal models are told apart. Cases vary in difficulty."""
    random = np.random.default_rng([models, tasks, cases])
    separated = 0
    for _ in range(boards):
        ease = random.beta(3, 2, (tasks, cases))
        shape = (models, tasks, cases)
        scores = (
            random.binomial(1, ease, shape)
            if all_or_nothing
            else random.beta(4 * ease, 4 * (1 - ease), shape)
        )
        separated += any(span != (1, models) for span in rank_ranges(scores))
    return separated / boards


def gate_errors(population: Population, tasks: int, cases: int, runs: int) -> tuple[float, float]:
    """How often a candidate that is exactly the margin below passes, and how often it is called worse."""
    gaps = population.draw(np.random.default_rng([tasks, cases]), (runs, tasks, cases))
    low, high = estimate_difference(cases, gaps.mean(axis=-1), gaps.var(axis=-1, ddof=1)).interval()
    return float((low > population.mean).mean()), float((high < population.mean).mean())


def main() -> None:
    def row(label: str, figures: Sequence[float]) -> None:
        print(f"| {label} | {' | '.join(f'{figure:.1%}' for figure in figures)} |")

    print(f"| Cases a task | {' | '.join(map(str, SIZES))} |\n|---|---|---|---|")
    row("Coverage, all-or-nothing scores, 1 task, exact", [exact_lowest_coverage(n) for n in SIZES])
    row("Coverage, rates over items", [min(clustered_coverage(p, n) for p in ITEM_CHANCES) for n in SIZES])
    for tasks, suite in ((1, "1 task"), (4, "4 tasks")):
        for label, estimator, populations in (
            ("all-or-nothing scores", estimate_score, ALL_OR_NOTHING),
            ("skewed scores", estimate_score, SKEWED),
            ("paired differences", estimate_difference, DIFFERENCES),
        ):
            row(
                f"Coverage, {label}, {suite}",
                [lowest_coverage(estimator, populations, tasks, n) for n in SIZES],
            )
        row(
            f"False verdicts, {suite}",
            [max(false_verdicts(p, tasks, n) for p in NO_DIFFERENCE) for n in SIZES],
        )
        for models in (2, 10):
            row(
                f"False separations, {models} models, {suite}",
                [
                    max(false_separations(models, tasks, n, kind, RUNS) for kind in (True, False))
                    for n in SIZES
                ],
            )
    for tasks in (1, 4):
        errors = [np.max([gate_errors(p, tasks, n, RUNS) for p in AT_THE_MARGIN], axis=0) for n in SIZES]
        row(f"Gate passes at the margin, {tasks} task(s)", [passed for passed, _ in errors])
        row(f"Gate says worse at the margin, {tasks} task(s)", [worse for _, worse in errors])
    for tasks in (1, 4):
        ratios = ", ".join(f"{width_against_student(population, tasks):.2f}" for population in MID_RANGE)
        print(f"\nWidth against Student's t at 100 cases, {tasks} task(s), narrowest scores first: {ratios}")


if __name__ == "__main__":
    main()
