"""Makes the calls of a model check, with the model's own settings, and says what they show."""

import asyncio
import time
from uuid import UUID

from msgspec.structs import replace

from caseboard.errors import Unavailable
from caseboard.execution import model_checks as checks
from caseboard.models.pricing import Pricer
from caseboard.models.queries import endpoint_of
from caseboard.models.tokens import input_token_bound
from caseboard.money import to_usd
from caseboard.schemas.endpoints import Endpoint
from caseboard.schemas.models import ModelCheck
from caseboard.services import Services
from caseboard.store.rows import ModelRow
from caseboard.tasks import Tool
from caseboard.tasks.habits import HABITS
from caseboard.tasks.play import CUT_OFF
from caseboard.tasks.reading import read_answer
from caseboard.tasks.written_calls import bare_calls, marked_calls
from caseboard_workers.billing import bill_outcome
from caseboard_workers.case_checks import check_on_a_case
from caseboard_workers.providers.caller import Caller
from caseboard_workers.providers.calls import Failure, Prompt, Reply
from caseboard_workers.providers.failures import failure

_SHOWN_CHARACTERS = 300
_MESSAGES = [
    {"role": "system", "content": "This is a test of the connection."},
    {"role": "user", "content": 'Reply with just this JSON: {"ok": true}'},
]
_SCHEMA = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
_TOOL = Tool("get_status", "The status of the connection.", {"type": "object", "properties": {}})
_TOOL_PROMPT = Prompt([_MESSAGES[0], {"role": "user", "content": "Call the tool get_status."}], [_TOOL])


async def run_check(services: Services, caller: Caller, check_id: UUID) -> None:
    async with services.database.system() as db:
        if (model := await checks.claim_check(db, check_id)) is None:
            return
        try:
            endpoint = endpoint_of(model, services.vault)
        except Unavailable as error:
            await checks.conclude_check(db, check_id, checks.failed_check(model, error.code, error.message))
            return
    check = check_on_a_case if checks.is_tried_on_a_case(model) else _check_model
    await check(services, caller, check_id, model, endpoint)


async def _check_model(
    services: Services, caller: Caller, check_id: UUID, model: ModelRow, endpoint: Endpoint
) -> None:
    async with services.database.system() as db:
        pricer = Pricer(endpoint)
        prompt = Prompt(_MESSAGES, answer_schema=_SCHEMA if model.structured_output else None)
        input_bound = input_token_bound(_MESSAGES, (), prompt.answer_schema)
        reservation = await checks.reserve_check(db, check_id, model, pricer.worst_case_microusd(input_bound))
        if reservation is None:
            return

    started = time.monotonic()

    async def call(prompt: Prompt) -> Reply | Failure:
        patience = min(endpoint.timeout_seconds, checks.CALL_SECONDS)
        # The two calls share one deadline, so that whoever waits for the check does not give up on it.
        try:
            async with asyncio.timeout(started + checks.CALL_SECONDS + 1 - time.monotonic()):
                return await caller.call(replace(endpoint, timeout_seconds=patience), prompt)
        except TimeoutError:
            return failure("timeout", maybe_billed=True)

    outcome = await call(prompt)
    result = _judge(model, outcome, pricer)
    result.latency_ms = round((time.monotonic() - started) * 1000)
    bill = bill_outcome(outcome, pricer, input_bound, reservation.microusd)
    result.cost_usd = None if bill.unconfirmed else to_usd(bill.cost_microusd)
    input_bound = input_token_bound(_TOOL_PROMPT.messages, _TOOL_PROMPT.tools)
    async with services.database.system() as db:
        await checks.settle_check(db, model, reservation, bill)
        reservation = None
        if result.ok:
            worst_case = pricer.worst_case_microusd(input_bound)
            if (reservation := await checks.reserve_check(db, check_id, model, worst_case)) is None:
                result.message += " Too little of the monthly budget is left to try a tool call."
        if reservation is None:
            await checks.conclude_check(db, check_id, result)
            return

    outcome = await call(_TOOL_PROMPT)
    result.calls_tools, finding = _judge_tool_call(outcome)
    result.message += f" {finding}"
    second = bill_outcome(outcome, pricer, input_bound, reservation.microusd)
    if result.cost_usd is not None:
        is_known = second.cost_microusd is not None and not second.unconfirmed
        result.cost_usd = (
            to_usd((bill.cost_microusd or 0) + (second.cost_microusd or 0)) if is_known else None
        )
    async with services.database.system() as db:
        await checks.conclude_check(db, check_id, result)
        await checks.settle_check(db, model, reservation, second)


def _judge_tool_call(outcome: Reply | Failure) -> tuple[bool | None, str]:
    """A model that fails here can still play every task that has no tools."""
    if isinstance(outcome, Failure):
        if outcome.code in ("bad_parameter", "wrong_api", "bad_request"):
            return False, f"It cannot play tasks with tools. {outcome.message}"
        return None, f"The trial of a tool call failed. {outcome.message}"
    if outcome.turn.tool_calls:
        return True, "It calls tools."
    text = outcome.turn.reply or ""
    if read_answer(text, lambda value: bare_calls(value, [_TOOL]) or None) or marked_calls(text, [_TOOL]):
        return False, f"It writes tool calls as text. {HABITS['tool_call_as_text'].advice}"
    return False, "Asked to call a tool, it did not, so it may do badly on tasks with tools."


def _judge(model: ModelRow, outcome: Reply | Failure, pricer: Pricer) -> ModelCheck:
    if isinstance(outcome, Failure):
        return checks.failed_check(model, outcome.code, outcome.message)
    turn = outcome.turn
    text = (turn.reply or turn.refusal or "").strip()[:_SHOWN_CHARACTERS]
    if turn.finish_reason in CUT_OFF:
        message = "Even a one-line reply was cut off at the output limit. Raise the limit."
        return replace(checks.failed_check(model, "truncated", message), reply=text)
    if not text:
        return checks.failed_check(model, "empty", "The model answered with no text, which would score 0.")
    findings = ["The model answers."]
    if outcome.params:
        findings.append(f"It is sent these parameters: {dict(outcome.params)}.")
    if outcome.usage is None:
        findings.append("It reports no token counts, so its costs cannot be confirmed.")
    elif not pricer.known:
        findings.append("No price is known for it: give it one to see and cap costs.")
    return ModelCheck(
        model=model.name, revision=model.revision, ok=True, message=" ".join(findings), reply=text
    )
