"""Reads a log and grades its cases, in the process that reads uploads. Nothing here touches the database."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from typing import IO

from msgspec import Struct
from msgspec.structs import asdict, replace

from caseboard.datasets.binding import LINE_ID, RECORDED
from caseboard.datasets.case_reader import CaseReader
from caseboard.datasets.drafts import Draft
from caseboard.datasets.mapping import Mapping, read_mapping
from caseboard.datasets.row_lists import JoinedList
from caseboard.datasets.targets import table_task
from caseboard.errors import Invalid
from caseboard.files.bundles import Bundle
from caseboard.files.headers import MissingColumns, listed
from caseboard.files.places import refuse_mapping
from caseboard.files.problems import BadCell, quote
from caseboard.files.records import label_key
from caseboard.files.spool import write_steadily
from caseboard.files.values import is_blank
from caseboard.monitors.grading import Grader
from caseboard.monitors.log_columns import (
    DATE,
    LIVE,
    LogColumns,
    columns_of_checks,
    columns_of_log,
    has_only_checks,
)
from caseboard.monitors.rows import CaseRow, Logged, Pin, Values, key_of, month_of
from caseboard.schemas.datasets import SkippedCase
from caseboard.suites.catalog import PinnedTask
from caseboard.tasks import BadCase, Entry, Field, Json, TableTask
from caseboard.tasks.tables import to_json

FIRST_DAY = date(2000, 1, 1)
"""Exports write 1900 or 1970 where they have no date."""
_CHUNK_CASES = 1000
_CHUNK_VALUES = 100_000


class LateCheck(Struct, gc=False):
    """A row of a file that has only ids and checks."""

    case_id: str
    row: int
    check: Values


class BadRow(Struct, gc=False):
    case_id: str
    month: str | None


Arrival = CaseRow | LateCheck | BadRow


class LogContents(Struct, kw_only=True):
    """All that is known of a log but its cases."""

    only_checks: bool = False
    months: set[str] = set()
    """Those of its sound cases."""
    skipped: list[SkippedCase] = []
    ignored_columns: list[str] = []
    notes: list[str] = []


class ReadLog(Struct, frozen=True):
    task: PinnedTask
    mapping: str | None
    is_first: bool
    skip_bad_rows: bool
    today: date
    file_id: str
    """It names the bad rows that have no id, so that the same file counts them once."""

    def run(self, file: IO[bytes], output: IO[bytes], decoding: Callable[[str], None]) -> LogContents:
        task, mapping, bundle = table_task(self.task.load()), read_mapping(self.mapping), Bundle(file)
        if self.is_first or not has_only_checks(mapping):
            _require_log_keys(mapping)
            columns = columns_of_log(task, mapping, bundle)
            try:
                return _LogReader(self, task, columns, bundle).write(output)
            except MissingColumns as error:
                if self.is_first or not _has_only_check_columns(columns, error.found):
                    raise
        return _LogReader(self, task, columns_of_checks(task, mapping), bundle).write(output)


def arrivals(output: IO[bytes]) -> Iterator[list[Arrival]]:
    """Reads back what `ReadLog` wrote, a chunk at a time."""
    end = output.seek(0, 2)
    output.seek(0)
    while output.tell() < end:
        yield pickle.load(output)


def _require_log_keys(mapping: Mapping) -> None:
    if mapping and not any(section == "answered" for section, _ in mapping.sources):
        message = (
            "A log's mapping needs `answered`, which names the columns of the live system's answers as "
            "`recorded` names those of a person's checks. It also needs `id` and `date`."
        )
        raise Invalid(message, code="invalid_mapping")


def _has_only_check_columns(columns: LogColumns, found: Sequence[str]) -> bool:
    """Tells a file of late checks from a log in which a column has changed its name."""
    keys, present = set(map(label_key, found)), set()
    for target in columns.targets:
        source = columns.mapping.sources.get((target.section, target.field.name))
        labels = [source.column or ""] if source else target.column.spellings
        is_own = target.section in ("fields", "recorded") and target.column.name not in (DATE, LINE_ID)
        if is_own and keys.intersection(map(label_key, labels)):
            present.add("live" if target.field.name.startswith(LIVE) else target.section)
    return present == {"recorded"}


class _LogReader:
    def __init__(self, work: ReadLog, task: TableTask, columns: LogColumns, bundle: Bundle) -> None:
        self._work, self._grader, self._declared = work, Grader(task), columns.task.columns
        self._pin = Pin(task.id, task.version)
        self._reader = reader = CaseReader(
            bundle,
            columns.task,
            columns.mapping,
            columns.targets,
            "rules",
            None,
            skip_bad_rows=work.skip_bad_rows,
        )
        # Nothing would remain to show that a month lacks the rows that a filter hid.
        for source in (reader.source, *(rows.source for rows in reader.lists.values())):
            source.skips_hidden_rows = False
        self._contents = LogContents(only_checks=DATE not in reader.source.columns)
        self._answers = [*self._declared.answers, *self._declared.line_answers]
        self._present: set[str] = set()
        """The answers and checks that the file has a column for."""
        self._awaited: dict[str, str] = {}
        for answer in (each for each in self._answers if not each.name.startswith(LIVE)):
            column = reader.source.columns.get(RECORDED + answer.name)
            if column and column.default is not None:
                cause = f"A blank check means that nobody checked, so `{answer.name}` can have no default."
                refuse_mapping(column.line or 1, cause)
            if column and column.in_header and not self._contents.only_checks:
                # Checks come late, so a log may lack all their columns.
                reader.source.columns[column.name] = replace(column, in_header=False)
                self._awaited[answer.name] = column.spellings[0]

    def write(self, output: IO[bytes]) -> LogContents:
        self._reader.gather()
        self._check_columns()
        chunk: list[Arrival] = []
        size = 0
        for arrival, values in self._arrivals():
            chunk.append(arrival)
            size += values
            if len(chunk) == _CHUNK_CASES or size >= _CHUNK_VALUES:
                write_steadily(output, pickle.dumps(chunk))
                chunk, size = [], 0
        write_steadily(output, pickle.dumps(chunk))
        contents, (ignored, notes) = self._contents, self._reader.describe()
        contents.ignored_columns, contents.notes = ignored, contents.notes + notes
        contents.skipped = sorted(self._reader.skipping.listed, key=lambda each: each.row)
        return contents

    def _arrivals(self) -> Iterator[tuple[Arrival, int]]:
        """Yields each with its rough size, in values."""
        reader, sound, bad = self._reader, 0, set[str]()
        for draft, made in reader.cases(self._make_check if self._contents.only_checks else self._make_case):
            if made:
                sound += 1
                yield made, len(repr(made)) // 20
            else:
                bad.add(draft.key.casefold())
                yield BadRow(draft.key, self._month_of(draft)), 1
        reader.close(is_empty=not sound)
        for id_ in reader.skipping.spoilt - bad:
            yield BadRow(id_, None), 1
        for row in reader.skipping.nameless_rows:
            yield BadRow(f"row {row} of log {self._work.file_id}", None), 1

    def _check_columns(self) -> None:
        reader = self._reader
        names = [each.name for each in self._answers]
        self._present = {name for name in names if any(each.has(RECORDED + name) for each in reader.sources)}
        self._present |= {
            name for name in names if (rows := reader.lists.get(RECORDED + name)) and rows.has_rows
        }
        if not reader.entries.drafts:
            return
        if not (self._contents.only_checks or any(name.startswith(LIVE) for name in self._present)):
            wanted = listed([name.replace(LIVE, "answered_") for name in names if name.startswith(LIVE)])
            message = f"The log has no live answer. Name its columns {wanted}, or map them under `answered`."
            raise Invalid(message, code="invalid_file", field="mapping")
        if lacking := [label for name, label in self._awaited.items() if name not in self._present]:
            if len(lacking) < len(self._awaited):
                message = f"The log has some of the checks' columns, and lacks {listed(lacking)}."
                raise Invalid(message, code="invalid_file", field="mapping")
            self._contents.notes.append(f"The log brings no checks, since it lacks {listed(lacking)}.")
        keyed = {each.name for each in self._declared.fields if each.is_compared}
        keyed |= {RECORDED + name for name in names if not name.startswith(LIVE)}
        # The column of a table that stands apart only ties its rows to their case.
        keyed -= {name for name, rows in reader.lists.items() if isinstance(rows, JoinedList)}
        for source in reader.sources:
            live = {label for name, label in source.labels.items() if name.startswith(RECORDED + LIVE)}
            if both := [label for name, label in source.labels.items() if name in keyed and label in live]:
                message = f"{quote(both[0])} is read both as the live answer and as the right one."
                raise Invalid(message, code="invalid_file", field="mapping")

    def _make_check(self, entry: Entry, draft: Draft, _: dict[str, int]) -> Arrival:
        return LateCheck(draft.key, draft.row, self._check(entry))

    def _make_case(self, entry: Entry, draft: Draft, _: dict[str, int]) -> Arrival:
        if is_blank(draft.members[0].cells.get(self._reader.source.id_column)):
            raise BadCase("A log's cases need their ids.", field=self._reader.source.id_column)
        fields = {"": to_json(entry.fields)} | {line.id: to_json(line.fields) for line in entry.lines}
        del fields[""][DATE]
        logged = Logged(
            task=self._pin,
            day=self._checked_day(entry.fields[DATE]),
            fields=fields,
            answered=self._answered(entry),
            check=self._check(entry),
            groups={name: value for name, value in self._reader.groups_of(draft).items() if value},
        )
        key, month = key_of(draft.key), month_of(logged.day)
        graded = self._grader.grade(key, logged)
        self._contents.months.add(month)
        return CaseRow(key=key, month=month, case_id=draft.key, logged=logged, **asdict(graded))

    def _checked_day(self, day: date) -> date:
        # It is tomorrow already in the east.
        if day > self._work.today + timedelta(1):
            raise BadCase(
                f"{day} is in the future. If its day and month are swapped, give a `date_format`.", field=DATE
            )
        if day < FIRST_DAY:
            raise BadCase(f"{day} is before {FIRST_DAY.year}, so it seems to stand for no date.", field=DATE)
        return day

    def _month_of(self, draft: Draft) -> str | None:
        """Finds the month of a case that has a bad row, if its date can be read."""
        source = self._reader.source
        if DATE in source.columns and draft.members:
            with suppress(BadCell, BadCase):
                day = source.columns[DATE].read(draft.members[0].cells.get(DATE), source.notation)
                return month_of(self._checked_day(day))
        return None

    def _holders(self, entry: Entry, *, live: bool) -> Iterator[tuple[str, list[Field], dict[str, Json]]]:
        """Yields the case and each line, with the answers that the file has for it, and its record."""
        declared = self._declared
        holders = [("", declared.answers, entry.recorded)]
        for id_, answers, recorded in holders + [
            (each.id, declared.line_answers, each.recorded) for each in entry.lines
        ]:
            if own := [
                each for each in answers if each.name in self._present and each.name.startswith(LIVE) == live
            ]:
                yield id_, own, recorded

    def _answered(self, entry: Entry) -> Values:
        answered: Values = {}
        for id_, answers, recorded in self._holders(entry, live=True):
            is_needed = not all(each.may_be_blank or each.type in ("set", "line_ids") for each in answers)
            if is_needed and not any(each.name in recorded for each in answers):
                raise BadCase("The live answer is blank.", field=answers[0].name, line=id_ or None)
            answered[id_] = {
                each.name.removeprefix(LIVE): to_json(
                    recorded.get(each.name, [] if each.type in ("set", "line_ids") else None)
                )
                for each in answers
            }
        return answered

    def _check(self, entry: Entry) -> Values:
        check: Values = {}
        for id_, answers, recorded in self._holders(entry, live=False):
            # A table of its own gives no rows for each case that nobody checked.
            if any(
                recorded.get(each.name) if each.type == "table" else each.name in recorded for each in answers
            ):
                check[id_] = {
                    each.name: to_json(recorded.get(each.name))
                    for each in answers
                    if (each.name in recorded or self._means_no_value(each)) and _applies(each, recorded)
                }
        return check

    def _means_no_value(self, answer: Field) -> bool:
        column = self._reader.source.columns.get(RECORDED + answer.name)
        return answer.may_be_blank and not (column and column.ungraded)


def _applies(answer: Field, recorded: dict[str, Json]) -> bool:
    return not answer.only_with or recorded.get(*answer.only_with) == answer.only_with[1]
