"""Adding a model, or several variants of one, and checking it."""

from typing import Any

from litestar import get, post

from caseboard.admin.model_revisions import register_model
from caseboard.api.access import WRITE
from caseboard.api.context import Context, WithContext
from caseboard.api.routes.models import read_check
from caseboard.errors import CaseboardError
from caseboard.execution import model_checks as checks
from caseboard.models.presets import PRESETS
from caseboard.web.forms import Fields, form_of, query_of
from caseboard.web.model_forms import plan_link, read_models, starting_form
from caseboard.web.rendering import Html, redirect, render


@get("/models/new", opt=WRITE)
async def show_new_model(context: WithContext) -> Html:
    form, fault = await starting_form(context)
    return _form(context, form, query_of(context.request), error=fault)


@post("/models", opt=WRITE)
async def add_model(context: WithContext) -> Html:
    """A model that fails its check stays added, and sending the form again corrects it."""
    form, services = await form_of(context.request), context.services
    try:
        async with context.transaction() as db:
            added = [
                await register_model(db, services.vault, services.guard, new) for new in read_models(form)
            ]
            check_id = await checks.request_check(db, added[0].name) if form.get("check") else None
    except CaseboardError as error:
        return _form(context, form, form, status=error.status, error=error)
    onward = plan_link(form, *(model.name for model in added))
    if check_id is None:
        return redirect(onward)
    check = await read_check(context, check_id)
    return _form(context, form, form, check=check, added=added, onward=onward)


def _form(context: Context, form: Fields, origin: Fields, **values: Any) -> Html:
    values.setdefault("check", None)
    return render(
        context.request,
        "new_model",
        form=form,
        origin=origin,
        back=plan_link(origin),
        presets=PRESETS,
        **values,
    )


ROUTES = [show_new_model, add_model]
