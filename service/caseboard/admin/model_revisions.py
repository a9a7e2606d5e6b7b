"""Adding and changing models. What affects answers makes a revision; keys and limits change in place."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

import msgspec
from msgspec import UNSET
from sqlalchemy import func, select, update
from sqlalchemy.dialects.postgresql import insert

from caseboard.addresses import AddressGuard
from caseboard.admin.model_corrections import corrections, never_worked
from caseboard.errors import Conflict, Invalid, NotFound
from caseboard.execution.leases import retire_leases
from caseboard.execution.repricing import request_repricing
from caseboard.models.answer_checks import check_answers
from caseboard.models.definition import define
from caseboard.models.headers import checked_headers
from caseboard.models.pricing import terms_in
from caseboard.models.queries import describe_model, find_revision, revisions_of
from caseboard.models.sealing import sealed_columns, unsealed
from caseboard.results.regrades.rereading import is_published, request_reread
from caseboard.schemas.models import Model, ModelChange, NewModel
from caseboard.store.boards import outdate_boards
from caseboard.store.database import TenantTransaction, to_json
from caseboard.store.encryption import Vault
from caseboard.store.ids import new_id
from caseboard.store.locks import Lock
from caseboard.store.rows import ModelRow
from caseboard.store.tables.evaluations import runs
from caseboard.store.tables.models import endpoints
from caseboard.store.tables.models import model_revisions as revisions

DEFAULTS = {"max_concurrency": 16, "timeout_seconds": 600}
_ACCESS = ("api_key_encrypted", "headers_encrypted", "header_names", "identity")
_LIMITS = ("max_concurrency", "requests_per_minute", "tokens_per_minute", "timeout_seconds", "stream")
_GIVEN_ACCESS = ("api_key", "headers", "identity")
_IN_PLACE = (*_GIVEN_ACCESS, *_LIMITS, "price")


async def register_model(db: TenantTransaction, vault: Vault, guard: AddressGuard, new: NewModel) -> Model:
    """Make the revision with this definition the current one, adding it if need be."""
    await db.lock(Lock.MODEL_NAME, db.tenant_id, new.name)
    earlier = await _unsealed_revisions(db, vault, new.name)
    row = await _plan_revision(db, vault, guard, new, earlier)
    if row not in earlier:
        columns = msgspec.structs.asdict(row) | sealed_columns(row, vault)
        del columns["created_at"]
        await db.execute(
            insert(revisions).values(columns).on_conflict_do_update(index_elements=["id"], set_=columns)
        )
        await retire_leases(db, row.id)
    named = (revisions.c.tenant_id == db.tenant_id) & (revisions.c.name == new.name)
    await db.execute(update(revisions).where(named).values(current=revisions.c.id == row.id))
    await restore_revision(db, row)
    if new.answers is not None:
        await request_reread(db, row, msgspec.to_builtins(new.answers))
    given = {name: value for name in _IN_PLACE if (value := getattr(new, name)) is not None}
    await _pass_back(db, vault, row, earlier, given)
    # `eval --price` gives the same price with every run, and that has nothing to correct.
    if msgspec.to_builtins(new.price) == row.price:
        given.pop("price", None)
    return await _apply(db, vault, row, given)


async def add_revision(db: TenantTransaction, row: ModelRow, answers: dict[str, Any]) -> int:
    """Make a copy of an outside model's revision current, and return its number. Hold the name's lock."""
    revision = len(await revisions_of(db, row.name)) + 1
    named = (revisions.c.tenant_id == db.tenant_id) & (revisions.c.name == row.name)
    await db.execute(update(revisions).where(named).values(current=False))
    fresh = {
        "id": new_id(),
        "revision": revision,
        "current": True,
        "created_at": func.now(),
        "archived_at": None,
    }
    reading = {"answers": answers, "answers_fit": [], "reread_tries": 0}
    mending = dict.fromkeys(("next_answers", "answers_refusal", "reread_due_at"))
    await db.execute(insert(revisions).values(msgspec.structs.asdict(row) | fresh | reading | mending))
    return revision


async def preview_revision(
    db: TenantTransaction, vault: Vault, guard: AddressGuard, new: NewModel
) -> ModelRow:
    """As much of the model as an estimate needs, as registering would leave it. It writes nothing."""
    row = await _plan_revision(db, vault, guard, new, await _unsealed_revisions(db, vault, new.name))
    answers = row.answers if new.answers is None else msgspec.to_builtins(new.answers)
    price = msgspec.to_builtins(new.price) or row.price
    return msgspec.structs.replace(row, archived_at=None, price=price, answers=answers)


async def _unsealed_revisions(db: TenantTransaction, vault: Vault, name: str) -> list[ModelRow]:
    return [_unsealed_if_readable(row, vault) for row in await revisions_of(db, name)]


def _unsealed_if_readable(row: ModelRow, vault: Vault) -> ModelRow:
    """One whose encryption key is lost stays sealed, so that the model can still be added again."""
    is_readable = row.definition_encrypted and vault.standing(row.definition_encrypted) != "unreadable"
    return unsealed(row, vault) if is_readable else row


async def _original(db: TenantTransaction, vault: Vault, like: str | None) -> list[ModelRow]:
    """The revision that a new model is like, if there is one."""
    with suppress(NotFound):
        if like:
            return [_unsealed_if_readable(await find_revision(db, like), vault)]
    return []


async def _plan_revision(
    db: TenantTransaction, vault: Vault, guard: AddressGuard, new: NewModel, earlier: Sequence[ModelRow]
) -> ModelRow:
    """The revision that registering would use, be it stored, corrected or new. It writes nothing."""
    original = await _original(db, vault, new.like)
    definition = define(new, guard, [*earlier, *original])
    current = next((row for row in earlier if row.current), None)
    alike = [row for row in earlier if _shares(row, definition, *definition)]
    # A model writes its reply in the order of the schema's properties.
    alike = [row for row in alike if to_json(row.prompt) == to_json(definition["prompt"])]
    if new.answers is not None:
        check_answers(new.answers, definition["prompt"])
        answers = msgspec.to_builtins(new.answers)
        alike = [row for row in alike if row.answers == answers or not await is_published(db, row.id)]
    if alike:
        return current if current in alike else alike[0]
    if current and definition["base_url"] and await never_worked(db, current):
        numbering = {"id": current.id, "revision": current.revision, "archived_at": current.archived_at}
    else:
        numbering = {"id": new_id(), "revision": len(earlier) + 1}
    # Gateways with time-outs stand before hosted models, and seldom before a local server.
    is_hosted = (definition["base_url"] or "").lower().startswith("https://")
    columns: dict[str, Any] = (
        dict.fromkeys(ModelRow.__struct_fields__)
        | {"tenant_id": db.tenant_id, "name": new.name, "current": True, "created_at": datetime.now(UTC)}
        | {"header_names": [], "amendments": [], "stream": is_hosted and not definition["http"]}
        | {"answers": {}, "answers_fit": [], "reread_tries": 0}
    )
    if current and current.prompt == definition["prompt"]:
        columns["answers"] = current.answers
    columns |= numbering | DEFAULTS | _inherited([current, *original], definition) | definition
    return ModelRow(**columns)


async def change_model(
    db: TenantTransaction, vault: Vault, guard: AddressGuard, reference: str, change: ModelChange
) -> Model:
    """A bare name also changes its other revisions on the same endpoint, so none keeps a replaced key.

    An address, an output limit and `answers` are corrected in the one revision alone.
    """
    await db.lock(Lock.MODEL_NAME, db.tenant_id, (await find_revision(db, reference)).name)
    row = unsealed(await find_revision(db, reference), vault)
    given = {name: value for name, value in msgspec.structs.asdict(change).items() if value is not UNSET}
    if "answers" in given and row.provider != "baseline":
        check_answers(answers := given.pop("answers") or {}, row.prompt)
        await request_reread(db, row, msgspec.to_builtins(answers))
        if not given:
            return await _apply(db, vault, row, {})
    if row.base_url is None:
        raise Conflict(
            f"{row.name!r} has no endpoint, so it has no key, limits or price.", code="no_endpoint"
        )
    corrected = await corrections(db, guard, row, given.pop("base_url", None), given.pop("max_tokens", None))
    if "base_url" in corrected:
        _require_secrets_again(row, given)
    elif reference == row.name:
        for other in await _unsealed_revisions(db, vault, row.name):
            if other.id != row.id and other.endpoint_id == row.endpoint_id:
                alike = terms_in(other.params) == terms_in(row.params)
                await _apply(db, vault, other, {k: v for k, v in given.items() if alike or k != "price"})
    if corrected:
        row = msgspec.structs.replace(row, **corrected)
        columns = corrected | sealed_columns(row, vault)
        await db.execute(update(revisions).where(revisions.c.id == row.id).values(columns))
        await retire_leases(db, row.id)
    return await _apply(db, vault, row, given)


async def archive_model(db: TenantTransaction, reference: str) -> None:
    """Hide a name, or one revision, from lists and the tenant's boards. Results stay and runs go on."""
    row = await find_revision(db, reference)
    if row.provider == "baseline":
        raise Conflict("A baseline cannot be archived.", code="built_in")
    which = revisions.c.id == row.id
    if reference == row.name:
        # One that was archived earlier keeps its time, so that restoring the model leaves it archived.
        which |= (revisions.c.name == row.name) & revisions.c.archived_at.is_(None)
    await db.execute(
        update(revisions).where(revisions.c.tenant_id == db.tenant_id, which).values(archived_at=func.now())
    )
    await outdate_boards(db, db.tenant_id)


async def restore_revision(db: TenantTransaction, row: ModelRow) -> None:
    """Brings it back with the revisions that were archived together with it."""
    if row.archived_at:
        named = (revisions.c.tenant_id == db.tenant_id) & (revisions.c.name == row.name)
        together = named & (revisions.c.archived_at == row.archived_at)
        await db.execute(update(revisions).where(together).values(archived_at=None))
        await outdate_boards(db, db.tenant_id)


def _shares(row: ModelRow, definition: dict[str, Any], *names: str) -> bool:
    return all(getattr(row, name) == definition[name] for name in names)


def _require_secrets_again(row: ModelRow, given: dict[str, Any]) -> None:
    for field, noun, stored in (
        ("api_key", "key", row.api_key_encrypted),
        ("headers", "headers", row.header_names),
    ):
        if stored and field not in given:
            message = (
                f"Give the {noun} again. A stored secret goes only to the address that it was given for."
            )
            raise Invalid(message, code="missing_field", field=field)


async def _pass_back(
    db: TenantTransaction, vault: Vault, row: ModelRow, earlier: Sequence[ModelRow], given: dict[str, Any]
) -> None:
    """Earlier revisions of the same model take a key or a price that replaces theirs, or a first price."""
    replaced = next((each.endpoint_id for each in earlier if each.current), None)
    outdated_prices = [each for each in (None, row.price) if each != msgspec.to_builtins(given.get("price"))]
    for other in earlier:
        if other.id != row.id and row.base_url and (other.base_url, other.model) == (row.base_url, row.model):
            names = [*(_GIVEN_ACCESS if other.endpoint_id == replaced else ())]
            if other.price in outdated_prices and terms_in(other.params) == terms_in(row.params):
                names.append("price")
            if shared := {name: given[name] for name in names if name in given}:
                await _apply(db, vault, other, shared)


def _inherited(sources: Sequence[ModelRow | None], definition: dict[str, Any]) -> dict[str, Any]:
    """Secrets follow only to the address that they were given for, and a price only to the same service."""
    source = next((row for row in sources if row and _shares(row, definition, "base_url")), None)
    if source is None:
        return {}
    names = [*_ACCESS, *_LIMITS]
    if _shares(source, definition, "model") and terms_in(source.params) == terms_in(definition["params"]):
        names.append("price")
    return {name: getattr(source, name) for name in names}


async def _apply(db: TenantTransaction, vault: Vault, row: ModelRow, given: dict[str, Any]) -> Model:
    values: dict[str, Any] = msgspec.to_builtins(given)
    if "headers" in values:
        headers = checked_headers(values.pop("headers") or {})
        values["headers_encrypted"] = vault.encrypt(to_json(headers)) if headers else None
        values["header_names"] = list(headers)
    if "api_key" in values:
        key = (values.pop("api_key") or "").strip()
        values["api_key_encrypted"] = vault.encrypt(key) if key else None
        values["endpoint_id"] = await _endpoint_id(db, row, key)
    elif row.base_url and not row.endpoint_id:
        key = vault.decrypt(row.api_key_encrypted) if row.api_key_encrypted else ""
        values["endpoint_id"] = await _endpoint_id(db, row, key)
    if values:
        await db.execute(update(revisions).where(revisions.c.id == row.id).values(values))
        await retire_leases(db, row.id)
    if "price" in values and (values["price"] or row.price):
        await request_repricing(db, await db.values(select(runs.c.id).where(runs.c.revision_id == row.id)))
    changed = await db.one_as(ModelRow, select(revisions).where(revisions.c.id == row.id))
    return describe_model(changed, editing=True)


async def _endpoint_id(db: TenantTransaction, row: ModelRow, key: str) -> UUID:
    identity = msgspec.json.encode([db.tenant_id, row.base_url, row.model, key])
    endpoint_id = UUID(bytes=hashlib.sha256(identity).digest()[:16])
    await db.execute(
        insert(endpoints).values(id=endpoint_id, tenant_id=db.tenant_id).on_conflict_do_nothing()
    )
    return endpoint_id
