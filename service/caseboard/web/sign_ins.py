"""Who a browser is. Its cookie is a random token for a key or a person, and opens the dashboard alone."""

import hmac
import secrets
from datetime import timedelta

from litestar.datastructures import Cookie
from litestar.handlers import BaseRouteHandler

from caseboard.api.access import AnyConnection, identify_by_key
from caseboard.api.context import AnyRequest
from caseboard.errors import Forbidden, Unauthorized
from caseboard.services import Services
from caseboard.tenants.keys import Principal, hash_key
from caseboard.tenants.sign_ins import KeySignIn, PersonSignIn, find_sign_in

COOKIE = "caseboard"
LIFETIME = timedelta(days=7)


def new_token() -> str:
    return secrets.token_urlsafe(32)


def cookie_of(request: AnyRequest, token: str, lifetime: timedelta = LIFETIME) -> Cookie:
    # Behind a proxy that ends TLS, only the browser's Origin tells that the page came over HTTPS.
    secure = request.url.scheme == "https" or request.headers.get("Origin", "").startswith("https:")
    # A browser that comes back from the sign-on provider sends no Origin.
    secure = secure or (request.app.state.services.settings.public_url or "").startswith("https:")
    seconds = int(lifetime.total_seconds())
    return Cookie(COOKIE, "/ui", token, max_age=seconds, secure=secure, httponly=True, samesite="lax")


def cookie_hash(connection: AnyConnection) -> bytes:
    return hash_key(connection.cookies.get(COOKIE, ""))


def takes_keys(services: Services) -> bool:
    """Where people can sign on, a browser must, so that the audit log names them."""
    return services.sign_on is None or services.settings.local


async def identify_visitor(connection: AnyConnection) -> Principal:
    """The key or the person's role is checked on every request. A script may send the key itself."""
    if _sends_key(connection):
        return await identify_by_key(connection)
    services: Services = connection.app.state.services
    found = await find_sign_in(services.database, cookie_hash(connection))
    if isinstance(found, KeySignIn) and takes_keys(services):
        principal = await services.authenticator.by_hash(found.key_hash)
    elif isinstance(found, PersonSignIn) and services.sign_on:
        principal = found.principal
        await services.rate_limits.count_key(principal.id)
    else:
        raise Unauthorized("Sign in to see this page.", code="not_signed_in")
    connection.state.sign_in = found
    return principal


def csrf_token(token: str) -> str:
    return hmac.new(token.encode(errors="replace"), b"csrf", "sha256").hexdigest()


async def check_csrf(request: AnyRequest, _: BaseRouteHandler) -> None:
    """A form must come from this origin, and hold a token that only this browser's pages know."""
    if request.method != "POST" or _sends_key(request):
        return
    token = request.cookies.get(COOKIE)
    given = str((await request.form()).get("csrf", "")).encode(errors="replace")
    same_origin = request.headers.get("Sec-Fetch-Site", "same-origin") in ("same-origin", "none")
    if not (token and same_origin and hmac.compare_digest(given, csrf_token(token).encode())):
        message = "That form is out of date, or came from another site. Open it afresh, and send it again."
        raise Forbidden(message, code="bad_csrf_token")


def _sends_key(connection: AnyConnection) -> bool:
    """Basic authentication is not taken: a browser would repeat it for a request forged by another site."""
    bearer = connection.headers.get("Authorization", "").lower().startswith("bearer ")
    return bearer and COOKIE not in connection.cookies
