"""Readers of a cell for each type of field that a task can declare."""

from bisect import bisect
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise

from caseboard.datasets.codes import cell_text
from caseboard.datasets.units import EXACT, is_in_percent
from caseboard.files import cells
from caseboard.files.cells import CellReader
from caseboard.files.dates import DateColumn
from caseboard.files.numbers import Notation
from caseboard.files.problems import BadCell, quote
from caseboard.tasks import Field, Json

NUMERIC = ("money", "number", "integer")
MAY_BE_UNREADABLE = (*NUMERIC, "date", "choice", "yes_no")
MAX_TEXT_CHARACTERS = 100_000
MAX_DIGITS = 40

_CENT = Decimal("0.01")


def reader_for(field: Field, day_first: bool | None = None) -> CellReader:
    """For every type but attachments, line ids and tables, which need more than their cell."""
    if field.is_rate:
        return cells.percentage
    if field.type in NUMERIC:
        read = _number(field)
        return cells.deductible(read) if field.type == "money" and "deductible" in field.name else read
    if field.type == "date":
        return DateColumn(usual=field.usual, day_first=day_first)
    if field.type == "yes_no":
        return cells.boolean
    if field.type == "choice":
        return cells.choice(field.values, field.synonyms)
    if field.type == "set":
        return cells.set_of(field.values)
    read_text = text(MAX_TEXT_CHARACTERS)
    if field.is_compared:
        return lambda cell, notation: cells.unspoilt(read_text(cell, notation))
    return read_text


def text(max_length: int) -> CellReader:
    """A spreadsheet turns the text `5.5` or `TRUE` into a value, which is turned back."""
    read = cells.text(max_length)
    return lambda cell, notation: read(cell_text(cell) if isinstance(cell, int | float) else cell, notation)


def as_it_is(cell: Json, _: Notation) -> Json:
    return cell


def bands(edges: Sequence[Decimal]) -> CellReader:
    """Sorts a number into a band. An edge belongs to the band that it starts."""
    between = [f"{low:f} to under {high:f}" for low, high in pairwise(edges)]
    names = [f"under {edges[0]:f}", *between, f"{edges[-1]:f} and over"]

    def read(cell: Json, notation: Notation) -> str:
        return names[bisect(edges, cells.exact_number(cell, notation, thousands=None, percent=True))]

    return read


def _number(field: Field) -> CellReader:
    is_money = field.type == "money"
    in_percent = is_in_percent(field)
    bounds = field.bounds or ((0, cells.MAX_AMOUNT) if is_money else None)
    thousands = None if field.type == "number" else True
    if bounds and max(map(abs, bounds)) < 1000:
        thousands = False

    least, greatest = (Decimal(str(end)) for end in bounds or (0, 0))

    def read(cell: Json, notation: Notation) -> Decimal | int:
        # Most cells are plain digits, which need none of the checks but the bounds.
        is_plain = type(cell) is str and len(cell) < 16 and cell.isascii() and cell.isdigit()
        if is_plain and (not bounds or bounds[0] <= int(cell) <= bounds[1]):
            return int(cell) if field.type == "integer" else Decimal(cell)
        if not (is_money or in_percent) and cells.is_percentage(cell):
            raise BadCell(
                f"{quote(cell)} is a percentage, and the field does not say that it is one. "
                "In the mapping, give it `times: 1` for points, or `times: 0.01` for a fraction."
            )
        number = Decimal(cells.exact_number(cell, notation, thousands=thousands, percent=in_percent))
        if bounds and not least <= number <= greatest:
            raise BadCell(f"{quote(cell)} is not between {bounds[0]:,} and {bounds[1]:,}.")
        if number and (abs(number.adjusted()) >= MAX_DIGITS or len(number.as_tuple().digits) > MAX_DIGITS):
            raise BadCell(f"{quote(cell)} has more than {MAX_DIGITS} digits.")
        if field.type == "integer":
            if number != int(number):
                raise BadCell(f"{quote(cell)} is not a whole number.")
            return int(number)
        return _shortest(number.quantize(_CENT, context=EXACT) if is_money else number)

    return read


def _shortest(number: Decimal) -> Decimal:
    """One form for 45000, 45000.0 and 4.5E+4, so that all three give the same case."""
    return Decimal(int(number)) if number == int(number) else number.normalize(EXACT)
