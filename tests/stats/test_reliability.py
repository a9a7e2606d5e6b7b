from itertools import combinations

import pytest

from caseboard.stats.reliability import pass_all_k, pass_at_k

# tau-bench: gpt-4o on the airline tasks.
AIRLINE = {(4, 0): 14, (4, 1): 12, (4, 2): 10, (4, 3): 4, (4, 4): 10}


def test_pass_all_k_matches_tau_bench():
    assert [pass_all_k(AIRLINE, k) for k in (1, 2, 3, 4)] == pytest.approx(
        [0.420, 0.273, 0.220, 0.200], abs=5e-4
    )


def test_pass_at_k_runs_from_the_mean_to_the_share_ever_solved():
    assert pass_at_k(AIRLINE, 1) == pytest.approx(0.42)
    assert pass_at_k(AIRLINE, 4) == pytest.approx(36 / 50)


@pytest.mark.parametrize("successes", range(7))
def test_both_average_over_every_choice_of_k_trials(successes):
    draws = list(combinations([True] * successes + [False] * (6 - successes), 3))
    assert pass_at_k({(6, successes): 1}, 3) == pytest.approx(sum(map(any, draws)) / len(draws))
    assert pass_all_k({(6, successes): 1}, 3) == pytest.approx(sum(map(all, draws)) / len(draws))


def test_cases_weigh_the_same_whatever_their_trials():
    assert pass_at_k({(2, 0): 1, (2000, 2000): 1, (1, 1): 0}, 2) == 0.5


@pytest.mark.parametrize("measure", [pass_at_k, pass_all_k])
def test_undefined_without_k_trials_of_every_case(measure):
    assert measure({}, 1) is None
    assert measure(AIRLINE, 0) is None
    assert measure(AIRLINE, 5) is None
    assert measure({**AIRLINE, (1, 1): 1}, 2) is None
