"""The home page: the latest board, or until there is one, the way to it."""

from litestar import get

from caseboard.api.access import READ
from caseboard.api.context import WithContext
from caseboard.datasets.queries import list_datasets
from caseboard.evaluations.queries import latest_plain_suite
from caseboard.pages import Paging
from caseboard.suites.rulebooks import names_in_use
from caseboard.views.links import link
from caseboard.web.choices import model_choices
from caseboard.web.rendering import Html, redirect, render


@get("/", opt=READ)
async def show_home(context: WithContext) -> Html:
    """A board is shown at an address that will go on meaning its suite."""
    async with context.transaction() as db:
        if suite := await latest_plain_suite(db):
            return redirect(link("/ui/leaderboard", suite=suite))
        rulebooks, datasets = await names_in_use(db), (await list_datasets(db, Paging(1))).data
        models = [model.name for model in await model_choices(db) if model.source != "baseline"]
    suites = [dataset.suite for dataset in datasets]
    return render(context.request, "start", rulebooks=rulebooks, suites=suites, models=models)


ROUTES = [show_home]
