"""Amounts as people type them."""

from contextlib import suppress
from typing import Annotated

from cyclopts import Parameter
from msgspec import UNSET, UnsetType

from caseboard.errors import Invalid
from caseboard.schemas.endpoints import Price
from caseboard.tasks.spelling.typed import LARGEST_BARE_SHARE, typed_number, typed_share

_NONE = "none"

Rates = Annotated[
    list[float] | None,
    Parameter(metavar="IN OUT [READ [WRITE]]", consume_multiple=(2, 4), allow_repeating=False),
]


def read_price(rates: list[float] | None) -> Price | None:
    """Dollars for a million tokens: input, output, and then if given cache reads and cache writes."""
    return Price(*rates) if rates else None


def read_dollars(flag: str, text: str) -> float | None:
    """`5`, `$0.25`, or `none` for no limit."""
    if text.lower() == _NONE:
        return None
    with suppress(Invalid):
        if (usd := typed_number(text)) >= 0:
            return float(usd)
    raise Invalid(f"{flag} takes US dollars, such as 5 or 0.25, not {text[:50]!r}.")


def read_person_cost(text: str) -> float:
    if (usd := read_dollars("--person-cost", text)) is None:
        raise Invalid("--person-cost takes US dollars for one case, such as 8.")
    return usd


def read_percent(flag: str, text: str, largest_bare: float = LARGEST_BARE_SHARE) -> float:
    """`0.5%`, or the same as a share: `0.005`."""
    try:
        return typed_share(text, largest_bare=largest_bare)
    except Invalid as error:
        raise Invalid(f"{flag}: {error.message}") from None


def read_limit(flag: str, text: str | None) -> int | UnsetType | None:
    """A whole number, or `none` for no limit. A flag that was left out changes nothing."""
    if text is None:
        return UNSET
    if text.lower() == _NONE:
        return None
    if not (text.isdecimal() and len(text) < 20 and int(text)):
        raise Invalid(f"{flag} takes a whole number from 1 up, or none, not {text!r}.")
    return int(text)
