"""Keeps the addresses that tenants supply from reaching the operator's own network."""

import errno
import re
import socket
from collections.abc import Sequence
from contextvars import ContextVar
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Any

import aiohttp
from aiohttp.abc import AbstractResolver
from aiohttp.connector import Connection
from yarl import URL

from caseboard.errors import Invalid

_REFUSAL = "is a private, loopback or link-local address. Use a public one, or ask the operator to allow it."
_HOST_NAME = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*")
_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Ranges that some Python releases count as global: protocol assignments, tunnels that carry an
# IPv4 address (6to4, Teredo), and Azure's address for services of the host machine.
_NOT_PUBLIC = tuple(
    ip_network(network)
    for network in ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32", "2001::/23", "2002::/16")
)
# Shorter than the 5 s after which vLLM and llama.cpp close an idle connection: a request that
# races with that close is lost, and nobody can tell whether it was served.
_KEEPALIVE_SECONDS = 4

_connecting_to: ContextVar[str] = ContextVar("connecting_to", default="")


class AddressRefused(OSError):
    """The `os_error` of the `aiohttp.ClientConnectorError` that a refused connection raises."""

    def __init__(self) -> None:
        # What the name resolved to is left out: it would map the operator's network.
        super().__init__(errno.EACCES, f"The host {_REFUSAL}")


class AddressGuard:
    """Permits public addresses, and the host names and CIDR ranges in `allowed`."""

    def __init__(self, allow_private: bool, allowed: Sequence[str] = ()) -> None:
        self._allow_private = allow_private
        self._hosts: set[str] = set()
        self._networks: list[IPv4Network | IPv6Network] = []
        for entry in allowed:
            try:
                self._networks.append(ip_network(entry.strip(), strict=False))
            except ValueError:
                if not _HOST_NAME.fullmatch(host := _plain_host(entry.strip())):
                    raise Invalid(
                        f"The allowed address {entry!r} is neither a host name nor a CIDR range. "
                        "Write it like 'llm.internal' or '10.0.0.0/8', with no scheme or port."
                    ) from None
                self._hosts.add(host)

    def check_url(self, url: str, field: str) -> None:
        """Refuse what can be told from the URL alone. Host names are checked on connecting."""
        try:
            parsed = URL(url)
        except ValueError:
            parsed = URL()
        # The URL is never quoted back, because it may hold a password.
        if parsed.scheme not in ("http", "https") or not parsed.raw_host or re.search(r"[\0- \x7f\\]", url):
            raise Invalid(f"{field} must be an http or https URL, like https://example.com/v1.", field=field)
        if parsed.raw_user is not None or parsed.raw_password is not None:
            raise Invalid(f"{field} must not hold a user name or password. Remove them.", field=field)
        host = _plain_host(parsed.raw_host)
        address = _literal_address(host)
        if address is None and not _HOST_NAME.fullmatch(host):
            raise Invalid(f"{field} has no valid host name. Check its spelling.", field=field)
        if address is not None:
            permitted = self._permits(host, address)
        elif host == "localhost" or host.endswith(".localhost"):
            permitted = any(self._permits(host, ip_address(own)) for own in ("127.0.0.1", "::1"))
        else:
            permitted = True
        if not permitted:
            raise Invalid(f"The host of {field} {_REFUSAL}", code="address_refused", field=field)

    def connector(self, resolver: AbstractResolver | None = None) -> aiohttp.TCPConnector:
        """A connector with no connection limit, which checks each address as it opens the socket."""
        return _HostTrackingConnector(
            limit=0, resolver=resolver, socket_factory=self._open_socket, keepalive_timeout=_KEEPALIVE_SECONDS
        )

    def _open_socket(self, address_info: aiohttp.AddrInfoType) -> socket.socket:
        family, kind, protocol, _, address = address_info
        if not self._permits(_plain_host(_connecting_to.get()), _literal_address(str(address[0]))):
            raise AddressRefused
        opened = socket.socket(family, kind, protocol)
        # A model may think in silence for longer than a NAT gateway remembers a connection.
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        if hasattr(socket, "TCP_KEEPIDLE"):
            opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60)
        return opened

    def _permits(self, host: str, address: IPv4Address | IPv6Address | None) -> bool:
        if self._allow_private or host in self._hosts:
            return True
        if address is None:
            return False
        if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
            address = IPv4Address(address.packed[-4:])
        return _is_public(address) or any(address in network for network in self._networks)


class _HostTrackingConnector(aiohttp.TCPConnector):
    """Tells the socket factory, which is given only an address, which host that address is for."""

    async def connect(self, req: aiohttp.ClientRequest, *args: Any, **kwargs: Any) -> Connection:
        token = _connecting_to.set(req.url.raw_host or "")
        try:
            return await super().connect(req, *args, **kwargs)
        finally:
            _connecting_to.reset(token)


def _plain_host(host: str) -> str:
    return host.lower().rstrip(".")


def _literal_address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        pass
    try:
        # Resolvers also take the old spellings, such as 127.1, 0x7f000001 and 0177.0.0.1.
        return IPv4Address(socket.inet_aton(host))
    except (OSError, ValueError):
        return None


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address) and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in net for net in _NOT_PUBLIC)
