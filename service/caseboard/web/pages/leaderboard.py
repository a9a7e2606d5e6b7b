from litestar import get
from litestar.params import FromPath
from msgspec import structs

from caseboard.api.access import PUBLIC_READ, READ
from caseboard.api.context import Context, WithContext
from caseboard.errors import CaseboardError, Invalid, NotFound
from caseboard.evaluations.lifecycle import has_work_in_flight
from caseboard.evaluations.queries import list_evaluations
from caseboard.pages import Paging
from caseboard.results.leaderboards.public import decode_public_board, read_public_board
from caseboard.schemas.evaluations import ACTIVE
from caseboard.schemas.suites import PUBLIC_PREFIX
from caseboard.store.shares import KEYLESS
from caseboard.suites.public import get_public_suite, list_public_suites
from caseboard.suites.queries import DEFAULT_SUITE, describe_suite, find_suite
from caseboard.views.board import board_view, public_board_view
from caseboard.views.highlights import cost_chart, highlights
from caseboard.web.boards import board_if_ready, evaluated_on, lead_of, settings_behind, unrelated_entries
from caseboard.web.choices import suite_options
from caseboard.web.forms import paging_of, query_of
from caseboard.web.rendering import Html, render
from caseboard.web.suite_titles import title_of_suite

_RECENT = Paging(20)


@get("/leaderboard", opt=READ)
async def show_leaderboard(context: WithContext) -> Html:
    query = query_of(context.request)
    async with context.transaction() as db:
        try:
            row = await find_suite(db, query.get("suite", DEFAULT_SUITE))
        except NotFound as error:
            suites = await suite_options(db, None)
            return render(context.request, "choose_board", status=error.status, error=error, suites=suites)
        suites, title = await suite_options(db, row.name), await title_of_suite(db, row.name)
        is_busy = await has_work_in_flight(db)
        recent, evaluated = (await list_evaluations(db, _RECENT)).data, await evaluated_on(db, row)
        suite = await describe_suite(db, row)
    # The picker still holds the last suite's task when another suite is chosen.
    task_id = next((task.task_id for task in suite.tasks if task.task_id == query.get("task")), None)
    latest = query.get("latest") == "true"
    board = await board_if_ready(context, suite.name, task_id, latest=latest)
    unrelated = unrelated_entries(board.entries, evaluated) if board else []
    if board and not query.get("unrelated"):
        board = structs.replace(board, entries=[entry for entry in board.entries if entry not in unrelated])
    scope = None if row.hidden_suite_id else {"suite": suite.name, "task": task_id}
    is_running = any(each.status in ACTIVE and each.suite == row.name for each in recent)
    lead = await lead_of(context, board, task_id) if board and not (latest or is_running) else []
    return render(
        context.request,
        "leaderboard",
        suite_title=title,
        unrelated=unrelated,
        suite=suite,
        suites=suites,
        entered=suite.name.startswith(PUBLIC_PREFIX),
        task_id=task_id,
        latest=latest,
        board=board,
        standings=[*lead, *highlights(board), *board_view(board, query.get("sort", "rank"), scope)]
        if board
        else [],
        details=[*await settings_behind(context, board), *cost_chart(board)] if board else [],
        changing=board is None or is_busy or any(evaluation.status in ACTIVE for evaluation in recent),
    )


@get("/public", opt=PUBLIC_READ)
async def show_public_suites(context: WithContext) -> Html:
    return await _public_suites(context)


@get("/public/{name:str}", opt=PUBLIC_READ)
async def show_public_board(context: WithContext, name: FromPath[str]) -> Html:
    database, task_id = context.services.database, query_of(context.request).get("task") or None
    error = None
    try:
        async with database.system(KEYLESS) as db:
            suite = await get_public_suite(db, name)
        try:
            stored = await read_public_board(database, name, task_id)
        except Invalid as refusal:
            stored, error = await read_public_board(database, name, None), refusal
    except NotFound:
        message = f"There is no public board named {name[:100]!r}. Its owner may have withdrawn it."
        return await _public_suites(context, NotFound(message, code="unknown_public_suite"))
    status, board = error.status if error else 200, decode_public_board(stored)
    view = public_board_view(board, query_of(context.request).get("sort", "rank"))
    return render(
        context.request, "public_board", status=status, error=error, suite=suite, board=board, view=view
    )


async def _public_suites(context: Context, error: CaseboardError | None = None) -> Html:
    async with context.services.database.system(KEYLESS) as db:
        page = await list_public_suites(db, paging_of(context.request))
    return render(
        context.request, "public_suites", status=error.status if error else 200, error=error, page=page
    )


ROUTES = [show_leaderboard, show_public_suites, show_public_board]
