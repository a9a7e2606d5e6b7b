"""Codes, times and a case's values, in words."""

import json
import re
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from caseboard import formats
from caseboard.schemas.analysis import CaseDifference
from caseboard.schemas.episodes import EpisodeRow
from caseboard.schemas.leaderboards import Entry
from caseboard.views.links import Revision

COSTED_EPISODES = 1000
_MOST_LISTED = 3
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,40}(?:\.[0-9]{1,40})?")
_ABBREVIATIONS = {"id": "ID", "ids": "IDs", "dti": "DTI", "ltv": "LTV", "f1": "F1", "ytd": "YTD"}
# The numbers in built-in cases and answers that are dollars.
_DOLLAR_FIELDS = frozenset(
    {
        *("annual_income", "monthly_income", "monthly_debt", "loan_amount", "property_value"),
        *("capital_budget", "deductible", "policy_limit", "replacement_value", "insurance_carried"),
        *("electronics_sublimit", "estimate", "settlement", "monthly_debts", "verified_assets"),
    }
)


def words(code: str) -> str:
    code = code.replace("pre_existing", "pre-existing").replace("self_", "self-")
    return sentence(" ".join(_ABBREVIATIONS.get(word, word) for word in code.removesuffix("_usd").split("_")))


def spaced(name: str) -> str:
    """Writes a field's name, such as `deductions.net_pay`, for the middle of a sentence."""
    return name.replace("_", " ").replace(".", " ")


def sentence(phrase: str) -> str:
    return phrase[:1].upper() + phrase[1:]


def listed(things: Iterable[str], conjunction: str = "and") -> str:
    """Joins them as a sentence would, and only counts those beyond the first few."""
    names = list(things)
    if len(names) > _MOST_LISTED + 1:
        names[_MOST_LISTED:] = [f"{len(names) - _MOST_LISTED} others"]
    return f" {conjunction} ".join([", ".join(names[:-1]), names[-1]]) if len(names) > 1 else names[0]


def value_text(value: Any, field: str = "") -> str:
    """Never rounded, because a case may turn on the last digit."""
    if value is None or value == []:
        return "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float) and (field in _DOLLAR_FIELDS or field.endswith("_usd")):
        return _exact_dollars(value)
    if isinstance(value, list) and not any(isinstance(member, dict | list) for member in value):
        return ", ".join(map(value_text, value))
    return json_text(value, indent=None) if isinstance(value, dict | list) else str(value)


def in_dollars(value: Any, amounts: Collection[str], name: str = "") -> Any:
    """Copies a JSON value, with each number whose name is among `amounts` written as dollars."""
    if isinstance(value, dict):
        names = {key: f"{name}.{key}" if f"{name}.{key}" in amounts else key for key in value}
        return {key: in_dollars(member, amounts, names[key]) for key, member in value.items()}
    if isinstance(value, list):
        return [in_dollars(member, amounts, name) for member in value]
    return _exact_dollars(value) if name in amounts and _PLAIN_NUMBER.fullmatch(str(value)) else value


def _exact_dollars(amount: float | str) -> str:
    written = f"{Decimal(str(amount)):,f}"
    whole, _, cents = written.removeprefix("-").partition(".")
    return f"{'-' * written.startswith('-')}${whole}" + (f".{cents:0<2}" if cents.strip("0") else "")


def outline(value: Any, field: str = "") -> str:
    """Writes nested values in words, for a reader who does not know JSON."""

    def inner(member: Any, name: str = "") -> str:
        is_nested = isinstance(member, dict) or (isinstance(member, list) and len(member) > 1)
        return f"({outline(member, name)})" if is_nested else outline(member, name)

    if isinstance(value, dict):
        return (
            ", ".join(f"{name.replace('_', ' ')}: {inner(each, name)}" for name, each in value.items())
            or "none"
        )
    if isinstance(value, list) and value:
        return ", ".join(map(inner, value))
    return value_text(value, field)


def json_text(value: Any, indent: int | None = 2) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def day(when: datetime) -> str:
    when = when.astimezone(UTC)
    return f"{when.day} {when:%b %Y}"


def moment(when: datetime) -> str:
    return f"{day(when)}, {when.astimezone(UTC):%H:%M} UTC"


def label(row: Revision) -> str:
    return formats.model_name(row.model, row.revision)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def case_name(row: EpisodeRow | CaseDifference) -> str:
    return row.case_id if row.seed is None else f"seed {row.seed}"


def unit_cost(entry: Entry) -> str:
    cost = entry.cost_per_episode_usd
    if not cost:
        return formats.UNKNOWN if cost is None else "Free"
    usd = cost * COSTED_EPISODES
    return f"${usd:,.2f}" if usd >= 0.01 else formats.dollars(usd)
