"""A lease's hold on episodes. Every write first locks the lease's row, which is gone once it expires.

The row lists the episodes that it holds and the calls that it has open. So an episode is written only when it
is planned and when it is answered, and deleting the row gives everything back.
"""

from collections.abc import Collection, Mapping, Sequence
from uuid import UUID

from msgspec import Struct

from caseboard.episodes.errors import MAX_CRASHES, Fault, withheld
from caseboard.episodes.transitions import mark_errored
from caseboard.evaluations.runs import pause_run
from caseboard.execution.calls import charge_open_calls
from caseboard.execution.ledger import Account
from caseboard.execution.repricing import request_repricing
from caseboard.store.database import AnyRow, Transaction
from caseboard.store.follow_ups import request_follow_up
from caseboard.store.jobs import Dispatch
from caseboard.store.locks import Lock
from caseboard.tenants.spend import lock_spending

SUSPECT_CRASHES = 2
"""An episode that this many workers died with may be the cause. It runs last, in ever smaller groups."""
_FIRST = UUID(int=0)
_FREE = """
    run_id = :run_id AND status = 'pending' AND id NOT IN (
        SELECT unnest(held_ids) FROM leases WHERE run_id = :run_id AND id <> :id
        UNION ALL SELECT unnest(CAST(:kept AS uuid[]))
    )
"""
_CLAIM = f"""
    WITH claimed AS (
        SELECT id, case_set_id, case_number, step, attempts, crashes, repeat FROM episodes
        WHERE {_FREE} AND id > :after AND crashes BETWEEN :fewest AND :most
        ORDER BY id LIMIT :count
    ), noted AS (
        UPDATE leases SET held_ids = CAST(:kept AS uuid[]) || ARRAY(SELECT id FROM claimed) WHERE id = :id
    )
    SELECT * FROM claimed ORDER BY id
"""


class Lease(Struct, frozen=True):
    id: UUID
    tenant_id: UUID
    run_id: UUID
    evaluation_id: UUID
    revision_id: UUID

    @property
    def account(self) -> Account:
        return Account(self.tenant_id, self.run_id, self.evaluation_id)


class Claimed(Struct, frozen=True):
    id: UUID
    case_set_id: int
    case_number: int
    step: int
    attempts: int
    crashes: int
    repeat: int


async def unstarted_leases(db: Transaction, worker_id: UUID) -> Sequence[AnyRow]:
    return await db.rows(
        "SELECT id, tenant_id FROM leases WHERE worker_id = :id AND NOT started", id=worker_id
    )


async def start_lease(db: Transaction, lease_id: UUID) -> Lease | None:
    """None if it has expired, or has been started already."""
    row = await db.first(
        """
        UPDATE leases AS b SET started = true, price = m.price FROM runs AS r, model_revisions AS m
        WHERE b.id = :id AND NOT started AND r.id = b.run_id AND m.id = r.revision_id
        RETURNING b.id, b.tenant_id, b.run_id, r.evaluation_id, r.revision_id
        """,
        id=lease_id,
    )
    return Lease(*row) if row else None


async def renew_lease(db: Transaction, lease: Lease, lease_seconds: float) -> int | None:
    """Lock the lease, and return its slots. None means that the lease is lost."""
    slots: int | None = await db.value(
        """
        UPDATE leases SET expires_at = clock_timestamp() + make_interval(secs => :lease)
        WHERE id = :id RETURNING slots
        """,
        id=lease.id,
        lease=lease_seconds,
    )
    return slots


async def claim_episodes(
    db: Transaction,
    lease: Lease,
    kept: Collection[UUID],
    count: int,
    *,
    after: UUID | None = None,
    crashes: range = range(SUSPECT_CRASHES),
) -> list[Claimed]:
    """Has the lease hold the run's first free episodes, in order, beside those that it has `kept`.

    Starting `after` the last one claimed skips the index entries that finished episodes leave behind.
    """
    await db.lock(Lock.CLAIM, lease.run_id)
    rows = await db.rows(
        _CLAIM,
        id=lease.id,
        run_id=lease.run_id,
        kept=list(kept),
        after=after or _FIRST,
        count=count,
        fewest=crashes[0],
        most=crashes[-1],
    )
    return [Claimed(*row) for row in rows]


async def claim_suspects(db: Transaction, lease: Lease, kept: Collection[UUID]) -> list[Claimed]:
    """For a lease that has nothing else to play."""
    fewest = await db.value(
        f"SELECT min(crashes) FROM episodes WHERE {_FREE}", id=lease.id, run_id=lease.run_id, kept=list(kept)
    )
    if fewest is None:
        return []
    count = {SUSPECT_CRASHES: 64, SUSPECT_CRASHES + 1: 8}.get(fewest, 1)
    return await claim_episodes(db, lease, kept, count, crashes=range(fewest, fewest + 1))


async def release_episodes(
    db: Transaction, lease: Lease, kept: Collection[UUID], attempts: Mapping[UUID, int]
) -> None:
    """Gives back all but the `kept` episodes, and notes the attempts that each has used."""
    used = {episode_id: count for episode_id, count in attempts.items() if count}
    await db.execute(
        """
        WITH used AS (
            UPDATE episodes SET attempts = given.attempts
            FROM unnest(CAST(:ids AS uuid[]), CAST(:attempts AS smallint[])) AS given (id, attempts)
            WHERE episodes.id = ANY(:ids) AND episodes.id = given.id
        )
        UPDATE leases SET held_ids = :kept WHERE id = :id
        """,
        id=lease.id,
        kept=list(kept),
        ids=list(used),
        attempts=list(used.values()),
    )
    if attempts:
        db.enqueue(Dispatch())


async def open_calls(db: Transaction, lease: Lease) -> set[UUID]:
    """Gives the episodes whose calls Postgres has as open, to a worker that saw a commit fail."""
    return set(await db.value("SELECT called_ids FROM leases WHERE id = :id", id=lease.id))


async def pause_failing_run(db: Transaction, lease: Lease, code: str, reason: str) -> None:
    """For a reason that quotes the endpoint, which may in turn quote the prompt."""
    scores_only = await db.value(
        """
        SELECT hidden_suite_id IS NOT NULL FROM evaluations AS e JOIN suites ON suites.id = suite_id
        WHERE e.id = :id
        """,
        id=lease.evaluation_id,
    )
    await pause_run(db, lease.run_id, code, withheld(code) if scores_only else reason)


async def retire_leases(db: Transaction, revision_id: UUID) -> None:
    """Have a model's leases replaced by ones that know its new key, limits or price."""
    if await db.values(
        """
        UPDATE leases SET slots = 0 WHERE run_id IN (SELECT id FROM runs WHERE revision_id = :revision_id)
        RETURNING id
        """,
        revision_id=revision_id,
    ):
        db.enqueue(Dispatch())


async def end_lease(db: Transaction, lease_id: UUID, *, crashed: bool = False) -> None:
    """Give back what it holds. Calls that are still open stay charged, as unconfirmed."""
    lease = await db.first(
        """
        DELETE FROM leases AS b USING runs AS r, model_revisions AS m
        WHERE b.id = :id AND r.id = b.run_id AND m.id = r.revision_id
        RETURNING b.tenant_id, b.run_id, r.evaluation_id, held_ids, called_ids, reservations,
            started AND b.price IS DISTINCT FROM m.price AS billed_at_old_price
        """,
        id=lease_id,
    )
    if lease is None:
        return
    if lease.billed_at_old_price:
        await request_repricing(db, [lease.run_id])
    crashes = await _count_crash(db, lease.held_ids) if crashed else {}
    await lock_spending(db, lease.tenant_id)
    account = Account(lease.tenant_id, lease.run_id, lease.evaluation_id)
    await charge_open_calls(
        db, lease_id, account, dict(zip(lease.called_ids, lease.reservations, strict=True))
    )
    message = f"{MAX_CRASHES} workers stopped while they were running it."
    await mark_errored(
        db, [Fault(id_, "worker_crashed", message) for id_, count in crashes.items() if count >= MAX_CRASHES]
    )
    db.enqueue(Dispatch())
    await request_follow_up(db, lease.evaluation_id, lease.tenant_id)


async def _count_crash(db: Transaction, episode_ids: Sequence[UUID]) -> dict[UUID, int]:
    """Returns how many crashes each unanswered one has now been through."""
    # Asked for `pending`, Postgres may expect none, and read the whole backlog through that index.
    rows = await db.rows(
        """
        UPDATE episodes SET crashes = crashes + 1
        WHERE id = ANY(:ids) AND status NOT IN ('submitted', 'graded', 'errored')
        RETURNING id, crashes
        """,
        ids=episode_ids,
    )
    return {row.id: row.crashes for row in rows}
