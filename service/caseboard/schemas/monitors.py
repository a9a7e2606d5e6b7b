"""A live system's cases, month by month. A month is written as 2026-09."""

from datetime import date, datetime
from typing import Annotated, Literal
from uuid import UUID

from msgspec import Meta, Struct

from caseboard.schemas.datasets import SkippedCase
from caseboard.schemas.reviews import ReviewItem

MONTH_PATTERN = r"[0-9]{4}-(0[1-9]|1[0-2])"
MonthName = Annotated[str, Meta(pattern=rf"^{MONTH_PATTERN}$", max_length=7, examples=["2026-09"])]
Checks = Literal["random", "chosen"]
"""How the cases that a person checked were picked."""
MonthStatus = Literal["alarm", "no_rise", "inconclusive", "reference"]
AlarmCause = Literal["critical", "month", "pooled"]
Doubt = Literal[
    "no_estimate",
    "no_reference",
    "too_few",
    "higher",
    "higher_pooled",
    "higher_in_checks",
    "skipped",
    "set_aside",
    "fewer_answers",
]


class Tally(Struct, frozen=True):
    """The cases of a month that have something in common."""

    kind: Literal["cause", "field", "group", "answer", "tag", "ungraded", "task"]
    name: str
    cases: int
    graded: int
    errors: int
    dollars: float


class MonthSums(Struct, kw_only=True):
    cases: int = 0
    graded: int = 0
    errors: int = 0
    critical: int = 0
    """The cases with a critical error, erased ones included."""
    too_much_usd: float = 0
    too_little_usd: float = 0
    units: int = 0
    """What the error rate rests on: the cases that rules graded, or else the random checks."""
    wrong_units: int = 0
    copies: int = 0
    """Cases with the same day and inputs as another. Each counts, since each id is taken for a customer."""
    random_checks: int = 0
    chosen_checks: int = 0
    """Rulings in the review queue are among them."""
    unstated_checks: int = 0
    checked_errors: int = 0
    random_errors: int = 0
    cleared: int = 0
    """Cases that are not errors only because of a check, a ruling or a row that replaced theirs."""
    changed: int = 0
    """Cases that came again with another date, other inputs or another live answer, in or from this month."""
    changed_to_error: int = 0
    """Those whose first row stands and is right, and whose later one is an error."""
    skipped: int = 0
    """Bad rows that were left out, and have not been sent again in order."""
    erased: int = 0
    erased_errors: int = 0
    disputes: int = 0
    """Cases that wait in the review queue."""
    tallies: list[Tally] = []
    """Of each kind, the 200 with most errors."""


class Pooled(Struct, frozen=True):
    months: list[str]
    units: int
    wrong_units: int
    p_value: float


class Month(MonthSums, kw_only=True):
    month: str
    is_over: bool
    """Whether a log has come since its end."""
    status: MonthStatus
    """`no_rise` says only that no rise was found: see `detectable_rate`."""
    alarms: list[AlarmCause]
    doubts: list[Doubt]
    """Why it cannot be `no_rise`."""
    error_rate: float | None
    interval: tuple[float, float] | None
    """Exact, at 95%."""
    p_value: float | None
    """Of Fisher's one-sided test. An alarm takes 0.05 / 24, or 0.05 / 480 until the month is over."""
    pooled: Pooled | None
    """It and the two months before it, less the reference month."""
    detectable_rate: float | None
    """The true rate at which a month of this size raises an alarm four times in five."""
    alarmed_at: datetime | None
    """When it was first in alarm. It may no longer be."""
    expired: bool
    """Whether its cases have been deleted, so that its figures can no longer change."""


class Reference(Struct, kw_only=True):
    """One of the monitor's months, or an evaluation's counts as they were when it was named."""

    month: str | None = None
    evaluation_id: UUID | None = None
    model: str | None = None
    task_id: str | None = None
    served: list[str] = []
    answered_at: datetime | None = None
    units: int = 0
    wrong_units: int = 0
    notes: list[str] = []
    """What limits the evaluation."""


class MonitorTerms(Struct, kw_only=True):
    """What the task says of its answers."""

    has_rules: bool
    without_rule: list[str]
    """The answers that only a check can grade."""
    has_dollars: bool
    has_critical: bool
    phrases: dict[str, str]
    """What each cause and tag means."""


class LogCounts(Struct, kw_only=True):
    """What one file did."""

    at: datetime
    by: str
    rows: int = 0
    """Its cases, bad ones included."""
    new: int = 0
    checks: int = 0
    """Checks that are new, or that differ from an earlier one or in how they were picked."""
    changed: int = 0
    replaced: int = 0
    cleared: int = 0
    """Cases that were errors before it, and no longer are."""
    skipped: int = 0
    not_kept: int = 0
    """Cases that were erased, or whose month has expired."""


class SettingChange(Struct, frozen=True):
    at: datetime
    by: str
    text: str


class MonitorSummary(Struct, kw_only=True):
    id: UUID
    name: str
    task_id: str
    """The version that grades new cases."""
    status: MonthStatus
    """That of the latest month."""
    latest_month: str
    is_stale: bool
    """Whether a whole month has passed since the latest."""
    alarm_months: list[str]
    created_at: datetime


class Monitor(MonitorSummary, kw_only=True):
    as_of: date
    months: list[Month]
    """Oldest first."""
    missing_months: list[str]
    reference: Reference
    checks: Checks | None
    """What a log's checks are taken to be, unless it says otherwise."""
    terms: MonitorTerms
    mapping: str | None
    kept_days: int | None
    logs: list[LogCounts]
    """The latest 100 files that changed anything."""
    changes: list[SettingChange]
    """The latest 100 changes of version, mapping, reference or kind of checks."""


class AddedLog(Struct, kw_only=True):
    log: LogCounts
    new_alarms: list[str]
    """The months that this file put in alarm for the first time."""
    skipped: list[SkippedCase]
    """The first 1,000."""
    ignored_columns: list[str]
    notes: list[str]
    monitor: Monitor


class MonitorChange(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    reference: Annotated[str, Meta(min_length=1, max_length=300, examples=["2026-09"])] | None = None
    """One of its months, `EVALUATION` or `EVALUATION:MODEL`."""
    checks: Checks | None = None
    """It holds for the checks of which nothing was stated, and for later ones."""


class Alarm(Struct, kw_only=True):
    """The data of a `monitor.alarm` event."""

    monitor_id: UUID
    monitor: str
    task_id: str
    reason: str
    reference: Reference
    month: Month
    """Without its tallies."""


class NewMonitorMemo(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    from_month: MonthName | None = None
    """Default: the first."""
    to_month: MonthName | None = None
    """Default: the latest."""
    title: Annotated[str, Meta(min_length=1, max_length=120)] | None = None


class MonitorReview(Struct, kw_only=True):
    """Cases with no check, on which the live answer and the rules differ."""

    monitor: str
    waiting: int
    items: list[ReviewItem]
    """The 200 with most dollars, and then the latest 200 rulings."""


class MonitorErasure(Struct, kw_only=True):
    monitor: str
    case_id: str
    month: str
