from typing import Any

from litestar import get, post
from litestar.datastructures import UploadFile
from litestar.params import FromPath
from msgspec import Struct

from caseboard.api.access import READ, UNAUDITED, WRITE
from caseboard.api.context import Context, WithContext
from caseboard.api.file_bodies import FORM_WITH_FILE
from caseboard.api.routes.rulebooks import MAX_REQUEST_BYTES
from caseboard.datasets.queries import datasets_under
from caseboard.errors import CaseboardError
from caseboard.files.guides import MAX_GUIDE_BYTES
from caseboard.schemas.datasets import KEY_PHRASES
from caseboard.schemas.rulebooks import TemplateName
from caseboard.suites import rulebooks
from caseboard.suites.rulebook_checks import template_source
from caseboard.web.faults import WRONG_CHOICE
from caseboard.web.forms import convert, paging_of, query_of
from caseboard.web.pages.new_evaluation import OWN_CASES
from caseboard.web.rendering import Html, redirect, render

CHECKED_SEEDS = 200
MAX_FORM_BYTES = MAX_REQUEST_BYTES + MAX_GUIDE_BYTES


class _Start(Struct):
    template: TemplateName = "mortgage"
    edit: str | None = None


@get("/rulebooks", opt=READ)
async def show_rulebooks(context: WithContext) -> Html:
    return await _list(context)


@get("/rulebooks/{name:str}", opt=READ)
async def show_rulebook(context: WithContext, name: FromPath[str]) -> Html:
    try:
        async with context.transaction() as db:
            rulebook = await rulebooks.get_rulebook(db, name)
            newest = await rulebooks.get_rulebook(db, rulebook.name)
            datasets = await datasets_under(db, rulebook.name)
    except WRONG_CHOICE as error:
        return await _list(context, error)
    check = await rulebooks.check_for(
        context.services.database, context.tenant_id, rulebook.source, CHECKED_SEEDS, is_new=False
    )
    return render(
        context.request,
        "rulebook",
        rulebook=rulebook,
        newest=newest,
        datasets=datasets,
        key_phrases=KEY_PHRASES,
        check=check,
        own_cases=OWN_CASES,
    )


@get("/rulebook-editor", opt=WRITE)
async def show_editor(context: WithContext) -> Html:
    try:
        start = convert(query_of(context.request).pick("template", "edit"), _Start)
        if start.edit is None:
            return _editor(context, template_source(start.template))
        async with context.transaction() as db:
            return _editor(context, (await rulebooks.get_rulebook(db, start.edit)).source)
    except WRONG_CHOICE as error:
        return await _list(context, error)


@post("/rulebook-editor", opt=WRITE | UNAUDITED | FORM_WITH_FILE, request_max_body_size=MAX_FORM_BYTES)
async def check_draft(context: WithContext) -> Html:
    source = await _typed_source(context)
    context.end_with_client()
    try:
        source = await _with_guide(context, source)
        check = await rulebooks.check_for(context.services.database, context.tenant_id, source, CHECKED_SEEDS)
    except CaseboardError as error:
        return _editor(context, source, error=error)
    return _editor(context, source, check=check)


@post("/rulebooks", opt=WRITE | FORM_WITH_FILE, request_max_body_size=MAX_FORM_BYTES)
async def add_draft(context: WithContext) -> Html:
    source = await _typed_source(context)
    try:
        source = await _with_guide(context, source)
        task = await rulebooks.accept_for(context.services.database, context.tenant_id, source)
        async with context.transaction() as db:
            added = await rulebooks.add_rulebook(db, task)
    except CaseboardError as error:
        return _editor(context, source, status=error.status, error=error)
    return redirect(f"/ui/rulebooks/{added.task}")


@post("/rulebooks/{name:str}/archive", opt=WRITE)
async def archive_version(context: WithContext, name: FromPath[str]) -> Html:
    try:
        async with context.transaction() as db:
            await rulebooks.archive_rulebook(db, name)
    except WRONG_CHOICE as error:
        return await _list(context, error)
    return redirect("/ui/rulebooks")


@post("/rulebooks/{name:str}/restore", opt=WRITE)
async def restore_version(context: WithContext, name: FromPath[str]) -> Html:
    try:
        async with context.transaction() as db:
            await rulebooks.restore_rulebook(db, name)
    except CaseboardError as error:
        return await _list(context, error)
    return redirect(f"/ui/rulebooks/{name}")


async def _list(context: Context, error: CaseboardError | None = None) -> Html:
    archived = bool(query_of(context.request).get("archived"))
    async with context.transaction() as db:
        page = await rulebooks.list_rulebooks(db, paging_of(context.request), archived=archived)
    return render(context.request, "rulebooks", status=error.status if error else 200, error=error, page=page)


async def _typed_source(context: Context) -> str:
    """As it was typed: trimming it would move the lines that slips are reported at."""
    source = (await context.request.form()).get("source", "")
    return source.replace("\r\n", "\n") if isinstance(source, str) else ""


async def _with_guide(context: Context, source: str) -> str:
    """The editor then shows the guide's text in the source, so the file is chosen only once."""
    guide = (await context.request.form()).get("guide")
    if not isinstance(guide, UploadFile) or not guide.filename:
        return source
    return await rulebooks.with_guide_for(
        context.services.database, context.tenant_id, source, await guide.read()
    )


def _editor(context: Context, source: str, **values: Any) -> Html:
    values.setdefault("check", None)
    return render(context.request, "rulebook_editor", source=source, **values)


ROUTES = [
    show_rulebooks,
    show_rulebook,
    show_editor,
    check_draft,
    add_draft,
    archive_version,
    restore_version,
]
