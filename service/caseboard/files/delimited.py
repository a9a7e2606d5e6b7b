"""Splits CSV and its relatives into rows."""

import csv
import re
from collections.abc import Iterator

from caseboard.files.limits import MAX_COLUMNS, MAX_RECORD_CHARACTERS, MIB
from caseboard.files.problems import Problems
from caseboard.files.values import Row

DELIMITERS = ",;\t|"

# Not str.splitlines, which also breaks at U+2028 and form feeds.
_LINE = re.compile(r"[^\r\n]++(?:\r\n?|\n)?|\r\n?|\n")
_TOO_LONG = f"The row is longer than {MAX_RECORD_CHARACTERS // MIB} MiB. Is a quote left open?"

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))


def read_rows(text: str, delimiter: str, problems: Problems, *, padded: bool) -> Iterator[Row]:
    """`padded` says that a space follows each delimiter, and is no part of the cell."""
    number = length = 0

    def lines() -> Iterator[str]:
        nonlocal length
        for line in _LINE.finditer(text):
            length += line.end() - line.start()
            if length > MAX_RECORD_CHARACTERS:
                raise problems.fatal(number + 1, None, _TOO_LONG)
            yield line[0]

    try:
        for cells in csv.reader(lines(), delimiter=delimiter, skipinitialspace=padded, strict=True):
            number, length = number + 1, 0
            if len(cells) > MAX_COLUMNS and any(cells[MAX_COLUMNS:]):
                raise problems.fatal(number, None, f"The row has more than {MAX_COLUMNS} columns.")
            yield number, cells[:MAX_COLUMNS]
    except csv.Error:
        cause = 'A quoted cell does not end properly. Close it with ", and write "" for a quote inside it.'
        raise problems.fatal(number + 1, None, cause) from None


def preview(text: str, delimiter: str) -> Iterator[Row]:
    """The first rows as they would be under a delimiter, which may be the wrong one."""
    lines = (line[0] for line in _LINE.finditer(text, 0, MIB // 4))
    for number, cells in enumerate(csv.reader(lines, delimiter=delimiter), 1):
        yield number, cells[:MAX_COLUMNS]
