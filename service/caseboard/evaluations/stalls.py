"""Finds work that is due and not moving, and why. It only reads, so it works on a full disk too."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal, get_args
from uuid import UUID

import structlog
from msgspec import Struct

from caseboard.store.database import Transaction
from caseboard.store.statuses import ACTIVE_SQL

STALL_SECONDS = 15
LONG_AGO = f"now() - interval '{STALL_SECONDS} s'"
READ_ONLY = "Postgres is read-only, as it may be when its disk is full or after a failover."

Cause = Literal["no_worker", "database_failing", "workers_behind"]
CAUSES: tuple[Cause, ...] = get_args(Cause)
_EXPLANATIONS: dict[Cause, str] = {
    "no_worker": "No worker is in touch: none is running, or they cannot write to Postgres.",
    "database_failing": "The workers cannot store their results. {fault}",
    "workers_behind": "The workers have not got to it. They are overloaded, or a task's code is very slow.",
}

# A run is not stalled while it waits for a model, for an outside agent, or for its tenant's other runs.
_STALLED = f"""
    WITH fleet AS (
        SELECT count(*) AS workers,
            CASE WHEN current_setting('transaction_read_only') = 'on' THEN :read_only ELSE min(fault) END
                AS fault
        FROM workers WHERE expires_at > now()
    ), playing AS (
        SELECT tenant_id, run_id FROM leases WHERE started AND expires_at > now()
    )
    SELECT e.id AS evaluation_id, max(r.moved_at) AS since, fault,
        CASE WHEN fault IS NOT NULL THEN 'database_failing' WHEN workers = 0 THEN 'no_worker'
            ELSE 'workers_behind' END AS cause
    FROM fleet, evaluations AS e
    JOIN runs AS r ON r.evaluation_id = e.id JOIN model_revisions AS m ON m.id = r.revision_id
    WHERE e.status IN {ACTIVE_SQL} AND (CAST(:ids AS uuid[]) IS NULL OR e.id = ANY(:ids))
        AND r.remaining > 0 AND r.pause_code IS NULL AND r.moved_at < {LONG_AGO}
        AND r.id NOT IN (SELECT run_id FROM playing)
        AND (
            m.provider <> 'external' OR e.planned_cases IS NOT NULL OR r.id IN (
                SELECT run_id FROM episodes WHERE due_at < {LONG_AGO} AND status = 'submitted'
            )
        )
        AND (
            workers = 0 OR fault IS NOT NULL OR r.id IN (SELECT run_id FROM leases WHERE expires_at < now())
            OR r.tenant_id NOT IN (
                SELECT tenant_id FROM playing
                UNION ALL
                SELECT o.tenant_id FROM evaluations JOIN runs AS o ON evaluation_id = evaluations.id
                JOIN model_revisions ON model_revisions.id = o.revision_id
                WHERE status IN {ACTIVE_SQL} AND provider <> 'external' AND planned_cases IS DISTINCT FROM 0
                    AND moved_at > {LONG_AGO}
            )
        )
    GROUP BY e.id, workers, fault
"""

# Ids are in order of time. What failed before the lease may have been mended since, but not a rate limit.
_LAST_FAILURES = """
    SELECT DISTINCT ON (r.id) r.id, f.code
    FROM runs AS r JOIN leases AS l ON l.run_id = r.id
    JOIN failed_calls AS f ON f.episode_id = ANY(l.held_ids)
    WHERE r.id = ANY(:ids) AND (r.last_reply_at IS NULL OR f.created_at > r.last_reply_at)
        AND (f.id > l.id OR f.code = 'rate_limited')
    ORDER BY r.id, f.id DESC
"""
# A provider's own words are left out, since they may quote a case that the reader may not see.
_FAILURES = {
    "rate_limited": "The provider is limiting its calls",
    "overloaded": "The provider has no capacity for its calls",
    "unreachable": "Its server cannot be reached",
    "timeout": "Its calls are timing out",
}

log = structlog.get_logger()
_logged_minute: dict[Cause, datetime] = {}


class Stall(Struct, frozen=True):
    evaluation_id: UUID
    since: datetime
    cause: Cause
    fault: str | None

    @property
    def explanation(self) -> str:
        return _EXPLANATIONS[self.cause].format(fault=self.fault)

    @property
    def reason(self) -> str:
        """The evaluation's `status_reason`."""
        return (
            f"Stalled since {self.since:%Y-%m-%d %H:%M:%S} UTC. {self.explanation} "
            "It goes on by itself once that is mended. The operator can run `caseboard doctor`."
        )


async def find_stalls(db: Transaction, evaluation_ids: Sequence[UUID] | None = None) -> list[Stall]:
    """Among these evaluations, or among all. Whoever finds one logs it, since the workers may be gone."""
    async with db.unconfined():
        stalls = await db.rows_as(Stall, _STALLED, ids=evaluation_ids, read_only=READ_ONLY)
    minute = datetime.now(UTC).replace(second=0, microsecond=0)
    if stalls and _logged_minute.get(stalls[0].cause) != minute:
        first = min(stalls, key=lambda stall: stall.since)
        _logged_minute[first.cause] = minute
        log.warning(
            "work is stalled",
            cause=first.cause,
            detail=first.explanation,
            evaluations=len(stalls),
            evaluation_id=first.evaluation_id,
        )
    return stalls


async def find_retries(db: Transaction, run_ids: Sequence[UUID]) -> dict[UUID, str]:
    """Says why, for each of these runs whose calls have only failed since its last reply."""
    async with db.unconfined():
        rows = await db.rows(_LAST_FAILURES, ids=run_ids)
    return {row.id: f"{_FAILURES.get(row.code, 'Its calls are failing')}. Still trying." for row in rows}


async def count_stalls(db: Transaction) -> dict[Cause, int]:
    counts = Counter(stall.cause for stall in await find_stalls(db))
    return {cause: counts[cause] for cause in CAUSES}
