"""Goes through a file case by case, for a data set or for a production log."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from caseboard.datasets import column_checks
from caseboard.datasets.binding import GROUP, Target
from caseboard.datasets.drafts import Draft
from caseboard.datasets.entries import EntryReader, Maker
from caseboard.datasets.mapping import Mapping
from caseboard.datasets.photo_collector import PhotoCollector
from caseboard.datasets.row_lists import open_lists
from caseboard.datasets.skipping import Skipping
from caseboard.datasets.targets import columns_for
from caseboard.files.bundles import Bundle
from caseboard.files.problems import quote
from caseboard.files.uploads import Upload
from caseboard.schemas.datasets import AnswerKey
from caseboard.tasks import TableTask

Made = TypeVar("Made")


class CaseReader:
    """Call `gather`, go through the `cases`, and then `close`, which refuses a file that has problems."""

    def __init__(
        self,
        bundle: Bundle,
        task: TableTask,
        mapping: Mapping,
        targets: Sequence[Target],
        key: AnswerKey,
        collector: PhotoCollector | None,
        *,
        skip_bad_rows: bool,
    ) -> None:
        """A task with no attachments needs no `collector`."""
        self._task, self._mapping, self._targets, self._key = task, mapping, targets, key
        columns = columns_for(task, targets, mapping)
        self._upload = Upload(bundle, columns[""], mapping.place, [join.place for join in mapping.joins])
        if collector:
            collector.open(self._upload)
        self.source = source = self._upload.source
        source.skips_hidden_rows = True
        self.lists = open_lists(task, mapping, columns, self._upload, skips=skip_bad_rows)
        self.entries = EntryReader(task, key, source, self.lists, collector)
        self.skipping = Skipping(source, self.entries.drafts, enabled=skip_bad_rows)
        self.sources = [source]
        """The cases' table, and each list that has rows."""
        self._groups = [column for name, column in source.columns.items() if name.startswith(GROUP)]
        self.group_names = [column.name.removeprefix(GROUP) for column in self._groups]
        self._spellings: dict[tuple[str, str], str] = {}

    def gather(self) -> None:
        """Sorts every record into its case, and checks the file's columns."""
        for rows in self.lists.values():
            rows.read()
        for record in self._upload.records():
            self.skipping.begin()
            if draft := self.entries.read(record):
                draft.merge(record, self._groups)
            self.skipping.blame(draft)
        for rows in self.lists.values():
            rows.settle(self.source)
        self.sources += [rows.source for rows in self.lists.values() if rows.has_rows]
        for each in self.sources:
            if not self._task.columns.layout:
                column_checks.require_optional_columns(self._targets, each)
            column_checks.refuse_misspelt_columns(each)
        # With no record read, its own problem is the cause.
        if self.entries.drafts:
            is_key = self._key == "recorded"
            column_checks.require_records(self._targets, self._mapping, self.sources, is_key=is_key)
        self.skipping.check()

    def cases(self, make: Maker[Made]) -> Iterator[tuple[Draft, Made | None]]:
        """Yields every case. One that has a problem comes with None."""
        source, drafts = self.source, self.entries.drafts
        for draft in drafts.all():
            made = None
            if not self.skipping.is_spoilt(draft):
                self.skipping.begin()
                draft.fill(source, self._groups)
                if drafts.span_rows and (row := source.hidden_ids.get(draft.key.casefold())):
                    others = f"other rows of {quote(draft.key)}"
                    source.problems.add(
                        row, None, f"The row is hidden, and {others} are not. Unhide or delete it."
                    )
                else:
                    made = self.entries.finish(draft, make)
                self.skipping.blame(draft)
            yield draft, made

    def groups_of(self, draft: Draft) -> dict[str, str | None]:
        """`TX` and `tx` are one group, spelt as it first is."""
        values = ((name, draft.values.get(GROUP + name)) for name in self.group_names)
        return {name: value and self._spelling(name, value) for name, value in values}

    def close(self, *, is_empty: bool) -> None:
        for rows in self.lists.values():
            self.skipping.begin()
            for orphan in rows.orphans():
                self.skipping.blame(orphan)
                self.skipping.begin()
        for each in self.sources:
            each.notation.check(each.problems)
            column_checks.check_whole_columns(each)
        if is_empty:
            self.skipping.refuse_all()
        self.source.problems.raise_if_any()

    def describe(self) -> tuple[list[str], list[str]]:
        """Gives the columns that were not read, and notes on how the file was."""
        ignored, notes = [], []
        for title, source in [
            ("", self.source),
            *((rows.title, rows.source) for rows in self.lists.values()),
        ]:
            source.note_left_out(source.totals_rows, "totals row", "A total only adds up other rows.")
            ignored += [f"{label} of {title}" if title else label for label in source.ignored]
            notes += [f"In {title}: {note}" if title else note for note in source.notes]
        return ignored, notes

    def _spelling(self, name: str, value: str) -> str:
        if len(self._spellings) < 10_000:
            return self._spellings.setdefault((name, value.casefold()), value)
        return self._spellings.get((name, value.casefold()), value)
