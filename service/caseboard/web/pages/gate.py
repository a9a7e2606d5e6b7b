"""Tries a gate's requirements on stored results, as `caseboard gate` would in CI."""

from litestar import get
from msgspec import Struct

from caseboard.api.access import READ
from caseboard.api.context import Context, WithContext
from caseboard.formats import exact_percent
from caseboard.results.analysis.gating import Criteria, run_gate
from caseboard.results.analysis.requirements import read_requirements
from caseboard.schemas.analysis import DEFAULT_MARGIN, Gate
from caseboard.tasks.spelling.typed import typed_share
from caseboard.views.gate import gate_view
from caseboard.web.choices import latest_suite, revision_options, suite_options, task_options
from caseboard.web.faults import WRONG_CHOICE, BadValue
from caseboard.web.forms import Fields, convert, query_of
from caseboard.web.rendering import Html, render
from caseboard.web.selecting import select_asked


class _Asked(Struct):
    candidate: str
    baseline: str | None = None


@get("/gate", opt=READ)
async def show_gate(context: WithContext) -> Html:
    query, gate, error = query_of(context.request), None, None
    async with context.transaction() as db:
        suite = query.get("suite") or (None if query.get("evaluation") else await latest_suite(db))
        models = await revision_options(db, query.get("candidate"), query.get("baseline"))
        suites = await suite_options(db, suite)
        tasks = await task_options(db, suite or "")
    try:
        gate = await _run(context, query, suite) if query.get("candidate") else None
    except WRONG_CHOICE as refusal:
        error = refusal
    values = {
        "models": models,
        "suites": suites,
        "suite": suite,
        "tasks": tasks,
        "view": gate_view(gate) if gate else [],
        "default_margin": exact_percent(DEFAULT_MARGIN),
    }
    return render(context.request, "gate", status=error.status if error else 200, error=error, **values)


async def _run(context: Context, query: Fields, suite: str | None) -> Gate:
    asked = convert(query.pick(*_Asked.__struct_fields__), _Asked)
    margin = typed_share(typed, "margin") if (typed := query.get("margin")) else DEFAULT_MARGIN
    if not 0 <= margin < 1:
        raise BadValue("Enter at least 0% and less than 100%.", field="margin")
    lines = [line for text in query.all("require") for line in text.splitlines() if line.strip()]
    limits = Criteria(margin, read_requirements(lines, has_baseline=bool(asked.baseline)))
    scoped = Fields([*query.pick("candidate", "baseline", "evaluation", "task").items(), ("suite", suite)])
    selection = await select_asked(context, scoped, *query.pick("candidate", "baseline"))
    return await run_gate(context.services.database, context.tenant_id, selection, limits)


ROUTES = [show_gate]
