"""How often a monitor raises an alarm: `python -m benchmarks.monitor_simulations`.

Simulated months go through the product's own judging. The reference is drawn afresh for each year, at the
steady rate. A test holds a shorter run to the same limit.
"""

from typing import NamedTuple

import numpy as np

from caseboard.monitors.judging import run_tests
from caseboard.monitors.rows import MonthRow
from caseboard.schemas.monitors import MonthSums, Reference

YEARS = 2000


class Setting(NamedTuple):
    reference_cases: int
    monthly_cases: int
    steady_rate: float = 0.02
    rate: float | None = None
    """From the first month on, if it has risen."""
    logs_a_month: int = 1
    """Each is another look at the month so far. The last comes once it is over."""


def first_alarm(setting: Setting, dice: np.random.Generator) -> int | None:
    """Gives the month, from 1 to 12. An alarm counts even if the rest of its month ends it."""
    errors = int(dice.binomial(setting.reference_cases, setting.steady_rate))
    reference, months = Reference(units=setting.reference_cases, wrong_units=errors), []
    for month in range(1, 13):
        months.append(MonthRow(f"2026-{month:02}", sums := MonthSums()))
        for log in range(1, setting.logs_a_month + 1):
            cases = setting.monthly_cases // setting.logs_a_month
            sums.units += cases
            sums.wrong_units += int(dice.binomial(cases, setting.rate or setting.steady_rate))
            present = "2027-01" if log == setting.logs_a_month else months[-1].month
            if run_tests(months[-1], months, reference, present).alarms:
                return month
    return None


def alarm_shares(setting: Setting, years: int = YEARS) -> tuple[float, float]:
    """Gives the share of years with an alarm in the first month, and with one at all."""
    dice = np.random.default_rng(0)
    firsts = [first_alarm(setting, dice) for _ in range(years)]
    return firsts.count(1) / years, 1 - firsts.count(None) / years


STEADY = [
    *(Setting(1000, cases, logs_a_month=logs) for cases in (200, 1000) for logs in (1, 4, 20)),
    Setting(200, 5000),
    Setting(20_000, 200),
    # Large counts leave the exact test least room, so it is nearest its limit there.
    *(Setting(20_000, 2000, 0.10, logs_a_month=logs) for logs in (1, 4, 20)),
]
RISEN = [Setting(1000, cases, rate=rate) for rate in (0.04, 0.06, 0.11) for cases in (200, 1000)]

if __name__ == "__main__":
    print(
        "| Reference | Cases a month | Logs a month | True rate | Alarm in the first month | Within a year |"
    )
    print("|---|---|---|---|---|---|")
    for each in (*STEADY, *RISEN):
        first, year = alarm_shares(each)
        print(
            f"| {each.reference_cases:,} at {each.steady_rate:.0%} | {each.monthly_cases:,} | "
            f"{each.logs_a_month} "
            f"| {each.rate or each.steady_rate:.0%} | {first:.1%} | {year:.1%} |",
            flush=True,
        )
