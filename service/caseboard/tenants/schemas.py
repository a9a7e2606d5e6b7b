from datetime import date, datetime
from typing import Annotated, Literal
from uuid import UUID

from msgspec import UNSET, Meta, Struct, UnsetType

Role = Literal["operator", "admin", "member", "reader", "agent"]
Dollars = Annotated[float, Meta(ge=0, le=1_000_000_000, examples=[25])]
Quota = Annotated[int, Meta(ge=1, le=2_000_000_000)]


class NewTenant(Struct, forbid_unknown_fields=True):
    name: Annotated[str, Meta(min_length=1, max_length=100, examples=["risk-team"])]


class CreatedTenant(Struct):
    id: UUID
    name: str
    api_key: str
    """An admin's key. It is shown only here."""


class TenantChange(Struct, kw_only=True, forbid_unknown_fields=True):
    """Null removes the budget, or returns a quota to the service's default."""

    monthly_budget_usd: Dollars | UnsetType | None = UNSET
    max_queued_episodes: Quota | UnsetType | None = UNSET
    max_concurrent_calls: Quota | UnsetType | None = UNSET


class Tenant(Struct, kw_only=True):
    id: UUID
    name: str
    monthly_budget_usd: float | None
    max_queued_episodes: int | None
    max_concurrent_calls: int | None
    created_at: datetime


class Spending(Struct, kw_only=True):
    calls: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    """Includes the unconfirmed cost. Null if any call had no price."""
    unconfirmed_calls: int
    """Calls that may have been billed, but whose usage never arrived."""
    unconfirmed_cost_usd: float | None
    """The most that they can have cost. Null if that is unknown."""


class MonthlyUsage(Struct, kw_only=True):
    month: date
    usage: Spending


class TenantUsage(Struct, kw_only=True):
    tenant: Tenant
    months: list[MonthlyUsage]
    """Calendar months in UTC, newest first."""
