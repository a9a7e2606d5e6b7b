from datetime import datetime
from typing import Annotated, Literal, get_args
from uuid import UUID

from msgspec import Meta, Struct

MAX_WEBHOOKS = 10

Event = Literal[
    "evaluation.completed",
    "evaluation.incomplete",
    "evaluation.cancelled",
    "evaluation.paused",
    "monitor.alarm",
]
EVENTS: tuple[Event, ...] = get_args(Event)


class NewWebhook(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Without `events`, it is sent all of them."""

    url: Annotated[str, Meta(max_length=2000, examples=["https://example.com/hooks/caseboard"])]
    events: Annotated[list[Event], Meta(min_length=1)] | None = None


class Webhook(Struct, kw_only=True):
    id: UUID
    url: str
    events: list[str]
    created_at: datetime
    disabled_at: datetime | None
    """When its receiver answered 410. It is sent nothing after that."""


class WebhookWithSecret(Webhook, kw_only=True):
    secret: str
    """Never shown again."""


class DeliveryTry(Struct, kw_only=True):
    at: datetime
    status_code: int | None = None
    error: str | None = None
    """Why there is no status code."""
    latency_ms: int


class Delivery(Struct, kw_only=True):
    id: UUID
    """The `webhook-id` header of each try."""
    event: str
    evaluation_id: UUID | None
    monitor_id: UUID | None = None
    status: Literal["pending", "delivered", "failed"]
    tries: list[DeliveryTry]
    next_try_at: datetime | None
    created_at: datetime
