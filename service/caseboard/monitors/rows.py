"""What is stored of a monitor, of each month and of each case."""

import hashlib
from datetime import date, datetime
from typing import NamedTuple, TypeAlias
from uuid import UUID

from msgspec import Struct

from caseboard.schemas.monitors import Checks, LogCounts, MonitorTerms, MonthSums, Reference, SettingChange
from caseboard.schemas.reviews import Ruling
from caseboard.tasks import Json

Values: TypeAlias = dict[str, dict[str, Json]]
"""A case's own values under "", and each line's under its id. All are plain JSON."""


class Pin(NamedTuple):
    """One version of a task."""

    id: str
    version: int


class MonitorRow(Struct, kw_only=True):
    id: UUID
    name: str
    tasks: list[Pin]
    """Every version that may have graded a case. The last grades new ones."""
    terms: MonitorTerms
    mapping: str | None = None
    checks: Checks | None = None
    reference: Reference
    kept_days: int | None = None
    logs: list[LogCounts] = []
    changes: list[SettingChange] = []
    created_at: datetime


class MonthRow(Struct):
    month: str
    sums: MonthSums
    alarmed_at: datetime | None = None
    expired: bool = False


class Logged(Struct, kw_only=True, omit_defaults=True, gc=False):
    """What the logs say of one case."""

    task: Pin
    day: date
    fields: Values
    answered: Values
    """Every answer that the log has a column for. A blank one is None."""
    check: Values = {}
    groups: dict[str, str] = {}


class Dispute(Struct, gc=False):
    """A value on which the live answer and the rules differ."""

    field: str
    row: str
    rivals: list[Json]
    dollars: float


class CaseRuling(Struct, gc=False):
    dispute: Dispute
    ruling: Ruling


class Graded(Struct, kw_only=True, gc=False):
    by_rules: bool = False
    """Whether rules can grade it, so that it counts towards the rate however it was checked."""
    checked: bool = False
    ruled_on: bool = False
    """Whether a ruling stands as its check."""
    graded: bool = False
    wrong: bool = False
    critical: bool = False
    was_wrong: bool = False
    """Whether the rules or any earlier grade made it an error."""
    too_much: float = 0
    too_little: float = 0
    marks: list[str] = []
    """Each is `KIND:NAME` of a `Tally` that counts it."""
    unit: UUID | None = None
    """The same for the same day and inputs."""
    dispute: Dispute | None = None


class CaseRow(Graded, kw_only=True, gc=False):
    key: UUID
    """A digest of its id. It outlasts an erasure, so that an overlapping log cannot bring the case back."""
    revision: UUID | None = None
    """New at each write. A write is refused unless it names the one that is stored."""
    month: str
    case_id: str | None
    """None once it is erased, and empty on the trace of a row that was set aside for an earlier month's."""
    logged: Logged | None = None
    """None if it is erased, or if only a bad row has come."""
    drawn: Checks | None = None
    """How it came to be checked, if that was stated."""
    rulings: list[CaseRuling] = []
    changed: bool = False
    changed_to_error: bool = False
    skipped: bool = False


def key_of(case_id: str) -> UUID:
    return digest(case_id.strip().casefold().encode())


def key_set_aside(key: UUID, month: str) -> UUID:
    return digest(key.bytes + month.encode())


def digest(data: bytes) -> UUID:
    return UUID(bytes=hashlib.sha256(data).digest()[:16])


def month_of(day: date) -> str:
    return day.isoformat()[:7]
