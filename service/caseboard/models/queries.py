"""Finding models. A reference is a name, or `name@2` for one revision."""

from collections.abc import Sequence
from uuid import UUID

import msgspec
from sqlalchemy import select, tuple_

from caseboard.errors import Invalid, NotFound, suggest
from caseboard.models.documents import documents_of
from caseboard.models.sealing import shown_columns, unsealed
from caseboard.names import NUMBERED_NAME
from caseboard.pages import Page, Paging
from caseboard.schemas.endpoints import Endpoint, HttpAgent, Price
from caseboard.schemas.models import Model, Source
from caseboard.store.database import TenantTransaction
from caseboard.store.encryption import Vault
from caseboard.store.rows import ModelRow
from caseboard.store.tables.models import model_revisions as revisions

_SOURCES: dict[str, Source] = {"baseline": "baseline", "external": "self_reported"}


def source_of(provider: str) -> Source:
    return _SOURCES.get(provider, "endpoint")


async def find_revision(db: TenantTransaction, reference: str, field: str | None = None) -> ModelRow:
    """Pass `field` when the reference came in a request's body."""
    numbered = NUMBERED_NAME.fullmatch(reference)
    name = numbered[1] if numbered else reference
    own = revisions.c.tenant_id == db.tenant_id
    which = revisions.c.revision == int(numbered[2]) if numbered else revisions.c.current
    if row := await db.first_as(ModelRow, select(revisions).where(own, revisions.c.name == name, which)):
        return row
    names = await db.values(select(revisions.c.name).where(own, revisions.c.current))
    hint = f"Use {name!r} for the current revision." if name in names else suggest(name, names)
    error = Invalid if field else NotFound
    raise error(f"No model {reference[:200]!r}. {hint}", code="unknown_model", field=field)


async def revisions_of(db: TenantTransaction, name: str) -> list[ModelRow]:
    """Oldest first."""
    named = select(revisions).where(revisions.c.tenant_id == db.tenant_id, revisions.c.name == name)
    return await db.rows_as(ModelRow, named.order_by(revisions.c.revision))


async def numbered_revisions(db: TenantTransaction, wanted: Sequence[tuple[str, int]]) -> list[ModelRow]:
    """By name and number, in the order given."""
    among = tuple_(revisions.c.name, revisions.c.revision).in_(wanted)
    rows = await db.rows_as(ModelRow, select(revisions).where(revisions.c.tenant_id == db.tenant_id, among))
    return sorted(rows, key=lambda row: wanted.index((row.name, row.revision)))


async def indirect_costs(db: TenantTransaction, revision_ids: Sequence[UUID]) -> dict[UUID, tuple[int, int]]:
    """How many calls of each revision were priced afterwards, and how many stand at their worst case."""
    rows = await db.rows(
        """
        SELECT revision_id, sum(priced_later_calls)::bigint AS later,
            coalesce(sum(unconfirmed_calls) FILTER (WHERE unconfirmed_microusd > 0), 0)::bigint AS at_worst
        FROM runs WHERE revision_id = ANY(:ids) AND NOT deleted GROUP BY revision_id
        """,
        ids=revision_ids,
    )
    return {row.revision_id: (row.later, row.at_worst) for row in rows}


async def list_models(
    db: TenantTransaction,
    paging: Paging,
    *,
    archived: bool = False,
    all_revisions: bool = False,
    editing: bool = False,
) -> Page[Model]:
    page = await list_revisions(db, paging, archived=archived, all_revisions=all_revisions)
    return Page([describe_model(row, editing=editing) for row in page.data], page.next_cursor)


async def list_revisions(
    db: TenantTransaction, paging: Paging, *, archived: bool = False, all_revisions: bool = False
) -> Page[ModelRow]:
    query = select(revisions).where(revisions.c.tenant_id == db.tenant_id)
    if not archived:
        query = query.where(revisions.c.archived_at.is_(None))
    if not all_revisions:
        query = query.where(revisions.c.current)
    return paging.page(
        await db.rows_as(ModelRow, paging.oldest_first(query, revisions.c.id)), lambda row: row.id
    )


def describe_model(row: ModelRow, *, editing: bool = False) -> Model:
    """Hides its secrets. Only someone who is `editing` sees the other fixed text of an agent's template."""
    derived = shown_columns(row, editing=editing) | {
        "source": source_of(row.provider),
        "documents": documents_of(row),
        "has_api_key": row.api_key_encrypted is not None,
        "archived": row.archived_at is not None,
    }
    return msgspec.convert(msgspec.structs.asdict(row) | derived, Model)


def endpoint_of(row: ModelRow, vault: Vault | None = None) -> Endpoint:
    """Without a vault it has no key, headers or other secret, which is enough to price calls."""
    row = unsealed(row, vault) if vault else row
    assert row.provider in ("openai", "anthropic", "http") and row.model and row.base_url
    return Endpoint(
        provider=row.provider,
        api=row.api,
        http=msgspec.convert(row.http, HttpAgent | None),
        preset=row.preset,
        model=row.model,
        base_url=row.base_url,
        api_key=vault.decrypt(row.api_key_encrypted) if vault and row.api_key_encrypted else None,
        headers=msgspec.json.decode(vault.decrypt(row.headers_encrypted))
        if vault and row.headers_encrypted
        else {},
        identity=row.identity,
        tenant_id=row.tenant_id,
        params=row.params,
        timeout_seconds=row.timeout_seconds,
        stream=row.stream,
        price=msgspec.convert(row.price, Price) if row.price else None,
    )
