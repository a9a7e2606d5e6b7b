"""Sets each month against the reference. It reads only the months' sums."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from msgspec.structs import asdict, replace

from caseboard.monitors.rows import MonitorRow, MonthRow, month_of
from caseboard.schemas.monitors import (
    AlarmCause,
    Doubt,
    Monitor,
    Month,
    MonthStatus,
    MonthSums,
    Pooled,
    Reference,
)
from caseboard.stats.error_bounds import exact_interval
from caseboard.stats.estimate import ALPHA
from caseboard.stats.rises import (
    ALARM_LEVEL,
    EARLY_LEVEL,
    POOLED_MONTHS,
    Count,
    detectable_rate,
    pooled,
    rise_p_value,
)

LEAST_SEEN_RISE = 0.10
"""A month that could miss a rise of ten points has too few cases to be called free of one."""
_UNGRADED_SLACK = 0.05


class Tests(NamedTuple):
    level: float
    p_value: float | None
    pooled: Pooled | None
    alarms: list[AlarmCause]


def judge_monitor(row: MonitorRow, stored: Sequence[MonthRow], today: date) -> Monitor:
    """`stored` is oldest first."""
    reference = row.reference
    base_month = next((each.sums for each in stored if each.month == reference.month), MonthSums())
    if reference.month:
        reference = replace(reference, units=base_month.units, wrong_units=base_month.wrong_units)
    # By the latest log and not the clock, so that no alarm begins without its webhook.
    present = month_of(row.logs[-1].at.date())
    months = [_judge(each, stored, reference, base_month, present) for each in stored]
    known, latest = {each.month for each in months}, months[-1]
    return Monitor(
        **{name: getattr(row, name) for name in ("id", "name", "created_at", "checks", "terms", "mapping")},
        task_id=row.tasks[-1].id,
        status=latest.status,
        latest_month=latest.month,
        is_stale=_number(month_of(today)) - _number(latest.month) > 1,
        alarm_months=[each.month for each in months if each.alarms],
        as_of=today,
        months=months,
        missing_months=[name for name in months_from(months[0].month, latest.month) if name not in known],
        reference=reference,
        kept_days=row.kept_days,
        logs=row.logs,
        changes=row.changes,
    )


def months_from(first: str, last: str) -> list[str]:
    return list(map(_name, range(_number(first), _number(last) + 1)))


def run_tests(row: MonthRow, stored: Sequence[MonthRow], reference: Reference, present: str) -> Tests:
    """Tests one of the `stored` months alone, and with the two before it. The `present` month is not over."""
    base, level = (
        Count(reference.wrong_units, reference.units),
        ALARM_LEVEL if row.month < present else EARLY_LEVEL,
    )
    first = _name(_number(row.month) - POOLED_MONTHS + 1)
    counted = (each for each in stored if first <= each.month <= row.month and each.month != reference.month)
    tested = {each.month: _count(each.sums) for each in counted if each.sums.units and base.cases}
    p_value = rise_p_value(tested[row.month], base) if row.month in tested else None
    together = None
    if len(tested) > 1 and row.month != reference.month:
        whole = pooled(list(tested.values()))
        together = Pooled(list(tested), whole.cases, whole.errors, rise_p_value(whole, base))
    alarms: dict[AlarmCause, object] = {
        "critical": row.sums.critical,
        "month": p_value is not None and p_value <= level,
        "pooled": together and together.p_value <= level,
    }
    return Tests(level, p_value, together, [cause for cause, holds in alarms.items() if holds])


def _judge(
    row: MonthRow, stored: Sequence[MonthRow], reference: Reference, base_month: MonthSums, present: str
) -> Month:
    sums, seen, base = row.sums, _count(row.sums), Count(reference.wrong_units, reference.units)
    level, p_value, together, alarms = run_tests(row, stored, reference, present)
    detectable = None if p_value is None else detectable_rate(seen.cases, base, level)
    checks, base_checks = (Count(each.random_errors, each.random_checks) for each in (sums, base_month))
    is_tested = p_value is not None
    doubts: dict[Doubt, object] = {
        "no_estimate": not seen.cases,
        "no_reference": not base.cases,
        "too_few": p_value is not None and (detectable is None or detectable > base.rate + LEAST_SEEN_RISE),
        "higher": p_value is not None and p_value <= ALPHA,
        "higher_pooled": together and together.p_value <= ALPHA and (p_value or 1) > ALPHA,
        # Among many cases that the rules pass, the errors that a sample finds would hardly show.
        "higher_in_checks": is_tested
        and 0 < checks.cases < seen.cases
        and rise_p_value(checks, base_checks if base_checks.cases else base) <= ALPHA,
        "skipped": sums.skipped,
        "set_aside": _hides_a_rise(sums, base) if p_value is not None and p_value > ALPHA else False,
        "fewer_answers": is_tested and _grades_less(sums, base_month),
    }
    status: MonthStatus = "inconclusive" if any(doubts.values()) else "no_rise"
    return Month(
        **asdict(sums),
        month=row.month,
        is_over=row.month < present,
        status="alarm" if alarms else "reference" if row.month == reference.month else status,
        alarms=alarms,
        doubts=[doubt for doubt, holds in doubts.items() if holds],
        error_rate=seen.rate if seen.cases else None,
        interval=exact_interval(*seen) if seen.cases else None,
        p_value=p_value,
        pooled=together,
        detectable_rate=detectable,
        alarmed_at=row.alarmed_at,
        expired=row.expired,
    )


def _hides_a_rise(sums: MonthSums, base: Count) -> bool:
    """Tells whether the month would look higher with the errors that were erased or came in later rows."""
    errors = sums.wrong_units + sums.erased_errors + sums.changed_to_error
    return rise_p_value(Count(errors, max(errors, sums.units + sums.erased_errors)), base) <= ALPHA


def _grades_less(sums: MonthSums, reference: MonthSums) -> bool:
    """Tells whether some answer went ungraded in clearly more of its cases than of the reference's."""

    def ungraded(own: MonthSums) -> dict[str, float]:
        return {
            each.name: each.graded / own.graded
            for each in own.tallies
            if each.kind == "ungraded" and each.graded
        }

    usual = ungraded(reference)
    return any(share > usual.get(name, 0) + _UNGRADED_SLACK for name, share in ungraded(sums).items())


def _count(sums: MonthSums) -> Count:
    return Count(sums.wrong_units, sums.units)


def _number(month: str) -> int:
    return 12 * int(month[:4]) + int(month[5:]) - 1


def _name(number: int) -> str:
    return f"{number // 12:04}-{number % 12 + 1:02}"
