import pytest

from benchmarks.statistics_simulations import AT_THE_MARGIN, gate_errors


@pytest.mark.parametrize("population", AT_THE_MARGIN, ids=lambda population: population.name)
def test_a_candidate_at_the_margin_seldom_passes_the_gate(population):
    assert max(gate_errors(population, tasks=4, cases=100, runs=2000)) <= 0.045
