"""Who is playing: the holder of a key or, where the operator allows it, anyone."""

import time
from uuid import NAMESPACE_OID, UUID, uuid5

from msgspec import Struct

from caseboard.api.access import PLAY, AnyConnection, presented_key, require_role
from caseboard.errors import Unauthorized
from caseboard.services import Services
from caseboard.settings import Settings
from caseboard.tenants.keys import Principal, authenticate
from caseboard.tenants.queries import LOCAL_TENANT, ensure_tenant
from caseboard.tenants.schemas import Role

OPEN_PRACTICE_TENANT = "open-practice"
TENANT_MEMORY_SECONDS = 5


class Player(Struct, frozen=True):
    tenant_id: UUID
    id: UUID
    role: Role | None = None
    """None without a key."""

    @classmethod
    def of(cls, principal: Principal) -> "Player":
        assert principal.tenant_id is not None
        return cls(principal.tenant_id, principal.key_id or principal.tenant_id, principal.role)


async def identify(connection: AnyConnection) -> Player:
    services: Services = connection.app.state.services
    if (key := presented_key(connection)) is not None:
        principal = await authenticate(services, key)
        require_role(principal, PLAY["roles"])
        return Player.of(principal)
    if not _open_to_all(services.settings):
        raise Unauthorized(
            "Send an API key, as `Authorization: Bearer KEY` or in the URL (http://:KEY@host).",
            code="missing_api_key",
        )
    address = connection.client.host if connection.client else ""
    if not services.settings.local:
        await services.rate_limits.count_address(address)
    return Player(await _keyless_tenant(connection, services), uuid5(NAMESPACE_OID, address))


def _open_to_all(settings: Settings) -> bool:
    """Local mode is, unless the operator has said otherwise."""
    return settings.open_practice if "open_practice" in settings.model_fields_set else settings.local


async def _keyless_tenant(connection: AnyConnection, services: Services) -> UUID:
    # Remembered briefly: that saves a transaction a request, and still notices a deleted tenant.
    state = connection.app.state
    if time.monotonic() > state.get("keyless_tenant_until", 0):
        async with services.database.system() as db:
            name = LOCAL_TENANT if services.settings.local else OPEN_PRACTICE_TENANT
            tenant_id = await ensure_tenant(db, name)
        state.keyless_tenant, state.keyless_tenant_until = tenant_id, time.monotonic() + TENANT_MEMORY_SECONDS
    remembered: UUID = state.keyless_tenant
    return remembered
