"""The model report, with its groups, its automation and its history."""

from collections.abc import Awaitable, Callable

from litestar import get
from msgspec import Struct

from caseboard.api.access import READ
from caseboard.api.context import Context, WithContext
from caseboard.errors import Invalid
from caseboard.results.analysis.groups import groups
from caseboard.results.analysis.history import read_history
from caseboard.results.analysis.report import report
from caseboard.results.evidence.selection import Selection
from caseboard.results.setups.reading import automation
from caseboard.schemas.analysis import Side
from caseboard.schemas.setups import DEFAULT_MAX_ERROR, Errors
from caseboard.suites.queries import DEFAULT_SUITE
from caseboard.views.blocks import Blocks
from caseboard.views.groups import groups_view
from caseboard.views.history import history_view
from caseboard.views.report import report_view
from caseboard.views.setups import automation_view
from caseboard.web.faults import WRONG_CHOICE, BadValue
from caseboard.web.forms import Fields, query_of
from caseboard.web.rendering import Html, render
from caseboard.web.selecting import AskedCases, choose_again, select_asked
from caseboard.web.suite_titles import title_of_suite

_Found = tuple[Side, Blocks]


@get("/history", opt=READ)
async def show_history(context: WithContext) -> Html:
    query = query_of(context.request)
    suite, task_id = query.get("suite", DEFAULT_SUITE), query.get("task") or None
    try:
        if not query.get("model"):
            raise BadValue("Choose a model.", field="model")
        found = await read_history(
            context.services.database, context.tenant_id, query.get("model"), suite, task_id
        )
    except WRONG_CHOICE as error:
        return await choose_again(context, "History", error)
    async with context.transaction() as db:
        title = await title_of_suite(db, found.suite)
    view = history_view(found, task_id)
    return render(context.request, "history", history=found, view=view, task_id=task_id, suite_title=title)


class _Tab(Struct, frozen=True):
    name: str
    path: str
    about: str
    find: Callable[[Context, Selection, Fields], Awaitable[_Found]]


async def _errors(context: Context, selection: Selection, options: Fields) -> _Found:
    found = await report(context.services.database, context.tenant_id, selection)
    return found, report_view(found)


async def _groups(context: Context, selection: Selection, options: Fields) -> _Found:
    column = options.get("column") or None
    found = await groups(context.services.database, context.tenant_id, selection, column)
    return found, groups_view(found, column)


async def _automation(context: Context, selection: Selection, options: Fields) -> _Found:
    max_error = options.error_bound("max_error_percent") or DEFAULT_MAX_ERROR
    errors: Errors = "decisions" if options.get("errors") == "decisions" else "any"
    found = await automation(context.services.database, context.tenant_id, selection, max_error, errors)
    return found, automation_view(found)


_TABS = [
    _Tab("Errors", "/report", "Where it goes wrong", _errors),
    _Tab("Groups", "/report/groups", "How it treats each group", _groups),
    _Tab("Automation", "/report/automation", "How much can go without a person", _automation),
]


@get([tab.path for tab in _TABS], opt=READ)
async def show_report(context: WithContext) -> Html:
    """A bad option is shown above the report as it is without options."""
    tab = next(tab for tab in _TABS if context.request.url.path.rstrip("/").endswith(tab.path))
    query, error = query_of(context.request), None
    try:
        selection = await select_asked(context, query, "model")
        try:
            found, view = await tab.find(context, selection, query)
        except Invalid as refusal:
            (found, view), error = await tab.find(context, selection, Fields()), refusal
    except WRONG_CHOICE as refusal:
        return await choose_again(context, "Model report", refusal)
    async with context.transaction() as db:
        suite_title = await title_of_suite(db, selection.suite)
    return render(
        context.request,
        "report",
        status=error.status if error else 200,
        error=error,
        report=found,
        view=view,
        tab=tab,
        tabs=_TABS,
        suite_title=suite_title,
        scope=AskedCases.of(query),
        is_probe=any(part.probe for part in selection.parts),
    )


ROUTES = [show_report, show_history]
