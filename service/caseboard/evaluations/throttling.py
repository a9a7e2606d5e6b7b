"""Learns, from its refusals, the rate that a provider allows without announcing it.

A refusal stops all calls for a moment, and what was accepted just before it measures the limit.
Calls then go out evenly, a little below that limit, and the rate climbs until the next refusal:
quickly at first, and slowly once a steady stretch of calls has confirmed the limit.
"""

import math

from msgspec import Struct

_OPENING_CALLS = 64
_OPENING_DOUBLES_SECONDS = 0.2
_IDLE_SECONDS = 60
_POLL_SECONDS = 0.05
_SHORTEST_STOP_SECONDS = 0.1
_LONGEST_UNASKED_STOP_SECONDS = 10
# A provider that asks for a longer wait counts over more than a second.
_SHORT_WAIT_SECONDS = 2
_LOWEST_RATE = 0.05
_LOWEST_FIRST_GUESS = 8
_SLICES = 25
_STRAY_SHARE = 0.03
_HEADROOM = 0.95
_LAG_SECONDS = 0.8
_STEEP_FALL = 0.7
_SEARCH_DOUBLES_SECONDS = 1.5
_PLATEAU_AT_SECONDS = 10.0
_PLATEAU_DOUBLES_SECONDS = 24.0
_FORGET_AFTER_DOUBLINGS = 16
# Credit outlasts the usual gap between two requests for a grant, or the rate could not be reached.
_CREDIT_SECONDS = 0.15


class Ceiling(Struct, frozen=True, array_like=True):
    measured: float
    """Calls a second."""
    is_confirmed: bool

    def after(self, seconds: float) -> float:
        """The rate to keep to, this long after a stop."""
        seconds = max(0.0, seconds)
        if self.is_confirmed:
            # As in TCP CUBIC: rise towards the limit, linger just below it, then probe beyond it.
            doublings = ((seconds - _PLATEAU_AT_SECONDS) / _PLATEAU_DOUBLES_SECONDS) ** 3
        else:
            doublings = seconds / _SEARCH_DOUBLES_SECONDS
        if doublings > _FORGET_AFTER_DOUBLINGS:
            return math.inf
        return self.measured * _HEADROOM * math.exp2(doublings)


class Stop(Struct):
    """The end of a stretch of calls. Its refusals keep arriving after the first, and correct the counts."""

    at: float
    until: float
    rested_seconds: float
    """The length of the stop before this one."""
    active_seconds: float
    accepted: int
    accepted_in_last_second: int
    ceiling_before: Ceiling | None

    def ceiling(self) -> Ceiling:
        rest_seconds = self.until - self.at
        measured = max(_LOWEST_RATE, self.accepted / max(1.0, self.active_seconds + rest_seconds))
        if rest_seconds <= _SHORT_WAIT_SECONDS:
            measured = max(measured, self.accepted_in_last_second)
        before = self.ceiling_before
        if before is None:
            return Ceiling(max(measured, _LOWEST_FIRST_GUESS / max(1.0, rest_seconds)), is_confirmed=False)
        # Nothing got through, so the last refusals are still in force: that says nothing of the rate.
        if not self.accepted:
            return before
        # A limit counted over a second was passed some time before the refusal.
        offered = before.after(self.active_seconds - _LAG_SECONDS)
        most = offered if before.is_confirmed else max(offered, before.measured)
        measured = min(max(measured, before.measured / 2), most)
        is_steady = self.active_seconds + rest_seconds >= 1 and measured >= _STEEP_FALL * before.measured
        return Ceiling(measured, is_confirmed=is_steady)


class Slice(Struct, array_like=True):
    """The calls started in a fraction of a second."""

    started: int = 0
    refused: int = 0


class Throttle(Struct, omit_defaults=True):
    stop: Stop | None = None
    opened_at: float = 0
    last_start_at: float = 0
    started: int = 0
    """Calls since the last stop, less those known to be refused."""
    last_second: dict[int, Slice] = {}
    """The second up to the last start."""
    credit: float = 0

    def allowance(self, now: float, in_flight: int) -> tuple[int, float]:
        """The calls that may start now, and the wait once those have."""
        if self.stop and now < self.stop.until:
            return 0, self.stop.until - now
        if (rate := self._rate(now)) < math.inf:
            credit = self._credit(now, rate)
            return int(credit), min(1.0, (1 - credit % 1) / rate + 0.001)
        is_idle = not in_flight and (not self.last_start_at or now - self.last_start_at > _IDLE_SECONDS)
        if self.stop or is_idle:
            self.stop, self.started = None, 0
            self.opened_at = now if is_idle else now - _IDLE_SECONDS
        # Hundreds of first calls at once could all be refused before the first refusal is back.
        doublings = min(max(0.0, now - self.opened_at) / _OPENING_DOUBLES_SECONDS, 30)
        return int(_OPENING_CALLS * 2**doublings) - in_flight, _POLL_SECONDS

    def start(self, now: float, count: int) -> None:
        rate = self._rate(now)
        self.credit = self._credit(now, rate) - count if rate < math.inf else 0
        self.last_start_at = now
        self.started += count
        latest = int(now * _SLICES)
        self.last_second = {at: calls for at, calls in self.last_second.items() if at >= latest - _SLICES}
        self.last_second.setdefault(latest, Slice()).started += count

    def refuse(self, now: float, started_at: float, retry_after_seconds: float | None) -> None:
        calls = self.last_second.get(int(started_at * _SLICES))
        if calls:
            calls.refused += 1
        stop = self.stop
        if stop and started_at <= stop.at:
            stop.accepted = max(0, stop.accepted - 1)
            stop.accepted_in_last_second = max(0, stop.accepted_in_last_second - bool(calls))
        else:
            self.started = max(0, self.started - 1)
            started = sum(calls.started for calls in self.last_second.values())
            refused = sum(calls.refused for calls in self.last_second.values())
            # Slowing down for every stray refusal would bring a fast run to a crawl.
            if calls and not retry_after_seconds and refused <= _STRAY_SHARE * started:
                return
            stop = self._begin_stop(now, max(0, started - refused))
        if retry_after_seconds:
            stop.until = max(stop.until, now + retry_after_seconds)
        elif not stop.accepted:
            stop.until = max(
                stop.until, stop.at + min(2 * stop.rested_seconds, _LONGEST_UNASKED_STOP_SECONDS)
            )

    def _begin_stop(self, now: float, accepted_in_last_second: int) -> Stop:
        last = self.stop
        self.stop = Stop(
            at=now,
            until=max(now + _SHORTEST_STOP_SECONDS, last.until if last else 0),
            rested_seconds=last.until - last.at if last else 0,
            active_seconds=max(0.0, self.last_start_at - (last.until if last else self.opened_at)),
            accepted=self.started,
            accepted_in_last_second=accepted_in_last_second,
            ceiling_before=last.ceiling() if last else None,
        )
        self.started, self.credit = 0, 1
        return self.stop

    def _rate(self, now: float) -> float:
        return self.stop.ceiling().after(now - self.stop.until) if self.stop else math.inf

    def _credit(self, now: float, rate: float) -> float:
        since = max(self.last_start_at, self.stop.until if self.stop else 0)
        return min(self.credit + max(0.0, now - since) * rate, 1 + rate * _CREDIT_SECONDS)
