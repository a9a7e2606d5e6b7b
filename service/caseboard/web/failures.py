"""An error on the dashboard is a page. Everywhere else it is problem details."""

import math
from http import HTTPStatus
from typing import Any

from litestar import Response

from caseboard.api.context import AnyRequest
from caseboard.api.problems import as_caseboard_error, render_problem
from caseboard.web.rendering import link, redirect, render


def render_failure(request: AnyRequest, error: Exception) -> Response[Any]:
    path = request.scope["path"]
    if path != "/ui" and not path.startswith("/ui/"):
        return render_problem(request, error)
    known = as_caseboard_error(request, error)
    if known.status == HTTPStatus.UNAUTHORIZED and "text/html" in request.headers.get("Accept", ""):
        wanted = f"{path}?{request.url.query}".rstrip("?") if request.method == "GET" else None
        return redirect(link("/ui/sign-in", next=wanted))
    page = render(
        request, "failure", status=known.status, failure=known, title=HTTPStatus(known.status).phrase
    )
    if known.retry_after_seconds is not None:
        page.set_header("Retry-After", str(math.ceil(known.retry_after_seconds)))
    return page
