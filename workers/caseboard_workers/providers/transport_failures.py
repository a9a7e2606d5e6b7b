"""What to do about a call that got no response."""

import os
import re

import aiohttp
from msgspec.structs import replace

from caseboard.addresses import AddressRefused, explain_way_out
from caseboard.errors import Unavailable
from caseboard.tenants.host_identity import IdentityRefused
from caseboard_workers.providers.calls import Failure
from caseboard_workers.providers.failures import failure

PRIVATE_AUTHORITY = "The operator can trust a private authority with SSL_CERT_FILE."
_CLIENT_CERTIFICATE = (
    "The server wants a client certificate that it trusts. The operator sets and grants one."
)
# With TLS 1.3, a server refuses the client's certificate after the handshake seems to be over.
_CERTIFICATE_ALERT = re.compile(r"alert (certificate (required|expired|revoked|unknown)|bad cert|unknown ca)")


def from_exception(error: Exception) -> Failure:
    found = _classify(error)
    # With no response, a request either may have been billed or never went out.
    return replace(found, was_sent=found.maybe_billed)


def _classify(error: Exception) -> Failure:
    if explanation := explain_way_out(error):
        return _from_way_out(error, explanation)
    detail = f"({str(error)[:2000] or type(error).__name__})"
    match error:
        case IdentityRefused():
            return failure("identity_refused", error.message)
        case Unavailable():
            return failure("no_token", error.message)
        case aiohttp.ClientConnectorCertificateError():
            return failure("bad_certificate", f"{PRIVATE_AUTHORITY} {detail}")
        case _ if _CERTIFICATE_ALERT.search(f"{error} {error.__cause__}"):
            return failure("bad_certificate", f"{_CLIENT_CERTIFICATE} {detail}")
        case aiohttp.ClientSSLError():
            return failure("bad_certificate", detail)
        case aiohttp.ClientConnectorError():
            return _unquoted(failure("unreachable", _why_not_connected(error)))
        case aiohttp.ConnectionTimeoutError():
            return _unquoted(failure("unreachable", "The host did not accept a connection in time."))
        case aiohttp.InvalidURL():
            return failure("bad_url")
        case TimeoutError():
            return failure("timeout", maybe_billed=True)
        case aiohttp.ClientError() | OSError():
            return failure("connection_lost", detail, maybe_billed=True)
        case _:
            return failure("internal_error", f"{type(error).__name__} {detail}", maybe_billed=True)


def _why_not_connected(error: aiohttp.ClientConnectorError) -> str:
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return f"The name {error.host} could not be looked up."
    if isinstance(error.os_error, ConnectionRefusedError):
        return f"Nothing is listening on port {error.port} of {error.host}."
    cause = os.strerror(error.errno) if error.errno else "No connection was made"
    return f"{cause} (port {error.port} of {error.host})."


def _from_way_out(error: Exception, explanation: str) -> Failure:
    match error:
        case aiohttp.ClientConnectorError(os_error=AddressRefused()):
            code = "address_refused"
        case aiohttp.ClientHttpProxyError(status=status) if status < 500 and status not in (408, 429):
            code = "proxy_refused"
        case _:
            code = "unreachable"
    return _unquoted(replace(failure(code), message=explanation))


def _unquoted(found: Failure) -> Failure:
    """For a message that names at most the host and the port, which every reader of the model sees."""
    return replace(found, own_words=found.message)
