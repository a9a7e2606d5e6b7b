"""Numbers, times and names as people read them. A dash stands for unknown, which is not zero."""

import math
from datetime import datetime, timedelta
from typing import Protocol

UNKNOWN = "-"


def score(value: float | None) -> str:
    """Only a perfect score reads 1.000."""
    return UNKNOWN if value is None else f"{min(value, 0.999) if value < 1 - 1e-9 else value:.3f}"


def interval(bounds: tuple[float, float] | None) -> str:
    return UNKNOWN if bounds is None else f"{bounds[0]:.3f}-{bounds[1]:.3f}"


def rank(place: int | None, bounds: tuple[int, int] | None) -> str:
    return (
        f"{place} ({bounds[0]}-{bounds[1]})" if bounds and bounds[0] != bounds[1] else str(place or UNKNOWN)
    )


def percent(share: float | None) -> str:
    """A share is never rounded up to 100% or down to 0%."""
    return UNKNOWN if share is None else f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def fine_percent(share: float | None) -> str:
    """To a tenth of a point, and never rounded up to 100% or down to 0%."""
    return UNKNOWN if share is None else f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"


def exact_percent(share: float) -> str:
    """For a figure that someone chose."""
    return f"{100 * share:g}%"


def percent_at_most(bound: float) -> str:
    """An upper bound is rounded up, so that it stays one."""
    steps = 100 if bound < 0.1 else 10
    return f"{math.ceil(round(100 * steps * bound, 6)) / steps:g}%"


def points(gap: float) -> str:
    """A difference of two shares, in percentage points."""
    return f"{100 * gap:+.1f}" if round(100 * gap, 1) else "0.0"


def exact_points(gap: float) -> str:
    """For a difference that someone chose."""
    return f"{100 * gap:g} point{'' if f'{100 * gap:g}' == '1' else 's'}"


def points_interval(bounds: tuple[float, float]) -> str:
    return f"{points(bounds[0])} to {points(bounds[1])}"


def points_at_most(bound: float) -> str:
    """An upper bound is rounded up, so that it stays one."""
    return f"{math.ceil(round(1000 * bound, 6)) / 10:g} points"


def signed_dollars(usd: float | None) -> str:
    return UNKNOWN if usd is None else f"{'-' if usd < 0 else '+' if usd else ''}{harm(abs(usd), '_usd')}"


def dollars(usd: float | None) -> str:
    if usd is None:
        return UNKNOWN
    if 0 < usd < 0.0001:
        return "<$0.0001"
    # A call costs a fraction of a cent, but a cap of eight cents reads $0.08.
    return f"${usd:.4f}".removesuffix("00") if 0 < usd < 0.1 else f"${usd:,.2f}"


class _Spending(Protocol):
    cost_usd: float | None
    known_cost_usd: float
    unconfirmed_cost_usd: float | None
    unpriced_calls: int


def spend(usage: _Spending) -> str:
    """What is known of a cost, whether some of it is a worst case, and how many calls it leaves out."""
    bound = "up to " if usage.unconfirmed_cost_usd else ""
    if not usage.unpriced_calls:
        return bound + dollars(usage.cost_usd)
    return f"{bound}{dollars(usage.known_cost_usd)} + {usage.unpriced_calls:,} unpriced"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def moment(when: datetime) -> str:
    return f"{when.astimezone():%Y-%m-%d %H:%M}"


def model_name(name: str, revision: int) -> str:
    return name if revision == 1 else f"{name}@{revision}"


def signed(difference: float) -> str:
    return f"{difference:+.3f}"


def signed_interval(bounds: tuple[float, float]) -> str:
    return f"{signed(bounds[0])} to {signed(bounds[1])}"


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def duration(span: timedelta) -> str:
    seconds = span.total_seconds()
    if seconds < 90:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def milliseconds(amount: float | None) -> str:
    if amount is None:
        return UNKNOWN
    return f"{amount:.0f} ms" if amount < 1000 else duration(timedelta(milliseconds=amount))


def harm(amount: float, name: str) -> str:
    """Dollars if the harm's name ends in `_usd`, else a count."""
    if name.endswith("_usd"):
        return f"${amount:,.0f}" if amount >= 1000 or not amount else dollars(amount)
    return f"{amount:,.3f}".rstrip("0").rstrip(".")


def tally(count: float) -> str:
    """With repeats a count is an average, which is never rounded down to 0."""
    return harm(max(round(count, 1), 0.1) if count else 0, "")


def harm_interval(bounds: tuple[float, float] | None, name: str) -> str:
    if bounds is None:
        return UNKNOWN
    return " to ".join(harm(bound if name.endswith("_usd") else round(bound, 1), name) for bound in bounds)


def signed_harm(amount: float, name: str) -> str:
    return f"{'-' if amount < 0 else '+' if amount else ''}{total_harm(abs(amount), name)}"


def signed_harm_interval(bounds: tuple[float, float] | None, name: str) -> str:
    if bounds is None:
        return UNKNOWN
    return " to ".join(
        signed_harm(each if name.endswith("_usd") else round(each, 1), name) for each in bounds
    )


def critical_errors(total: float | None) -> str:
    return UNKNOWN if total is None else tally(total)


def total_harm(amount: float, name: str) -> str:
    """Writes dollars, or a count as every other averaged count is written."""
    return harm(amount, name) if name.endswith("_usd") else tally(amount)
