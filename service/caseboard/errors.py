"""Errors that users can act on. Each has a stable code, and says what to do next."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any


class CaseboardError(Exception):
    """The API renders this as problem details; the CLI prints its message."""

    status = 400
    code = "bad_request"

    def __init__(
        self,
        message: str,
        *,
        code: str | None = None,
        field: str | None = None,
        errors: Sequence[Mapping[str, Any]] = (),
        retry_after_seconds: float | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code
        self.field = field
        self.errors = errors
        self.retry_after_seconds = retry_after_seconds


class Unauthorized(CaseboardError):
    status = 401
    code = "unauthorized"


class Forbidden(CaseboardError):
    status = 403
    code = "forbidden"


class NotFound(CaseboardError):
    status = 404
    code = "not_found"


class Conflict(CaseboardError):
    status = 409
    code = "conflict"


class TooLarge(CaseboardError):
    status = 413
    code = "too_large"


class Invalid(CaseboardError):
    status = 422
    code = "invalid"


class TooMany(CaseboardError):
    status = 429
    code = "too_many_requests"


class Unavailable(CaseboardError):
    status = 503
    code = "unavailable"


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists a few."""
    names = sorted(known)
    if nearest := difflib.get_close_matches(name[:200], names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Known: {', '.join(names[:12])}." if names else "There are none yet."
