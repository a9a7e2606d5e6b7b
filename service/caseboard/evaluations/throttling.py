"""Learns, from its refusals, the limits that a provider does not announce.

A refusal stops all calls for a moment. What was accepted since the stop before it measures the
provider's rate. Two stops with the same number of calls in flight point to a limit on concurrency.
A learned limit then rises, slowly at first, until the provider refuses again or it is forgotten.
"""

import math

from msgspec import Struct, field

_OPENING_CALLS = 64
_OPENING_DOUBLES_SECONDS = 0.2
_IDLE_SECONDS = 60
_SHORTEST_STOP_SECONDS = 0.1
_LONGEST_UNASKED_STOP_SECONDS = 10
_HEADROOM = 0.95
_LOWEST_RATE = 0.02
_HASTY_SECONDS = 1.0
_PATIENT_SECONDS = 30.0
_FORGET_AFTER_DOUBLINGS = 16
_POLL_SECONDS = 0.05
# Credit outlasts the longest gap between two requests for a grant, or the rate could not be reached.
_CREDIT_SECONDS = 0.1


class Ceiling(Struct, frozen=True, array_like=True):
    """A learned limit, and how many seconds after a stop it has doubled."""

    value: float
    patience_seconds: float

    def after(self, seconds: float) -> float:
        doublings = (max(0.0, seconds) / self.patience_seconds) ** 3
        return math.inf if doublings > _FORGET_AFTER_DOUBLINGS else self.value * 2**doublings


class Beliefs(Struct, frozen=True, omit_defaults=True):
    rate: Ceiling | None = None
    """Calls a second."""
    concurrency: Ceiling | None = None
    burst: float = 0
    """Calls that the provider takes at once after a rest."""
    level: int = 0
    """Accepted calls that were in flight at the last stop."""
    highest_level: float = 0


class Stop(Struct, omit_defaults=True):
    """A stretch of calls that ended in refusals. Those keep arriving after the first."""

    at: float
    until: float
    rested_seconds: float
    active_seconds: float
    accepted: int
    level: int
    before: Beliefs


class Throttle(Struct, omit_defaults=True):
    beliefs: Beliefs = field(default_factory=Beliefs)
    stop: Stop | None = None
    opened_at: float = 0
    last_start_at: float | None = None
    started: int = 0
    """Calls since the last stop."""
    level: int = 0
    """Calls in flight just after the last start."""
    credit: float = 0

    def allowances(self, now: float, in_flight: int) -> list[tuple[int, float]]:
        """For each limit, the calls that it allows now and the wait once those have started."""
        if self.stop and now < self.stop.until:
            return [(0, self.stop.until - now)]
        rate, concurrency = self._ceilings(now)
        idle = not in_flight and (self.last_start_at is None or now - self.last_start_at > _IDLE_SECONDS)
        if rate == concurrency == math.inf and (self.stop or idle):
            self.beliefs, self.stop, self.started = Beliefs(), None, 0
            self.opened_at = now if idle else now - _IDLE_SECONDS
        if self.stop is None:
            # Hundreds of first calls at once could all be refused before the first refusal is back.
            doublings = min(max(0.0, now - self.opened_at) / _OPENING_DOUBLES_SECONDS, 30)
            concurrency = _OPENING_CALLS * 2**doublings
        allowances = []
        if concurrency < math.inf:
            allowances.append((int(concurrency) - in_flight, _POLL_SECONDS))
        if rate < math.inf:
            credit = self._credit(now, rate)
            allowances.append((int(credit), min(1.0, (1 - credit % 1) / rate + 0.001)))
        return allowances

    def start(self, now: float, count: int, in_flight: int) -> None:
        rate, _ = self._ceilings(now)
        self.credit = self._credit(now, rate) - count if rate < math.inf else 0
        self.last_start_at = now
        self.started += count
        self.level = in_flight + count

    def refuse(self, now: float, started_at: float, retry_after_seconds: float | None) -> None:
        stop = self.stop
        if stop is None or started_at > stop.at:
            stop = self._begin_stop(now)
        stop.accepted = max(0, stop.accepted - 1)
        stop.level = max(0, stop.level - 1)
        if retry_after_seconds:
            stop.until = max(stop.until, now + retry_after_seconds)
        elif not stop.accepted and stop.before.rate:
            stop.until = max(
                stop.until, stop.at + min(2 * stop.rested_seconds, _LONGEST_UNASKED_STOP_SECONDS)
            )
        self.beliefs = _conclude(stop)

    def _begin_stop(self, now: float) -> Stop:
        last = self.stop
        self.stop = Stop(
            at=now,
            until=max(now + _SHORTEST_STOP_SECONDS, last.until if last else 0),
            rested_seconds=last.until - last.at if last else 0,
            active_seconds=max(0.0, (self.last_start_at or now) - (last.until if last else self.opened_at)),
            accepted=self.started,
            level=self.level,
            before=self.beliefs,
        )
        self.started, self.credit = 0, 0
        return self.stop

    def _ceilings(self, now: float) -> tuple[float, float]:
        seconds = now - self.stop.until if self.stop else 0
        rate, concurrency = self.beliefs.rate, self.beliefs.concurrency
        return (
            rate.after(seconds) if rate else math.inf,
            concurrency.after(seconds) if concurrency else math.inf,
        )

    def _credit(self, now: float, rate: float) -> float:
        """The calls that the rate has earned. A rest earns them too, as it does at the provider."""
        since = max(self.last_start_at or 0, self.stop.at if self.stop else 0)
        most = max(self.beliefs.burst, 1 + rate * _CREDIT_SECONDS) if self.started else self.beliefs.burst
        return min(self.credit + max(0.0, now - since) * rate, max(1.0, most))


def _conclude(stop: Stop) -> Beliefs:
    before = stop.before
    highest_level = max(stop.level, before.highest_level * 0.95)
    if before.rate is None:
        seconds = max(1.0, stop.active_seconds + stop.until - stop.at)
        rate = max(1, stop.accepted) / seconds
        burst = rate * max(1.0, stop.until - stop.at)
        return Beliefs(_ceiling(rate, _HASTY_SECONDS), None, burst, stop.level, highest_level)

    offered = before.rate.after(stop.active_seconds)
    if stop.level and _close(stop.level, before.level, 0.1) and stop.level >= 0.8 * highest_level:
        patience = _more_patient(before.concurrency)
        concurrency = Ceiling(max(1, stop.level * _HEADROOM), patience)
        return Beliefs(
            Ceiling(min(offered, 1e6), _HASTY_SECONDS), concurrency, before.burst, stop.level, highest_level
        )

    burst = before.burst
    if stop.active_seconds < _SHORTEST_STOP_SECONDS and stop.accepted and stop.rested_seconds >= 1:
        burst = min(burst, stop.accepted)
    # As in a token bucket: the rest earned calls too, but no more than one burst.
    rate = max(
        stop.accepted / max(stop.rested_seconds + stop.active_seconds, _SHORTEST_STOP_SECONDS),
        (stop.accepted - burst) / max(stop.active_seconds, 0.25),
    )
    rate = min(max(rate, before.rate.value / 2), offered)
    patience = _more_patient(before.rate) if _close(rate, before.rate.value, 0.25) else 4 * _HASTY_SECONDS
    return Beliefs(_ceiling(rate, patience), None, burst, stop.level, highest_level)


def _ceiling(rate: float, patience_seconds: float) -> Ceiling:
    rate = max(_LOWEST_RATE, rate * _HEADROOM)
    return Ceiling(rate, patience_seconds)


def _more_patient(ceiling: Ceiling | None) -> float:
    return min(_PATIENT_SECONDS, 4 * (ceiling.patience_seconds if ceiling else _HASTY_SECONDS))


def _close(one: float, other: float, share: float) -> bool:
    return abs(one - other) <= share * max(one, other)
