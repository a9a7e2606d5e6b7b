"""Adding and checking an agent that has an HTTP API of its own."""

from typing import Any

from litestar import get, post

from caseboard.admin.model_revisions import register_model
from caseboard.api.access import WRITE
from caseboard.api.context import Context, WithContext
from caseboard.api.routes.models import read_check
from caseboard.errors import CaseboardError, Invalid
from caseboard.execution import model_checks as checks
from caseboard.models.http_agents import PATH_FIELDS, read_template
from caseboard.schemas.models import NewModel
from caseboard.suites.catalog import usable_tasks
from caseboard.tasks.placeholders import VALUES
from caseboard.web.forms import Fields, convert, form_of, query_of
from caseboard.web.model_forms import plan_link, starting_form, with_prompt
from caseboard.web.rendering import Html, redirect, render


@get("/agents/new", opt=WRITE)
async def show_new_agent(context: WithContext) -> Html:
    form, fault = await starting_form(context)
    return await _form(context, form, query_of(context.request), error=fault)


@post("/agents", opt=WRITE)
async def add_agent(context: WithContext) -> Html:
    """An agent that fails its check stays added, and sending the form again corrects it."""
    form, services = await form_of(context.request), context.services
    try:
        async with context.transaction() as db:
            model = await register_model(db, services.vault, services.guard, _read_agent(form))
            task = form.get("task") or None
            check_id = await checks.request_check(db, model.name, task) if form.get("check") else None
    except CaseboardError as error:
        return await _form(context, form, form, status=error.status, error=error)
    onward = plan_link(form, model.name)
    if check_id is None:
        return redirect(onward)
    check = await read_check(context, check_id)
    return await _form(context, form, form, check=check, onward=onward)


async def _form(context: Context, form: Fields, origin: Fields, **values: Any) -> Html:
    async with context.transaction() as db:
        tasks = [(task.id, task.name) for task in await usable_tasks(db)]
    values = {"check": None, "origin": origin, "back": plan_link(origin)} | values
    return render(context.request, "new_agent", form=form, tasks=tasks, placeholders=VALUES, **values)


def _read_agent(form: Fields) -> NewModel:
    agent = form.pick(*PATH_FIELDS) | form.numbers("max_call_cost_usd")
    agent["request"] = read_template(form.get("request"))
    values = form.pick("name", "base_url", "documents", "like") | form.numbers("max_concurrency")
    if lines := [line.partition(":") for line in form.get("headers").splitlines() if line.strip()]:
        if not all(colon for _, colon, _ in lines):
            raise Invalid("Write each header on a line of its own, as Name: value.", field="headers")
        values["headers"] = {name.strip(): value.strip() for name, _, value in lines}
    return with_prompt(convert(values | {"provider": "http", "http": agent}, NewModel), form, "answers")


ROUTES = [show_new_agent, add_agent]
