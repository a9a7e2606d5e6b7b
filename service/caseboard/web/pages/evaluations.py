from uuid import UUID

from litestar import get, post
from litestar.params import FromPath
from msgspec import Struct
from msgspec.structs import replace

from caseboard.api.access import READ, WRITE
from caseboard.api.auditing import record_errors_read
from caseboard.api.context import Context, WithContext
from caseboard.api.routes.episodes import read_episode
from caseboard.errors import CaseboardError, Conflict, Invalid
from caseboard.evaluations import lifecycle, queries
from caseboard.evaluations.runs import COST_CAP, NOT_FAULTS
from caseboard.models.queries import numbered_revisions
from caseboard.pages import Paging
from caseboard.results.probes.findings import find_probe, probe_findings
from caseboard.schemas.evaluations import ACTIVE, OPEN, Evaluation, EvaluationChange, Status
from caseboard.schemas.leaderboards import Leaderboard
from caseboard.tasks.probes.differences import marked_lines
from caseboard.views import links
from caseboard.views.blocks import Block
from caseboard.views.board import board_view
from caseboard.views.findings import findings_view
from caseboard.views.links import reference
from caseboard.views.text import NextStep
from caseboard.web.boards import board_if_ready, settings_behind
from caseboard.web.forms import convert, form_of, query_of
from caseboard.web.model_forms import uncappable
from caseboard.web.rendering import Html, is_poll, redirect, render
from caseboard.web.suite_titles import suite_titles, title_of_suite

ONE = "/evaluations/{evaluation_id:uuid}"
PAGE_SIZE = 25


@get("/evaluations/{evaluation_id:uuid}/twins", opt=READ)
async def show_twins(context: WithContext, evaluation_id: FromPath[UUID]) -> Html:
    query, database = query_of(context.request), context.services.database
    async with context.transaction() as db:
        probe = await find_probe(db, evaluation_id)
    found = await probe_findings(database, probe)
    wanted = (query.get("model"), query.get("arm"), query.get("measure"))
    gaps = {(reference(model), gap.arm, gap.measure): gap for model in found.models for gap in model.gaps}
    if wanted not in gaps or not (gap := gaps[wanted]).twins:
        return redirect(f"/ui/evaluations/{evaluation_id}")
    pair = next((pair for pair in gap.twins if str(pair.episode) == query.get("episode")), gap.twins[0])
    first, second = [await read_episode(context, id) for id in (pair.reference_episode, pair.episode)]
    sides = [
        (gap.reference_description, first, marked_lines(first.messages, second.messages)),
        (gap.description, second, marked_lines(second.messages, first.messages)),
    ]
    return render(context.request, "twins", found=found, gap=gap, pair=pair, sides=sides)


class _Wanted(Struct):
    status: Status | None = None
    cursor: str | None = None


@get("/evaluations", opt=READ)
async def show_evaluations(context: WithContext) -> Html:
    wanted = convert(query_of(context.request).pick("status", "cursor"), _Wanted)
    async with context.transaction() as db:
        # This is read first, so that once it is false the figures below are final.
        is_busy = await lifecycle.has_work_in_flight(db)
        page = await queries.list_evaluations(db, Paging(PAGE_SIZE, wanted.cursor), wanted.status)
        titles = await suite_titles(db, [evaluation.suite for evaluation in page.data])
    # A paused one may go on by itself, or at a colleague's word.
    changing = is_busy or any(evaluation.status in OPEN for evaluation in page.data)
    return render(context.request, "evaluations", page=page, titles=titles, changing=changing)


@get(ONE, opt=READ)
async def show_evaluation(context: WithContext, evaluation_id: FromPath[UUID]) -> Html:
    return await _page(context, evaluation_id)


@post(f"{ONE}/pause", opt=WRITE)
async def pause_evaluation(context: WithContext, evaluation_id: FromPath[UUID]) -> Html:
    async with context.transaction() as db:
        await lifecycle.pause_evaluation(db, evaluation_id)
    return redirect(f"/ui/evaluations/{evaluation_id}")


@post(f"{ONE}/resume", opt=WRITE)
async def resume_evaluation(context: WithContext, evaluation_id: FromPath[UUID]) -> Html:
    async with context.transaction() as db:
        await lifecycle.resume_evaluation(db, context.services.settings, evaluation_id)
    return redirect(f"/ui/evaluations/{evaluation_id}")


@post(f"{ONE}/cancel", opt=WRITE)
async def cancel_evaluation(context: WithContext, evaluation_id: FromPath[UUID]) -> Html:
    async with context.transaction() as db:
        await lifecycle.cancel_evaluation(db, evaluation_id)
    return redirect(f"/ui/evaluations/{evaluation_id}")


@post(f"{ONE}/cap", opt=WRITE)
async def change_cap(context: WithContext, evaluation_id: FromPath[UUID]) -> Html:
    form = await form_of(context.request)
    try:
        change = convert({"max_cost_usd": form.number("max_cost_usd")}, EvaluationChange)
        async with context.transaction() as db:
            await lifecycle.change_cap(db, evaluation_id, change.max_cost_usd)
    except (Invalid, Conflict) as error:
        return await _page(context, evaluation_id, error, form.get("max_cost_usd"))
    return redirect(f"/ui/evaluations/{evaluation_id}")


async def _page(
    context: Context, evaluation_id: UUID, error: CaseboardError | None = None, typed_cap: str | None = None
) -> Html:
    async with context.transaction() as db:
        # Calls that were in flight at a pause or a cancel still add results and spend. This is read first,
        # so that once it is false the figures below are final.
        is_busy = await lifecycle.is_busy(db, await queries.find_runs(db, evaluation_id))
        evaluation = await queries.get_evaluation(db, evaluation_id)
        suite_title = await title_of_suite(db, evaluation.suite)
        revisions = [(run.model, run.revision) for run in evaluation.models]
        models = [] if is_poll(context.request) else await numbered_revisions(db, revisions)
        # Grouping reads episodes, which a poll must not.
        causes = [] if is_poll(context.request) else await queries.group_errors(db, evaluation_id)
    if causes:
        await record_errors_read(context)
    paused = [run for run in evaluation.models if run.status_code]
    board, results, findings = None, [], []
    if evaluation.counts.graded and not evaluation.probe:
        board = await board_if_ready(context, evaluation_id)
        results = await _results(context, evaluation, board) if board else []
    elif evaluation.counts.graded and evaluation.status not in ACTIVE and not is_poll(context.request):
        async with context.transaction() as db:
            probe = await find_probe(db, evaluation_id)
        found = await probe_findings(context.services.database, probe)
        findings = list(findings_view(replace(found, datasets=[])))
    return render(
        context.request,
        "evaluation",
        status=error.status if error else 200,
        error=error,
        evaluation=evaluation,
        suite_title=suite_title,
        causes=causes,
        board=board,
        results=results,
        paused=paused,
        retrying=[run for run in evaluation.models if run.status in ACTIVE and run.status_reason],
        failing=[run for run in paused if run.status_code not in NOT_FAULTS],
        at_cap=next((run for run in paused if run.status_code == COST_CAP), None),
        uncappable=uncappable(models),
        likely_total=_likely_total_usd(evaluation),
        typed_cap=typed_cap,
        is_settling=is_busy and evaluation.status in ("paused", "cancelled"),
        findings=findings,
        is_open=evaluation.status in OPEN,
        is_active=evaluation.status in ACTIVE,
    )


async def _results(context: Context, evaluation: Evaluation, board: Leaderboard) -> list[Block]:
    order = query_of(context.request).get("sort", "rank")
    scope = None if evaluation.scores_only else {"evaluation": evaluation.id}
    title = "Results so far" if evaluation.status in OPEN else "Results"
    onward = NextStep("All results on this suite", links.page("leaderboard", suite=evaluation.suite))
    # The page's heading has named the data sets.
    shown = replace(board, datasets=[])
    return [*board_view(shown, order, scope, title, onward), *await settings_behind(context, board)]


def _likely_total_usd(evaluation: Evaluation) -> float | None:
    """At each model's cost for an episode so far. None until each has a cost to go by."""
    total = 0.0
    for run in (run for run in evaluation.models if run.source == "endpoint"):
        counts, played = run.counts, run.counts.graded - run.counts.reused
        if run.usage.cost_usd is None or (counts.pending and not played):
            return None
        total += run.usage.cost_usd * (1 + counts.pending / (played or 1))
    return total


ROUTES = [
    show_evaluations,
    show_evaluation,
    show_twins,
    pause_evaluation,
    resume_evaluation,
    cancel_evaluation,
    change_cap,
]
