"""A person plays a practice episode. It is stored from the first move on."""

import secrets
from typing import Any
from uuid import UUID, uuid4

from litestar import get, post
from litestar.params import FromPath
from msgspec import Struct

from caseboard.agents.players import EXPIRY_SECONDS, Player
from caseboard.agents.practice import find_practice, start_practice_once, step_practice, unfinished_practice
from caseboard.agents.states import EpisodeState
from caseboard.agents.stepping import Move
from caseboard.api.access import UNAUDITED, WRITE
from caseboard.api.context import Context, WithContext
from caseboard.errors import CaseboardError, Invalid, NotFound
from caseboard.schemas.suites import Seed
from caseboard.suites.cases import CaseHandle
from caseboard.suites.catalog import PinnedTask, find_task, usable_tasks
from caseboard.tasks import TableTask, Task
from caseboard.tasks.builtin.suites import STANDARD_TASK_IDS
from caseboard.tasks.play import observe
from caseboard.tasks.turns import ToolCall, Turn
from caseboard.views.links import link
from caseboard.views.wording import in_dollars
from caseboard.web.answer_forms import Control, controls_for, read_answer, require_answers
from caseboard.web.dollars import amounts_of
from caseboard.web.forms import Fields, convert, form_of, query_of
from caseboard.web.rendering import Html, redirect, render

RANDOM_SEEDS = 100_000
OFFERED_AGAIN = 5
_MOVE = WRITE | UNAUDITED


class _Wanted(Struct):
    task: str = STANDARD_TASK_IDS[0]
    seed: Seed = 0


@get("/play", opt=WRITE)
async def show_case(context: WithContext) -> Html:
    query = query_of(context.request)
    if not query.get("seed"):
        return redirect(link("/ui/play", task=query.get("task"), seed=secrets.randbelow(RANDOM_SEEDS)))
    try:
        return await _page(context, await _wanted_case(context, query), None, Fields())
    except (Invalid, NotFound) as error:
        # The domain calls the field `tasks`, as an evaluation does.
        error.field = "task" if error.field == "tasks" else error.field
        return await _page(context, None, None, query, error)


@post("/play", opt=_MOVE)
async def make_first_move(context: WithContext) -> Html:
    form, player = await form_of(context.request), Player.of(context.principal)
    handle = await _wanted_case(context, form)
    try:
        turn = _read_turn(handle.task, observe(handle.task, handle.case), form)
    except Invalid as error:
        return await _page(context, handle, None, form, error)
    label = form.get("once", str(uuid4()))[:100]
    position = await start_practice_once(context.services.database, player, handle.task, handle.number, label)
    return _go_on(position, form) if position.step else await _step(context, position, turn, form)


@get("/play/{episode_id:uuid}", opt=WRITE)
async def show_practice(context: WithContext, episode_id: FromPath[UUID]) -> Html:
    position, draft = await _find(context, episode_id), query_of(context.request)
    if position is None:
        return await _page(context, None, None, Fields(), _expired("Open a case to begin again."))
    return (
        _go_on(position, draft) if position.done else await _page(context, position.handle, position, draft)
    )


@post("/play/{episode_id:uuid}", opt=_MOVE)
async def make_move(context: WithContext, episode_id: FromPath[UUID]) -> Html:
    form, position = await form_of(context.request), await _find(context, episode_id)
    if position is None:
        handle = await _wanted_case(context, form)
        return await _page(context, handle, None, form, _expired("Here it is again, from its start."))
    # A second click, or another tab, finds the step taken, and is shown where the case stands.
    if position.done or form.get("step") != str(position.step):
        return _go_on(position, form)
    try:
        turn = _read_turn(position.handle.task, position.observation(), form)
    except Invalid as error:
        return await _page(context, position.handle, position, form, error)
    return await _step(context, position, turn, form)


async def _step(context: Context, position: EpisodeState, turn: Turn, form: Fields) -> Html:
    player = Player.of(context.principal)
    try:
        position = await step_practice(context.services.database, player, position, Move(turn))
    except CaseboardError as error:
        if error.code != "already_answered":
            raise
    return _go_on(position, form)


async def _wanted_case(context: Context, fields: Fields) -> CaseHandle:
    wanted = convert(fields.pick("task") | fields.numbers("seed"), _Wanted)
    async with context.transaction() as db:
        return CaseHandle(PinnedTask.of(await find_task(db, wanted.task)), wanted.seed)


async def _find(context: Context, episode_id: UUID) -> EpisodeState | None:
    return await find_practice(context.services.database, Player.of(context.principal), episode_id)


def _expired(advice: str) -> NotFound:
    message = f"A case that is left unfinished expires after {EXPIRY_SECONDS // 60} minutes. {advice}"
    return NotFound(message, code="unknown_episode")


def _go_on(position: EpisodeState, form: Fields) -> Html:
    """The answer so far travels in the address, since only a graded one is stored."""
    if position.done:
        return redirect(f"/ui/episodes/{position.episode_id}")
    draft = {f"answer.{name}": form.all(f"answer.{name}") for name in form.starting("answer.")}
    return redirect(link(f"/ui/play/{position.episode_id}", **draft) + "#fetched")


def _answer_controls(task: Task, observation: dict[str, Any]) -> list[Control]:
    answers = task.columns.answers if isinstance(task, TableTask) else ()
    seen = [observation["context"], observation.get("tool_results")]
    return controls_for(
        task.action_schema, seen, tables=[each.name for each in answers if each.type == "table"]
    )


def _tool_controls(task: Task) -> dict[str, list[Control]]:
    return {tool.name: controls_for(tool.parameters, None, tool.name) for tool in task.tools}


def _read_turn(task: Task, observation: dict[str, Any], form: Fields) -> Turn:
    if form.get("move") != "fetch":
        controls = _answer_controls(task, observation)
        require_answers(controls, form)
        return Turn(action=read_answer(controls, form))
    calls = [
        ToolCall(name, arguments)
        for name, controls in _tool_controls(task).items()
        for arguments in _each_call(read_answer(controls, form))
        if name in form.all("tools") or arguments
    ]
    if not calls:
        raise Invalid("Tick a document to fetch, or fill in what to look for.", field="tools")
    return Turn(tool_calls=tuple(calls))


def _each_call(arguments: dict[str, Any]) -> list[dict[str, Any]]:
    """Steps are few, so `A, B` in a lone id field asks for both in one."""
    match list(arguments.items()):
        case [(key, str(typed))] if key.endswith(("id", "number")):
            return [{key: id_.strip()} for id_ in typed.split(",") if id_.strip()]
    return [arguments]


async def _page(
    context: Context,
    handle: CaseHandle | None,
    position: EpisodeState | None,
    form: Fields,
    error: CaseboardError | None = None,
) -> Html:
    """Without a `handle`, it only asks which case to open."""
    async with context.transaction() as db:
        tasks = await usable_tasks(db)
    begun = await unfinished_practice(context.services.database, Player.of(context.principal), OFFERED_AGAIN)
    values: dict[str, Any] = {"task": None}
    if handle:
        observation = position.observation() if position else observe(handle.task, handle.case)
        values = {
            "task": handle.task,
            "seed": handle.number,
            "action": f"/ui/play/{position.episode_id}" if position else "/ui/play",
            "once": uuid4(),
            "observation": in_dollars(observation, amounts_of(handle.task)),
            "controls": _answer_controls(handle.task, observation),
            "tool_controls": _tool_controls(handle.task),
        }
    return render(
        context.request,
        "play",
        status=error.status if error else 200,
        error=error,
        form=form,
        tasks=tasks,
        unfinished=[each for each in begun if not position or each.episode_id != position.episode_id],
        **values,
    )


ROUTES = [show_case, make_first_move, show_practice, make_move]
