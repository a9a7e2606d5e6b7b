import pytest
from scipy.stats import binom, fisher_exact

from benchmarks.monitor_simulations import Setting, alarm_shares
from caseboard.stats.rises import ALARM_LEVEL, Count, detectable_rate, rise_p_value


def fisher(seen, reference):
    table = [[each.errors, each.cases - each.errors] for each in (seen, reference)]
    return fisher_exact(table, alternative="greater").pvalue


@pytest.mark.parametrize("seen", [(0, 1), (1, 1), (0, 200), (22, 200), (200, 200), (2300, 100_000)])
@pytest.mark.parametrize("reference", [(0, 5), (5, 5), (20, 1000), (2000, 100_000)])
def test_the_p_value_is_fishers(seen, reference):
    seen, reference = Count(*seen), Count(*reference)
    assert rise_p_value(seen, reference) == pytest.approx(fisher(seen, reference), rel=1e-6)


def test_the_detectable_rate_raises_an_alarm_four_times_in_five():
    reference = Count(20, 1000)
    least = next(errors for errors in range(200) if fisher(Count(errors, 200), reference) <= ALARM_LEVEL)
    assert binom.sf(least - 1, 200, detectable_rate(200, reference)) == pytest.approx(0.8)
    assert detectable_rate(1, reference) is None


@pytest.mark.parametrize("setting", [Setting(1000, 1000), Setting(1000, 200, logs_a_month=20)])
def test_a_steady_system_raises_an_alarm_in_at_most_one_year_in_twenty(setting):
    assert 0 < alarm_shares(setting, years=300)[1] <= 0.05


def test_a_fall_from_98_to_89_percent_is_caught_in_its_first_month():
    assert alarm_shares(Setting(1000, 200, rate=0.11), years=300)[0] > 0.95
