"""The record of calls. One is opened on its lease's row before it is sent, and closed once, with its cost."""

from collections.abc import Mapping, Sequence
from uuid import UUID, uuid5

from msgspec import Struct

from caseboard.episodes.submissions import NewSubmission
from caseboard.execution.ledger import Account, Bill, charge_unconfirmed, correct
from caseboard.models.tokens import Usage
from caseboard.store.database import Transaction, to_json
from caseboard.store.ids import new_id

WORKER_LOST = "worker_lost"


class EndedCall(Struct, kw_only=True):
    """It has either a submission, or the code and message of a failure."""

    episode_id: UUID
    submission: NewSubmission | None = None
    code: str = "late_reply"
    message: str = "The reply came after its worker had lost the episode. It was paid for, but is not graded."
    bill: Bill
    latency_ms: int
    request_digest: str | None = None
    """Names what an HTTP agent was asked. See `kept_replies` for this and the next two."""
    kept: str | None = None
    """A reply to keep, since nothing could be read from it."""
    read_from: UUID | None = None
    """The earlier call whose kept reply the submission was read from."""


async def store_failed_calls(db: Transaction, tenant_id: UUID, calls: Sequence[EndedCall]) -> None:
    if not calls:
        return
    rows = [
        {
            "id": new_id(),
            "episode_id": call.episode_id,
            "code": call.code,
            "message": call.message,
            "reply": call.submission.turn.reply if call.submission else call.kept,
            "request_digest": call.request_digest if call.kept else None,
            "cost_microusd": call.bill.cost_microusd,
            "unconfirmed": call.bill.unconfirmed,
            "latency_ms": call.latency_ms,
            "input_bound": call.bill.input_bound,
            **{name: getattr(call.bill.usage, name, None) for name in Usage.__struct_fields__},
        }
        for call in calls
    ]
    columns = ", ".join(rows[0])
    await db.execute(
        f"""
        INSERT INTO failed_calls (tenant_id, {columns})
        SELECT :tenant_id, {columns}
        FROM json_populate_recordset(CAST(NULL AS failed_calls), CAST(:rows AS json))
        """,
        tenant_id=tenant_id,
        rows=to_json(rows),
    )


async def charge_open_calls(
    db: Transaction, lease_id: UUID, account: Account, reserved: Mapping[UUID, int | None]
) -> None:
    """For a lease that is ending without them. They are given by episode, each with its reservation."""
    if not reserved:
        return
    await db.execute(
        """
        INSERT INTO failed_calls (id, tenant_id, episode_id, code, message, cost_microusd, unconfirmed)
        SELECT id, :tenant_id, episode_id, :code, :message, reserved, reserved IS DISTINCT FROM 0
        FROM unnest(CAST(:ids AS uuid[]), CAST(:episode_ids AS uuid[]), CAST(:reserved AS bigint[]))
            AS lost (id, episode_id, reserved)
        """,
        ids=[_lost_call_id(lease_id, episode_id) for episode_id in reserved],
        episode_ids=list(reserved),
        reserved=list(reserved.values()),
        tenant_id=account.tenant_id,
        code=WORKER_LOST,
        message="The worker stopped before it stored a reply, so the call may have been billed.",
    )
    await charge_unconfirmed(db, account, list(reserved.values()))


async def reconcile_late_calls(
    db: Transaction, lease_id: UUID, account: Account, calls: Sequence[EndedCall]
) -> None:
    """Replace what was assumed of one lost lease's calls with what really happened."""
    by_id = {_lost_call_id(lease_id, call.episode_id): call for call in calls}
    assumed = await db.rows(
        """
        DELETE FROM failed_calls WHERE id = ANY(:ids)
        RETURNING id, episode_id, cost_microusd, CAST(date_trunc('month', created_at) AS date) AS month
        """,
        ids=list(by_id),
    )
    if not assumed:
        return
    # One with no episode belonged to an evaluation that has been deleted.
    await store_failed_calls(db, account.tenant_id, [by_id[row.id] for row in assumed if row.episode_id])
    # One transaction charged all of a lease's calls, so they share their month.
    reserved, bills = [row.cost_microusd for row in assumed], [by_id[row.id].bill for row in assumed]
    await correct(db, account, assumed[0].month, reserved, bills)


def _lost_call_id(lease_id: UUID, episode_id: UUID) -> UUID:
    """A lease has at most one call open for an episode, so its worker can work out this id too."""
    return uuid5(lease_id, episode_id.hex)
