"""Requests and replies of OpenAI's Chat Completions API, and of the servers that imitate it."""

import secrets
from collections.abc import Mapping

from caseboard.models.usage import Usage
from caseboard.tasks import Json
from caseboard.tasks.turns import ToolCall, Turn
from caseboard_workers.providers.answer_schemas import enforceable, is_strict
from caseboard_workers.providers.calls import Failure, Prompt, Reply
from caseboard_workers.providers.failures import failure
from caseboard_workers.providers.payloads import as_count, as_object, as_objects, as_text, decode

# Reasoning that OpenRouter, Gemini and DeepSeek want back along with the results of tool calls.
_REPLAYED_FIELDS = ("reasoning_details", "reasoning_content", "extra_content")
_FILTER_REASONS = ("content_filter", "safety", "prohibited_content")


def request_body(model: str, params: Mapping[str, Json], prompt: Prompt) -> dict[str, Json]:
    messages = [_replayed(message) if "provider_state" in message else message for message in prompt.messages]
    body = {"model": model, "messages": messages, **params}
    if prompt.tools:
        body["tools"] = [{"type": "function", "function": tool} for tool in prompt.tools]
    if prompt.answer_schema is not None:
        schema = enforceable(prompt.answer_schema)
        body["response_format"] = {
            "type": "json_schema",
            "json_schema": {"name": "answer", "schema": schema, "strict": is_strict(schema)},
        }
    return body


def read_reply(payload: Mapping[str, Json]) -> Reply | Failure:
    usage = read_usage(payload)
    choices = as_objects(payload.get("choices"))
    choice = choices[0] if choices else {}
    finish_reason = as_text(choice.get("finish_reason"))
    message = as_object(choice.get("message"))
    text, reasoning = _text_and_reasoning(message)
    calls = as_objects(message.get("tool_calls"))
    if legacy_call := as_object(message.get("function_call")):
        calls = calls or [{"function": legacy_call}]
    refusal = as_text(message.get("refusal")) or None
    if finish_reason == "error":
        return failure("provider_error", "It stopped part-way.", maybe_billed=usage is None, usage=usage)
    if not (text or calls or refusal):
        if (finish_reason or "").lower().startswith(_FILTER_REASONS):
            return failure("filtered", usage=usage)
        if not message and finish_reason != "length":
            return failure("bad_reply", maybe_billed=usage is None, usage=usage)
    tool_calls = tuple(_tool_call(call) for call in calls)
    turn = Turn(
        reply=text,
        tool_calls=tool_calls,
        finish_reason=finish_reason,
        refusal=refusal,
        provider_state=_state(message, calls, tool_calls) if calls else None,
    )
    return Reply(turn, usage, reasoning, as_text(payload.get("model")))


def read_usage(payload: Mapping[str, Json]) -> Usage | None:
    usage = as_object(payload.get("usage"))
    prompt, completion = as_count(usage.get("prompt_tokens")), as_count(usage.get("completion_tokens"))
    total = as_count(usage.get("total_tokens"))
    # No prompt has zero tokens: servers that do not count say 0.
    if not prompt or (completion is None and total is None):
        return None
    # Gemini and xAI bill reasoning as output, but count it in the total alone.
    uncounted = max(0, (total or 0) - prompt - (completion or 0))
    output = (completion or 0) + uncounted
    cache = as_object(usage.get("prompt_tokens_details"))
    read = min(prompt, as_count(cache.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")) or 0)
    written = min(prompt - read, as_count(cache.get("cache_write_tokens")) or 0)
    reasoning = as_count(as_object(usage.get("completion_tokens_details")).get("reasoning_tokens"))
    return Usage(prompt, output, read, written, min(output, reasoning or uncounted))


def _text_and_reasoning(message: Mapping[str, Json]) -> tuple[str, str | None]:
    content = message.get("content")
    reasoning = as_text(message.get("reasoning")) or as_text(message.get("reasoning_content"))
    text = _joined(content)
    if isinstance(content, list):
        reasoning = reasoning or "".join(_joined(part.get("thinking")) for part in as_objects(content))
    if not reasoning and text.lstrip().startswith("<think>") and "</think>" in text:
        reasoning, _, text = text.lstrip().removeprefix("<think>").partition("</think>")
    return text, reasoning or None


def _joined(content: Json) -> str:
    if isinstance(content, str):
        return content
    return "".join(
        as_text(part.get("text")) or "" for part in as_objects(content) if part.get("type") == "text"
    )


def _tool_call(call: Mapping[str, Json]) -> ToolCall:
    function = as_object(call.get("function"))
    arguments = function.get("arguments") or {}
    if isinstance(arguments, str) and isinstance(parsed := decode(arguments), dict):
        arguments = parsed
    # Some servers give no id, yet each result must name its call.
    call_id = as_text(call.get("id")) or f"call_{secrets.token_hex(8)}"
    return ToolCall(as_text(function.get("name")) or "", arguments, call_id)


def _state(message: Mapping[str, Json], calls: list[dict[str, Json]], read: tuple[ToolCall, ...]) -> Json:
    fields = {name: message[name] for name in _REPLAYED_FIELDS if message.get(name)}
    extras = {
        tool_call.id: call["extra_content"]
        for call, tool_call in zip(calls, read, strict=True)
        if call.get("extra_content")
    }
    return {"fields": fields, "call_extras": extras} if fields or extras else None


def _replayed(message: Mapping[str, Json]) -> dict[str, Json]:
    sent = dict(message)
    state = as_object(sent.pop("provider_state"))
    if (extras := state.get("call_extras")) and sent.get("tool_calls"):
        sent["tool_calls"] = [
            {**call, "extra_content": extras[call["id"]]} if call["id"] in extras else call
            for call in sent["tool_calls"]
        ]
    return sent | as_object(state.get("fields"))
