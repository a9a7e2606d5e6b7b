"""Grants calls. Limits, caps and budgets are all checked here, in Postgres, before anything is sent."""

from collections.abc import Mapping, Sequence
from typing import Any
from uuid import UUID

import msgspec
from msgspec import Struct

from caseboard.evaluations.runs import COST_CAP, MONTHLY_BUDGET, pause_run
from caseboard.execution.leases import Lease
from caseboard.execution.ledger import BUDGET_SPENT
from caseboard.formats import dollars
from caseboard.money import to_usd
from caseboard.pacing.grants import CallResult, Pace, grant, observe
from caseboard.schemas.endpoints import Limits
from caseboard.schemas.evaluations import OPEN, Status
from caseboard.settings import Settings
from caseboard.store.database import Transaction, to_json

_NO_PRICE = (
    "The {} cannot be kept, because some calls have no known price, as when the provider serves them "
    "in a tier that has no published one. Give the model a price."
)
ASK_AGAIN_SECONDS = 0.05
LONGEST_WAIT_SECONDS = 0.5
# The others on its endpoint leave room for a lease that has been refused for this long.
_TURN_SECONDS = 0.2
OVERRUN_MARGIN = 2
"""After a call has passed its reservation, later ones reserve this many times what it cost."""


class Request(Struct, frozen=True):
    episode_id: UUID
    tokens: int
    worst_case_microusd: int | None
    caches_rules: bool = False
    """It asks the provider to cache rules that the run's other calls have too."""


class Overrun(Struct, frozen=True, order=True):
    """A call that cost more than was reserved for it."""

    cost_microusd: int
    reserved_microusd: int


class Load(Struct, frozen=True):
    """The asking lease's own calls in flight, and those that have just ended."""

    open_calls: Mapping[UUID, int | None]
    """By episode, each with its reservation."""
    ended: Sequence[CallResult]
    closing: bool
    overrun: Overrun | None = None

    @property
    def in_flight(self) -> int:
        return len(self.open_calls)

    @property
    def reserved_microusd(self) -> int:
        return sum(filter(None, self.open_calls.values()))


class Admission(Struct, frozen=True):
    reserved: list[int | None]
    """What is set aside for each granted call, which may be more than was asked for.

    Requests are granted in order, so these belong to the first few.
    """
    now: float
    wait_seconds: float
    stopped: bool
    """The lease is to start no more calls, ever."""


class _State(Struct, frozen=True):
    """The counts of calls and the reservations leave out the asking lease's own."""

    now: float
    status: Status
    pause_code: str | None
    has_replied: bool
    least_reservation_microusd: int
    limits: dict[str, Any]
    endpoint_id: UUID | None
    pace: str | None
    max_concurrent_calls: int | None
    cap: int | None
    cap_spent: int
    budget: int | None
    budget_spent: int
    tenant_calls: int
    endpoint_calls: int
    run_calls: int
    budget_reserved: int
    cap_reserved: int
    calls_ahead: int
    """How many may be wanted by the endpoint's leases that have waited longer."""
    is_repricing: bool
    """Some of the tenant's spend is still counted at a price that has been replaced."""
    lacks_price: bool
    """Some of the run's calls have no cost, and will have none until its model is given a price."""

    @property
    def is_capped(self) -> bool:
        return self.cap is not None or self.budget is not None


_STATE = f"""
    SELECT extract(epoch FROM clock_timestamp())::float8 AS now,
        e.status, r.pause_code, r.last_reply_at IS NOT NULL AS has_replied, r.least_reservation_microusd,
        b.limits, b.endpoint_id, p.pace::text, t.max_concurrent_calls, others.*,
        e.max_cost_microusd AS cap, t.monthly_budget_microusd AS budget, {BUDGET_SPENT} AS budget_spent,
        (SELECT sum(cost_microusd + unconfirmed_microusd)::bigint FROM runs WHERE evaluation_id = e.id)
            AS cap_spent,
        EXISTS (SELECT FROM repricings WHERE tenant_id = t.id) AS is_repricing,
        r.unpriced_calls > 0 AND (SELECT price IS NULL FROM model_revisions WHERE id = r.revision_id)
            AS lacks_price
    FROM leases AS b
    JOIN runs AS r ON r.id = b.run_id
    JOIN evaluations AS e ON e.id = r.evaluation_id
    JOIN tenants AS t ON t.id = b.tenant_id
    LEFT JOIN endpoints AS p ON p.id = b.endpoint_id,
    LATERAL (
        SELECT
            coalesce(sum(in_flight), 0)::int AS tenant_calls,
            coalesce(sum(in_flight) FILTER (WHERE o.endpoint_id = b.endpoint_id), 0)::int AS endpoint_calls,
            coalesce(sum(in_flight) FILTER (WHERE o.run_id = b.run_id), 0)::int AS run_calls,
            coalesce(sum(reserved_microusd), 0)::bigint AS budget_reserved,
            coalesce(sum(reserved_microusd) FILTER (
                WHERE o.run_id IN (SELECT id FROM runs WHERE evaluation_id = e.id)
            ), 0)::bigint AS cap_reserved,
            coalesce(sum(greatest(o.slots - o.in_flight, 1)) FILTER (
                WHERE o.endpoint_id = b.endpoint_id
                AND o.waiting_since < least(b.waiting_since, now() - interval '{_TURN_SECONDS} s')
                AND o.expires_at > b.expires_at - interval '{2 * LONGEST_WAIT_SECONDS} s'
            ), 0)::int AS calls_ahead
        FROM leases AS o WHERE o.tenant_id = b.tenant_id AND o.id <> b.id
    ) AS others
    WHERE b.id = :id
"""
_RECORD = """
    WITH paced AS (
        UPDATE endpoints SET pace = CAST(:pace AS json) WHERE id = :endpoint_id
    )
    UPDATE leases SET
        called_ids = :called_ids,
        reservations = :reservations,
        in_flight = :in_flight,
        reserved_microusd = :reserved,
        slots = CASE WHEN :stopped THEN 0 ELSE slots END,
        waiting_since = CASE WHEN :waiting THEN coalesce(waiting_since, now()) END
    WHERE id = :id
"""


async def admit(
    db: Transaction, settings: Settings, lease: Lease, load: Load, requests: Sequence[Request]
) -> Admission:
    """Open as many of the calls as may start now, and close those that the load leaves out.

    The caller holds the lease and the spending lock.
    """
    state = await db.one_as(_State, _STATE, id=lease.id)
    stopped = load.closing or state.status not in OPEN or state.pause_code is not None
    if load.overrun and load.overrun.cost_microusd > state.least_reservation_microusd:
        await _learn_from(db, lease, state, load.overrun)
        stopped |= state.is_capped
    quota = state.max_concurrent_calls or settings.max_concurrent_calls
    allowed = [] if stopped else requests[: max(0, quota - state.tenant_calls - load.in_flight)]
    if least := state.least_reservation_microusd:
        allowed = [_reserving_at_least(least, request) for request in allowed]
    if not state.has_replied and _first_goes_alone(state, allowed):
        allowed = allowed[: max(0, 1 - state.run_calls - load.in_flight)]
    if state.is_capped and state.is_repricing:
        allowed = []
    allowed, pause = _affordable(state, load, allowed)
    if pause:
        await pause_run(db, lease.run_id, *pause)
        stopped = True

    wait_seconds, waiting, new_pace = ASK_AGAIN_SECONDS, False, None
    if state.pace is not None:
        pace, limits = msgspec.json.decode(state.pace, type=Pace), msgspec.convert(state.limits, Limits)
        observe(pace, limits, state.now, load.ended)
        if allowed:
            in_flight = state.endpoint_calls + load.in_flight
            tokens = [request.tokens for request in allowed]
            granted = grant(pace, limits, state.now, in_flight, tokens, state.calls_ahead)
            allowed, waiting = allowed[: granted.count], granted.count == 0
            # One whose turn may come at any moment must not keep the rest waiting.
            if not state.calls_ahead:
                wait_seconds = min(granted.wait_seconds or ASK_AGAIN_SECONDS, LONGEST_WAIT_SECONDS)
        new_pace = to_json(pace)

    amounts = [request.worst_case_microusd for request in allowed]
    await db.execute(
        _RECORD,
        id=lease.id,
        called_ids=[*load.open_calls, *(request.episode_id for request in allowed)],
        reservations=[*load.open_calls.values(), *amounts],
        endpoint_id=state.endpoint_id if new_pace != state.pace else None,
        pace=new_pace,
        in_flight=load.in_flight + len(allowed),
        reserved=load.reserved_microusd + sum(amount or 0 for amount in amounts),
        stopped=stopped,
        waiting=waiting,
    )
    return Admission(amounts, state.now, wait_seconds, stopped)


def _first_goes_alone(state: _State, requests: Sequence[Request]) -> bool:
    """Whether a run's other calls wait for its first reply."""
    # Until a reply has shown that the worst case holds for this model, only one call is at risk.
    if state.is_capped and requests and requests[0].worst_case_microusd:
        return True
    # Calls that start together cannot read the cache, and each would pay to write it.
    return any(request.caches_rules for request in requests)


async def _learn_from(db: Transaction, lease: Lease, state: _State, overrun: Overrun) -> None:
    """Reserve more for the run's later calls, and under a cap let its owner decide whether to go on."""
    least = OVERRUN_MARGIN * overrun.cost_microusd
    await db.execute(
        "UPDATE runs SET least_reservation_microusd = :least WHERE id = :id", id=lease.run_id, least=least
    )
    if state.is_capped:
        name = "monthly budget" if state.cap is None else "cost cap"
        reason = (
            f"A call cost {_usd(overrun.cost_microusd)}, though its prompt and output limit allow at most "
            f"{_usd(overrun.reserved_microusd)}. Some providers bill reasoning beyond that limit, so the "
            f"{name} cannot be guaranteed. Resume to go on with {_usd(least)} set aside for each call, "
            "or give the model a lower reasoning effort."
        )
        await pause_run(db, lease.run_id, "reservation_exceeded", reason)


def _reserving_at_least(least: int, request: Request) -> Request:
    if request.worst_case_microusd is None:
        return request
    return msgspec.structs.replace(request, worst_case_microusd=max(least, request.worst_case_microusd))


def _affordable(
    state: _State, load: Load, requests: Sequence[Request]
) -> tuple[Sequence[Request], tuple[str, str] | None]:
    """The calls whose worst case fits, and why to pause if none ever will."""
    for code, name, limit, spent, reserved_by_others in (
        (COST_CAP, "cost cap", state.cap, state.cap_spent, state.cap_reserved),
        (MONTHLY_BUDGET, "monthly budget", state.budget, state.budget_spent, state.budget_reserved),
    ):
        if limit is None or not requests:
            continue
        if state.lacks_price:
            return [], (code, _NO_PRICE.format(name))
        reserved = reserved_by_others + load.reserved_microusd
        room = max(0, limit - spent - reserved)
        for fitting, request in enumerate(requests):
            if request.worst_case_microusd is None:
                return [], (code, f"The {name} needs a price and an output limit, and this model lacks one.")
            if (room := room - request.worst_case_microusd) < 0:
                if not fitting and not reserved:
                    return [], (
                        code,
                        _out_of_money(name, limit, spent, request.worst_case_microusd),
                    )
                requests = requests[:fitting]
                break
    return requests, None


def _out_of_money(name: str, limit: int, spent: int, next_call: int) -> str:
    return (
        f"{_usd(spent)} of the {_usd(limit)} {name} is spent, and the next call could cost "
        f"{_usd(next_call)}. Raise the {name} to go on."
    )


def _usd(microusd: int) -> str:
    return dollars(to_usd(microusd))
