"""The comparison of two models, at an address that goes on showing the same models and the same case."""

from contextlib import suppress
from uuid import UUID

from litestar import get

from caseboard.api.access import READ
from caseboard.api.context import Context, WithContext
from caseboard.errors import CaseboardError, NotFound
from caseboard.results.analysis.comparison import compare
from caseboard.results.evidence.selection import Subject
from caseboard.schemas.analysis import Comparison
from caseboard.schemas.episodes import Episode
from caseboard.views.comparison import comparison_view
from caseboard.views.links import link, reference
from caseboard.web.choices import latest_suite, revision_options, suite_options, task_options
from caseboard.web.dollars import read_shown_episode
from caseboard.web.faults import WRONG_CHOICE
from caseboard.web.forms import Fields, query_of
from caseboard.web.rendering import Html, redirect, render
from caseboard.web.selecting import select_asked


@get("/compare", opt=READ)
async def show_comparison(context: WithContext) -> Html:
    query = query_of(context.request)
    if not (query.get("a") and query.get("b")):
        return await _page(context, query)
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
        models, suites = await revision_options(db), await suite_options(db, suite)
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
    )


ROUTES = [show_comparison]
