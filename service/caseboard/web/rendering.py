"""Turns a template into a response. Everything is escaped, and nothing inline or from outside may run."""

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from litestar import MediaType, Response

from caseboard import __version__, formats
from caseboard.api.access import ADMIN, READ, WRITE
from caseboard.api.context import AnyRequest
from caseboard.suites.naming import is_generated
from caseboard.views import task_words, versions, wording
from caseboard.views.links import link, reference
from caseboard.views.render.html import HtmlRenderer, template_environment
from caseboard.web import documents, episode_parts
from caseboard.web.assets import asset_url
from caseboard.web.faults import fault_at
from caseboard.web.forms import query_of
from caseboard.web.page_words import in_page_words, setting_name
from caseboard.web.sign_ins import COOKIE, csrf_token
from caseboard.web.suite_titles import suite_tasks, suite_title, suite_versions

Html: TypeAlias = Response[str]

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
OWN_PAGE = re.compile(r"(?!.*/\.\./)/ui(/[\w/@.-]*)?(\?[!-~]*)?", re.ASCII)
_LABELS: dict[str, Callable[[str], str]] = {
    "": str,
    "words": wording.words,
    "task_name": task_words.task_name,
}
_ACCESS: dict[str, dict[str, Any]] = {"read": READ, "write": WRITE, "admin": ADMIN}


def options(things: Iterable[Any], attribute: str = "", label: str = "") -> list[tuple[str, str]]:
    """Values and labels for a picker. `label` names a filter."""
    values = [getattr(thing, attribute) if attribute else thing for thing in things]
    return [(value, _LABELS[label](value)) for value in values]


_templates = template_environment("caseboard.web")
_templates.globals.update(
    asset=asset_url,
    link=link,
    fault_at=fault_at,
    documents=documents,
    episode_parts=episode_parts,
    version=__version__,
)
_templates.tests.update(generated=is_generated)
_templates.filters.update(
    score=formats.score,
    percent=formats.percent,
    points=formats.points,
    points_interval=formats.points_interval,
    dollars=formats.dollars,
    counted=formats.count,
    number="{:,.0f}".format,
    label=wording.label,
    reference=reference,
    words=wording.words,
    sentence=wording.sentence,
    task_name=task_words.task_name,
    gloss=task_words.gloss,
    value=wording.value_text,
    in_dollars=wording.in_dollars,
    in_page_words=in_page_words,
    setting_name=setting_name,
    json=wording.json_text,
    moment=wording.moment,
    duration=formats.duration,
    milliseconds=formats.milliseconds,
    harm=formats.harm,
    exact_percent=formats.exact_percent,
    case_name=wording.case_name,
    options=options,
    suite_title=suite_title,
    suite_tasks=suite_tasks,
    suite_versions=suite_versions,
    dataset_line=versions.dataset_line,
    episode_versions=versions.episode_versions,
    evaluation_versions=versions.evaluation_versions,
)


def render(request: AnyRequest, template: str, /, *, status: int = 200, **values: Any) -> Html:
    principal = request.state.get("principal")
    role = principal.role if principal else None
    sign_in = request.state.get("sign_in")

    def here(**changes: Any) -> str:
        return link(request.url.path, **{**request.query_params.dict(), **changes})

    frame = {
        "role": role,
        "tenant_name": sign_in and sign_in.tenant,
        "person": principal and principal.person,
        "memberships": getattr(sign_in, "memberships", ()),
        "may": {name: role in access["roles"] for name, access in _ACCESS.items()},
        "csrf": csrf_token(request.cookies.get(COOKIE, "")),
        "query": query_of(request),
        "here": here,
        "show": HtmlRenderer(here),
        "form_page": form_page(request),
        "error": None,
    }
    return html(_templates.get_template(f"{template}.html").render(frame | values), status)


def html(text: str, status: int = 200) -> Html:
    return Response(text, status_code=status, media_type=MediaType.HTML, headers=HEADERS)


def redirect(location: str) -> Html:
    return Response("", status_code=303, media_type=MediaType.HTML, headers=HEADERS | {"Location": location})


def form_page(request: AnyRequest) -> str | None:
    """Finds the address of the page whose form was sent. Unlike the form's action, it can be opened again."""
    address = re.sub(r"^\w+://[^/]*", "", request.headers.get("Referer", ""))
    return address if request.method == "POST" and OWN_PAGE.fullmatch(address) else None


def is_poll(request: AnyRequest) -> bool:
    """Whether the script is asking, to refresh the page's live parts."""
    return "X-Poll" in request.headers
