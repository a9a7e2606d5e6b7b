"""The check of an HTTP agent, an own prompt or `answers`. Only a real case shows whether they fit."""

import time
from collections.abc import Mapping, Sequence
from uuid import UUID

from msgspec.structs import replace

from caseboard.concurrency.threads import in_thread
from caseboard.errors import CaseboardError, Invalid
from caseboard.evaluations.runs import UNREAD_REPLIES
from caseboard.execution import model_checks as checks
from caseboard.models.answers import answer_map
from caseboard.models.documents import documents_of
from caseboard.models.http_agents import fill
from caseboard.models.own_prompts import own_prompt, placeholders_of
from caseboard.models.pricing import Pricer
from caseboard.models.secrets import shown_json
from caseboard.models.tokens import input_token_bound
from caseboard.money import to_usd
from caseboard.paths import NotThere
from caseboard.schemas.endpoints import Endpoint, HttpAgent
from caseboard.schemas.models import ModelCheck
from caseboard.services import Services
from caseboard.store.rows import ModelRow
from caseboard.suites.attachments import Attachments
from caseboard.suites.cases import CaseHandle
from caseboard.tasks import Json
from caseboard.tasks.answer_maps import AnswerMap
from caseboard.tasks.attachments import named_parts, with_parts
from caseboard.tasks.placeholders import template_values
from caseboard.tasks.play import chat_messages, judge, tool_calls
from caseboard.tasks.shown_fields import require_fit, unshown_fields
from caseboard.tasks.turns import Turn
from caseboard_workers.billing import bill_outcome
from caseboard_workers.documents import NO_DOCUMENTS, SentDocuments, load_documents
from caseboard_workers.providers import payloads
from caseboard_workers.providers.agent_replies import AgentReply
from caseboard_workers.providers.caller import Caller
from caseboard_workers.providers.calls import Failure, Prompt, Reply
from caseboard_workers.providers.failures import failure
from caseboard_workers.providers.redaction import Redactor

_SHOWN_CHARACTERS = 2000


async def check_on_a_case(
    services: Services, caller: Caller, check_id: UUID, model: ModelRow, endpoint: Endpoint
) -> None:
    database, pricer = services.database, Pricer(endpoint)
    try:
        async with database.tenant(model.tenant_id) as db:
            handles = await checks.cases_to_try(db, check_id, with_documents=bool(documents_of(model)))
        handle, named = await in_thread(_first_that_fits, handles, model, endpoint, check_id)
        documents = await load_documents(Attachments(database, model.tenant_id), named, documents_of(model))
        prompt, sent = await in_thread(_request, handle, model, endpoint, check_id, documents)
    except (NotThere, CaseboardError) as error:
        refused = failure("bad_template", str(error)) if isinstance(error, NotThere) else error
        async with database.system() as system:
            await checks.conclude_check(
                system, check_id, checks.failed_check(model, refused.code, refused.message)
            )
        return
    input_bound = input_token_bound(prompt.messages, prompt.tools, prompt.answer_schema)
    async with database.system() as system:
        worst_case = pricer.worst_case_microusd(input_bound)
        if (reservation := await checks.reserve_check(system, check_id, model, worst_case)) is None:
            return

    started, patience = time.monotonic(), min(endpoint.timeout_seconds, checks.CALL_SECONDS)
    outcome = await caller.call(replace(endpoint, timeout_seconds=patience), prompt)
    latency_ms = round((time.monotonic() - started) * 1000)
    if endpoint.http and isinstance(outcome, Reply):
        outcome = await in_thread(
            _read, outcome, model, endpoint.http, handle, prompt, caller.redactor(endpoint)
        )
    result = await in_thread(_judge, model, endpoint.http, handle, outcome)
    bill = bill_outcome(outcome, pricer, input_bound, reservation.microusd)
    result.task, result.latency_ms = handle.task_id, latency_ms
    result.sent = payloads.map_texts(sent, _without_file_content)
    result.cost_usd = None if bill.unconfirmed else to_usd(bill.cost_microusd)
    async with database.system() as system:
        await checks.conclude_check(system, check_id, result)
        await checks.settle_check(system, model, reservation, bill)


def _first_that_fits(
    handles: Sequence[CaseHandle], model: ModelRow, endpoint: Endpoint, check_id: UUID
) -> tuple[CaseHandle, Mapping[str, Json]]:
    """A template that names a field of one task's cases is tried on that task. Gives its attachments too."""
    misses = []
    for handle in handles:
        try:
            if own := own_prompt(model):
                require_fit(own.paths, handle.task, model.name)
                if own.shows_only_attachments and not handle.task.photos(handle.case):
                    raise NotThere("there is no attachment, and the prompt shows nothing else.")
            AnswerMap(model.answers).check_against(handle.task)
            prompt, _ = _request(handle, model, endpoint, check_id, NO_DOCUMENTS)
            return handle, named_parts(prompt.messages) if documents_of(model) else {}
        except NotThere as error:
            misses.append(f"In a case of {handle.task_id}, {error}")
        except Invalid as error:
            misses.append(error.message)
        except Exception as error:
            misses.append(f"The task {handle.task_id} could not make a case ({type(error).__name__}).")
    raise NotThere(misses[0] + (" It fits no other task either." if len(misses) > 1 else ""))


def _request(
    handle: CaseHandle, model: ModelRow, endpoint: Endpoint, check_id: UUID, documents: SentDocuments
) -> tuple[Prompt, Json]:
    """Gives the prompt, and what is shown as sent."""
    task, case = handle.task, handle.case
    messages = chat_messages(task, case, system_prompt=model.system_prompt, answer_only=model.answer_only)
    schema = task.action_schema if model.structured_output else None
    if own := own_prompt(model):
        messages, schema = own.fill(check_id, task, case, messages), own.schema
    prompt = Prompt(
        with_parts(messages, documents.parts),
        task.tools,
        schema,
        keep_response=True,
        enclosures=documents.enclosures,
        is_own=own is not None,
    )
    if endpoint.http is None:
        return prompt, {"messages": prompt.messages} | ({"schema": schema} if schema else {})
    values = documents.in_values(template_values(check_id, task, case, (), messages))
    return replace(prompt, template_values=values), fill(shown_json(endpoint.http.request), values)


def _without_file_content(text: str) -> str:
    return f"{text.partition(',')[0]},..." if text.startswith("data:") and ";base64," in text[:60] else text


def _read(
    whole: Reply, model: ModelRow, agent: HttpAgent, handle: CaseHandle, prompt: Prompt, redactor: Redactor
) -> Reply | Failure:
    sent, answers = prompt.template_values, answer_map(model)
    return AgentReply(whole, agent.answer_path, handle.task, handle.case, sent, redactor, answers).read()


def _judge(
    model: ModelRow, agent: HttpAgent | None, handle: CaseHandle, outcome: Reply | Failure
) -> ModelCheck:
    if isinstance(outcome, Failure):
        result = replace(checks.failed_check(model, outcome.code, outcome.message), received=outcome.response)
    else:
        result = _judge_reply(model, agent, handle, outcome.turn)
        result.received = outcome.response if agent else result.reply
        if agent and result.ok:
            result = _judge_figures(result, agent, outcome)
    if (paths := placeholders_of(model)) and (unshown := unshown_fields(paths, handle.task, handle.case)):
        result.unshown_fields = unshown
        result.message += f" Its {'template' if agent else 'prompt'} never shows: {', '.join(unshown)}."
    return result


def _judge_reply(model: ModelRow, agent: HttpAgent | None, handle: CaseHandle, turn: Turn) -> ModelCheck:
    task, case, who = handle.task, handle.case, "The agent" if agent else "The model"
    text = (
        turn.reply or turn.refusal if turn.action is None else payloads.encode(turn.action).decode()
    ) or ""
    result = replace(checks.failed_check(model, "unparseable", ""), reply=text[:_SHOWN_CHARACTERS])
    if tool_calls(task, case, turn):
        return replace(result, ok=True, code=None, message=f"{who} calls a tool on a case of {task.id}.")
    verdict = judge(task, case, turn, answer_map(model))
    result.read = verdict.action
    if verdict.outcome == "truncated":
        return replace(result, code="truncated", message="The reply was cut off. Raise the output limit.")
    if verdict.misfit:
        message = f"No answer to a case of {task.id} is where its settings say to look. {verdict.misfit}"
        return replace(result, code=UNREAD_REPLIES, message=message)
    if verdict.outcome != "answered":
        assert agent is not None, "Any other model that is checked here has a map, which gives the reason."
        result.message = (
            f"What `{agent.answer_path}` holds is no answer to a case of {task.id}. "
            "Check where the reply holds the answer. If the agent works on another task, check it on that."
        )
        return result
    findings = [f"{who} answers a case of {task.id}, and scores {verdict.grade.score:.3f} on it."]
    findings += [f"`{name}` was not read: {reason}" for name, reason in verdict.misses.items()]
    given = (verdict.action or {}).items()
    if blank := [name for name, value in given if value is None and name not in verdict.misses]:
        findings.append(f"It gave no value for: {', '.join(blank)}.")
    return replace(result, ok=True, code=None, message=" ".join(findings))


def _judge_figures(result: ModelCheck, agent: HttpAgent, reply: Reply) -> ModelCheck:
    finding = result.message
    if agent.cost_path and reply.cost_microusd is None:
        message = f"{finding} But the cost's path, `{agent.cost_path}`, leads to no amount in dollars."
        return replace(result, ok=False, code="bad_cost_path", message=message)
    if agent.input_tokens_path and reply.usage is None:
        paths = f"`{agent.input_tokens_path}` and `{agent.output_tokens_path}`"
        message = f"{finding} But the tokens' paths, {paths}, do not both lead to a count."
        return replace(result, ok=False, code="bad_tokens_path", message=message)
    if usage := reply.usage:
        finding += f" It reports {usage.input_tokens:,} tokens in and {usage.output_tokens:,} out."
    return replace(result, message=finding)
