"""An error on the dashboard is a page. Everywhere else it is problem details."""

import math
from http import HTTPStatus
from typing import Any

from litestar import Response

from caseboard.api.context import AnyRequest
from caseboard.api.problems import as_caseboard_error, render_problem
from caseboard.views.links import link
from caseboard.web.rendering import form_page, redirect, render

_TITLES = {
    403: "That is not open to you",
    404: "Nothing is here",
    409: "That cannot be done now",
    413: "That is too large",
    422: "That cannot be done as asked",
}


def render_failure(request: AnyRequest, error: Exception) -> Response[Any]:
    path = request.scope["path"]
    if path != "/ui" and not path.startswith("/ui/"):
        return render_problem(request, error)
    known = as_caseboard_error(request, error)
    if known.status == HTTPStatus.UNAUTHORIZED and "text/html" in request.headers.get("Accept", ""):
        wanted = f"{path}?{request.url.query}".rstrip("?") if request.method == "GET" else form_page(request)
        return redirect(link("/ui/sign-in", next=wanted))
    title = _TITLES.get(known.status) or HTTPStatus(known.status).phrase
    page = render(request, "failure", status=known.status, failure=known, title=title)
    if known.retry_after_seconds is not None:
        page.set_header("Retry-After", str(math.ceil(known.retry_after_seconds)))
    return page
