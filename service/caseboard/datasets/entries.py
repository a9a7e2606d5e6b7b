"""Reads the cases of a task that declares its columns.

Cells are kept as they come and read once the whole file is in, since a later row can show what an
earlier date or number means.
"""

from bisect import bisect
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from caseboard.datasets.binding import ID, LINE_ID, LINES, RECORDED
from caseboard.datasets.blanks import CURES, LIST_CURES, Blanks, ListColumn
from caseboard.datasets.column_checks import Observer
from caseboard.datasets.drafts import Draft, Drafts
from caseboard.datasets.photo_collector import PhotoCollector
from caseboard.datasets.recorded_lines import RecordedLines
from caseboard.datasets.row_lists import JoinedList, RowList, most_lines
from caseboard.files.problems import quote
from caseboard.files.records import Record, Source
from caseboard.files.totals import LineColumns, without_total
from caseboard.schemas.datasets import AnswerKey, Disagreement
from caseboard.tasks import BadCase, Case, Difference, Entry, Field, Json, Line, TableTask
from caseboard.tasks.tables import Values

_NO_RECORD = "The record is the answer key, and this case has none."
_RECORDS = ("no value", "empty list")

Made = TypeVar("Made")
Maker: TypeAlias = Callable[[Entry, Draft, dict[str, int]], Made]
"""Makes something of an entry, given its draft and the row of each line. It may raise `BadCase`."""


class ReadCase(Struct):
    case: Case
    recorded: dict[str, Json] | None = None
    disagreements: list[Disagreement] = []
    without_photos: Case | None = None
    """Set if the case has photos."""


class EntryReader:
    """Give it every record to `read`, and then each of its `drafts` to `finish`."""

    def __init__(
        self,
        task: TableTask,
        key: AnswerKey,
        source: Source,
        lists: Mapping[str, RowList],
        collector: PhotoCollector | None,
    ) -> None:
        self.drafts = Drafts()
        self._task, self._declared, self._key = task, task.columns, key
        self._source, self._lists, self._collector = source, lists, collector
        declared, self._layout = task.columns, task.columns.layout
        self.blanks = Blanks(record_is_key=key == "recorded" and not declared.mixes_keys)
        self._keyed_answers = {answer.name for answer in declared.answers if self.blanks.is_key(answer)}
        self._most_lines = most_lines(task)
        self._attached = [f.name for f in (*declared.fields, *declared.lines) if f.type == "attachments"]
        self._fields = [source.columns[field.name] for field in declared.fields]
        self._listed_lines = lists.get(LINES)
        self._line_source = self._listed_lines.source if self._listed_lines else source
        self._line_fields = [self._line_source.columns[field.name] for field in declared.lines]
        self._has_rows_of_lines = bool(self._line_fields) and not self._listed_lines
        self._line_columns = LineColumns(
            texts=[field.name for field in declared.lines if field.type == "text"],
            amounts=[column.name for column in self._line_fields if column.adds_up],
            particulars=[f.name for f in declared.lines if f.type in ("choice", "yes_no", "date")],
        )
        self._of_lines = {
            RECORDED + answer.name: RecordedLines(RECORDED + answer.name, lists_ids=bool(self._layout))
            for answer in declared.answers
            if answer.type == "line_ids"
        }
        self._observer = Observer(source)
        self._observer.others = [recorded.observe for recorded in self._of_lines.values()]
        self._answer_lists = {
            RECORDED + answer.name: ListColumn(RECORDED + answer.name)
            for answer in declared.answers
            if answer.type in ("set", "line_ids") and not answer.never_empty
        }
        self._observer.others += [column.observe for column in self._answer_lists.values()]
        if self._listed_lines:
            self._listed_lines.observer.others = self._observer.others
        answers = [source.columns[RECORDED + answer.name] for answer in declared.answers]
        apart = self._of_lines.keys() | lists.keys()
        self._of_case = [each for each in (*self._fields, *answers) if each.name not in apart]
        self._case_names = [ID, *(column.name for column in self._fields)]
        self._previous: Draft | None = None
        self._filling: Draft | None = None
        self._has_case_ids: bool | None = None
        self._rows_by_line_id: dict[str, int] = {}
        source.id_column = LINE_ID if self._most_lines == 1 else ID
        source.has_lines = declared.has_line_items and not self._listed_lines

    def read(self, record: Record) -> Draft | None:
        """Adds a record to its draft, and returns that. None if a problem hides which it is."""
        self._observer.observe(record)
        if LINES in record.cells and not self._listed_lines:
            return self._read_object(record)
        if self._layout and self._layout.lines_per_case and not self._listed_lines:
            draft = self._draft_of_line(record, self._layout.lines_per_case)
        else:
            draft = self._draft_of_row(record)
        self._previous = draft
        if draft:
            for rows in self._lists.values():
                rows.take(record, draft)
            draft.add(record, most=self._most_lines)
        return draft

    def _draft_of_row(self, record: Record) -> Draft | None:
        key: str | None = str(record.number)
        # Merged cells and grouped reports give a case's id and fields on its first row alone.
        if self._has_rows_of_lines and self._previous and not any(map(record.has, self._case_names)):
            key = self._previous.key
        elif self._source.columns[ID].required or record.has(ID):
            key = self._id(record, ID)
        elif ID in self._source.labels:
            record.refuse(ID, "A value is required.")
            return None
        return self.drafts.open(record, ID, key, whole=not self._has_rows_of_lines) if key else None

    def _draft_of_line(self, record: Record, lines_per_case: int) -> Draft | None:
        """Lines that stand alone are grouped by their case's id, or else so many at a time."""
        if not record.has(LINE_ID) and not self._source.columns[LINE_ID].required:
            record.cells[LINE_ID] = str(record.number)
        if self._most_lines > 1:
            if self._has_case_ids is None:
                self._has_case_ids = record.has(ID)
            if self._has_case_ids != record.has(ID):
                record.refuse(ID, "Some rows name their case and some do not. Name it on all or on none.")
                return None
            if self._has_case_ids:
                key = self._id(record, ID)
                return self.drafts.open(record, ID, key, whole=False) if key else None
        if not (id := self._id(record, LINE_ID)):
            return None
        if self._most_lines == 1:
            return self.drafts.open(record, LINE_ID, id, whole=True)
        if (first := self._rows_by_line_id.get(id.casefold())) is not None:
            record.refuse(LINE_ID, f"The id {quote(id)} is already used at row {first}.")
            return None
        self._rows_by_line_id[id.casefold()] = record.row
        if self._filling is None or self._filling.size == lines_per_case:
            self._filling = self.drafts.open(record, ID, str(len(self.drafts) + 1), whole=True)
        return self._filling

    def _read_object(self, record: Record) -> Draft | None:
        """Reads a JSON object that holds a whole case, with its lines in a list."""
        self._previous = self._filling = None
        named_by = next((name for name in (ID, LINE_ID) if record.has(name)), None)
        key = self._id(record, named_by) if named_by else str(len(self.drafts) + 1)
        if not key or not (draft := self.drafts.open(record, ID, key, whole=True)):
            return None
        lines = record.children(LINES)
        for answer in self._declared.line_answers:
            if record.has(RECORDED + answer.name):
                record.refuse(
                    RECORDED + answer.name, "This is recorded for each line. Move it into the list."
                )
        draft.add_heading(replace(record, cells=record.cells | {LINES: None}))
        for line in lines:
            self._observer.observe(line)
            draft.add(line, most=self._most_lines)
        return draft

    def _id(self, record: Record, name: str) -> str | None:
        return record.read([record.source.columns[name]]).get(name)

    def finish(self, draft: Draft, make: Maker[Made]) -> Made | None:
        """Makes the case of a draft that has had no problem so far. None if it notes one."""
        source, before = self._source, len(self._source.problems)
        records = [Record(source, member.row, member.cells, member.path) for member in draft.members]
        fields = self._read_case(draft, records)
        lines = self._read_lines(draft, records) if self._line_fields else []
        recorded = self._read_record(draft, records, lines)
        if len(source.problems) > before:
            return None
        entry = Entry(fields, [line for line, _ in lines], recorded, self._key == "recorded")
        try:
            if self._keyed_answers and not self._is_fully_keyed(entry, records[0]):
                return None
            return make(entry, draft, {line.id: record.row for line, record in lines})
        except BadCase as error:
            record = next((record for line, record in lines if line.id == error.line), records[0])
            known = record.source.columns
            is_answer = error.field not in known and f"{RECORDED}{error.field}" in known
            record.refuse(f"{RECORDED}{error.field}" if is_answer else error.field, str(error))
            return None
        except Exception as error:
            cause = f"The task's own code failed on this case, with {type(error).__name__}: {error}"
            raise source.problems.fatal(draft.row, None, cause) from error

    def _read_case(self, draft: Draft, records: list[Record]) -> Values:
        if self._has_rows_of_lines:
            self._merge(draft, records)
        else:
            draft.values |= records[0].read(self._of_case)
        fields = {column.name: draft.values.get(column.name) for column in self._fields}
        self._attach(fields, records[0], draft)
        return fields

    def _merge(self, draft: Draft, records: list[Record]) -> None:
        """A case's rows must agree on its values, but each may name further files."""
        files = [column for column in self._fields if column.name in self._attached]
        agreed = [column for column in self._of_case if column not in files] if files else self._of_case
        for record in records:
            draft.merge(record, agreed)
            for name, named in record.read(files, partial=True).items():
                draft.values[name] = list(dict.fromkeys([*draft.values.get(name, ()), *(named or ())]))
        draft.fill(self._source, self._of_case)
        for column in self._fields:
            if column.required and column.name not in draft.values:
                self._source.refuse(draft.row, column.name, f"The case {quote(draft.key)} needs a value.")

    def _read_lines(self, draft: Draft, records: list[Record]) -> list[tuple[Line, Record]]:
        lines: list[tuple[Line, Record]] = []
        rows: dict[str, int] = {}
        if self._listed_lines:
            listed = self._listed_lines.rows(draft, records) or []
            if self._layout and not listed:
                records[0].refuse(LINES, f"{quote(draft.key)} has no lines.")
            records = listed
        records = without_total(list(filter(self._is_line, records)), self._line_columns)
        _refuse_overlap(draft, records)
        for record in records:
            values = record.read(self._line_fields)
            fields = {column.name: values.get(column.name) for column in self._line_fields}
            self._attach(fields, record, draft)
            id = self._id(record, LINE_ID) or f"L{len(lines)}"
            if id.casefold() in rows:
                cause = f"{quote(draft.key)} already has {quote(id)}, at row {rows[id.casefold()]}."
                record.refuse(LINE_ID, cause)
            rows[id.casefold()] = record.row
            lines.append((Line(id, fields, self._read_line_record(record)), record))
        return lines

    def _is_line(self, record: Record) -> bool:
        # In a task's own layout, every row is a line.
        is_filled = bool(self._layout) or any(record.has(column.name) for column in self._line_fields)
        return is_filled and LINES not in record.cells

    def _read_line_record(self, record: Record) -> Values:
        recorded: Values = {}
        for answer in self._declared.line_answers:
            if (
                answer.only_with
                and recorded.get(answer.only_with[0], answer.only_with[1]) != answer.only_with[1]
            ):
                continue
            column = record.source.columns[RECORDED + answer.name]
            if values := record.read([column]):
                recorded[answer.name] = values[column.name]
            elif self._is_needed(answer):
                record.refuse(column.name, _NO_RECORD)
        return recorded

    def _read_record(self, draft: Draft, records: list[Record], lines: list[tuple[Line, Record]]) -> Values:
        recorded: Values = {}
        for answer in self._declared.answers:
            name = RECORDED + answer.name
            if of_lines := self._of_lines.get(name):
                draft.values |= of_lines.read(draft, records, lines)
            value = (
                self._read_table(answer, draft, records) if name in self._lists else draft.values.get(name)
            )
            if value is not None:
                recorded[answer.name] = value
                if answer.type == "text":
                    self.blanks.see(name, value)
            elif name in self._lists or name not in draft.values:
                recorded |= self._read_blank(answer, records[0], recorded, has_lines=bool(lines))
        return recorded

    def _read_blank(self, answer: Field, record: Record, earlier: Values, *, has_lines: bool) -> Values:
        """A blank that is a fault is left out, since only the task knows whether the answer applies."""
        name = RECORDED + answer.name
        is_list = name in self._answer_lists and self._answer_lists[name].leaves_none_blank
        if (due := answer.never_empty_with) and earlier.get(due[0]) in due[1]:
            is_list = False
        if of_lines := self._of_lines.get(name):
            is_list = (is_list and of_lines.lists_ids) or not has_lines
        meaning = self.blanks.meaning(answer, name, self._source_of(name), is_list=is_list)
        if self._is_needed(answer) and not answer.has_no_rule and meaning not in _RECORDS:
            record.refuse(name, _NO_RECORD)
        return {answer.name: [] if meaning == "empty list" else None} if meaning in _RECORDS else {}

    def _source_of(self, name: str) -> Source:
        return self._line_source if self._line_source.has(name) else self._source

    def _read_table(self, answer: Field, draft: Draft, records: list[Record]) -> list[Values] | None:
        name = RECORDED + answer.name
        table, is_ungraded = self._lists[name], self._source.columns[name].ungraded
        if (rows := table.rows(draft, records)) is None:
            # A table of its own has no way to say that a case has no rows, but to leave the case out.
            return [] if isinstance(table, JoinedList) and not is_ungraded else None
        _refuse_overlap(draft, rows)
        fields = {f"{name}.{field.name}": field for field in answer.columns}
        columns = [table.source.columns[each] for each in fields]
        found = []
        for row in rows:
            values, cells = row.read(columns), dict[str, Json]()
            if not values:
                continue
            for each, field in fields.items():
                if each in values:
                    cells[field.name] = values[each]
                    if field.type == "text":
                        self.blanks.see(each, values[each])
                elif (meaning := self.blanks.meaning(field, each, table.source)) == "no value":
                    cells[field.name] = None
                elif not field.optional and self.blanks.is_key(answer):
                    row.refuse(each, f"`{field.name}` is blank, and it is what tells the rows apart.")
                elif meaning == "fault":
                    row.refuse(each, f"The record is the answer key, and `{field.name}` is blank. {CURES}")
            found.append(cells)
        return found

    def _is_fully_keyed(self, entry: Entry, record: Record) -> bool:
        """Refuses each blank of an answer that applies, unless the mapping says that nobody keyed it in."""
        before = len(self._source.problems)
        for answer in self._task.unrecorded(self._keyed(entry)):
            source = self._source_of(name := RECORDED + answer)
            if answer in self._keyed_answers and source.has(name) and not source.columns[name].ungraded:
                cures = LIST_CURES if name in self._answer_lists else CURES
                record.refuse(name, f"The record is the answer key, and `{answer}` is blank. {cures}")
        if len(self._source.problems) == before and not (entry.recorded or self._declared.has_rules):
            record.refuse(None, _NO_RECORD)
        return len(self._source.problems) == before

    def _keyed(self, entry: Entry) -> Entry:
        """Keeps of the record only what is the key."""
        if self._key != "rules":
            return entry
        kept = {name: value for name, value in entry.recorded.items() if name in self._keyed_answers}
        return replace(entry.without_record(), recorded=kept)

    def _is_needed(self, answer: Field) -> bool:
        return (
            self._key == "recorded" and answer is (self._declared.answers or self._declared.line_answers)[0]
        )

    def _attach(self, fields: Values, record: Record, draft: Draft) -> None:
        for name in self._attached:
            if self._collector and fields.get(name):
                fields[name] = self._collector.collect(fields[name], record, name, draft)

    def make_case(self, entry: Entry, draft: Draft, rows: dict[str, int]) -> ReadCase:
        keyed = self._keyed(entry)
        read = ReadCase(self._task.make_case(keyed), self._task.record_of(entry) or None)
        if draft.photos:
            read.without_photos = without_photos(self._task, keyed)
        if read.recorded:
            read.disagreements = disagreements_of(self._task, entry, draft.key, draft.row, rows)
        return read


def without_photos(task: TableTask, entry: Entry) -> Case:
    columns = task.columns
    attached = {each.name for each in (*columns.fields, *columns.lines) if each.type == "attachments"}

    def detached(fields: Values) -> Values:
        return {name: [] if value and name in attached else value for name, value in fields.items()}

    lines = [replace(line, fields=detached(line.fields)) for line in entry.lines]
    return task.make_case(replace(entry, fields=detached(entry.fields), lines=lines))


def differences_of(task: TableTask, entry: Entry) -> Sequence[Difference]:
    try:
        return list(task.differences(entry)) if task.columns.has_rules else []
    except BadCase:
        # The case was made, so its key is the record, and the rules have nothing to set against it.
        return []


def disagreements_of(
    task: TableTask,
    entry: Entry,
    key: str,
    row: int | None = None,
    line_rows: Mapping[str, int] | None = None,
) -> list[Disagreement]:
    return [
        Disagreement(
            (line_rows or {}).get(found.line or "", row),
            # A line that stands alone goes by its own id.
            found.line if found.line and not task.columns.has_line_items else key,
            found.answer,
            found.recorded,
            found.rules,
        )
        for found in differences_of(task, entry)
    ]


def _refuse_overlap(draft: Draft, rows: list[Record]) -> None:
    """Refuses joined exports that both hold a case, whose lines or table's rows would then count twice."""
    if not (half := len(rows) // 2):
        return
    source, last, again = rows[0].source, rows[half - 1].row, rows[half].row
    headers = source.later_headers
    # A page's header may fall between two like rows by chance.
    if (half == 1 and again - last <= 2) or bisect(headers, last) == bisect(headers, again):
        return
    if [row.cells for row in rows[:half]] == [row.cells for row in rows[half:]]:
        cause = (
            f"The lines of {quote(draft.key)} from row {rows[0].row} stand here again, under another "
            "header, so the exports seem to overlap. Keep each case in one of them."
        )
        source.problems.add(again, None, cause, of_file=True)
