from contextlib import suppress
from datetime import UTC, datetime, timedelta

from litestar import get, post

from caseboard.api.access import PUBLIC, READ, UNAUDITED, address_of
from caseboard.api.context import Context, WithContext
from caseboard.errors import CaseboardError, Forbidden, TooMany, Unauthorized
from caseboard.tenants.keys import Principal, hash_key
from caseboard.tenants.sign_ins import delete_sign_in, store_sign_in
from caseboard.web import sign_ins
from caseboard.web.forms import form_of, query_of
from caseboard.web.rendering import OWN_PAGE, Html, redirect, render


@get("/sign-in", opt=PUBLIC)
async def show_sign_in(context: WithContext) -> Html:
    with suppress(Unauthorized):
        await sign_ins.identify_visitor(context.request)
    return sign_in_form(context, query_of(context.request).get("next"))


@post("/sign-in", opt=PUBLIC)
async def sign_in(context: WithContext) -> Html:
    request, services = context.request, context.services
    form = await form_of(request)
    try:
        if not sign_ins.takes_keys(services):
            raise Forbidden("Keys are for programs here. Use single sign-on.", code="sign_on_required")
        principal = await services.authenticator.by_key(form.get("key"), address_of(request))
        if principal.role not in READ["roles"]:
            message = f"An {principal.role}'s key opens no page. Use an admin's, a member's or a reader's."
            raise Forbidden(message)
    except (Unauthorized, Forbidden, TooMany) as error:
        return sign_in_form(context, form.get("next"), error)
    return await enter(context, principal, datetime.now(UTC) + sign_ins.LIFETIME, form.get("next"))


@post("/sign-out", opt=PUBLIC | UNAUDITED)
async def sign_out(context: WithContext) -> Html:
    await delete_sign_in(context.services.database, sign_ins.cookie_hash(context.request))
    page = redirect("/ui/sign-in")
    page.set_cookie(sign_ins.cookie_of(context.request, "", timedelta(0)))
    return page


async def enter(
    context: Context, principal: Principal, expires_at: datetime, wanted: str, groups: list[str] | None = None
) -> Html:
    """Signs the browser in, in place of whoever it was, and sends it to the page that it wanted."""
    request, token = context.request, sign_ins.new_token()
    request.state.principal = principal
    async with context.transaction() as db:
        await store_sign_in(db, hash_key(token), principal, expires_at, groups)
    await delete_sign_in(context.services.database, sign_ins.cookie_hash(request))
    page = redirect(own_page(wanted))
    page.set_cookie(sign_ins.cookie_of(request, token))
    return page


def own_page(wanted: str) -> str:
    return wanted if OWN_PAGE.fullmatch(wanted) else "/ui"


def sign_in_form(context: Context, wanted: str, error: CaseboardError | None = None) -> Html:
    """A new visitor gets a cookie that stands for no key, to protect this form like the others."""
    request, services = context.request, context.services
    token = request.cookies.get(sign_ins.COOKIE)
    fresh = token or sign_ins.new_token()
    page = render(
        request,
        "sign_in",
        status=error.status if error else 200,
        error=error,
        role=None,
        next=wanted,
        csrf=sign_ins.csrf_token(fresh),
        key_prefix=getattr(request.state.get("sign_in"), "key_prefix", ""),
        sign_on_url=services.sign_on and services.sign_on.start_url,
        takes_keys=sign_ins.takes_keys(services),
    )
    if not token:
        page.set_cookie(sign_ins.cookie_of(request, fresh))
    return page


ROUTES = [show_sign_in, sign_in, sign_out]
