"""The cheapest set-up within an error bound."""

from uuid import UUID

from litestar import get
from sqlalchemy import select

from caseboard.api.access import READ
from caseboard.api.context import Context, WithContext
from caseboard.errors import CaseboardError, Forbidden
from caseboard.results.evidence.selection import select_candidates
from caseboard.results.setups.choosing import Question
from caseboard.results.setups.reading import recommend
from caseboard.schemas.setups import DEFAULT_MAX_ERROR, DEFAULT_PERSON_COST_USD
from caseboard.store.tables.evaluations import evaluations
from caseboard.suites.queries import find_suite
from caseboard.views.setups import recommendation_view
from caseboard.web.choices import latest_suite, suite_options, task_options
from caseboard.web.faults import WRONG_CHOICE
from caseboard.web.forms import Fields, query_of
from caseboard.web.rendering import Html, render
from caseboard.web.selecting import AskedCases


@get("/recommend", opt=READ)
async def show_recommendation(context: WithContext) -> Html:
    query, found, is_hidden = query_of(context.request), None, False
    error: CaseboardError | None = None
    async with context.transaction() as db:
        suite = query.get("suite") or await latest_suite(db)
        suites, tasks = await suite_options(db, suite), await task_options(db, suite)
    try:
        question, scope = _question(query), AskedCases.of(query)
        # The picker still holds the last suite's task when another suite is chosen.
        task = scope.task if scope.task in dict(tasks) else None
        async with context.transaction() as db:
            selection = await select_candidates(
                db, query.all("model"), evaluation=scope.evaluation, suite=suite, task=task
            )
        found = await recommend(context.services.database, context.tenant_id, selection, question)
    except Forbidden:
        is_hidden = True
    except WRONG_CHOICE as refusal:
        error = refusal
    return render(
        context.request,
        "recommend",
        status=error.status if error else 200,
        error=error,
        found=found,
        is_hidden=is_hidden,
        latest=await _latest_evaluation(context, suite) if found and found.set_ups else None,
        view=recommendation_view(found) if found else (),
        usual=Question(),
        suite=suite,
        suites=suites,
        tasks=tasks,
    )


async def _latest_evaluation(context: Context, suite: str) -> UUID | None:
    async with context.transaction() as db:
        on_suite = evaluations.c.suite_id == (await find_suite(db, suite)).id
        latest = select(evaluations.c.id).where(on_suite, evaluations.c.status == "completed")
        return next(iter(await db.values(latest.order_by(evaluations.c.id.desc()).limit(1))), None)


def _question(query: Fields) -> Question:
    person = query.number("person_cost_usd")
    return Question(
        query.error_bound("max_error_percent") or DEFAULT_MAX_ERROR,
        DEFAULT_PERSON_COST_USD if person is None else person,
        "decisions" if query.get("errors") == "decisions" else "any",
    )


ROUTES = [show_recommendation]
