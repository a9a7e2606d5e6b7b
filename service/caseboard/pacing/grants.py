"""Decides how many calls to an endpoint may start, for all workers at once.

Pure: the caller keeps the `Pace` under a lock and passes the time, from one clock.
"""

import math
from collections.abc import Sequence
from uuid import UUID

from msgspec import Struct, field

from caseboard.pacing.throttling import Throttle
from caseboard.schemas.endpoints import Limits

# A minute, the second that an entry spans, and a little for the way from a grant to the provider.
_REMEMBER_SECONDS = 61.25
# Slots and unused tokens come back when calls end, which no clock can foretell.
_POLL_SECONDS = 0.05
_TOKEN_POLL_SECONDS = 1.0


class Second(Struct, array_like=True):
    """What was started during one second."""

    start: int
    requests: int = 0
    tokens: int = 0


class Pace(Struct, omit_defaults=True):
    seconds: list[Second] = []
    """The last minute, oldest first. Kept only under a limit per minute."""
    throttle: Throttle = field(default_factory=Throttle)


class Grant(Struct, frozen=True):
    count: int
    """How many of the waiting calls may start now, from the first."""
    wait_seconds: float
    """How long to wait before asking for the other calls, unless one ends sooner. 0 if none waits."""


class CallResult(Struct, frozen=True):
    episode_id: UUID
    started_at: float
    """The `now` of the call's grant."""
    throttled: bool
    retry_after_seconds: float | None
    tokens_reserved: int
    tokens_used: int | None
    """None if unknown, which leaves the reservation standing."""


def grant(
    pace: Pace, limits: Limits, now: float, in_flight: int, token_costs: Sequence[int], ahead: int = 0
) -> Grant:
    """Admit waiting calls, in order. `in_flight` counts the calls of all workers.

    Room is left for the calls that are `ahead` of these. Their tokens are unknown, so they may need all.
    """
    while pace.seconds and pace.seconds[0].start + _REMEMBER_SECONDS <= now:
        del pace.seconds[0]
    allowances = [
        (limits.max_concurrency - in_flight, _POLL_SECONDS),
        pace.throttle.allowance(now, in_flight),
    ]
    if limits.requests_per_minute:
        used = sum(second.requests for second in pace.seconds)
        allowances.append((limits.requests_per_minute - used, _until_oldest_expires(pace, now)))
    allowances = [(calls - ahead, wait) for calls, wait in allowances]
    if limits.tokens_per_minute:
        fitting = 0 if ahead else _calls_within(limits.tokens_per_minute, pace, token_costs)
        allowances.append((fitting, min(_TOKEN_POLL_SECONDS, _until_oldest_expires(pace, now))))

    count = max(0, min(len(token_costs), *(calls for calls, _ in allowances)))
    if count:
        pace.throttle.start(now, count)
        if limits.requests_per_minute or limits.tokens_per_minute:
            if not pace.seconds or pace.seconds[-1].start < math.floor(now):
                pace.seconds.append(Second(math.floor(now)))
            pace.seconds[-1].requests += count
            pace.seconds[-1].tokens += sum(token_costs[:count])
    if count == len(token_costs):
        return Grant(count, 0)
    return Grant(count, max(wait for calls, wait in allowances if calls <= count))


def observe(pace: Pace, limits: Limits, now: float, results: Sequence[CallResult]) -> None:
    """Learn from calls that ended."""
    for result in results:
        if result.throttled:
            pace.throttle.refuse(now, result.started_at, result.episode_id, result.retry_after_seconds)
        used = 0 if result.throttled else result.tokens_used
        if limits.tokens_per_minute and used is not None:
            for second in reversed(pace.seconds):
                if second.start <= result.started_at:
                    second.tokens = max(0, second.tokens + used - result.tokens_reserved)
                    break


def _until_oldest_expires(pace: Pace, now: float) -> float:
    return (pace.seconds[0].start if pace.seconds else math.floor(now)) + _REMEMBER_SECONDS - now


def _calls_within(tokens_per_minute: int, pace: Pace, token_costs: Sequence[int]) -> int:
    used = sum(second.tokens for second in pace.seconds)
    for count, cost in enumerate(token_costs):
        # A call larger than the whole allowance gets a minute to itself.
        if used and used + cost > tokens_per_minute:
            return count
        used += cost
    return len(token_costs)
