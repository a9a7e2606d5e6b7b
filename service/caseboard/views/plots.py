"""Where things go on a chart. A page draws them as SVG."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Literal

from msgspec import Struct

SIZES = {"wide": (1180, 340), "medium": (700, 320), "narrow": (330, 300)}
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 16, 16, 48
_LETTER_WIDTH, _LINE_HEIGHT, _LONGEST_LABEL = 6.8, 15, 26
_Box = tuple[float, float, float, float]


class Axis(Struct, frozen=True):
    low: float
    high: float
    ticks: list[float]

    def share(self, value: float) -> float:
        return min(1, max(0, (value - self.low) / (self.high - self.low)))

    def at(self, value: float) -> str:
        """As a percentage, so that a drawing stretches and its text does not."""
        return f"{3 + 94 * self.share(value):.2f}%"


def axis(values: Iterable[float], most_steps: int = 5) -> Axis:
    """Finds round limits that hold all the values."""
    given = list(values) or [0, 1]
    low, high = min(given), max(given)
    steps = (
        base * 10.0**power for power in range(-2, 3) for base in (1, 2, 2.5, 5) if (base, power) != (2.5, -2)
    )
    for step in steps:
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        if last - first <= most_steps:
            break
    if first == last:
        first, last = (first - 1, last) if first else (0, 1)
    ticks = [round(index * step, 6) for index in range(first, last + 1)]
    return Axis(ticks[0], ticks[-1], ticks)


def axis_around_zero(values: Iterable[float]) -> Axis:
    reach = max(map(abs, values), default=0) or 0.01
    return axis([-reach, reach], 6)


class Point(Struct):
    x: float
    y: float
    bar: tuple[float, float] | None
    filled: bool
    title: str
    label: str = ""
    """Empty where there is no room for one."""
    label_x: float = 0
    label_y: float = 0
    anchor: Literal["start", "end"] = "start"


class Stroke(Struct, frozen=True):
    kind: Literal["beaten", "frontier", "trend best", "trend other", "change", "limit"]
    path: str
    title: str = ""


class Plot(Struct):
    """A frame with a vertical scale. Its maker adds ticks, lines and points, in pixels."""

    width: int
    height: int
    scale: Axis
    tick_format: str
    x_title: str = ""
    x_ticks: list[tuple[float, str]] = []
    lines: list[Stroke] = []
    points: list[Point] = []

    @property
    def edges(self) -> _Box:
        """Left, top, right and bottom."""
        return _LEFT, _TOP, self.width - _RIGHT, self.height - _BOTTOM

    def x(self, share: float) -> float:
        left, _, right, _ = self.edges
        return round(left + (right - left) * share, 1)

    def y(self, value: float) -> float:
        _, top, _, bottom = self.edges
        return round(bottom - (bottom - top) * self.scale.share(value), 1)

    def cost_axis(self, costs: Sequence[float]) -> Callable[[float], float]:
        """Lays dollars out on a logarithmic axis, with a place of its own for 0. Gives the way to an x."""
        left, _, right, _ = self.edges
        powers = [math.log10(cost) for cost in costs if cost] or [0]
        free = min(powers) - 0.8
        span = Axis((free if 0 in costs else min(powers)) - 0.3, max(powers) + 0.3, [])

        def x_of(cost: float) -> float:
            return self.x(span.share(math.log10(cost) if cost else free))

        ticks = _cost_ticks(min(powers) - 0.3, span.high - 0.03, (right - left) / (span.high - span.low))
        self.x_ticks = [(x_of(0), "Free")] * (0 in costs) + [(x_of(cost), _price(cost)) for cost in ticks]
        return x_of

    def add_point(
        self, x: float, value: float, bounds: tuple[float, float] | None, title: str, *, filled: bool
    ) -> Point:
        bar = (self.y(bounds[0]), self.y(bounds[1])) if bounds else None
        self.points.append(Point(x, self.y(value), bar, filled, title))
        return self.points[-1]

    def place_labels(self, labels: Sequence[str], steps: Sequence[tuple[float, float]] = ()) -> None:
        """Gives each point's label the first free spot beside it. Filled points choose first.

        `steps` are the corners of a line to keep clear of, which goes right and then up to the next.
        """
        taken = [(point.x - 6, point.y - 6, point.x + 6, point.y + 6) for point in self.points]
        for (x, y), (next_x, next_y) in pairwise(steps):
            taken += [(x, y - 1, next_x, y + 1), (next_x - 1, next_y, next_x + 1, y)]
        named = [pair for pair in zip(self.points, labels, strict=True) if pair[1]]
        for point, name in sorted(named, key=lambda pair: not pair[0].filled):
            label = name if len(name) <= _LONGEST_LABEL else f"…{name[1 - _LONGEST_LABEL :]}"
            # A stepped line leaves a filled point to the right and reaches it from below.
            spots = [(-1, -9), (1, -11), (1, 12), (-1, 12)] if point.filled else [(1, 0), (-1, 0)]
            for side, drop in (*spots, (1, 14), (-1, 14), (1, -14), (-1, -14), (1, 24), (-1, -24)):
                x, y = point.x + side * 10, point.y + drop
                x1, x2 = sorted((x, x + side * len(label) * _LETTER_WIDTH))
                y1, y2 = y - _LINE_HEIGHT / 2, y + _LINE_HEIGHT / 2
                collides = any(x1 < c and a < x2 and y1 < d and b < y2 for a, b, c, d in taken)
                if x1 >= _LEFT and x2 <= self.width and not collides:
                    taken.append((x1, y1, x2, y2))
                    point.label, point.label_x, point.label_y = label, x, y + 4
                    point.anchor = "start" if side > 0 else "end"
                    break


def path_through(points: Iterable[Point]) -> str:
    return "M" + "L".join(f"{point.x} {point.y}" for point in points)


def _cost_ticks(low: float, high: float, pixels_a_decade: float) -> list[float]:
    bases = (1, 2, 5) if pixels_a_decade > 150 else (1, 3) if pixels_a_decade > 90 else (1,)
    powers = range(math.floor(low), math.ceil(high) + 1, math.ceil(45 / pixels_a_decade))
    return [
        base * 10.0**power for power in powers for base in bases if low <= math.log10(base) + power <= high
    ]


def _price(usd: float) -> str:
    return f"${usd:,.0f}" if usd >= 1 else f"${usd:.{max(2, -math.floor(math.log10(usd)))}f}"
