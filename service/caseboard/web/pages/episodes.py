from typing import get_args
from uuid import UUID

from litestar import Response, get
from litestar.params import FromPath, FromQuery

from caseboard.api.access import READ
from caseboard.api.attachment_replies import send_attachment
from caseboard.api.context import Context, WithContext
from caseboard.results.episodes.listing import count_episodes, list_episodes
from caseboard.schemas.episodes import Episode, EpisodeFilter, EpisodeStatus
from caseboard.suites.catalog import usable_tasks
from caseboard.tasks.turns import Outcome
from caseboard.views.links import link
from caseboard.web.choices import model_choices
from caseboard.web.dollars import read_shown_episode
from caseboard.web.episode_parts import Place
from caseboard.web.faults import WRONG_CHOICE
from caseboard.web.forms import convert, paging_of, query_of
from caseboard.web.rendering import HEADERS, Html, render
from caseboard.web.suite_titles import title_of_suite

PAGE_SIZE = 50
MOST_COUNTED = 10_000
_PLACE = Place.__struct_fields__
_KEPT_IN_LINKS = (*_PLACE, *EpisodeFilter.__struct_fields__, "cursor", "listed")


@get("/episodes", opt=READ)
async def show_episodes(context: WithContext) -> Html:
    filters = query_of(context.request).pick(*EpisodeFilter.__struct_fields__)
    page, count, error = None, 0, None
    try:
        wanted = convert(filters, EpisodeFilter)
        async with context.transaction() as db:
            page = await list_episodes(db, wanted, paging_of(context.request, PAGE_SIZE))
            count = await count_episodes(db, wanted, MOST_COUNTED)
    except WRONG_CHOICE as refusal:
        error = refusal
    async with context.transaction() as db:
        models, tasks = await model_choices(db), await usable_tasks(db)
        suite_title = await title_of_suite(db, filters["suite"]) if "suite" in filters else None
    return render(
        context.request,
        "episodes",
        status=error.status if error else 200,
        error=error,
        page=page,
        count=count,
        most_counted=MOST_COUNTED,
        suite_title=suite_title,
        filters=filters,
        models=models,
        tasks=tasks,
        statuses=get_args(EpisodeStatus),
        outcomes=get_args(Outcome),
    )


@get("/episodes/{episode_id:uuid}", opt=READ)
async def show_episode(context: WithContext, episode_id: FromPath[UUID]) -> Html:
    await context.begin_download()
    episode, task = await read_shown_episode(context, episode_id)
    query = query_of(context.request).pick(*_KEPT_IN_LINKS)
    return render(
        context.request,
        "episode",
        episode=episode,
        # The replies and the grade outlive the plug-in.
        task=task or {"name": episode.task_id, "tools": (), "weights": {}},
        back=_list_of(context, episode),
        place=convert(query_of(context.request).pick(*_PLACE), Place),
        query=query,
        here=lambda **changes: link(f"/ui/episodes/{episode_id}", **query | changes),
    )


def _list_of(context: Context, episode: Episode) -> str:
    """A link from the list carries the list's filters and page, which lead back to it."""
    query = query_of(context.request)
    if query.get("listed"):
        return link("/ui/episodes", **query.pick(*EpisodeFilter.__struct_fields__, "cursor"))
    return link("/ui/episodes", evaluation=episode.evaluation_id)


@get("/photos/{photo_id:str}", opt=READ)
async def show_photo(
    context: WithContext, photo_id: FromPath[str], page: FromQuery[int | None] = None
) -> Response[bytes]:
    return await send_attachment(context, photo_id, page, HEADERS)


ROUTES = [show_episodes, show_episode, show_photo]
