"""The settings pages: usage, and keys."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any
from uuid import UUID, uuid4

import msgspec
from litestar import get, post
from litestar.params import FromPath
from msgspec import Meta, Struct

from caseboard.api.access import ADMIN, READ
from caseboard.api.context import Context, WithContext
from caseboard.errors import CaseboardError, Conflict
from caseboard.schemas.tenants import CreatedKey, Key, NewKey
from caseboard.store.database import TenantTransaction
from caseboard.tenants import key_management
from caseboard.tenants.queries import tenant_usage
from caseboard.web.forms import Fields, convert, form_of, paging_of
from caseboard.web.rendering import Html, redirect, render


@get("/settings", opt=READ)
async def show_usage(context: WithContext) -> Html:
    async with context.transaction() as db:
        usage = await tenant_usage(db)
    this_month = datetime.now(UTC).date().replace(day=1)
    current = next((month.usage for month in usage.months if month.month == this_month), None)
    return render(context.request, "usage", usage=usage, current=current, defaults=context.services.settings)


class _Lifetime(Struct):
    days: Annotated[int, Meta(ge=1, le=36_500)] | None = None


@get("/keys", opt=ADMIN)
async def show_keys(context: WithContext) -> Html:
    return await _keys_page(context, Fields())


@post("/keys", opt=ADMIN)
async def create_key(context: WithContext) -> Html:
    """A form that is sent again has the same `once`. That makes no second key, and shows no secret."""
    form = await form_of(context.request)
    created: CreatedKey | None = None

    async def create(db: TenantTransaction) -> Key:
        nonlocal created
        created = await key_management.create_key(db, context.principal, new)
        return msgspec.convert(msgspec.to_builtins(created), Key)

    try:
        days = convert(form.numbers("days"), _Lifetime).days
        expires_at = datetime.now(UTC) + timedelta(days) if days else None
        new = convert(form.pick("name", "role") | {"expires_at": expires_at}, NewKey)
        async with context.transaction() as db:
            key = await context.idempotent(db, Key, create, form.get("once"))
    except CaseboardError as error:
        return await _keys_page(context, form, status=error.status, error=error)
    return await _keys_page(context, Fields(), created=created, made_before=None if created else key)


@post("/keys/{key_id:uuid}/revoke", opt=ADMIN)
async def revoke_key(context: WithContext, key_id: FromPath[UUID]) -> Html:
    try:
        async with context.transaction() as db:
            await key_management.revoke_key(db, context.services.settings, key_id)
    except Conflict as error:
        return await _keys_page(context, Fields(), status=error.status, error=error)
    return redirect("/ui/keys")


async def _keys_page(context: Context, form: Fields, **values: Any) -> Html:
    async with context.transaction() as db:
        page = await key_management.list_keys(db, paging_of(context.request))
        values["last_admin_id"] = await key_management.last_admin_key(db)
        values["bootstrap_id"] = await key_management.bootstrap_key(db, context.services.settings)
    values = {"created": None, "made_before": None, "own_key_id": context.principal.key_id} | values
    return render(context.request, "keys", page=page, form=form, once=uuid4(), **values)


ROUTES = [show_usage, show_keys, create_key, revoke_key]
