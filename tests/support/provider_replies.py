"""The bodies that the fake provider sends. A test holds them to the official SDKs' types."""

import json
import time

_STOP_REASONS = {
    "stop": "end_turn",
    "length": "max_tokens",
    "tool_calls": "tool_use",
    "content_filter": "refusal",
}
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def completion(request, answer):
    reply = {"role": "assistant", "content": answer.text, "refusal": answer.refusal}
    if answer.reasoning:
        reply["reasoning"] = answer.reasoning
    if answer.tool_calls:
        reply["tool_calls"] = [
            {
                "id": f"call_{request.number}_{index}",
                "type": "function",
                "function": {
                    "name": name,
                    "arguments": given if isinstance(given, str) else json.dumps(given),
                },
            }
            for index, (name, given) in enumerate(answer.tool_calls)
        ]
    usage = {
        "prompt_tokens": answer.input_tokens,
        "completion_tokens": answer.output_tokens,
        "total_tokens": answer.input_tokens + answer.output_tokens,
        "prompt_tokens_details": {"cached_tokens": answer.cached_tokens},
    }
    return {
        "id": f"chatcmpl-{request.number}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": request.model,
        "choices": [
            {"index": 0, "message": reply, "finish_reason": _finish_reason(answer), "logprobs": None}
        ],
        "usage": usage if answer.has_usage else None,
    }


def completion_events(request, body):
    def chunk(choices, usage=None):
        fields = {"object": "chat.completion.chunk", "choices": choices, "usage": usage}
        return f"data: {json.dumps(body | fields)}\n\n"

    choice = body["choices"][0]
    first = dict(choice["message"])
    pieces = _halves(first.pop("content") or "")
    if "tool_calls" in first:
        first["tool_calls"] = [call | {"index": index} for index, call in enumerate(first["tool_calls"])]
    for delta in (first, *({"content": piece} for piece in pieces)):
        yield chunk([{"index": 0, "delta": delta, "finish_reason": None}])
    yield chunk([{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}])
    if (request.body.get("stream_options") or {}).get("include_usage"):
        yield chunk([], body["usage"])
    yield "data: [DONE]\n\n"


def message(request, answer):
    blocks = []
    if answer.reasoning:
        blocks.append(
            {"type": "thinking", "thinking": answer.reasoning, "signature": f"sig-{request.number}"}
        )
    if text := answer.text or answer.refusal:
        blocks.append({"type": "text", "text": text})
    for index, (name, given) in enumerate(answer.tool_calls):
        blocks.append(
            {"type": "tool_use", "id": f"toolu_{request.number}_{index}", "name": name, "input": given}
        )
    usage = {
        "input_tokens": answer.input_tokens - answer.cached_tokens,
        "output_tokens": answer.output_tokens,
        "cache_read_input_tokens": answer.cached_tokens,
        "cache_creation_input_tokens": 0,
    }
    reason = "refusal" if answer.refusal else _finish_reason(answer)
    return {
        "id": f"msg_{request.number}",
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": blocks,
        "stop_reason": _STOP_REASONS.get(reason, reason),
        "stop_sequence": None,
        "usage": usage if answer.has_usage else None,
    }


def message_events(request, body):
    def event(kind, **fields):
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"

    usage = body["usage"]
    opening = {"content": [], "stop_reason": None, "usage": usage and usage | {"output_tokens": 1}}
    yield event("message_start", message=body | opening)
    for index, block in enumerate(body["content"]):
        kind = block["type"]
        if kind == "tool_use":
            start = block | {"input": {}}
            pieces = _halves(json.dumps(block["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        else:
            start = block | {kind: ""}
            deltas = [{"type": f"{kind}_delta", kind: piece} for piece in _halves(block[kind])]
        if kind == "thinking":
            start["signature"] = ""
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        yield event("content_block_start", index=index, content_block=start)
        for delta in deltas:
            yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    ending = {"stop_reason": body["stop_reason"], "stop_sequence": None}
    yield event("message_delta", delta=ending, usage=usage and {"output_tokens": usage["output_tokens"]})
    yield event("message_stop")


def error(outcome, is_anthropic):
    kind = _ERROR_TYPES.get(outcome.status, "api_error")
    if is_anthropic:
        return {"type": "error", "error": {"type": outcome.code or kind, "message": outcome.message}}
    return {"error": {"message": outcome.message, "type": kind, "param": None, "code": outcome.code}}


def _finish_reason(answer):
    return answer.finish_reason or ("tool_calls" if answer.tool_calls else "stop")


def _halves(text):
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]
