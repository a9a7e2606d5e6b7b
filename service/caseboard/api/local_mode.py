"""Keeps web pages from driving a server on their visitor's own machine."""

import ipaddress
from urllib.parse import urlsplit

from litestar.handlers import BaseRouteHandler

from caseboard.api.access import AnyConnection
from caseboard.errors import Forbidden
from caseboard.settings import Settings


async def check_host_and_origin(connection: AnyConnection, _: BaseRouteHandler) -> None:
    settings: Settings = connection.app.state.services.settings
    if not settings.local:
        return
    host = connection.headers.get("Host", "").lower()
    if not _is_own_name(host, settings):
        raise Forbidden(
            f"In local mode Caseboard does not answer to the name {host[:100]!r}. "
            "Use localhost or an IP address, or add the name to CASEBOARD_ALLOWED_HOSTS.",
            code="bad_host",
        )
    origin = connection.headers.get("Origin")
    if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
        raise Forbidden(
            "In local mode Caseboard takes no requests from other sites' pages.", code="bad_origin"
        )


def _is_own_name(host: str, settings: Settings) -> bool:
    """A site can point its own name at this machine. It cannot be served from a bare address of it."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        if name not in ("localhost", settings.host.lower(), *map(str.lower, settings.allowed_hosts)):
            ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
