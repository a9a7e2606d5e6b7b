import numpy as np
import pytest

from benchmarks.statistics_simulations import false_separations
from caseboard.stats.paired import paired_difference
from caseboard.stats.ranks import frontier, rank_ranges, ranks


def test_ties_share_a_rank_despite_rounding():
    assert ranks([0.3, 0.9, 0.1 + 0.2, 0.1, 0.300001]) == [3, 1, 3, 5, 2]
    assert ranks([]) == []


def test_models_that_cannot_be_told_apart_share_a_range():
    middle = np.random.default_rng(0).uniform(0.3, 0.7, (2, 100))
    models = [middle, middle + 0.3, middle[:, ::-1], middle - 0.3]
    assert rank_ranges(models) == [(2, 3), (1, 1), (2, 3), (4, 4)]


def test_boards_with_nothing_to_separate():
    assert rank_ranges([]) == []
    assert rank_ranges([[np.ones(5)]]) == [(1, 1)]
    assert rank_ranges([[np.ones(1)], [np.zeros(1)]]) == [(1, 2), (1, 2)]
    assert rank_ranges([[np.ones(50)]] * 3) == [(1, 3)] * 3


@pytest.mark.parametrize("seed", range(20))
def test_ranges_are_holms_procedure_on_the_paired_test(seed):
    random = np.random.default_rng(seed)
    models = [
        [random.binomial(1, skill, cases) for cases in (25, 60)] for skill in random.uniform(0.2, 0.9, 6)
    ]
    pairs = [(paired_difference(models[i], models[j]), i, j) for i in range(6) for j in range(i)]
    expected = [[1, 6] for _ in models]
    for done, (found, i, j) in enumerate(sorted(pairs, key=lambda pair: pair[0].p_value)):
        if found.p_value * (len(pairs) - done) >= 0.05:
            break
        winner, loser = (i, j) if found.difference > 0 else (j, i)
        expected[winner][1] -= 1
        expected[loser][0] += 1
    assert rank_ranges(models) == [tuple(span) for span in expected]


@pytest.mark.parametrize("models", [2, 10])
@pytest.mark.parametrize(
    ("tasks", "cases", "all_or_nothing"), [(1, 10, True), (4, 100, True), (1, 100, False)]
)
def test_equal_models_are_rarely_separated(models, tasks, cases, all_or_nothing):
    boards = 1000
    simulation_error = 2 * (0.05 * 0.95 / boards) ** 0.5
    assert false_separations(models, tasks, cases, all_or_nothing, boards) <= 0.05 + simulation_error


def test_models_on_different_cases_are_refused():
    with pytest.raises(ValueError, match="same tasks and cases"):
        rank_ranges([[np.ones(3)], [np.ones(4)]])


def test_frontier_keeps_what_nothing_beats():
    points = {
        (0.9, 5.0): True,
        (0.9, 6.0): False,
        (0.8, 5.0): False,
        (0.3, 0.3): True,
        (0.1 + 0.2, 0.3): True,
        (0.3, 0.1 + 0.2): True,
        (0.1, 0.0): True,
        (0.1, 1e-10): False,
    }
    assert frontier(list(points)) == list(points.values())
