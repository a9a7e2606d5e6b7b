from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any
from uuid import UUID

from litestar import Response, Router, get
from litestar.params import FromPath, FromQuery, QueryParameter

from caseboard.api.access import READ
from caseboard.api.context import WithContext
from caseboard.api.routes.leaderboards import has_current_copy, send_snapshot
from caseboard.models.queries import find_revision
from caseboard.results.analysis.comparison import compare
from caseboard.results.analysis.groups import groups
from caseboard.results.analysis.report import report
from caseboard.results.evidence.probes import probes_of_model
from caseboard.results.evidence.selection import Selection, select_candidates, select_results
from caseboard.results.leaderboards.reading import Snapshot
from caseboard.results.probes.findings import find_probe, probe_findings
from caseboard.results.setups.choosing import Question
from caseboard.results.setups.reading import automation, recommend
from caseboard.schemas.analysis import Comparison, Report
from caseboard.schemas.groups import GroupReport
from caseboard.schemas.probes import ProbeFindings, ProbeRun
from caseboard.schemas.setups import (
    DEFAULT_MAX_ERROR,
    DEFAULT_PERSON_COST_USD,
    AutomationReport,
    Errors,
    Recommendation,
)
from caseboard.store.database import Database, to_json

Reference = Annotated[
    str,
    QueryParameter(
        description="`MODEL` for all its results, `EVALUATION:MODEL` for one evaluation's, "
        "or the id alone of an evaluation that has one model besides baselines."
    ),
]
MaxError = Annotated[float, QueryParameter(description="The share of automated cases that may be wrong.")]
CountedErrors = Annotated[
    Errors, QueryParameter(description="Anything that reaches the customer, or only decisions and payments.")
]


@get("/comparison", opt=READ)
async def get_comparison(
    context: WithContext,
    a: Reference,
    b: Reference,
    evaluation: FromQuery[UUID | None] = None,
    suite: FromQuery[str | None] = None,
    task: FromQuery[str | None] = None,
) -> Response[Comparison]:
    """Is A better than B? The suite defaults to that of B's evaluation, then A's, then `standard`."""
    async with context.transaction() as db:
        selection = await select_results(db, [a, b], evaluation=evaluation, suite=suite, task=task)
    return await _unless_current(context, selection, compare)


@get("/report", opt=READ)
async def get_report(
    context: WithContext,
    model: Reference,
    evaluation: FromQuery[UUID | None] = None,
    suite: FromQuery[str | None] = None,
    task: FromQuery[str | None] = None,
) -> Response[Report]:
    """Where a model goes wrong: scores by tag, diagnoses, confused decisions and harm."""
    async with context.transaction() as db:
        selection = await select_results(db, [model], evaluation=evaluation, suite=suite, task=task)
    return await _unless_current(context, selection, report)


@get("/report/groups", opt=READ)
async def get_groups(
    context: WithContext,
    model: Reference,
    column: Annotated[
        str | None, QueryParameter(description="Only this kept column, with up to 500 of its values.")
    ] = None,
    evaluation: FromQuery[UUID | None] = None,
    suite: FromQuery[str | None] = None,
    task: FromQuery[str | None] = None,
) -> Response[GroupReport]:
    """A model's scores, errors and approvals in each group of a data set's kept columns."""
    async with context.transaction() as db:
        selection = await select_results(db, [model], evaluation=evaluation, suite=suite, task=task)
    return await _unless_current(context, selection, partial(groups, column=column))


@get("/report/automation", opt=READ)
async def get_automation(
    context: WithContext,
    model: Reference,
    max_error: MaxError = DEFAULT_MAX_ERROR,
    errors: CountedErrors = "any",
    evaluation: FromQuery[UUID | None] = None,
    suite: FromQuery[str | None] = None,
    task: FromQuery[str | None] = None,
) -> Response[AutomationReport]:
    """The share of cases that can go without a person, with 95% confidence of keeping to `max_error`."""
    async with context.transaction() as db:
        selection = await select_results(db, [model], evaluation=evaluation, suite=suite, task=task)
    return await _unless_current(context, selection, partial(automation, max_error=max_error, errors=errors))


@get("/recommendation", opt=READ)
async def get_recommendation(
    context: WithContext,
    max_error: MaxError = DEFAULT_MAX_ERROR,
    person_cost_usd: Annotated[
        float, QueryParameter(description="What it costs for a person to take one case.")
    ] = DEFAULT_PERSON_COST_USD,
    errors: CountedErrors = "any",
    model: Annotated[
        list[str] | None, QueryParameter(description="Weigh only these. Default: all that have results.")
    ] = None,
    evaluation: FromQuery[UUID | None] = None,
    suite: FromQuery[str | None] = None,
    task: FromQuery[str | None] = None,
) -> Response[Recommendation]:
    """The cheapest set-up that is shown, with 95% confidence, to keep to `max_error`. No model is called."""
    async with context.transaction() as db:
        selection = await select_candidates(db, model or (), evaluation=evaluation, suite=suite, task=task)
    question = Question(max_error, person_cost_usd, errors)
    return await _unless_current(context, selection, partial(recommend, question=question))


@get("/evaluations/{evaluation_id:uuid}/findings", opt=READ)
async def get_findings(context: WithContext, evaluation_id: FromPath[UUID]) -> ProbeFindings:
    """What a probe found: for each model, the gap between each kind of twin and its reference."""
    async with context.transaction() as db:
        probe = await find_probe(db, evaluation_id)
    return await probe_findings(context.services.database, probe)


@get("/probes", opt=READ)
async def list_probes(context: WithContext, model: FromQuery[str]) -> list[ProbeRun]:
    """Every probe of a model's revision, and those of its other revisions that have a finding."""
    async with context.transaction() as db:
        row = await find_revision(db, model)
    return await probes_of_model(context.services.database, context.tenant_id, row.id)


async def _unless_current(
    context: WithContext,
    selection: Selection,
    answer: Callable[[Database, UUID, Selection], Awaitable[object]],
) -> Response[Any]:
    body = b""
    if not has_current_copy(context.request, selection.etag):
        body = to_json(await answer(context.services.database, context.tenant_id, selection)).encode()
    return send_snapshot(context.request, Snapshot(body, selection.etag))


ROUTES = [
    Router(
        "/v1",
        tags=["Analysis"],
        route_handlers=[
            get_comparison,
            get_report,
            get_groups,
            get_automation,
            get_recommendation,
            get_findings,
            list_probes,
        ],
    )
]
