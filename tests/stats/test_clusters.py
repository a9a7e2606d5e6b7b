import numpy as np
import pytest

from caseboard.stats.intervals import Clusters, Moments, clustered_interval, mean_interval


def clusters(hits, sizes):
    hits, sizes = np.array(hits), np.array(sizes)
    return Clusters(hits.sum(), sizes.sum(), hits @ hits, sizes @ sizes, hits @ sizes)


def test_with_cases_of_one_size_it_is_the_interval_of_their_means():
    rates = np.array([0, 1, 4, 4, 2, 3, 4]) / 4
    expected = mean_interval([Moments(len(rates), rates.mean(), rates.var(ddof=1))])
    assert clustered_interval(clusters(rates * 4, [4] * 7)) == pytest.approx(expected)


def test_items_that_fall_together_add_no_certainty():
    alone = clustered_interval(clusters([1, 0] * 10, [1] * 20))
    assert clustered_interval(clusters([8, 0] * 10, [8] * 20)) == pytest.approx(alone)


def test_one_case_says_nothing_however_large():
    assert clustered_interval(clusters([50], [50])) == (0, 1)
