"""API keys. Only their hashes are stored; a key is random, so a fast hash is enough."""

import hashlib
import hmac
import secrets
from datetime import datetime
from uuid import UUID

from msgspec import Struct
from sqlalchemy.dialects.postgresql import insert

from caseboard.errors import Unauthorized
from caseboard.services import Services
from caseboard.store.database import Transaction
from caseboard.store.ids import new_id
from caseboard.store.tables.tenants import api_keys
from caseboard.tenants.schemas import Role

SHOWN_CHARACTERS = 8


class Principal(Struct, frozen=True):
    """Who is calling. An operator has no tenant, and the key in the settings has no id."""

    role: Role
    tenant_id: UUID | None = None
    key_id: UUID | None = None
    key_name: str | None = None
    requests_per_minute: int | None = None


def new_key() -> str:
    return f"cb_{secrets.token_urlsafe(32)}"


def hash_key(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="replace")).digest()


async def store_key(
    db: Transaction,
    tenant_id: UUID | None,
    name: str,
    role: Role,
    key: str,
    expires_at: datetime | None = None,
    requests_per_minute: int | None = None,
) -> UUID:
    key_id = new_id()
    await db.execute(
        insert(api_keys)
        .values(
            id=key_id,
            tenant_id=tenant_id,
            name=name,
            role=role,
            key_hash=hash_key(key),
            prefix=key[:SHOWN_CHARACTERS],
            expires_at=expires_at,
            requests_per_minute=requests_per_minute,
        )
        .on_conflict_do_nothing()
    )
    return key_id


async def authenticate(services: Services, key: str) -> Principal:
    return await authenticate_hash(services, hash_key(key))


async def authenticate_hash(services: Services, key_hash: bytes) -> Principal:
    """Also counts a request against the key's rate limit."""
    principal = await _identify(services, key_hash)
    await services.rate_limits.count_key(principal.key_id, principal.requests_per_minute)
    return principal


async def _identify(services: Services, key_hash: bytes) -> Principal:
    operator_key = services.settings.operator_key
    if operator_key and hmac.compare_digest(key_hash, hash_key(operator_key.get_secret_value())):
        return Principal("operator")
    principal = await services.key_lookups.read(key_hash, lambda: _look_up(services, key_hash))
    if principal is None:
        raise Unauthorized("That API key is unknown, expired or revoked.", code="bad_api_key")
    return principal


async def _look_up(services: Services, key_hash: bytes) -> Principal | None:
    async with services.database.system() as db:
        row = await db.first(
            """
            SELECT role, tenant_id, id, name, requests_per_minute,
                last_used_at > now() - interval '1 minute' AS fresh
            FROM api_keys
            WHERE key_hash = :key_hash AND revoked_at IS NULL AND (expires_at IS NULL OR expires_at > now())
            """,
            key_hash=key_hash,
        )
        if row and not row.fresh:
            await db.execute(
                """
                UPDATE api_keys SET last_used_at = now()
                WHERE id = (SELECT id FROM api_keys WHERE id = :id FOR NO KEY UPDATE SKIP LOCKED)
                """,
                id=row.id,
            )
    return Principal(*row[:-1]) if row else None
