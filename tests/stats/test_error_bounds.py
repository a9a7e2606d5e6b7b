import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from benchmarks.evidence_simulations import (
    MODELS,
    automation_rates,
    false_gaps,
    harm_coverage,
    passes_by_trying,
)
from benchmarks.recommendation_simulations import all_just_over, rising_skill, simulate
from caseboard.stats.error_bounds import cases_to_pass, error_bound
from caseboard.stats.separation import separation


@pytest.mark.parametrize(("errors", "cases"), [(0, 299), (2, 628), (5, 1049)])
def test_the_cases_that_a_bound_of_one_percent_needs(errors, cases):
    assert error_bound(errors, cases) <= 0.01 < error_bound(errors, cases - 1)


def test_more_cases_are_needed_where_more_models_were_tried():
    assert (cases_to_pass(0, 0.01), cases_to_pass(0, 0.01, 5), cases_to_pass(0.01, 0.01)) == (299, 459, None)


@pytest.mark.parametrize("as_new_models", [False, True])
def test_trying_again_cannot_buy_a_pass(as_new_models):
    assert 0 < passes_by_trying(1000, as_new_models=as_new_models, runs=400) <= 0.05


def test_the_automation_bound_is_rarely_broken_and_a_good_model_passes():
    *risky, good = MODELS.values()
    assert all(automation_rates(*model, 2000, runs=400)[0] <= 0.05 for model in risky)
    assert automation_rates(*good, 2000, runs=100)[1] > 0.8


def test_harm_and_gaps_are_covered():
    assert min(harm_coverage(200, 0.1, runs=300)) >= 0.94
    assert false_gaps((60, 2000), 0.1, runs=300) <= 0.06


def test_the_chosen_set_up_rarely_breaks_its_bound():
    assert simulate(all_just_over, 1000, runs=150).broken <= 0.05
    assert simulate(all_just_over, 1000, runs=150, tuned=True).broken <= 0.05
    skilled = simulate(rising_skill, 2000, runs=20)
    assert skilled.broken <= 0.05 and skilled.chosen > 0.8


def test_a_confidence_that_means_nothing_is_seldom_called_informative():
    random, shares = np.random.default_rng(0), (0.05, 0.15, 0.3, 0.5)
    for wrong in (10, 100):
        draws = [(random.multinomial(500, shares), random.multinomial(wrong, shares)) for _ in range(2000)]
        assert np.mean([separation(*each)[1] < 0.05 for each in draws]) <= 0.065
    chance, p_value = separation([1, 5, 20], [6, 3, 1])
    theirs = mannwhitneyu(
        [0] + [1] * 5 + [2] * 20, [0] * 6 + [1] * 3 + [2], False, "greater", method="asymptotic"
    )
    assert (chance, p_value) == pytest.approx((theirs.statistic / 260, theirs.pvalue))
