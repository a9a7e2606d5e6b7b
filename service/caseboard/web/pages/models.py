"""The models, and one revision's page. A name may hold slashes, so it travels as a field."""

from typing import Any
from uuid import UUID

from litestar import get, post
from msgspec import Struct

from caseboard.admin import model_revisions as revisions
from caseboard.api.access import READ, WRITE
from caseboard.api.context import Context, WithContext
from caseboard.api.routes.models import read_check
from caseboard.errors import CaseboardError, Invalid
from caseboard.evaluations.lifecycle import resume_evaluation
from caseboard.evaluations.model_health import health_of
from caseboard.evaluations.queries import open_evaluations_of
from caseboard.execution import model_checks as checks
from caseboard.execution.repricing import REQUEST_SECONDS, reprice_calls
from caseboard.models.queries import describe_model, find_revision, list_revisions, revisions_of
from caseboard.results.evidence.probes import probes_of_model
from caseboard.results.regrades.rereading import await_reread
from caseboard.schemas.models import ModelChange, ModelCheck
from caseboard.views.findings import probes_view
from caseboard.views.links import link
from caseboard.views.model_settings import amendment_note, differing_settings, mending_note
from caseboard.web.forms import Fields, convert, form_of, paging_of, query_of
from caseboard.web.model_forms import field_to_fix, fields_of, plan_link, read_change, read_prompt
from caseboard.web.rendering import Html, redirect, render

_SHOWN_REVISIONS = 50


class _Origin(Struct):
    evaluation: UUID | None = None


@get("/models", opt=READ)
async def show_models(context: WithContext) -> Html:
    archived = bool(query_of(context.request).get("archived"))
    async with context.transaction() as db:
        page = await list_revisions(db, paging_of(context.request), archived=archived)
        own = [row for row in page.data if row.provider != "baseline"]
        health = await health_of(db, [row.id for row in own])
    models = [(describe_model(row), health.get(row.id)) for row in own]
    return render(context.request, "models", page=page, models=models, archived=archived)


@get("/model", opt=READ)
async def show_model(context: WithContext) -> Html:
    """`fix` is the code of a fault. If another form has the field that mends it, this leads there."""
    query = query_of(context.request)
    if query.get("fix") and context.may_write:
        async with context.transaction() as db:
            row = await find_revision(db, query.get("name"))
        if field_to_fix(row, query.get("fix")):
            path = "/ui/agents/new" if row.http else "/ui/models/new"
            return redirect(link(path, like=query.get("name"), **query.pick("fix", "evaluation", "plan")))
    return await _page(context, query)


@post("/model", opt=WRITE)
async def change_model(context: WithContext) -> Html:
    """Saves, and if asked checks the model. Once it works, the evaluation that led here is resumed."""
    form, services = await form_of(context.request), context.services
    evaluation_id = convert(form.pick("evaluation"), _Origin).evaluation
    try:
        async with context.transaction() as db:
            row = await find_revision(db, form.get("name"))
            change = read_change(form, describe_model(row))
            # The bare name also gives a new key to the earlier revisions that share the old one.
            reference = row.name if row.current else form.get("name")
            await revisions.change_model(db, services.vault, services.guard, reference, change)
    except CaseboardError as error:
        return await _page(context, form, typed=form, status=error.status, error=error)
    await reprice_calls(services.database, context.tenant_id, REQUEST_SECONDS)
    if form.get("check"):
        try:
            works = (await _check(context, form)).ok
        except CaseboardError as error:
            return await _page(context, form, status=error.status, error=error, saved=True)
        if not works:
            return _back_to_model(form, saved="true")
        if evaluation_id:
            async with context.transaction() as db:
                await resume_evaluation(db, services.settings, evaluation_id)
    if evaluation_id:
        return redirect(f"/ui/evaluations/{evaluation_id}")
    return redirect(plan_link(form)) if form.get("plan") else _back_to_model(form, saved="true")


@post("/model/answers", opt=WRITE)
async def mend_answers(context: WithContext) -> Html:
    """A run that was paused for them goes on by itself."""
    form, services = await form_of(context.request), context.services
    try:
        if (file := read_prompt(form, "answers")).prompt:
            raise Invalid("Only the answers change here. A new prompt is given under Edit.", field="answers")
        async with context.transaction() as db:
            change = ModelChange(answers=file.answers)
            model = await revisions.change_model(db, services.vault, services.guard, form.get("name"), change)
        await await_reread(services.database, context.tenant_id, model)
    except CaseboardError as error:
        return await _page(context, form, answers=form.get("answers"), status=error.status, error=error)
    if evaluation_id := convert(form.pick("evaluation"), _Origin).evaluation:
        return redirect(f"/ui/evaluations/{evaluation_id}")
    return _back_to_model(form, saved="true")


@post("/model/check", opt=WRITE)
async def check_model(context: WithContext) -> Html:
    form = await form_of(context.request)
    try:
        check = await _check(context, form)
    except CaseboardError as error:
        return await _page(context, form, status=error.status, error=error)
    return _back_to_model(form) if check.sent is None else await _page(context, form, check=check)


@post("/model/archive", opt=WRITE)
async def archive_model(context: WithContext) -> Html:
    """The current revision takes the whole name with it."""
    form = await form_of(context.request)
    async with context.transaction() as db:
        row = await find_revision(db, form.get("name"))
        await revisions.archive_model(db, row.name if row.current else form.get("name"))
    return _back_to_model(form)


@post("/model/restore", opt=WRITE)
async def restore_model(context: WithContext) -> Html:
    form = await form_of(context.request)
    async with context.transaction() as db:
        await revisions.restore_revision(db, await find_revision(db, form.get("name")))
    return _back_to_model(form)


async def _check(context: Context, form: Fields) -> ModelCheck:
    async with context.transaction() as db:
        check_id = await checks.request_check(db, form.get("name"))
    return await read_check(context, check_id)


def _back_to_model(form: Fields, **query: str) -> Html:
    return redirect(link("/ui/model", **form.pick("name", "evaluation", "plan"), **query))


async def _page(context: Context, origin: Fields, typed: Fields | None = None, **values: Any) -> Html:
    async with context.transaction() as db:
        row = await find_revision(db, origin.get("name"))
        rows = (await revisions_of(db, row.name))[::-1][:_SHOWN_REVISIONS]
        health = await health_of(db, [row.id, *(each.id for each in rows)])
        unfinished = await open_evaluations_of(db, [each.id for each in (rows if row.current else [row])])
    model, *history = [describe_model(each, editing=context.may_write) for each in (row, *rows)]
    probes = await probes_of_model(context.services.database, context.tenant_id, row.id)
    stored = fields_of(model)
    values.setdefault("saved", bool(origin.get("saved")))
    values = {"check": None, "answers": stored.get("answers")} | values
    return render(
        context.request,
        "model",
        mending=mending_note(model),
        model=model,
        probes=probes_view(probes),
        is_current=row.current,
        unfinished=unfinished if row.base_url else [],
        health=health.get(row.id),
        notes=[amendment_note(each) for each in model.amendments],
        history=[(each, health.get(its.id), its.current) for each, its in zip(history, rows, strict=True)],
        differences=differing_settings(history),
        form=typed or stored,
        output_limit=typed.get("max_tokens") if typed else stored.get("output_limit"),
        origin=origin,
        evaluation_id=convert(origin.pick("evaluation"), _Origin).evaluation,
        back=plan_link(origin),
        **values,
    )


ROUTES = [show_models, show_model, change_model, mend_answers, check_model, archive_model, restore_model]
