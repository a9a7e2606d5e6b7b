"""Numbers as people write them: `$1,200.00`, `1.200,50`, `1 200`, `7.18%`, `1.2E+03`."""

import re
import unicodedata
from decimal import Decimal

from caseboard.files.problems import BadCell, Problems, quote

_DOLLARS = r"(?:US\$|\$|USD)"
_WRITTEN = re.compile(
    rf"(?P<sign>[-+]?) ?{_DOLLARS}? ?(?P<late_sign>-?)(?P<digits>[0-9.,' ]*[0-9]\.?)"
    rf"(?P<exponent>E[-+]?[0-9]{{1,3}})? ?{_DOLLARS}?",
    re.IGNORECASE,
)
_EITHER_WAY = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}")
_WITH_MARK = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?P<group>[{other}' ])[0-9]{{3}}(?:(?P=group)[0-9]{{3}})*)"
        rf"(?P<fraction>[{mark}][0-9]*)?"
    )
    for mark, other in (".,", ",.")
}
_OTHER = {".": ",", ",": "."}


class Notation:
    """Which decimal mark a file uses.

    Most numbers can be read one way only. An amount such as `1.200` is taken as thousands for the
    moment, and `check` refuses the file unless its other numbers or its delimiter bear that out.
    """

    def __init__(self) -> None:
        self.usual_mark = "."
        self.assumed: str | None = None
        """The last amount that could be read either way, until `locate` is told where it stood."""
        self._seen: set[str] = set()
        self._first_assumed: dict[str, tuple[int, str, str]] = {}

    def parse(self, text: str, *, thousands: bool) -> Decimal:
        """`thousands` is False for quantities that never reach 1,000, where `6.875` is no puzzle."""
        tidy = text if text.isascii() else _to_ascii(text)
        written = _WRITTEN.fullmatch(tidy.strip()) if len(tidy) < 60 else None
        if not written:
            raise BadCell(f"{quote(text)} is not a number.")
        digits, exponent = written["digits"], written["exponent"] or ""
        sign = "-" if written["late_sign"] else written["sign"]
        if either := _EITHER_WAY.fullmatch(digits):
            if thousands and not exponent:
                self.assumed = digits
                return Decimal(sign + digits.replace(either[1], ""))
            self._seen.add(either[1])
            return Decimal(sign + digits.replace(",", ".") + exponent)
        for mark, pattern in _WITH_MARK.items():
            if number := pattern.fullmatch(digits):
                if number["fraction"] or number["group"] == _OTHER[mark]:
                    self._seen.add(mark)
                if number["group"]:
                    digits = digits.replace(number["group"], "")
                return Decimal(sign + digits.replace(",", ".") + exponent)
        raise BadCell(f"{quote(text)} is not a number: its separators are out of place.")

    def locate(self, row: int, column: str) -> None:
        if self.assumed:
            self._first_assumed.setdefault(self.assumed[-4], (row, column, self.assumed))
        self.assumed = None

    def check(self, problems: Problems) -> None:
        for separator, (row, column, digits) in self._first_assumed.items():
            if separator in (self._seen or {self.usual_mark}):
                problems.add(
                    row,
                    column,
                    f"{digits!r} is ambiguous: {separator!r} may mark thousands or decimals in this file. "
                    "Write amounts with no thousands separator and at most two decimals.",
                )


def _to_ascii(text: str) -> str:
    if any(unicodedata.category(char) == "No" for char in text[:60]):
        return text  # A superscript or a fraction, which NFKC would turn into more digits.
    return unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2019", "'")
