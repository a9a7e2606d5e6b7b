from sqlalchemy import Column, Index, Integer, LargeBinary, Table, Text, text
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from caseboard.store.tables.columns import (
    created_at,
    id_column,
    metadata,
    moment,
    one_of,
    owned_by,
    tenant_column,
)

webhooks = Table(
    "webhooks",
    metadata,
    id_column(),
    tenant_column(index=True),
    Column("url", Text, nullable=False),
    Column("events", ARRAY(Text), nullable=False),
    Column("secret_encrypted", LargeBinary, nullable=False),
    Column("previous_secret_encrypted", LargeBinary),
    moment("previous_secret_expires_at"),
    created_at(),
    moment("disabled_at"),
)

deliveries = Table(
    "deliveries",
    metadata,
    id_column(),
    tenant_column(),
    owned_by("webhook_id", "webhooks.id"),
    owned_by("evaluation_id", "evaluations.id", nullable=True, index=True),
    owned_by("monitor_id", "monitors.id", nullable=True, index=True),
    Column("event", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("status", Text, nullable=False, server_default="pending"),
    # Counted as a try begins, so it also tells a worker whether the delivery is still its own.
    Column("tries_begun", Integer, nullable=False, server_default="0"),
    # A list of `webhooks.schemas.DeliveryTry`.
    Column("tries", JSONB, nullable=False, server_default="[]"),
    # When the next try is due, or the present one's lease ends.
    created_at("due_at"),
    created_at(),
    one_of("deliveries", "status", "pending", "delivered", "failed"),
    Index(None, "webhook_id", "id"),
    Index("deliveries_due_idx", "due_at", postgresql_where=text("status = 'pending'")),
)
