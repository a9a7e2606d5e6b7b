"""Deliveries are written with the status that they report, and stay due in Postgres until they end."""

import random
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import partial
from http import HTTPStatus
from uuid import UUID

from sqlalchemy import insert

from caseboard.evaluations.queries import describe_any_evaluation
from caseboard.schemas.webhooks import DeliveryTry
from caseboard.store.database import AnyRow, Transaction, to_json
from caseboard.store.ids import new_id
from caseboard.store.jobs import OF_THE_JOBS_TENANT, DeliverWebhooks
from caseboard.store.rows import EvaluationRow
from caseboard.store.tables.webhooks import deliveries

TIMEOUT_SECONDS = 15
LEASE_SECONDS = 2 * TIMEOUT_SECONDS
RETRY_SECONDS = (5, 60, 5 * 60, 30 * 60, 2 * 3600, 5 * 3600, 10 * 3600, 14 * 3600)
LONGEST_ASKED_SECONDS = 24 * 3600
KEPT_DAYS = 30


async def queue_webhooks(db: Transaction, evaluation: EvaluationRow, status: str) -> None:
    """Call this in the transaction that has just given the evaluation this status."""
    describe = partial(describe_any_evaluation, db, evaluation.id)
    await queue_event(db, evaluation.tenant_id, f"evaluation.{status}", describe, evaluation_id=evaluation.id)


async def queue_event(
    db: Transaction, tenant_id: UUID, event: str, describe: Callable[[], Awaitable[object]], **owner: UUID
) -> None:
    """`describe` gives the event's data, if anyone wants it. The deliveries go with their `owner`."""
    # The lock keeps a webhook's deletion from failing the transaction.
    webhook_ids = await db.values(
        """
        SELECT id FROM webhooks WHERE tenant_id = :tenant_id AND disabled_at IS NULL AND :event = ANY(events)
        FOR KEY SHARE
        """,
        tenant_id=tenant_id,
        event=event,
    )
    if not webhook_ids:
        return
    body = to_json({"type": event, "timestamp": datetime.now(UTC), "data": await describe()})
    shared = {"tenant_id": tenant_id, "event": event, "body": body, **owner}
    await db.execute(
        insert(deliveries).values([{"id": new_id(), "webhook_id": each, **shared} for each in webhook_ids])
    )
    db.enqueue(DeliverWebhooks(tenant_id))


async def webhooks_with_work(db: Transaction, tenant_id: UUID | None) -> list[UUID]:
    return await db.values(
        f"""
        SELECT DISTINCT webhook_id FROM deliveries
        WHERE status = 'pending' AND due_at <= now() AND {OF_THE_JOBS_TENANT}
        """,
        tenant_id=tenant_id,
    )


async def claim_delivery(db: Transaction, webhook_id: UUID) -> AnyRow | None:
    """Lease the webhook's oldest due delivery. The row has its `url`, and the `secrets` to sign with."""
    return await db.first(
        """
        WITH due AS MATERIALIZED (
            SELECT id FROM deliveries
            WHERE webhook_id = :webhook_id AND status = 'pending' AND due_at <= now()
            ORDER BY id LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
        )
        UPDATE deliveries AS d
        SET tries_begun = tries_begun + 1, due_at = now() + make_interval(secs => :lease)
        FROM due, webhooks AS w WHERE d.id = due.id AND w.id = d.webhook_id
        RETURNING d.id, d.tenant_id, webhook_id, body, tries_begun, url,
            CASE WHEN previous_secret_expires_at > now()
                THEN ARRAY[secret_encrypted, previous_secret_encrypted] ELSE ARRAY[secret_encrypted]
            END AS secrets
        """,
        webhook_id=webhook_id,
        lease=LEASE_SECONDS,
    )


async def record_try(
    db: Transaction, delivery: AnyRow, result: DeliveryTry, asked_seconds: float = 0
) -> None:
    """`asked_seconds` is the receiver's Retry-After. A worker that outlasted its lease changes nothing."""
    if result.status_code == HTTPStatus.GONE:
        await _disable(db, delivery.webhook_id)
    pauses = RETRY_SECONDS[delivery.tries_begun - 1 :]
    delivered = 200 <= (result.status_code or 0) < 300
    await db.execute(
        """
        UPDATE deliveries SET
            status = CASE WHEN :delivered THEN 'delivered' WHEN :last THEN 'failed' ELSE status END,
            tries = tries || CAST(:result AS jsonb), due_at = now() + make_interval(secs => :pause)
        WHERE id = :id AND tries_begun = :tries_begun
        """,
        id=delivery.id,
        tries_begun=delivery.tries_begun,
        delivered=delivered,
        last=not pauses,
        result=to_json([result]),
        pause=max(pauses[0] * random.uniform(0.8, 1.2), asked_seconds) if pauses else 0,
    )


async def forget_old_deliveries(db: Transaction) -> None:
    await db.execute(
        f"DELETE FROM deliveries WHERE status <> 'pending' AND created_at < now() - interval '{KEPT_DAYS} d'"
    )


async def _disable(db: Transaction, webhook_id: UUID) -> None:
    # Waits for `queue_webhooks`, so that no delivery is added behind this.
    await db.execute("SELECT FROM webhooks WHERE id = :id FOR UPDATE", id=webhook_id)
    await db.execute("UPDATE webhooks SET disabled_at = now() WHERE id = :id", id=webhook_id)
    await db.execute(
        "UPDATE deliveries SET status = 'failed' WHERE webhook_id = :id AND status = 'pending'", id=webhook_id
    )
