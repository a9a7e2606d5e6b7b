import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from benchmarks import statistics_simulations as simulations
from caseboard.stats.estimate import estimate_difference
from caseboard.stats.paired import paired_difference

scores = st.sampled_from([0.0, 1.0]) | st.floats(0, 1)


@pytest.mark.parametrize("gap", [0.03, -0.03])
def test_the_seeds_asked_for_are_close_to_millers_969(gap):
    """His example: a gap of 0.03 whose variance is 1/9. The pseudo-observations ask for a few more."""
    gaps = gap + np.resize([1, -1], 100) * np.sqrt(0.99 / 9)
    found = paired_difference([gaps.clip(min=0)], [(-gaps).clip(min=0)])
    assert 969 <= found.cases + found.more_seeds <= 969 * 1.03


def test_counts_cases_and_weighs_tasks_equally():
    a = [np.array([1.0, 0.1 + 0.2, 0.0, 1.0]), np.array([0.5])]
    b = [np.array([0.0, 0.3, 0.4, 0.0]), np.array([0.7])]
    found = paired_difference(a, b)
    assert (found.wins, found.ties, found.losses, found.cases) == (2, 1, 2, 5)
    assert found.difference == pytest.approx((0.4 - 0.2) / 2)


def test_approaches_the_paired_t_test_on_many_cases():
    a, b = np.random.default_rng(0).random((2, 5000))
    found, expected = paired_difference([a], [b]), stats.ttest_rel(a, b)
    assert found.p_value == pytest.approx(expected.pvalue, rel=0.01)
    assert found.interval == pytest.approx(tuple(expected.confidence_interval()), abs=1e-4)


def test_pairing_finds_a_gap_that_the_spread_of_cases_would_hide():
    b = np.random.default_rng(0).uniform(0, 0.95, 100)
    assert stats.ttest_ind(b + 0.05, b).pvalue > 0.05
    assert paired_difference([b + 0.05], [b]).p_value < 0.05


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.tuples(scores, scores), min_size=1, max_size=20), min_size=1, max_size=4))
def test_interval_and_p_value_agree_from_both_sides(tasks):
    a, b = ([np.array(task)[:, side] for task in tasks] for side in (0, 1))
    found, mirrored = paired_difference(a, b), paired_difference(b, a)
    low, high = found.interval
    assert -1 <= low <= found.difference <= high <= 1
    assert low < high
    assert (found.p_value < 0.05) == (low > 0 or high < 0) == (found.more_seeds == 0)
    assert mirrored.interval == pytest.approx((-high, -low))
    assert mirrored.p_value == pytest.approx(found.p_value)


def test_identical_answers_leave_the_question_open():
    same = [np.linspace(0, 1, 30)]
    found = paired_difference(same, same)
    assert (found.difference, found.p_value, found.more_seeds) == (0, 1, None)
    assert found.interval[0] < -0.05 < 0.05 < found.interval[1]


@pytest.mark.parametrize("cases", range(1, 9))
def test_a_clean_sweep_settles_when_the_exact_sign_test_does(cases):
    found = paired_difference([np.ones(cases)], [np.zeros(cases)])
    assert (found.p_value < 0.05) == (stats.binomtest(cases, cases).pvalue < 0.05)


def test_the_seeds_asked_for_settle_a_real_gap_four_times_in_five():
    gaps = np.repeat([1.0, 0.0, -1.0], [6, 20, 4])
    found = paired_difference([gaps.clip(min=0)] * 4, [(-gaps).clip(min=0)] * 4)
    population = simulations.discrete({1: 6 / 30, 0: 20 / 30, -1: 4 / 30})
    rerun = estimate_difference(*simulations.sample([population] * 4, 30 + found.more_seeds, runs=2000))
    assert 0.77 < np.mean(rerun.p_value() < 0.05) < 0.85


def test_equal_differences_still_ask_for_more_seeds():
    more = paired_difference([np.full(5, 0.55)], [np.full(5, 0.5)]).more_seeds
    assert paired_difference([np.full(5 + more, 0.55)], [np.full(5 + more, 0.5)]).p_value < 0.05


@pytest.mark.parametrize("tasks", [1, 4])
@pytest.mark.parametrize("cases", simulations.SIZES)
def test_interval_covers_the_true_difference(cases, tasks):
    assert simulations.lowest_coverage(estimate_difference, simulations.DIFFERENCES, tasks, cases) >= 0.93


def test_unpaired_or_empty_scores_are_refused():
    with pytest.raises(ValueError, match="same tasks and cases"):
        paired_difference([np.ones(3)], [np.ones(1)])
    with pytest.raises(ValueError, match="at least one"):
        paired_difference([np.ones(0)], [np.ones(0)])
