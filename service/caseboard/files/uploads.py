"""Opens an uploaded file, whatever its format, and hands out its records."""

from collections.abc import Iterator, Sequence

from caseboard.files import json_text, tables
from caseboard.files.archives import Archive, is_archive
from caseboard.files.encoding import decode
from caseboard.files.limits import MAX_ROWS, check_file_size, too_large
from caseboard.files.problems import Problems, quote, unreadable
from caseboard.files.records import Column, Record, Source
from caseboard.files.workbooks import WORKBOOK, Workbook

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".ndjson")


class Upload:
    """One file of records, alone or in a zip beside the files that it names.

    Faults gather in `problems`: read every record, add your own, then call `problems.raise_if_any()`.
    Reading takes seconds for a large file, so keep it off the event loop.
    """

    def __init__(self, data: bytes, columns: Sequence[Column]) -> None:
        check_file_size(len(data))
        self.problems = Problems()
        self.source = Source(columns, self.problems)
        self.attachments: Archive | None = None
        self._sent_bytes = len(data)
        self._data = data
        if is_archive(data) and WORKBOOK not in (archive := Archive(data, len(data))):
            self.attachments = archive
            self._data = archive.read(_table_name(archive))

    def records(self) -> Iterator[Record]:
        empty = True
        for record in self._read():
            empty = False
            yield record
        self.source.notation.check(self.problems)
        if empty and not self.problems:
            raise unreadable("The file holds no rows of data.")

    def _read(self) -> Iterator[Record]:
        if is_archive(self._data):
            yield from tables.read_workbook(Workbook(Archive(self._data, self._sent_bytes)), self.source)
            return
        text = decode(self._data)
        if json_text.is_json(text):
            for count, (line, value) in enumerate(json_text.read_values(text, self.problems)):
                if count >= MAX_ROWS:
                    raise too_large(f"The file has more than {MAX_ROWS:,} records")
                if (record := self.source.record(line, value)) is not None:
                    yield record
        elif text and not text.isspace():
            yield from tables.read_delimited(text, self.source)


def _table_name(archive: Archive) -> str:
    names = [name for name in archive.names if name.lower().endswith(_TABLE_SUFFIXES)]
    if len(names) > 1:
        raise unreadable(f"The zip holds both {quote(names[0])} and {quote(names[1])}. Keep one table in it.")
    if not names:
        raise unreadable(
            f"The file is not an xlsx workbook, nor a zip with a table in it ({', '.join(_TABLE_SUFFIXES)})."
        )
    return names[0]
