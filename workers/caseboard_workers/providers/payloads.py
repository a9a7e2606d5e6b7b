"""JSON to and from providers, read with enough tolerance that no paid reply is lost to its encoding."""

import json
import math
from collections.abc import Callable

import msgspec

from caseboard.tasks import Json

_encoder = msgspec.json.Encoder(enc_hook=dict)


def encode(value: Json) -> bytes:
    try:
        return _encoder.encode(value)
    except UnicodeEncodeError:
        return _encoder.encode(map_texts(value, _without_surrogates))


def decode(body: bytes | str) -> Json:
    """None if it is not JSON. NaN becomes null; bad UTF-8 and lone surrogates become U+FFFD."""
    try:
        return msgspec.json.decode(body)
    except (ValueError, RecursionError):
        pass
    text = body if isinstance(body, str) else body.decode("utf-8-sig", errors="replace")
    try:
        value = json.loads(text, strict=False, parse_float=_finite, parse_constant=_finite)
        return map_texts(value, _without_surrogates)
    except (ValueError, RecursionError):
        return None


def map_texts(value: Json, change: Callable[[str], str]) -> Json:
    """A copy of a JSON value with every string changed, names included."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {change(name): map_texts(item, change) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_texts(item, change) for item in value]
    return value


def as_object(value: Json) -> dict[str, Json]:
    return value if isinstance(value, dict) else {}


def as_objects(value: Json) -> list[dict[str, Json]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_text(value: Json) -> str | None:
    return value if isinstance(value, str) else None


def as_count(value: Json) -> int | None:
    """A believable number of tokens."""
    return int(value) if type(value) in (int, float) and 0 <= value < 2**29 else None


def _finite(number: str) -> float | None:
    return value if math.isfinite(value := float(number)) else None


def _without_surrogates(text: str) -> str:
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
