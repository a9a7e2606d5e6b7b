import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from benchmarks import statistics_simulations as simulations
from caseboard.stats.estimate import estimate_score
from caseboard.stats.intervals import Moments, mean_interval


def moments(scores):
    return Moments(len(scores), np.mean(scores), np.var(scores, ddof=1) if len(scores) > 1 else 0.0)


def test_one_task_is_students_t_on_the_scores_with_a_zero_and_a_one():
    scores = [0.2, 0.5, 0.55, 0.9, 0.4, 0.7, 0.65, 0.3]
    padded = [*scores, 0, 1]
    expected = stats.t.interval(0.95, len(scores) - 1, np.mean(padded), stats.sem(padded))
    assert mean_interval([moments(scores)]) == pytest.approx(expected)


def test_repeats_are_clustered_by_case():
    """tau-bench's gpt-4o on airline: the error is 0.052216 by case, and 0.034987 if trials are pooled."""
    case_means = np.repeat([0, 0.25, 0.5, 0.75, 1], [14, 12, 10, 4, 10])
    task = moments(case_means)
    assert (task.variance / task.count) ** 0.5 == pytest.approx(0.052216, abs=1e-6)
    low, high = mean_interval([task])
    assert (high - low) / 2 / stats.t.ppf(0.975, 49) == pytest.approx(0.052216, rel=0.01)


def test_tasks_weigh_the_same_whatever_their_size():
    low, high = mean_interval([Moments(100_000, 0.9, 0.01), Moments(1000, 0.1, 0.01)])
    assert 0.49 < low < 0.5 < high < 0.51


@settings(derandomize=True, deadline=None)
@given(
    st.lists(
        st.lists(st.sampled_from([0.0, 1.0]) | st.floats(0, 1), min_size=1, max_size=12),
        min_size=1,
        max_size=8,
    )
)
def test_interval_holds_the_score_inside_the_scale(tasks):
    low, high = mean_interval([moments(scores) for scores in tasks])
    assert 0 <= low <= np.mean([np.mean(scores) for scores in tasks]) <= high <= 1
    assert low < high


@pytest.mark.parametrize("tasks", [1, 2, 4, 50])
@pytest.mark.parametrize("cases", [1, 10, 1_000_000])
def test_a_perfect_score_is_not_certain(tasks, cases):
    low, high = mean_interval([Moments(cases, 1.0, 0.0)] * tasks)
    assert low < high == 1


@pytest.mark.parametrize("tasks", [1, 4])
@pytest.mark.parametrize("cases", simulations.SIZES)
@pytest.mark.parametrize(
    "populations", [simulations.ALL_OR_NOTHING, simulations.SKEWED], ids=["binary", "skewed"]
)
def test_interval_covers_the_truth(populations, cases, tasks):
    assert simulations.lowest_coverage(estimate_score, populations, tasks, cases) >= 0.93


@pytest.mark.parametrize("cases", simulations.SIZES)
def test_interval_covers_every_true_rate(cases):
    assert simulations.exact_lowest_coverage(cases) >= 0.93


@pytest.mark.parametrize("cases", simulations.SIZES)
def test_a_rate_over_items_that_fall_together_covers_the_truth(cases):
    assert simulations.clustered_coverage(simulations.discrete({1: 0.5, 0: 0.5}), cases) >= 0.93


@pytest.mark.parametrize("tasks", [1, 4])
def test_interval_is_little_wider_than_students(tasks):
    assert max(simulations.width_against_student(scores, tasks) for scores in simulations.MID_RANGE) <= 1.25


def test_impossible_input_is_refused():
    for tasks in ([], [Moments(0, 0.0, 0.0)]):
        with pytest.raises(ValueError, match="at least one"):
            mean_interval(tasks)


def test_importing_statistics_loads_no_numerical_library():
    modules = ", ".join(f"caseboard.stats.{name}" for name in ("intervals", "paired", "ranks", "reliability"))
    code = f"import sys, {modules}; assert not {{'numpy', 'scipy'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
