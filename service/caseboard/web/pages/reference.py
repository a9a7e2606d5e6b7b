"""The API reference, from the OpenAPI document."""

import re
from collections import defaultdict
from typing import Any

from litestar import get
from markupsafe import Markup, escape
from msgspec import Struct

from caseboard.api import openapi
from caseboard.api.access import PUBLIC
from caseboard.api.context import AnyRequest, WithContext
from caseboard.web.rendering import Html, html, render

_LIMITS = {
    "minimum": "at least {:,.16g}",
    "exclusiveMinimum": "over {:,.16g}",
    "exclusiveMaximum": "under {:,.16g}",
    "maximum": "at most {:,.16g}",
    "maxLength": "up to {:,} characters",
    "maxItems": "up to {:,} items",
    "pattern": "matching {}",
}


class Operation(Struct):
    method: str
    path: str
    roles: list[str] | None
    spec: dict[str, Any]


@get("/docs", opt=PUBLIC, include_in_schema=False)
async def show_reference(context: WithContext) -> Html:
    state = context.request.app.state
    # Anyone may ask, and the answer never changes.
    if "reference" not in state:
        state.reference = _render(context.request).content
    return html(state.reference)


def _render(request: AnyRequest) -> Html:
    document = openapi.document(request.app)
    return render(
        request,
        "reference",
        groups=_operations_by_tag(document),
        schemas=document["components"]["schemas"],
        info=document["info"],
        prose=_prose,
        limits=_limits,
    )


def _operations_by_tag(document: dict[str, Any]) -> dict[str, list[Operation]]:
    groups = defaultdict(list)
    for path, methods in document["paths"].items():
        for method, spec in methods.items():
            tag = spec.get("tags", ["Other"])[0]
            groups[tag].append(Operation(method.upper(), path, spec.get("x-roles"), spec))
    return dict(sorted(groups.items()))


def _prose(text: str) -> Markup:
    """Descriptions mark code with backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _limits(schema: dict[str, Any]) -> str:
    options = [schema, *schema.get("oneOf", ())]
    return ", ".join(
        text.format(part[name]) for part in options for name, text in _LIMITS.items() if name in part
    )


ROUTES = [show_reference]
