"""How often automation's bound and harm's intervals are wrong: `python -m benchmarks.evidence_simulations`.

Simulated cases go through the product's own statistics. The tests hold shorter runs to the same limits.
"""

from math import comb

import numpy as np

from benchmarks.harness.simulated_results import REFERRED, RIGHT, WRONG, results_of
from caseboard.results.setups.automation import judge_automation
from caseboard.results.setups.plans import Asked
from caseboard.results.setups.testing import Ground
from caseboard.schemas.setups import AutomationPolicy
from caseboard.stats.amounts import difference_interval, gap_interval, total_interval
from caseboard.stats.error_bounds import error_bound
from caseboard.stats.intervals import Clusters, clustered_interval

RUNS = 4000
MAX_ERROR = 0.01
_REFERRED = 0.15
_TRIES = 30
_MEAN_LOSS_USD = 20_000

Kinds = dict[float, float]
"""For each chance that one attempt at a case is wrong, the share of such cases."""
MODELS: dict[str, tuple[int, Kinds]] = {
    "One attempt, 1.01% wrong": (1, {1: 0.0101, 0: 0.9899}),
    "5 repeats, every policy 1.01% wrong": (5, {1: 0.0101, 0: 0.9899}),
    "5 repeats, only the loosest policy above 1%": (5, {1: 0.002, 0.5: 0.0165, 0: 0.9815}),
    "5 repeats, only the strictest policy below 1%": (5, {0.5: 0.07, 0: 0.93}),
    "One attempt, 0.3% wrong": (1, {1: 0.003, 0: 0.997}),
}


def true_error(repeats: int, kinds: Kinds, agreeing: int) -> float:
    def chance(misses: range) -> float:
        return sum(
            share * comb(repeats, count) * slip**count * (1 - slip) ** (repeats - count)
            for slip, share in kinds.items()
            for count in misses
        )

    wrong = chance(range(agreeing, repeats + 1))
    return wrong / (wrong + chance(range(repeats - agreeing + 1)))


def _chosen(marks: np.ndarray, repeats: int = 1, tries: int = 1) -> AutomationPolicy | None:
    ground = Ground(results_of({"model": marks}))
    return judge_automation(ground, Asked("model", repeats), MAX_ERROR, picked_from=tries).chosen


def automation_rates(repeats: int, kinds: Kinds, cases: int, runs: int = RUNS) -> tuple[float, float]:
    """The share of runs that choose a policy whose true error breaks the bound, and that choose any."""
    random = np.random.default_rng(0)
    broken = chosen = 0
    for _ in range(runs):
        misses = random.binomial(repeats, random.choice(list(kinds), cases, p=list(kinds.values())))
        marks = np.where(np.arange(repeats) < misses[:, None], WRONG, RIGHT)
        marks[random.random(cases) < _REFERRED] = REFERRED
        if policy := _chosen(marks, repeats):
            chosen += 1
            broken += true_error(repeats, kinds, policy.agreeing) > MAX_ERROR
    return broken / runs, chosen / runs


def passes_by_trying(cases: int, *, as_new_models: bool, runs: int = RUNS) -> float:
    """How often one of 30 runs that are each 1.01% wrong shows a bound of 1%.

    They are reruns of one model, looked at after each, or else 30 models of which the best is picked.
    """
    random, passes = np.random.default_rng(0), 0

    def is_shown(wrong: np.ndarray, tries: int) -> bool:
        return _chosen(np.where(wrong.T, WRONG, RIGHT), tries=tries) is not None

    for _ in range(runs):
        wrong = random.random((_TRIES, cases)) < 0.0101
        if as_new_models:
            passes += is_shown(wrong[[wrong.sum(axis=1).argmin()]], _TRIES)
        else:
            # Only a look at which the errors are well under the bound is worth the product's full test.
            rates = wrong.mean(axis=1).cumsum() / np.arange(1, _TRIES + 1)
            hopeful = [
                look
                for look, rate in enumerate(rates, 1)
                if error_bound(rate * cases, cases) < 1.01 * MAX_ERROR
            ]
            passes += any(is_shown(wrong[:look], 1) for look in hopeful)
    return passes / runs


def harm_coverage(cases: int, rate: float, runs: int = RUNS) -> tuple[float, float]:
    """Of the intervals given for a total, and for its difference from a model with half as many errors."""
    random = np.random.default_rng(0)
    truth = cases * rate * _MEAN_LOSS_USD
    totals, differences = [], []
    for _ in range(runs):
        losses = _MEAN_LOSS_USD * random.lognormal(-0.5, 1, cases)
        ours, theirs = (losses * (random.random(cases) < chance) for chance in (rate, rate / 2))
        if ours.any():
            low, high = total_interval(ours.tolist(), ours.max())
            totals.append(low <= truth <= high)
        if bound := max(ours.max(), theirs.max()):
            low, high = difference_interval((ours - theirs).tolist(), bound)
            differences.append(low <= truth / 2 / cases <= high)
    return float(np.mean(totals)), float(np.mean(differences))


def false_gaps(sizes: tuple[int, int], rate: float, runs: int = RUNS) -> float:
    """How often two groups with one true rate get a gap whose interval leaves out zero."""
    random = np.random.default_rng(0)
    found = 0
    for _ in range(runs):
        hits = random.binomial(sizes, rate)
        own, other = (Clusters(hit, size, hit, size, hit) for hit, size in zip(hits, sizes, strict=True))
        low, high = gap_interval(own.rate, clustered_interval(own), other.rate, clustered_interval(other))
        found += not low <= 0 <= high
    return found / runs


def main() -> None:
    print("| Bound of 1% broken (any policy chosen) | 400 cases | 2,000 | 10,000 |\n|---|---|---|---|")
    for name, model in MODELS.items():
        rates = [automation_rates(*model, cases) for cases in (400, 2000, 10_000)]
        print(
            f"| {name} | {' | '.join(f'{broken:.1%} ({any_:.0%})' for broken, any_ in rates)} |", flush=True
        )
    for name, as_new_models in (("Rerun up to 30 times", False), ("The best of 30", True)):
        shares = [passes_by_trying(cases, as_new_models=as_new_models) for cases in (400, 2000, 10_000)]
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)
    print("\n| Harm covered: total, difference | 50 cases | 400 | 2,000 |\n|---|---|---|---|")
    for rate in (0.02, 0.1, 0.4):
        covered = [harm_coverage(cases, rate) for cases in (50, 400, 2000)]
        print(f"| {rate:.0%} of cases | {' | '.join(f'{a:.1%}, {b:.1%}' for a, b in covered)} |", flush=True)
    print("\n| False gaps to a group of 2,000 | Group of 30 | 200 | 2,000 |\n|---|---|---|---|")
    for rate in (0.02, 0.1, 0.5):
        found = [false_gaps((size, 2000), rate) for size in (30, 200, 2000)]
        print(f"| Rate {rate:.0%} | {' | '.join(f'{share:.1%}' for share in found)} |")


if __name__ == "__main__":
    main()
