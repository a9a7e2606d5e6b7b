"""Requests and replies of Anthropic's Messages API."""

from collections.abc import Mapping

from caseboard.models.usage import Usage
from caseboard.tasks import Json
from caseboard.tasks.turns import ToolCall, Turn
from caseboard_workers.providers.answer_schemas import enforceable
from caseboard_workers.providers.calls import Failure, Prompt, Reply
from caseboard_workers.providers.failures import failure
from caseboard_workers.providers.payloads import as_count, as_object, as_objects, as_text, decode

API_VERSION = "2023-06-01"


def request_body(model: str, params: Mapping[str, Json], prompt: Prompt) -> dict[str, Json]:
    system: list[Json] = []
    messages: list[dict[str, Json]] = []
    for message in prompt.messages:
        role = "assistant" if message["role"] == "assistant" else "user"
        if message["role"] in ("system", "developer"):
            system += _content_blocks(message.get("content"))
        elif messages and messages[-1]["role"] == role:
            # The results of one turn's tool calls must share a message.
            messages[-1]["content"] += _blocks(message)
        elif blocks := _blocks(message):
            messages.append({"role": role, "content": blocks})
    body = {"model": model, "messages": messages, **params}
    if system:
        body["system"] = system
    if prompt.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in prompt.tools
        ]
    if prompt.answer_schema is not None:
        answer_format = {"type": "json_schema", "schema": enforceable(prompt.answer_schema)}
        body["output_config"] = {**as_object(params.get("output_config")), "format": answer_format}
    return body


def read_reply(payload: Mapping[str, Json]) -> Reply | Failure:
    usage = read_usage(payload)
    stop_reason = as_text(payload.get("stop_reason"))
    blocks = as_objects(payload.get("content"))
    if not blocks and stop_reason is None:
        return failure("bad_reply", maybe_billed=usage is None, usage=usage)
    if not blocks and stop_reason == "model_context_window_exceeded":
        return failure("context_overflow", usage=usage)
    text = _joined(blocks, "text")
    calls = tuple(
        ToolCall(as_text(block.get("name")) or "", block.get("input", {}), as_text(block.get("id")))
        for block in blocks
        if block.get("type") == "tool_use"
    )
    refusal = None
    if stop_reason == "refusal":
        explanation = as_text(as_object(payload.get("stop_details")).get("explanation"))
        refusal = explanation or text or "The model declined to answer."
    # Signed thinking has to come back unchanged, and in its place, with the results of tool calls.
    signed = any(block.get("type") in ("thinking", "redacted_thinking") for block in blocks)
    turn = Turn(
        reply=text,
        tool_calls=calls,
        finish_reason=stop_reason,
        refusal=refusal,
        provider_state={"content": blocks} if signed and calls else None,
    )
    return Reply(turn, usage, _joined(blocks, "thinking") or None, as_text(payload.get("model")))


def read_usage(payload: Mapping[str, Json]) -> Usage | None:
    usage = as_object(payload.get("usage"))
    uncached, output = as_count(usage.get("input_tokens")), as_count(usage.get("output_tokens"))
    read = as_count(usage.get("cache_read_input_tokens")) or 0
    written = as_count(usage.get("cache_creation_input_tokens")) or 0
    if uncached is None or output is None or not uncached + read + written:
        return None
    thinking = as_count(as_object(usage.get("output_tokens_details")).get("thinking_tokens")) or 0
    return Usage(uncached + read + written, output, read, written, min(thinking, output))


def _joined(blocks: list[dict[str, Json]], kind: str) -> str:
    return "".join(as_text(block.get(kind)) or "" for block in blocks if block.get("type") == kind)


def _blocks(message: Mapping[str, Json]) -> list[Json]:
    if replayed := as_object(message.get("provider_state")).get("content"):
        return list(replayed)
    blocks = _content_blocks(message.get("content"))
    if message["role"] == "tool":
        return [{"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": blocks}]
    return blocks + [_tool_use(call) for call in message.get("tool_calls") or ()]


def _content_blocks(content: Json) -> list[Json]:
    parts: Json = [{"type": "text", "text": content}] if isinstance(content, str) else content or ()
    # The API refuses blank text.
    return [
        _image(part["image_url"]["url"]) if part["type"] == "image_url" else part
        for part in parts
        if part["type"] != "text" or part["text"].strip()
    ]


def _image(url: str) -> Json:
    if not url.startswith("data:"):
        return {"type": "image", "source": {"type": "url", "url": url}}
    header, _, data = url.partition(",")
    media_type = header.removeprefix("data:").partition(";")[0]
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


def _tool_use(call: Mapping[str, Json]) -> Json:
    arguments = call["function"]["arguments"]
    parsed = decode(arguments) if isinstance(arguments, str) else arguments
    return {
        "type": "tool_use",
        "id": call["id"],
        "name": call["function"]["name"],
        "input": as_object(parsed),
    }
