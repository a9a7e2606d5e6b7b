"""Finds the answer in a model's reply. It forgives wrapping, never guesses, and runs in linear time."""

import json
import re
from collections.abc import Callable, Iterator
from typing import TypeVar

from caseboard.tasks.contract import Json

T = TypeVar("T")

MAX_DEPTH = 100
"""A value nested deeper is broken. The parser's own limit varies with the Python version and the caller."""

_TAG = re.IGNORECASE | re.ASCII
_THINK_TAG = re.compile(r"<(/?)think>", _TAG)
_THINK_END = re.compile(r"</think>", _TAG)
_ANSWER_START = re.compile(r"<answer>", _TAG)
_ANSWER_END = re.compile(r"</answer>", _TAG)
# A list that opens with plain values, like `[1, {`, is JSON if it parses and prose if it does not.
_VALUE_START = re.compile(r'\{\s*"|\[\s*(?P<maybe_prose>(?:[\w.+-]+\s*,\s*)+)?[{\["]')
# The closing quote is optional so that the pattern always matches and never backtracks.
_UP_TO_BRACKET = re.compile(r'[^"\[\]{}]*(?:"[^"\\]*(?:\\.?[^"\\]*)*"?[^"\[\]{}]*)*(.?)', re.DOTALL)
_CLOSER = {"{": "}", "[": "]"}
_BROKEN = object()


def read_answer(text: str, accept: Callable[[Json], T | None]) -> T | None:
    """What `accept` makes of the last complete top-level JSON value that it does not turn down."""
    if "<" in text:
        text = _answer_block(_without_reasoning(text))
    for value in reversed(_lone_object(text) or list(_top_level_values(text))):
        if (answer := accept(value)) is not None:
            return answer
    return None


def _without_reasoning(text: str) -> str:
    kept: list[str] = []
    position, may_close = 0, True
    while tag := _THINK_TAG.search(text, position):
        if tag[1]:
            # The chat template opened this block, so the reply began inside it.
            kept, position = [], tag.end()
            continue
        kept.append(text[position : tag.start()])
        if may_close and (end := _THINK_END.search(text, tag.end())):
            position = end.end()
            continue
        may_close = False
        answer = _ANSWER_START.search(text, tag.end())
        position = answer.start() if answer else len(text)
    return "".join(kept) + text[position:]


def _answer_block(text: str) -> str:
    *before, last = _ANSWER_START.split(text)
    return _ANSWER_END.split(last, maxsplit=1)[0] if before else text


def _lone_object(text: str) -> list[Json]:
    """A short cut for the usual reply, which is one object and nothing else."""
    text = text.strip()
    if not (text.startswith("{") and text.count("{") + text.count("[") <= MAX_DEPTH):
        return []
    value = _parse(text)
    return [value] if value and value is not _BROKEN else []


def _top_level_values(text: str) -> Iterator[Json]:
    position = prose_until = 0
    while opening := _VALUE_START.search(text, position):
        start, maybe_prose = opening.start(), opening["maybe_prose"]
        if maybe_prose and start < prose_until:
            position = start + 1
            continue
        position, depth = _extent(text, start)
        if depth <= MAX_DEPTH and (value := _parse(text[start:position])) is not _BROKEN:
            yield value
        elif maybe_prose:
            position, prose_until = start + 1, position


def _extent(text: str, start: int) -> tuple[int, int]:
    """Where the bracket at `start` is closed (else the end of the text), and how deep it nests."""
    awaited: list[str] = []
    depth = 0
    for match in _UP_TO_BRACKET.finditer(text, start):
        bracket = match[1]
        if bracket in _CLOSER:
            awaited.append(_CLOSER[bracket])
            depth = max(depth, len(awaited))
        elif bracket == awaited[-1]:
            awaited.pop()
            if not awaited:
                return match.end(), depth
    return len(text), depth


def _parse_integer(digits: str) -> int | float:
    # int() takes quadratic time on long input, and refuses it past 4,300 digits.
    return int(digits) if len(digits) <= 100 else float(digits)


DECODER = json.JSONDecoder(parse_int=_parse_integer)


def _parse(source: str) -> Json:
    try:
        return DECODER.decode(source)
    except ValueError:
        return _BROKEN
