"""Which model a board points to: the highest score, and score against cost."""

from collections.abc import Iterator, Sequence

from caseboard import formats
from caseboard.schemas.leaderboards import Entry, Leaderboard
from caseboard.views.blocks import Block, Chart, Column, Note, Table, card, names
from caseboard.views.board import score_axis
from caseboard.views.caveats import cases_that_differ
from caseboard.views.plots import SIZES, Plot, Stroke
from caseboard.views.text import Span, Text, interval
from caseboard.views.wording import COSTED_EPISODES, label, unit_cost

_NAMED = 4


def highlights(board: Leaderboard) -> Iterator[Block]:
    # Baselines may know the rules, and do not count.
    models = [entry for entry in board.entries if entry.rank and entry.source != "baseline"]
    if not models:
        return
    best, leaders = models[0], [entry for entry in models if entry.rank == models[0].rank]
    tiles: dict[str, tuple[str, Text]] = {}
    if len(leaders) > 1:
        more = f" and {len(leaders) - _NAMED} more" if leaders[_NAMED:] else ""
        tied = f"{', '.join(map(label, leaders[:_NAMED]))}{more}, each at {formats.score(best.score)}"
        warnings = " ".join(f"{label(each)}: {said}" for each in leaders if (said := _caveats(each)))
        tiles["Highest-scoring models"] = f"{len(leaders)} tied", [tied, _warning(warnings)]
    else:
        tiles["Highest-scoring model"] = _tile(best, f"solving {formats.percent(best.solved)} of cases")
    episodes = formats.count(sum(entry.episodes for entry in board.entries), "graded episode")
    ranked = formats.count(sum(bool(entry.rank) for entry in board.entries), "ranked row")
    tiles["Evidence"] = cases_that_differ(board.cases, board.distinct_cases), f"{episodes}, {ranked}"
    figures, details = zip(*tiles.values(), strict=True)
    yield Table(
        [names("", list(tiles)), Column("Is", figures, "words"), Column("", details, "words", under="Is")],
        "tiles",
    )


def _tile(entry: Entry, detail: str) -> tuple[str, Text]:
    bounds = interval(entry.picked_interval or entry.interval)
    picked = f", allowing for a pick among {entry.picked_from:,}" * (entry.picked_from > 1)
    warning = _warning(_caveats(entry))
    return label(entry), [f"{formats.score(entry.score)} (", bounds, f"{picked}), {detail}", warning]


def _warning(said: str) -> Text:
    return [". ", Span(said, "danger", strong=True)] if said else ""


def _caveats(entry: Entry) -> str:
    """Says what a reader must know before acting on a tile. The board's notes give the details."""
    said = []
    if entry.findings:
        first, more = entry.findings[0], len(entry.findings) - 1
        which = "A probe" if first.speaks else "A probe of another version or task"
        said.append(f"{which} found: {first.name}{f', and {more:,} more' * bool(more)}.")
    if entry.critical_errors:
        said.append("It made critical errors.")
    if entry.served_since:
        said.append(f"Its provider now serves another model, {entry.served_since.name}.")
    if len(entry.served) > 1:
        said.append(f"Its results mix {len(entry.served)} served models.")
    if entry.source == "self_reported":
        said.append("Its answers were supplied.")
    return " ".join(said)


def cost_chart(board: Leaderboard) -> Iterator[Block]:
    priced = [entry for entry in board.entries if entry.on_frontier is not None]
    if not priced:
        yield card("Score against cost", Note("The plot appears once a ranked model has a price.", "quiet"))
        return
    plots = {name: cost_plot(priced, *size) for name, size in SIZES.items()}
    legend = "The line is the best score that each price buys. Bars are 95% intervals."
    yield card(
        "Score against cost", Chart(plots, "Score against cost.", legend, ("On the frontier", "Behind it"))
    )


def cost_plot(priced: Sequence[Entry], width: int, height: int) -> Plot:
    plot = Plot(width, height, score_axis(priced), "{:.2f}", "Cost of 1,000 episodes (log scale)")
    _, _, right, bottom = plot.edges
    costs = [(entry.cost_per_episode_usd or 0) * COSTED_EPISODES for entry in priced]
    x_of = plot.cost_axis(costs)
    for entry, cost in zip(priced, costs, strict=True):
        title = f"{label(entry)}: {formats.score(entry.score)} at {unit_cost(entry)}"
        plot.add_point(x_of(cost), entry.score or 0, entry.interval, title, filled=bool(entry.on_frontier))
    best = sorted((point.x, point.y) for point in plot.points if point.filled)
    # With its rows filtered, a board may have none of the frontier's left.
    if best:
        steps = f"M{best[0][0]} {best[0][1]}" + "".join(f"H{x}V{y}" for x, y in best[1:]) + f"H{right}"
        plot.lines = [Stroke("beaten", f"{steps}V{bottom}H{best[0][0]}Z"), Stroke("frontier", steps)]
        best.append((right, best[-1][1]))
    plot.place_labels(list(map(label, priced)), best)
    return plot
