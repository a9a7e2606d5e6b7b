"""Finds the header of a table, below any title, and makes records of the rows under it."""

from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec import Struct

from caseboard.errors import Invalid
from caseboard.files import delimited
from caseboard.files.cells import squash
from caseboard.files.limits import MAX_ROWS, too_large
from caseboard.files.problems import quote, unreadable
from caseboard.files.records import Record, Source
from caseboard.files.values import Row, is_blank
from caseboard.files.workbooks import Workbook
from caseboard.tasks.contract import Json

HEADER_SEARCH_ROWS = 50

_TOTALS = ("total", "totals", "grandtotal", "subtotal", "sum")


class _Header(Struct, frozen=True):
    row: int = 0
    cells: list[Json] = []
    names: frozenset[str] = frozenset()

    def lacks(self, source: Source) -> list[str]:
        return [column.name for column in source.columns if column.required and column.name not in self.names]


def read_delimited(text: str, source: Source) -> Iterator[Record]:
    headers = {mark: _find_header(delimited.preview(text, mark), source) for mark in delimited.DELIMITERS}
    delimiter = max(headers, key=lambda mark: len(headers[mark].names))
    header = headers[delimiter]
    _require_columns(header, source)
    if delimiter == ";":
        source.notation.usual_mark = ","
    padded = all(cell.startswith(" ") for cell in header.cells[1:] if cell)
    rows = delimited.read_rows(text, delimiter, source.problems, padded=padded)
    return _records(rows, header, source, delimiter)


def read_workbook(workbook: Workbook, source: Source) -> Iterator[Record]:
    headers = {name: _find_header(workbook.rows(name), source) for name in workbook.sheets}
    complete = [name for name, header in headers.items() if not header.lacks(source)]
    if len(complete) > 1:
        raise unreadable(
            f"The sheets {quote(complete[0])} and {quote(complete[1])} both hold a table to read. "
            "Put the rows on one sheet, and hide or delete the other."
        )
    if not complete:
        raise _missing_columns(max(headers.values(), key=lambda h: len(h.names), default=_Header()), source)
    return _records(workbook.rows(complete[0]), headers[complete[0]], source, None)


def _find_header(rows: Iterable[Row], source: Source) -> _Header:
    best = _Header()
    for number, cells in islice(rows, HEADER_SEARCH_ROWS):
        header = _Header(number, cells, frozenset(filter(None, map(source.recognise, cells))))
        if len(header.names) > len(best.names):
            best = header
        if len(best.names) > 1 and not best.lacks(source):
            break
    return best


def _require_columns(header: _Header, source: Source) -> None:
    if header.lacks(source):
        raise _missing_columns(header, source)


def _missing_columns(header: _Header, source: Source) -> Invalid:
    missing = header.lacks(source)
    if not header.names:
        return unreadable(
            f"The file is not JSON, and none of its first {HEADER_SEARCH_ROWS} rows is a header. "
            f"A table needs the columns {', '.join(missing)}."
        )
    for name in missing[:-1]:
        source.problems.add(header.row, name, "The header lacks this column.")
    return source.problems.fatal(header.row, missing[-1], "The header lacks this column.")


def _records(rows: Iterable[Row], header: _Header, source: Source, delimiter: str | None) -> Iterator[Record]:
    source.is_table = True
    layout = source.layout(header.row, tuple(header.cells))
    width = max(position for position, cell in enumerate(header.cells) if not is_blank(cell)) + 1
    first = layout[0][0]
    usual_length = 0
    for count, (number, cells) in enumerate(rows):
        if count >= MAX_ROWS:
            raise too_large(f"The table has more than {MAX_ROWS:,} rows")
        if number <= header.row or all(map(is_blank, cells)):
            continue
        length = len(cells)
        usual_length = usual_length or max(length, len(header.cells))
        if delimiter and length > width and (length > usual_length or not all(map(is_blank, cells[width:]))):
            cause = (
                f"The row has {length} cells and the header {width}. Quote any value with a {delimiter!r}."
            )
            source.problems.add(number, None, cause)
            continue
        if length < width:
            cells += [None] * (width - length)
        if cells[first] == header.cells[first] and cells[:width] == header.cells[:width]:
            continue  # Two exports, joined.
        record = Record(source, number, {name: cells[position] for position, name in layout})
        if _is_total(cells[0], record):
            record.refuse(None, "This looks like a row of totals. Delete it.")
        elif delimiter and length <= layout[-1][0]:
            record.refuse(None, f"The row has {length} cells and the header {width}. Was it cut off?")
        else:
            yield record


def _is_total(first_cell: Json, record: Record) -> bool:
    return (
        isinstance(first_cell, str)
        and first_cell[:1] in "TtGgSs"
        and squash(first_cell) in _TOTALS
        and any(column.required and not record.has(column.name) for column in record.source.columns)
    )
