"""The comparison of two models, at an address that goes on showing the same models and the same case."""

from contextlib import suppress
from uuid import UUID

from litestar import get

from caseboard.api.access import READ
from caseboard.api.context import Context, WithContext
from caseboard.errors import CaseboardError, NotFound
from caseboard.evaluations.queries import get_evaluation
from caseboard.models.queries import find_revision
from caseboard.results.analysis.comparison import compare
from caseboard.results.evidence.scope import latest_scopes
from caseboard.results.evidence.selection import Subject
from caseboard.schemas.analysis import Comparison
from caseboard.schemas.episodes import Episode
from caseboard.suites.queries import find_suite
from caseboard.views.comparison import comparison_view, side_names
from caseboard.views.links import link, reference
from caseboard.web.choices import latest_suite, revision_options, suite_options, task_options
from caseboard.web.dollars import read_shown_episode
from caseboard.web.faults import WRONG_CHOICE
from caseboard.web.forms import Fields, query_of
from caseboard.web.rendering import Html, redirect, render
from caseboard.web.selecting import AskedCases, select_asked


@get("/compare", opt=READ)
async def show_comparison(context: WithContext) -> Html:
    query = query_of(context.request)
    if not (query.get("a") and query.get("b")):
        return await _page(context, query)
    if apart := await _in_their_own_evaluations(context, query):
        return redirect(link("/ui/compare", **apart, **query.pick("suite", "task")))
    try:
        selection = await select_asked(context, query, "a", "b")
    except WRONG_CHOICE as error:
        return await _page(context, query, error=error)
    comparison = await compare(context.services.database, context.tenant_id, selection)
    pair = await _addressed_pair(context, comparison, query)
    a, b = (_pinned(subject, query) for subject in selection.subjects)
    address = {"a": a, "b": b, "suite": selection.suite} | query.pick("task", "evaluation")
    if pair:
        address |= {"case": pair[0].case_id, "episodes": [str(episode.id) for episode in pair]}
    else:
        address |= query.pick("case")
        listed = [row for row in comparison.largest_differences if query.get("case") in ("", row.case_id)]
        for row in listed[:1]:
            address |= {"case": row.case_id, "episodes": [str(row.episode_a), str(row.episode_b)]}
    if any(
        query.all(name) != (value if isinstance(value, list) else [value]) for name, value in address.items()
    ):
        return redirect(link("/ui/compare", **address))
    return await _page(context, query, comparison, pair)


async def _in_their_own_evaluations(context: Context, query: Fields) -> dict[str, str]:
    """Names each side's results, if the evaluation that was asked for has only one of the two models.

    The other side is then its model's latest evaluation on the suite, or else all its results.
    """
    with suppress(*WRONG_CHOICE):
        if not (evaluation_id := AskedCases.of(query).evaluation):
            return {}
        async with context.transaction() as db:
            evaluation = await get_evaluation(db, evaluation_id)
            held = {name for run in evaluation.models for name in (run.model, reference(run))}
            sides = {side: query.get(side) for side in ("a", "b")}
            if len(lacking := [side for side in sides if sides[side] not in held]) != 1:
                return {}
            suite = await find_suite(db, query.get("suite", evaluation.suite))
            other = await find_revision(db, sides[lacking[0]])
            latest = await latest_scopes(db, db.tenant_id, suite.id)
        own = next((f"{id}:" for scope, id in latest.items() if scope.revision_id == other.id), "")
        return {side: (own if side in lacking else f"{evaluation_id}:") + sides[side] for side in sides}
    return {}


def _pinned(subject: Subject, query: Fields) -> str:
    """A bare name would come to mean a later revision."""
    model = f"{subject.scope.name}@{subject.scope.revision}"
    is_implied = subject.evaluation_id is None or str(subject.evaluation_id) == query.get("evaluation")
    return model if is_implied else f"{subject.evaluation_id}:{model}"


async def _addressed_pair(context: Context, comparison: Comparison, query: Fields) -> list[Episode]:
    """The address names the episodes, since their case may no longer be one that differs most."""
    with suppress(ValueError, NotFound):
        first, second = map(UUID, query.all("episodes"))
        pair = [(await read_shown_episode(context, id))[0] for id in (first, second)]
        sides = [(reference(side), query.get("case")) for side in (comparison.a, comparison.b)]
        if [(f"{episode.model}@{episode.revision}", episode.case_id) for episode in pair] == sides:
            return pair
    return []


async def _page(
    context: Context,
    query: Fields,
    comparison: Comparison | None = None,
    pair: list[Episode] | None = None,
    error: CaseboardError | None = None,
) -> Html:
    async with context.transaction() as db:
        suite = query.get("suite") or await latest_suite(db)
        models, suites = (
            await revision_options(db, query.get("a"), query.get("b")),
            await suite_options(db, suite),
        )
        tasks = await task_options(db, suite)
    return render(
        context.request,
        "compare",
        status=error.status if error else 200,
        error=error,
        models=models,
        suites=suites,
        suite=suite,
        tasks=tasks,
        comparison=comparison,
        view=comparison_view(comparison, query.get("case")) if comparison else [],
        pair=pair,
        names=side_names(comparison) if comparison else (),
    )


ROUTES = [show_comparison]
