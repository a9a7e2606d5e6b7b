"""Reads a gate's requirement, such as `frauds_approved <= 0` or `cost_usd <= baseline * 1.2`. Pure."""

import math
import operator
import re

from msgspec import Struct

from caseboard.errors import Invalid

MAX_REQUIREMENTS = 50
_LONGEST = 300
_DECIMALS = 9
_TESTS = {"<=": operator.le, "<": operator.lt, ">=": operator.ge, ">": operator.gt, "==": operator.eq}
_NUMBER = r"(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?|[0-9]+(?:\.[0-9]+)?|\.[0-9]+)"
_SHAPE = re.compile(r"([^<>=!]+?) ?(<=|>=|==?|<|>) ?(.+)")
_ABSOLUTE = re.compile(rf"(\$?)({_NUMBER}) ?(%?)")
_RELATIVE = re.compile(rf"baseline(?: ?([-+*]) ?(\$?)({_NUMBER}))?")


class Requirement(Struct, frozen=True):
    """The limit is `amount`, plus `factor` times the baseline's figure if there is a factor."""

    text: str
    name: str
    test: str
    amount: float
    factor: float | None = None
    unit: str = ""
    """`$` or `%`, if one was written."""
    is_fixed: bool = False
    """Whether it can no longer be mended. If it names nothing, it is then left unjudged and not refused."""

    def limit(self, baseline: float | None) -> float | None:
        if self.factor is None:
            return self.amount
        return None if baseline is None else round(baseline * self.factor + self.amount, _DECIMALS)

    def holds(self, value: float, limit: float) -> bool:
        return bool(_TESTS[self.test](round(value, _DECIMALS), round(limit, _DECIMALS)))

    def refusal(self, cause: str) -> Invalid:
        return _refusal(self.text, cause)


def read_requirements(texts: list[str], *, has_baseline: bool) -> tuple[Requirement, ...]:
    if len(texts) > MAX_REQUIREMENTS:
        raise Invalid(f"A gate takes at most {MAX_REQUIREMENTS} requirements.", field="require")
    if not texts and not has_baseline:
        raise Invalid("A gate needs a baseline, a requirement, or both.", field="baseline")
    requirements = tuple(map(_read, texts))
    for each in requirements:
        if each.factor is not None and not has_baseline:
            raise each.refusal("It refers to the baseline, and none was given.")
    return requirements


def _read(typed: str) -> Requirement:
    text = " ".join(typed.replace("≤", "<=").replace("≥", ">=").split())
    if len(text) > _LONGEST or not (shape := _SHAPE.fullmatch(text)):
        raise _refusal(text, "Write a name, one of <=, <, >=, > and ==, and a limit, as in 'solved >= 0.9'.")
    name, test, limit = shape[1], "==" if shape[2] == "=" else shape[2], shape[3]
    if (found := _ABSOLUTE.fullmatch(limit)) and not (found[1] and found[3]):
        amount = _number(text, found[2]) / (100 if found[3] else 1)
        return Requirement(text, name, test, amount, unit=found[1] or found[3])
    if not (found := _RELATIVE.fullmatch(limit)):
        raise _refusal(
            text,
            "The limit must be one number, `baseline`, `baseline + N`, `baseline - N` or `baseline * N`.",
        )
    amount = _number(text, found[3] or "0")
    if found[1] == "*":
        return Requirement(text, name, test, 0, amount, found[2])
    return Requirement(text, name, test, -amount if found[1] == "-" else amount, 1, found[2] or "")


def _number(text: str, digits: str) -> float:
    if not math.isfinite(number := float(digits.replace(",", ""))) or number > 1e15:
        raise _refusal(text, "Its number is too large.")
    return number


def _refusal(text: str, cause: str) -> Invalid:
    message = f"The requirement {text[:_LONGEST]!r} cannot be used. {cause}"
    return Invalid(message, code="invalid_requirement", field="require")
