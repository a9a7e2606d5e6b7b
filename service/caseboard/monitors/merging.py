"""Sets a log's cases against those that a monitor has. An id's first row stands, and checks are added."""

from collections.abc import Mapping, Sequence
from uuid import UUID

from msgspec import Struct
from msgspec.structs import replace

from caseboard.files.problems import Problems, quote
from caseboard.monitors.grading import Grader
from caseboard.monitors.reading import Arrival, BadRow, LateCheck
from caseboard.monitors.rows import CaseRow, Logged, Pin, Values, key_of, key_set_aside
from caseboard.schemas.datasets import SkippedCase
from caseboard.schemas.monitors import Checks, LogCounts
from caseboard.tasks import BadCase, Json


class LogOptions(Struct, frozen=True, kw_only=True):
    task: str | None = None
    reference: str | None = None
    checks: Checks | None = None
    skip_bad_rows: bool = False
    replace: bool = False
    """Whether a later row takes the place of the first."""


class Merger(Struct, kw_only=True):
    """It runs tasks' code, so call `merge` in a thread, outside any transaction."""

    graders: Mapping[Pin, Grader]
    options: LogOptions
    usual_checks: Checks | None
    last_month: str
    """Where a bad row with no date is counted."""
    expired_months: set[str]
    counts: LogCounts
    months: set[str] = set()
    """Those whose sums have changed."""
    problems: Problems
    skipped: list[SkippedCase] = []

    def merge(self, arrivals: Sequence[Arrival], stored: Mapping[UUID, CaseRow]) -> list[CaseRow]:
        """Gives the rows to write."""
        rows: dict[UUID, CaseRow] = {}
        for arrival in arrivals:
            old = stored.get(key := key_of_arrival(arrival))
            self.counts.rows += 1
            month = arrival.month if isinstance(arrival, CaseRow | BadRow) and not old else None
            if (
                month in self.expired_months
                or (old and old.case_id is None)
                or (new := self._merged(arrival, old)).month in self.expired_months
            ):
                self.counts.not_kept += 1
            elif new != old:
                rows[key] = new
                self.months |= {new.month, (old or new).month}
                self.counts.cleared += bool(old and old.wrong and not new.wrong)
            if (trace := self._trace(arrival, stored)) and trace != stored.get(trace.key):
                rows[trace.key] = trace
                self.months.add(trace.month)
        return list(rows.values())

    def _trace(self, arrival: Arrival, stored: Mapping[UUID, CaseRow]) -> CaseRow | None:
        """A month must show the rows that it lost to another, where their ids came first."""
        if not (isinstance(arrival, CaseRow) and (key := key_of_trace(arrival, stored))):
            return None
        if arrival.month in self.expired_months or (self.options.replace and key not in stored):
            return None
        earlier, is_lost = stored.get(key), not self.options.replace
        return CaseRow(
            key=key,
            revision=earlier.revision if earlier else None,
            month=arrival.month,
            case_id="",
            changed=is_lost,
            changed_to_error=is_lost and arrival.wrong,
        )

    def _merged(self, arrival: Arrival, old: CaseRow | None) -> CaseRow:
        if isinstance(arrival, BadRow):
            return self._skipped(arrival.case_id, arrival.month, old)
        if isinstance(arrival, LateCheck):
            return self._late(arrival, old)
        new = arrival.logged
        assert new
        if not (old and old.logged):
            self.counts.new += 1
            self.counts.checks += bool(new.check)
            return replace(arrival, revision=old and old.revision, drawn=self._drawn(new.check))
        is_changed = _differ(_facts(old.logged), _facts(new))
        row = replace(old, changed=old.changed or is_changed, skipped=False)
        try:
            if self.options.replace:
                return self._replaced(row, arrival)
            self.counts.changed += is_changed
            row = self._checked(row, new.check, new.groups | old.logged.groups)
            assert row.logged
            check = row.logged.check
            if (
                not is_changed
                and (answered := _joined(row.logged.answered, new.answered)) != row.logged.answered
            ):
                # The earlier log lacked the column of some answer.
                row = self.graders[row.logged.task].regraded(
                    replace(row, logged=replace(row.logged, answered=answered))
                )
            elif is_changed and arrival.month == old.month:
                later = self.graders[new.task].grade(row.key, replace(new, check=check))
                row.changed_to_error |= later.wrong
        except BadCase as error:
            return self._refused(arrival.case_id or "", 1, f"With its earlier row and check: {error}", old)
        return row

    def _late(self, late: LateCheck, old: CaseRow | None) -> CaseRow:
        if not (old and old.logged):
            expired = ", or its month has expired" * bool(self.expired_months)
            return self._refused(
                late.case_id, late.row, f"No log has had this case{expired}. Add its log first.", old
            )
        grader, check = self.graders[old.logged.task], late.check
        if check and grader.task.columns.line_answers and not grader.task.columns.answers:
            check = {list(old.logged.fields)[-1]: check[""]}
        try:
            return self._checked(replace(old, skipped=old.skipped and not check), check, old.logged.groups)
        except BadCase as error:
            return self._refused(late.case_id, late.row, str(error), old)

    def _checked(self, row: CaseRow, check: Values, groups: dict[str, str]) -> CaseRow:
        """A check that only adds to an earlier one is joined to it, and any other takes its place."""
        logged, drawn = row.logged, row.drawn
        assert logged
        joined = check if _differ(logged.check, check) else _joined(logged.check, check)
        if check and (not logged.check or self.options.replace):
            row.drawn = self._drawn(check)
        elif check and row.drawn != "random":
            # A case that was drawn at random stays in the sample, whoever else picks it.
            row.drawn = self.options.checks or row.drawn
        self.counts.checks += (joined, row.drawn) != (logged.check, drawn)
        if (joined, groups) == (logged.check, logged.groups):
            return row
        checked = replace(row, logged=replace(logged, check=joined, groups=groups))
        return self.graders[logged.task].regraded(checked)

    def _replaced(self, row: CaseRow, arrival: CaseRow) -> CaseRow:
        old, new = row.logged, arrival.logged
        assert old and new
        if (logged := replace(new, check=old.check)) != old:
            rulings = row.rulings if (old.task, old.fields) == (new.task, new.fields) else []
            row = replace(row, logged=logged, month=arrival.month, rulings=rulings, changed_to_error=False)
            row = self.graders[new.task].regraded(row)
            self.counts.replaced += 1
        return self._checked(row, new.check, new.groups)

    def _drawn(self, check: Values) -> Checks | None:
        return (self.options.checks or self.usual_checks) if check else None

    def _refused(self, case_id: str, row: int, cause: str, old: CaseRow | None) -> CaseRow:
        if self.options.skip_bad_rows:
            self.skipped.append(SkippedCase(row, case_id, None, cause))
        else:
            self.problems.add(row, None, f"{quote(case_id)}: {cause}")
        return self._skipped(case_id, None, old)

    def _skipped(self, case_id: str, month: str | None, old: CaseRow | None) -> CaseRow:
        """The bad row of a known case may have held a check, so it counts too."""
        self.counts.skipped += 1
        row = old or CaseRow(key=key_of(case_id), month=month or self.last_month, case_id=case_id)
        return replace(row, skipped=True)


def key_of_arrival(arrival: Arrival) -> UUID:
    return arrival.key if isinstance(arrival, CaseRow) else key_of(arrival.case_id)


def key_of_trace(arrival: Arrival, stored: Mapping[UUID, CaseRow]) -> UUID | None:
    """None unless the arrival is a case that is stored under another month."""
    if (
        isinstance(arrival, CaseRow)
        and (old := stored.get(arrival.key))
        and old.logged
        and old.month != arrival.month
    ):
        return key_set_aside(arrival.key, arrival.month)
    return None


def _facts(logged: Logged) -> dict[str, Json]:
    return {
        "day": logged.day,
        "lines": sorted(logged.fields),
        "fields": logged.fields,
        "live": logged.answered,
    }


def _differ(one: Json, other: Json) -> bool:
    """Compares only what both have, since a later mapping or version may read more."""
    if isinstance(one, dict) and isinstance(other, dict):
        return any(_differ(value, other[name]) for name, value in one.items() if name in other)
    if isinstance(one, list) and isinstance(other, list) and all(type(each) is str for each in one + other):
        return set(one) != set(other)
    return bool(one != other)


def _joined(earlier: Values, later: Values) -> Values:
    return {id_: later.get(id_, {}) | earlier.get(id_, {}) for id_ in earlier | later}
