"""Hands out leases: each is one worker's hold on some of a run's call slots."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any
from uuid import UUID

import msgspec
from msgspec import Struct

from caseboard.execution.allocation import Demand, allocate
from caseboard.schemas.endpoints import Limits
from caseboard.settings import Settings
from caseboard.store.database import Transaction, to_json
from caseboard.store.ids import new_id
from caseboard.store.jobs import Dispatch, StartLeases
from caseboard.store.locks import Lock
from caseboard.store.statuses import ACTIVE_SQL

RUNS_EACH = 64
"""How many of a tenant's runs have leases at once, for each worker. The others wait in Postgres."""

# Those that have waited longest for a reply come first, so runs take turns where slots are too few.
# A tenant's endpoints take turns too, so that many runs on a slow one hold up no other.
_RUNNABLE = f"""
    WITH open AS MATERIALIZED (
        SELECT r.id, r.tenant_id, r.remaining, r.last_reply_at, r.revision_id,
            m.endpoint_id, coalesce(m.endpoint_id, r.id) AS shared_by,
            m.max_concurrency, m.requests_per_minute, m.tokens_per_minute,
            (
                SELECT id FROM episodes
                WHERE run_id = r.id AND status = 'pending' AND id NOT IN (SELECT unnest(held_ids) FROM leases)
                ORDER BY id DESC LIMIT 1
            ) IS NOT NULL AS has_pending
        FROM evaluations AS e
        JOIN runs AS r ON r.evaluation_id = e.id
        JOIN model_revisions AS m ON m.id = r.revision_id
        WHERE e.status IN {ACTIVE_SQL} AND e.planned_cases IS DISTINCT FROM 0
            AND r.pause_code IS NULL AND r.remaining > 0 AND m.provider <> 'external'
    ), by_endpoint AS (
        SELECT *, row_number() OVER (
            PARTITION BY tenant_id, coalesce(endpoint_id, revision_id) ORDER BY last_reply_at NULLS FIRST, id
        ) AS place
        FROM open WHERE has_pending OR id IN (SELECT run_id FROM leases WHERE slots > 0)
    ), by_tenant AS (
        SELECT *, row_number() OVER (
            PARTITION BY tenant_id ORDER BY place, last_reply_at NULLS FIRST, id
        ) AS place_in_tenant
        FROM by_endpoint WHERE place <= :most
    )
    SELECT r.*, t.max_concurrent_calls FROM by_tenant AS r JOIN tenants AS t ON t.id = r.tenant_id
    WHERE place_in_tenant <= :most ORDER BY last_reply_at NULLS FIRST, r.id
"""
# A lease whose row is locked is in a round, which may be waiting for its tenant. Nobody else waits for that.
_RESIZE = """
    UPDATE leases SET slots = given.slots, limits = given.limits
    FROM json_to_recordset(CAST(:leases AS json)) AS given (id uuid, slots int, limits jsonb)
    WHERE leases.id = given.id AND leases.id = ANY(ARRAY(
        SELECT id FROM leases WHERE id = ANY(:ids) AND slots > 0 FOR NO KEY UPDATE SKIP LOCKED
    ))
"""
_ADD = """
    INSERT INTO leases (id, tenant_id, run_id, worker_id, endpoint_id, limits, slots, expires_at)
    SELECT id, tenant_id, run_id, worker_id, endpoint_id, limits, slots,
        clock_timestamp() + make_interval(secs => :seconds)
    FROM json_populate_recordset(CAST(NULL AS leases), CAST(:leases AS json))
"""


class _Run(Struct, frozen=True):
    id: UUID
    tenant_id: UUID
    remaining: int
    has_pending: bool
    max_concurrent_calls: int | None
    endpoint_id: UUID | None
    shared_by: UUID
    """Its endpoint, or for a baseline the run itself."""
    max_concurrency: int
    requests_per_minute: int | None
    tokens_per_minute: int | None


class _Grant(Struct, frozen=True):
    id: UUID
    tenant_id: UUID
    run_id: UUID
    worker_id: UUID
    endpoint_id: UUID | None
    slots: int
    limits: dict[str, Any]


async def announce_worker(db: Transaction, settings: Settings, worker_id: UUID, fault: str | None) -> None:
    await db.execute(
        """
        INSERT INTO workers (id, slots, fault, expires_at)
        VALUES (:id, :slots, :fault, now() + make_interval(secs => :seconds))
        ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at, fault = excluded.fault
        """,
        id=worker_id,
        slots=settings.worker_slots,
        fault=fault,
        seconds=settings.lease_seconds,
    )


async def withdraw_worker(db: Transaction, worker_id: UUID) -> None:
    await db.execute("DELETE FROM workers WHERE id = :id", id=worker_id)
    await db.execute("DELETE FROM leases WHERE worker_id = :id AND NOT started", id=worker_id)
    db.enqueue(Dispatch())


async def dispatch(db: Transaction, settings: Settings) -> bool:
    """Make the live leases match a fair allocation. One left with no slots finishes its calls and ends.

    False if some were busy and kept their old slots, so that it must be done again soon.
    """
    # One that has yet to begin will see all that this one would. So the wait does not grow with the fleet.
    if await db.is_awaited(Lock.DISPATCH):
        return True
    await db.lock(Lock.DISPATCH)
    rows = await db.rows("SELECT id, slots FROM workers WHERE expires_at > now()")
    workers = {row.id: row.slots for row in rows}
    runs = {run.id: run for run in await db.rows_as(_Run, _RUNNABLE, most=RUNS_EACH * len(workers))}
    leases = await db.rows_as(
        _Grant, f"SELECT {', '.join(_Grant.__struct_fields__)} FROM leases WHERE slots > 0"
    )
    live = {(lease.run_id, lease.worker_id): lease for lease in leases}
    limits = _strictest_limits(list(runs.values()))
    held_by = defaultdict(list)
    for run_id, worker_id in live:
        held_by[run_id].append(worker_id)
    demands = [
        Demand(
            run_id=run.id,
            tenant_id=run.tenant_id,
            endpoint_id=run.shared_by,
            episodes=run.remaining,
            endpoint_limit=limits[run.shared_by].max_concurrency,
            tenant_limit=run.max_concurrent_calls or settings.max_concurrent_calls,
            workers=tuple(held_by[run.id]),
            has_pending=run.has_pending,
        )
        for run in runs.values()
        if run.has_pending or held_by[run.id]
    ]

    new, resized = [], []
    for (run_id, worker_id), slots in allocate(demands, workers).items():
        run = runs[run_id]
        its_limits = msgspec.to_builtins(limits[run.shared_by])
        if (lease := live.pop((run_id, worker_id), None)) is None:
            new.append(_Grant(new_id(), run.tenant_id, run_id, worker_id, run.endpoint_id, slots, its_limits))
        elif (lease.slots, lease.limits) != (slots, its_limits):
            resized.append(msgspec.structs.replace(lease, slots=slots, limits=its_limits))
    resized += [msgspec.structs.replace(lease, slots=0) for lease in live.values()]
    if new:
        await db.execute(_ADD, leases=to_json(new), seconds=settings.lease_seconds)
    for lease in new:
        db.enqueue(StartLeases(lease.worker_id))
    if not resized:
        return True
    changed = await db.execute(_RESIZE, leases=to_json(resized), ids=[lease.id for lease in resized])
    return changed.rowcount == len(resized)


def _strictest_limits(runs: Sequence[_Run]) -> dict[UUID, Limits]:
    sharers = defaultdict(list)
    for run in runs:
        sharers[run.shared_by].append(run)
    return {
        shared_by: Limits(
            min(run.max_concurrency for run in group),
            min((run.requests_per_minute for run in group if run.requests_per_minute), default=None),
            min((run.tokens_per_minute for run in group if run.tokens_per_minute), default=None),
        )
        for shared_by, group in sharers.items()
    }
