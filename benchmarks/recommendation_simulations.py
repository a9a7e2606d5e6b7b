"""How often the chosen set-up breaks its bound: `python -m benchmarks.recommendation_simulations`.

Each run draws cases from a simulated population, and the product chooses on those. The whole population
then shows what the choice really costs, and how often it is really wrong.
"""

from collections.abc import Callable
from functools import cache
from statistics import median
from typing import NamedTuple

import numpy as np

from benchmarks.harness.simulated_results import REFERRED, RIGHT, WRONG, results_of, with_confidence
from caseboard.results.setups.choosing import HeldOut, Question, choose
from caseboard.results.setups.plans import Asked, plan_of
from caseboard.results.setups.testing import Ground, Played, rate_of
from caseboard.schemas.setups import COSTED_CASES, Arrangement

RUNS = 600
QUESTION = Question(max_error=0.01, person_cost_usd=8)
PRICES_USD = {"a": 0.0004, "b": 0.001, "c": 0.003, "d": 0.008, "e": 0.02}
_POPULATION = 400_000
Population = dict[str, np.ndarray]


def rising_skill(random: np.random.Generator) -> Population:
    """From 6% wrong to 0.2%. All err on the hard cases, and say less there. Each is asked twice."""
    hardness, found = random.normal(size=(_POPULATION, 1)), {}
    for model, edge in zip(PRICES_USD, (1.55, 1.9, 2.2, 2.5, 2.9), strict=True):
        strain = 0.8 * hardness + 0.45 * random.normal(size=hardness.shape)
        strain = strain + 0.4 * random.normal(size=(_POPULATION, 2)) - edge
        felt = strain + 0.6 * random.normal(size=strain.shape)
        found[model] = with_confidence(
            np.where(strain > 0, WRONG, RIGHT), 5 - np.digitize(felt, (-1.5, -1, -0.5, 0))
        )
    return found


def all_just_over(random: np.random.Generator) -> Population:
    """Each is 1.05% wrong, on cases of its own, and refers 5%. Only agreement truly keeps to the bound."""
    chances = (0.95 * (1 - 0.0105), 0.95 * 0.0105, 0.05)
    return {
        model: random.choice((RIGHT, WRONG, REFERRED), (_POPULATION, 1), p=chances) for model in PRICES_USD
    }


class Outcome(NamedTuple):
    broken: float
    chosen: float
    cost_usd: float | None
    """The median true cost of 1,000 cases with the set-ups that were chosen."""
    set_ups: int


def simulate(
    make: Callable[[np.random.Generator], Population], cases: int, runs: int = RUNS, *, tuned: bool = False
) -> Outcome:
    """With `tuned`, prompts were mended until the working cases had no error, and so many are held out."""
    random = np.random.default_rng(0)
    whole = results_of(population := make(random), PRICES_USD)
    asked = [Asked(name, own.shape[1], 1, whole.states_confidence(name)) for name, own in population.items()]

    @cache
    def truth(plan: Arrangement) -> tuple[float, float]:
        played = Played(whole, plan)
        people = (1 - played.automated / played.cases) * QUESTION.person_cost_usd
        return rate_of(played.seen[:1]), COSTED_CASES * (played.cost_usd + people)

    def draw() -> Population:
        drawn = random.integers(_POPULATION, size=cases)
        return {model: own[drawn] for model, own in population.items()}

    truths = []
    for _ in range(runs):
        working, held_out = results_of(draw(), PRICES_USD), None
        if tuned:
            mended = {model: own - (own % 3 == WRONG) for model, own in draw().items()}
            held, working = working, results_of(mended, PRICES_USD)
            held_out = HeldOut(Ground(held, apart=working), len(asked), 1)
        choice = choose([Ground(working)], asked, QUESTION, len(asked), held_out)
        truths += [truth(plan_of(choice.chosen))] if choice.chosen else []
    broken = sum(rate > QUESTION.max_error for rate, _ in truths)
    cost = median(cost for _, cost in truths) if truths else None
    return Outcome(broken / runs, len(truths) / runs, cost, len(choice.set_ups))


def main() -> None:
    print("| Bound broken (any chosen; cost of 1,000) | Set-ups | 1,000 cases | 2,000 | 10,000 |")
    print("|---|---|---|---|---|")
    for name, make, tuned in (
        ("Rising skill", rising_skill, False),
        ("All just over", all_just_over, False),
        ("All just over, tuned and held out", all_just_over, True),
    ):
        found = [simulate(make, cases, tuned=tuned) for cases in (1000, 2000, 10_000)]
        cells = [f"{each.broken:.1%} ({each.chosen:.0%}; ${each.cost_usd or 0:,.2f})" for each in found]
        print(f"| {name} | {found[0].set_ups} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
