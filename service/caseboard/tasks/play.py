"""The rules of an episode. Its whole state is its case and its turns, so any process can carry it on."""

import json
from collections.abc import Mapping, Sequence
from itertools import count
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from caseboard.tasks.answer_maps import AnswerMap, Fit, Mapped
from caseboard.tasks.attachments import PATH, content_part, is_pdf
from caseboard.tasks.confidence import CONFIDENCE, graded_answers, read_confidence
from caseboard.tasks.contract import NOT_UNDERSTOOD, Action, Case, Grade, Json, Observation, Task
from caseboard.tasks.habits import Habit
from caseboard.tasks.reading import Reading, read_answer, read_reply
from caseboard.tasks.turns import MALFORMED_OUTPUT, Outcome, ToolCall, Turn
from caseboard.tasks.values import folded_keys, read_text
from caseboard.tasks.written_calls import bare_calls, listed_calls, marked_calls

MAX_TOOL_CALLS_PER_STEP = 16
CUT_OFF = frozenset(
    {"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"}
)
DECLINED = frozenset({"refusal", "content_filter"})

_Move: TypeAlias = Action | tuple[ToolCall, ...]


class Verdict(Struct, frozen=True):
    outcome: Outcome
    action: Action | None
    grade: Grade
    habits: tuple[Habit, ...] = ()
    misfit: str | None = None
    """Why the reply does not show the model's `answers` to be right, if it was read by some."""
    misses: Mapping[str, str] = {}
    """For each of those answers that was not read, the reason."""
    fit: Fit = Fit()
    confidence: float | None = None


def ends_episode(task: Task, case: Case, turn: Turn, step: int) -> bool:
    """Whether the turn taken at `step` (from 0) is the last: anything but a tool call is."""
    return step + 1 >= task.max_steps or not tool_calls(task, case, turn)


def tool_calls(task: Task, case: Case, turn: Turn) -> tuple[ToolCall, ...]:
    """The calls in a turn, whether native, given as an action, or written in its text."""
    if not task.tools:
        return ()
    move = _read_move(task, case, turn).answer
    return move if isinstance(move, tuple) else ()


def read_move(task: Task, case: Case, turn: Turn, answers: AnswerMap | None = None) -> _Move | None:
    """The answer or the tool calls in a turn, ungraded."""
    return _read_by(answers, task, case, turn)[0].answer


def has_a_value(action: Action) -> bool:
    """Whether the task could read any of an answer."""
    return any(value is not None for name, value in action.items() if name != NOT_UNDERSTOOD)


def judge(
    task: Task,
    case: Case,
    turn: Turn,
    answers: AnswerMap | None = None,
    *,
    reasoning: str | None = None,
    wrote_calls: bool = False,
) -> Verdict:
    """Read and grade an episode's last turn, by the model's `answers` if it has any.

    The keywords bear on the habits alone: the turn's `reasoning` field, and whether an earlier turn
    wrote a tool call as text in a form that the prompt does not offer.
    """
    reading, misses = _read_by(answers, task, case, turn)
    move = reading.answer
    habits: list[Habit] = []
    if wrote_calls or (isinstance(move, tuple) and _is_written_call(turn)):
        habits.append("tool_call_as_text")
    if isinstance(move, dict):
        if reading.is_loose:
            habits.append("loose_json")
        if any(isinstance(other, dict) and other != move for other in reading.others):
            habits.append("two_answers")
        fits = answers is None or (answers.fits(task, misses) and has_a_value(move))
        misfit = None if fits else _first_miss(misses)
        fit = answers.fit(task, case, move, misses) if answers else Fit()
        mapped, confidence = answers if answers and answers.names_confidence(task) else None, None
        if (mapped or task.asks_confidence) and (confidence := _confidence(task, turn, mapped)) is None:
            habits.append("no_confidence")
        grade = task.grade(case, move)
        return Verdict("answered", move, grade, tuple(habits), misfit, misses, fit, confidence)
    outcome: Outcome
    if turn.refusal or turn.finish_reason in DECLINED:
        outcome = "refused"
    elif move or turn.finish_reason in CUT_OFF:
        outcome = "truncated"
    elif turn.action is not None or turn.tool_calls or turn.finish_reason == MALFORMED_OUTPUT:
        outcome = "unparseable"
    else:
        outcome = "unparseable" if (turn.reply or "").strip() else "empty"
    finished = outcome in ("empty", "unparseable")
    if finished and reasoning and read_move(task, case, Turn(reply=reasoning), answers):
        habits.append("answer_in_reasoning")
    misfit = _why_unread(task, outcome, misses) if answers else None
    return Verdict(outcome, None, task.grade_no_answer(case), tuple(habits), misfit, misses)


def _confidence(task: Task, turn: Turn, mapped: AnswerMap | None) -> float | None:
    def accept(value: Json) -> float | None:
        return mapped.confidence_in(value) if mapped else read_confidence(folded_keys(value).get(CONFIDENCE))

    if turn.action is not None:
        return accept(turn.action)
    return read_reply(turn.reply or "", accept, is_long=task.has_long_answers, unwrap=not mapped).answer


def _first_miss(misses: Mapping[str, str]) -> str:
    reasons = (f"For `{name}`: {reason}" for name, reason in misses.items())
    return next(reasons, "The task can read none of the reply's values.")


def _why_unread(task: Task, outcome: Outcome, misses: Mapping[str, str]) -> str:
    if outcome != "unparseable":
        return f"The reply was {outcome}."
    if misses:
        return _first_miss(misses)
    return f"The reply has none of: {', '.join(graded_answers(task))}."


def observe(task: Task, case: Case, turns: Sequence[Turn] = ()) -> Observation:
    done = bool(turns) and ends_episode(task, case, turns[-1], len(turns) - 1)
    observation = {
        "task_id": task.id,
        "step": len(turns),
        "max_steps": task.max_steps,
        "done": done,
        "message": "The episode is over." if done else task.description,
        "context": task.context(case),
    }
    paths = [PATH + id for id in task.photos(case)]
    if photos := [path for path in paths if not is_pdf(path)]:
        observation["photos"] = photos
    if pdfs := [path for path in paths if is_pdf(path)]:
        observation["pdfs"] = pdfs
    if task.tools:
        observation["tools"] = [
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            for tool in task.tools
        ]
        observation["tool_results"] = [
            {"step": step, "name": call.name, "arguments": call.arguments, "result": result}
            for step, turn in enumerate(turns[:-1] if done else turns)
            for call, result in _run_tools(task, case, turn)
        ]
    return observation


def chat_messages(
    task: Task,
    case: Case,
    turns: Sequence[Turn] = (),
    *,
    system_prompt: str | None = None,
    answer_only: bool = False,
) -> list[dict[str, Json]]:
    """The conversation that follows `turns`, in the OpenAI chat shape.

    A model's own `system_prompt` goes before the task's, which holds the rules and so must stay.
    """
    prompt: Json = task.prompt(case)
    if photos := task.photos(case):
        urls = [PATH + photo for photo in photos]
        prompt = [{"type": "text", "text": prompt}]
        prompt += map(content_part, photos, urls, count(1))
    rules = task.answer_only_prompt() if answer_only else task.system_prompt
    system = f"{system_prompt}\n\n{rules}" if system_prompt else rules
    messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
    for step, turn in enumerate(turns):
        messages += _tool_exchange(turn, step, _run_tools(task, case, turn))
    return messages


def play_strategy(task: Task, case: Case, strategy: str, turns: Sequence[Turn] = ()) -> Turn:
    """One step of a strategy, as text, so that it meets the same reader as a model."""
    move = task.strategies[strategy](observe(task, case, turns))
    return Turn(reply=json.dumps(move) if listed_calls(move) else task.write_reply(move))


def play_episode(task: Task, case: Case, strategy: str) -> list[Turn]:
    turns: list[Turn] = []
    while not turns or not ends_episode(task, case, turns[-1], len(turns) - 1):
        turns.append(play_strategy(task, case, strategy, turns))
    return turns


def _read_by(
    answers: AnswerMap | None, task: Task, case: Case, turn: Turn
) -> tuple[Reading[_Move], Mapping[str, str]]:
    """Reads a turn, and gives the reason for each of the model's `answers` that was not read."""
    if answers is None or not answers.applies_to(task) or tool_calls(task, case, turn):
        return _read_move(task, case, turn), {}
    mapped = _mapped(answers, task, turn)
    assert mapped.answer is not None
    action, *rivals = (
        task.read_action(case, each.value) if each.found else None for each in (mapped.answer, *mapped.others)
    )
    unreadable = {
        name: f"The task cannot read {read_text(given)[:60]!r}. If that is a code, give it `codes`."
        for name, given in mapped.answer.value.items()
        if action and name in answers.sources and given is not None and action.get(name, given) is None
    }
    others = [each for each in rivals if each is not None]
    return Reading(action, mapped.is_loose, others), unreadable | mapped.answer.misses


def _mapped(answers: AnswerMap, task: Task, turn: Turn) -> Reading[Mapped]:
    """Its answer is never None. Where nothing was found, it says what was missed."""
    if turn.action is not None:
        return Reading(answers.read(task, turn.action))

    def accept(value: Json) -> Mapped | None:
        return mapped if (mapped := answers.read(task, value, "")).found else None

    reply, cut_off = turn.reply or "", turn.finish_reason in CUT_OFF
    reading = read_reply(reply, accept, cut_off=cut_off, is_long=task.has_long_answers, unwrap=False)
    if reading.answer and not answers.reads_text:
        return reading
    text = reading.text if _is_whole(turn) else ""
    mapped = answers.read(task, reading.answer and reading.answer.reply, text)
    if not mapped.found:
        # Any JSON that it does hold tells best where the paths go wrong.
        misses = answers.read(task, read_answer(reply, lambda value: value) or reply, text).misses
        mapped = replace(mapped, misses=misses)
    return Reading(mapped, reading.is_loose)


def _is_whole(turn: Turn) -> bool:
    """Text has no closing bracket to show that it is complete, so only the provider can tell."""
    return not turn.refusal and turn.finish_reason not in CUT_OFF | DECLINED


def _read_move(task: Task, case: Case, turn: Turn) -> Reading[_Move]:
    def accept(value: Json) -> _Move | None:
        if not task.tools:
            return task.read_action(case, value)
        return listed_calls(value) or task.read_action(case, value) or bare_calls(value, task.tools) or None

    if task.tools and turn.tool_calls:
        return Reading(turn.tool_calls)
    if turn.action is not None:
        return Reading(accept(turn.action))
    reading = read_reply(
        turn.reply or "", accept, cut_off=turn.finish_reason in CUT_OFF, is_long=task.has_long_answers
    )
    if isinstance(reading.answer, tuple):
        # Some templates have each call of a step written apart.
        earlier = [call for other in reading.others if isinstance(other, tuple) for call in other]
        earlier = earlier[:MAX_TOOL_CALLS_PER_STEP]
        return replace(
            reading, answer=(*(call for call in earlier if call not in reading.answer), *reading.answer)
        )
    if reading.answer is None and task.tools and (calls := marked_calls(reading.text, task.tools)):
        return Reading(calls)
    if reading.answer is None and _is_whole(turn) and (text := reading.text.strip()):
        return Reading(task.read_plain_reply(case, text))
    return reading


def _is_written_call(turn: Turn) -> bool:
    return not turn.tool_calls and turn.reply is not None and '"tool_calls"' not in turn.reply


def _run_tools(task: Task, case: Case, turn: Turn) -> list[tuple[ToolCall, Json]]:
    names = [tool.name for tool in task.tools]
    results: list[tuple[ToolCall, Json]] = []
    for call in tool_calls(task, case, turn):
        result: Json
        if len(results) >= MAX_TOOL_CALLS_PER_STEP:
            result = {"error": f"A step takes at most {MAX_TOOL_CALLS_PER_STEP} tool calls."}
        elif call.name not in names:
            result = {"error": f"No such tool. The tools are: {', '.join(names)}."}
        elif not isinstance(call.arguments, dict):
            result = {"error": "The arguments must be a JSON object."}
        else:
            result = task.call_tool(case, call.name, call.arguments)
        results.append((call, result))
    return results


def _tool_exchange(turn: Turn, step: int, results: Sequence[tuple[ToolCall, Json]]) -> list[dict[str, Json]]:
    assistant: dict[str, Json] = {"role": "assistant", "content": turn.reply}
    if turn.provider_state is not None:
        assistant["provider_state"] = turn.provider_state
    if not turn.tool_calls:
        # Calls that were not native get their results as plain text.
        if turn.action is not None:
            assistant["content"] = _json_text(turn.action)
        answers = [{"name": call.name, "result": result} for call, result in results]
        return [assistant, {"role": "user", "content": _json_text({"tool_results": answers})}]
    assistant["tool_calls"] = []
    messages = [assistant]
    for index, (call, result) in enumerate(results):
        call_id = call.id or f"call_{step}_{index}"
        # Servers refuse a history with broken arguments; the result says what was wrong.
        arguments = _json_text(call.arguments if isinstance(call.arguments, dict) else {})
        function = {"name": call.name, "arguments": arguments}
        assistant["tool_calls"].append({"id": call_id, "type": "function", "function": function})
        messages.append({"role": "tool", "tool_call_id": call_id, "content": _json_text(result)})
    return messages


def _json_text(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)
