import re
from itertools import pairwise
from types import SimpleNamespace

import pytest

from caseboard.views.board import board_axis
from caseboard.views.highlights import cost_plot
from caseboard.views.plots import axis
from caseboard.views.wording import value_text


def entry(name, score, cost, on_frontier):
    interval = (max(0, score - 0.03), min(1, score + 0.03))
    return SimpleNamespace(
        model=name,
        revision=1,
        score=score,
        interval=interval,
        cost_per_episode_usd=cost,
        on_frontier=on_frontier,
    )


@pytest.mark.parametrize(
    "values", [[0, 1], [0.31, 0.99], [0.97, 1], [1, 1], [0, 0], [0.5], [-0.07, 0.07], []]
)
def test_an_axis_holds_its_values_and_no_impossible_score(values):
    drawn = axis(values)
    assert drawn.low < drawn.high <= 1 and len(drawn.ticks) <= 6
    assert all(drawn.low <= value <= drawn.high for value in values)
    assert drawn.low >= 0 or min(values) < 0


@pytest.mark.parametrize("width", [330, 1180])
def test_the_frontier_steps_through_its_models_from_a_free_one(width):
    entries = [
        entry("dear", 0.9, 0.05, True),
        entry("free", 0.4, 0, True),
        entry("beaten", 0.5, 0.01, False),
        entry("cheap", 0.7, 0.00001, True),
    ]
    plot = cost_plot(entries, width, 320)
    dear, free, beaten, cheap = plot.points
    left, _, right, _ = plot.edges
    assert left < free.x < cheap.x < beaten.x < dear.x < right
    assert dear.y < cheap.y < beaten.y < free.y
    corners = [float(number) for number in re.findall(r"[\d.]+", plot.lines[-1].path)]
    assert corners == [free.x, free.y, cheap.x, cheap.y, dear.x, dear.y, right]
    assert plot.x_ticks[0] == (free.x, "Free")


def test_labels_are_left_out_rather_than_piled_up():
    plot = cost_plot(
        [entry(f"model-{number}", 0.8, 0.01, False) for number in range(30)] + [entry("a", 0.9, 0.01, True)],
        700,
        340,
    )
    spots = [(point.label_x, point.label_y) for point in plot.points if point.label]
    assert 1 < len(spots) == len(set(spots)) < 30


def test_a_cases_numbers_are_never_rounded():
    assert [value_text(amount, "estimate") for amount in (1200.0, 1200.5, 0.125)] == [
        "$1,200",
        "$1,200.50",
        "$0.125",
    ]
    assert value_text(1.999, "employment_years") == "1.999"


def test_the_frontier_strikes_through_no_label():
    entries = [entry(f"model-{step}", 0.5 + step / 12, 0.001 * 1.5**step, True) for step in range(5)]
    plot = cost_plot([*entries, entry("dear", 0.6, 1, False), entry("beaten", 0.58, 0.0016, False)], 700, 340)
    line = [(point.x, point.y) for point in plot.points[:5]] + [(plot.edges[2], plot.points[4].y)]
    labelled = [point for point in plot.points if point.label]
    assert len(labelled) >= 6
    for point in labelled:
        width = 6.5 * len(point.label) * (1 if point.anchor == "start" else -1)
        (left, right), top = sorted((point.label_x, point.label_x + width)), point.label_y - 10
        for (x, y), (next_x, next_y) in pairwise(line):
            assert not (x < right and left < next_x and top < y < point.label_y), point.label
            assert not (left < next_x < right and next_y < point.label_y and top < y), point.label


@pytest.mark.parametrize(("baseline", "is_fitted"), [(0.2, False), (0.9, True)])
def test_a_weak_baseline_does_not_squeeze_the_models_intervals(baseline, is_fitted):
    rows = [entry("a", 0.95, 0, True), entry("b", 0.93, 0, True), entry("naive", baseline, 0, None)]
    for rank, row in enumerate(rows, 1):
        row.rank, row.source = rank, "baseline" if row.model == "naive" else "endpoint"
    drawn = board_axis(rows)
    assert (drawn.low < baseline) == is_fitted and drawn.share(0.98) - drawn.share(0.92) > 0.25
