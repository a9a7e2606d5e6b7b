"""What to do about an error from a provider. The body decides first, the status second."""

import re
import time
from collections.abc import Mapping

from msgspec import Struct

from caseboard.models.tokens import Usage
from caseboard.tasks import Json
from caseboard.tasks.turns import MALFORMED_OUTPUT, Turn
from caseboard_workers.providers.calls import Failure, Remedy
from caseboard_workers.providers.payloads import as_object, as_objects, as_text
from caseboard_workers.providers.waits import wait_seconds

_KINDS: Mapping[str, tuple[Remedy, str]] = {
    "rate_limited": ("throttle", "The provider is limiting calls."),
    "overloaded": ("throttle", "The provider has no capacity just now."),
    "provider_error": ("retry", "The provider failed to answer."),
    "bad_reply": ("retry", "The response holds no reply. Check that the base URL is that of the API."),
    "timeout": ("retry", "No reply came in time. If the model is slow, raise its time-out."),
    "connection_lost": ("retry", "The connection broke before the reply was complete."),
    "broken_stream": (
        "retry",
        "The stream ended before the model had finished. If all do, turn off streaming for the model.",
    ),
    "unreachable": ("unreachable", "Could not connect. Check the base URL, and that the server is running."),
    "filtered": ("fail", "The provider's content filter blocked the call."),
    "context_overflow": ("fail", "The prompt and the output limit do not fit in the model's context."),
    "request_too_large": ("fail", "The request is larger than the provider allows. Waiting will not help."),
    "reply_too_large": ("fail", "The reply is larger than this service accepts. Lower the output limit."),
    "bad_request": ("fail", "The provider refused the request."),
    "internal_error": ("fail", "Caseboard could not handle this call. Please report it."),
    "bad_key": ("pause", "The provider refused the API key. Set a key that may use this model."),
    "unknown_model": ("pause", "The provider has no such model. Check the model's id, base URL and API."),
    "no_credit": ("pause", "The account is out of credit or at its spending limit. Add funds or raise it."),
    "daily_limit": ("pause", "The account has no quota left for today. Wait for it, or raise it."),
    "bad_parameter": (
        "pause",
        "The provider does not support a setting or a kind of input. Change the model.",
    ),
    "wrong_api": (
        "pause",
        "The model needs the Responses API for this. Add it again with that API chosen.",
    ),
    "reasoning_refused": (
        "pause",
        "The provider declines prompts that ask for reasoning in the reply. Add the model again with "
        "answer-only prompts and with no such request in its own system prompt, and evaluate that.",
    ),
    "bad_url": ("pause", "The base URL is not that of a model API. Redirects are not followed."),
    "bad_agent_url": (
        "pause",
        "The URL takes no POST. Check it, and its last slash: no redirect is followed.",
    ),
    "bad_template": ("pause", "The request's template does not fit the case."),
    "request_refused": ("pause", "The agent refused the request. Check its template."),
    "bad_answer_path": ("pause", "The agent's reply has no answer where one was expected."),
    "no_answer": ("pause", "The agent must give its answer in the response to the request itself."),
    "agent_failed": ("retry", "The agent reports that it failed."),
    "bad_certificate": ("pause", "No secure connection could be made. Check the scheme and the certificate."),
    "proxy_refused": ("pause", "The call did not get past the proxy."),
    "identity_refused": ("pause", "The model cannot use the service's identity."),
    "no_token": ("unreachable", "The service could not get a token from its cloud."),
    "address_refused": ("pause", "The base URL leads to a private address. Ask the operator to allow it."),
}
_BILLING_LABELS = {
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "billing_hard_limit_reached",
    "enforced_spend_limit_reached",
    "billing_error",
}
_FILTER_LABELS = {
    *("content_filter", "invalid_prompt", "content_policy_violation", "image_content_policy_violation"),
    *("bio_policy", "misalignment_policy_violation"),
}
_OVERFLOW_LABELS = {"context_length_exceeded", "exceed_context_size_error"}
_KEY_LABELS = {"invalid_api_key", "authentication_error", "permission_error", "API_KEY_INVALID"}
_MODEL_LABELS = {"model_not_found", "model_decommissioned", "model_not_available", "DeploymentNotFound"}
_THROTTLE_LABELS = {"rate_limit_exceeded", "rate_limit_error", "slow_down", "too_many_requests"}
_OVERLOAD_LABELS = {
    "overloaded_error",
    "capacity_exceeded",
    "resource_unavailable",
    "server_is_overloaded",
    "no_capacity",
}
_THROTTLE_WORDS = re.compile(r"too many requests|rate.?limit")
_BILLING_WORDS = re.compile(r"usage limits?|credit balance")
_OVERFLOW_WORDS = re.compile(
    r"context (length|size|limit|window)|prompt is too long|reduce the length|max_new_tokens"
    r"|input token count.{0,40}exceeds|longer than the maximum model length|input is too long"
)
_TOO_LARGE_LABELS = {"request_too_large", "file_above_max_size", "string_above_max_length", "image_too_large"}
_ATTACHED = r"\b(images?|pages?|pdfs?|files?|documents?|attachments?|media|payload)"
_TOO_LARGE_WORDS = re.compile(
    rf"too (many|much) (\w+ ){{0,2}}{_ATTACHED}"
    rf"|({_ATTACHED}|\binput|\bbody|\bentity)\b[^.]{{0,40}}too (large|big)"
    rf"|{_ATTACHED}\b[^.]{{0,60}}\bexceed|{_ATTACHED} (limit|count)"
    rf"|(maximum|at most|up to|more than|limit|only supports?)( of| is)? [1-9][\d,]* (\w+ )?{_ATTACHED}"
    rf"|max(imum)? (allowed )?number of (\w+ )?{_ATTACHED}"
)
# Servers say these with a 400, 404 or 500, though no later try can succeed.
_INCAPABLE_WORDS = re.compile(
    r"image input is not supported|requires --jinja|--enable-auto-tool-choice|--tool-call-parser"
    r"|(not support|no endpoints found that support) (tool|function|image|vision)|not a multimodal model"
    r"|(tool|function)[ _](use|calls?|calling|choice).{0,20} (not (supported|enabled)|unsupported)"
    r"|tools (is|are) (not supported|unsupported)|at most 0 image"
)
_RESPONSES_WORDS = re.compile(r"(use|only (supported|available) in) (the )?/?(v1/responses|responses api)")
_PDF_REFUSED = re.compile(
    r"(unsupported|unknown|invalid|unexpected) (content|part|message|chat)\S{0,10}( part)? ?(type|format)"
    r"|(file|document|pdf).{0,60}(not support|unsupported)|unknown variant .file"
    r"|(not support|unsupported).{0,60}(file|document|pdf)|content.{0,40}must be a string"
)
_KEY_WORDS = re.compile(r"api key not valid|(invalid|incorrect|pass a valid) api key|api key expired")
_MODEL_WORDS = re.compile(r"not a valid model|invalid model|model.{0,100}(not found|does not exist)")
_BUSY_WORDS = re.compile(r"server busy|pending requests|overloaded|queue is full")
_ALLOWANCE = re.compile(r"limit:? (\d{1,12}),.{0,40}?requested:? ~?(\d{1,12})")
_LONGEST_MESSAGE = 8_000
_LONGEST_DAILY_WAIT_SECONDS = 600

_LABELS = {"json_validate_failed", "tool_use_failed", "output_parse_failed"}
# As Ollama, llama.cpp, vLLM and Bedrock word it. The first two quote the output.
_WORDS = re.compile(
    r"error parsing tool call(?:: raw='(?P<raw>.*)', err=)?|failed to parse input at pos \d+: ?(?P<rest>.*)"
    r"|failed to parse tool call|tool call validation failed|unexpected tokens remaining in message header"
    r"|model produced (?:output that does not match|invalid sequence)",
    re.IGNORECASE | re.DOTALL,
)


class ProviderError(Struct, frozen=True):
    """An error response, with the differences between providers evened out."""

    status: int
    headers: Mapping[str, str]
    fields: Mapping[str, Json]
    message: str
    labels: frozenset[str]
    """Its code, type and the like."""


def failure(
    code: str,
    detail: str = "",
    *,
    retry_after_seconds: float | None = None,
    maybe_billed: bool = False,
    usage: Usage | None = None,
) -> Failure:
    remedy, advice = _KINDS[code]
    message = f"{advice} {detail}".strip()
    return Failure(remedy, code, message, retry_after_seconds, maybe_billed, usage, own_words=advice)


def read_error(status: int, headers: Mapping[str, str], payload: Json, body: bytes) -> ProviderError | None:
    """The error in a response, which can come with any status."""
    top = as_object(payload)
    error = top.get("error") or (top if top.get("object") == "error" else None)
    if not error and 200 <= status < 300:
        error = next(
            (choice["error"] for choice in as_objects(top.get("choices")) if choice.get("error")), None
        )
        if not error:
            return None
    fields = as_object(error) or top
    if 200 <= status < 300:
        code = str(fields.get("code"))
        if re.fullmatch(r"[45][0-9][0-9]", code):
            status = int(code)
        elif fields.get("type") == "invalid_request_error" or "image" in code:
            status = 400
    message = (
        as_text(fields.get("message")) or as_text(error) or body[:_LONGEST_MESSAGE].decode(errors="replace")
    )
    # OpenRouter keeps the words of the provider behind it apart from its own.
    if relayed := as_text(as_object(fields.get("metadata")).get("raw")):
        message = f"{message}: {relayed}"
    labels = (
        fields.get("code"),
        fields.get("type"),
        as_object(fields.get("details")).get("error_code"),
        *(detail.get("reason") for detail in as_objects(fields.get("details"))),
    )
    known = frozenset(label for label in labels if isinstance(label, str))
    return ProviderError(status, headers, fields, message[:_LONGEST_MESSAGE], known)


def classify(error: ProviderError, usage: Usage | None) -> Failure:
    wait = wait_seconds(error.headers, error.fields, time.time())
    code = _code_from_body(error, wait) or _code_from_status(error)
    waits = _KINDS[code][0] in ("throttle", "retry")
    return failure(
        code,
        f"It said (HTTP {error.status}): {error.message.strip() or 'nothing'}",
        retry_after_seconds=wait if waits else None,
        # A gateway that gave up on the model knows no more about the call's fate than we do.
        maybe_billed=code == "provider_error" and error.status in (200, 504, 524) and usage is None,
        usage=usage,
    )


def refuses_pdfs(error: ProviderError) -> bool:
    """Whether the server takes no PDF at all, as opposed to finding fault with this one."""
    return error.status in (400, 404, 415, 422, 500, 501) and bool(_PDF_REFUSED.search(error.message.lower()))


def _code_from_body(error: ProviderError, wait: float | None) -> str | None:
    status, labels, words = error.status, error.labels, error.message.lower()
    metadata = as_object(error.fields.get("metadata"))
    if status == 402 and wait and metadata.get("limit_source") == "openrouter_in_flight_budget":
        return "rate_limited"
    if labels & _BILLING_LABELS or status == 402 or (status == 400 and _BILLING_WORDS.search(words)):
        return "no_credit"
    if labels & _FILTER_LABELS or (status == 403 and ("flagged_input" in metadata or "moderation" in words)):
        return "filtered"
    if labels & _OVERFLOW_LABELS or (status in (200, 400, 413, 422, 500) and _OVERFLOW_WORDS.search(words)):
        return "context_overflow"
    if labels & _TOO_LARGE_LABELS or (
        status in (400, 413, 422, 500) and _TOO_LARGE_WORDS.search(words[:300])
    ):
        return "request_too_large"
    if _RESPONSES_WORDS.search(words):
        return "wrong_api"
    if _INCAPABLE_WORDS.search(words):
        return "bad_parameter"
    if "data_residency_mismatch" in labels:
        return "bad_url"
    if labels & _KEY_LABELS or (status == 400 and _KEY_WORDS.search(words)):
        return "bad_key"
    if labels & _MODEL_LABELS or (status == 400 and _MODEL_WORDS.search(words)):
        return "unknown_model"
    if status in (413, 429) or labels & _THROTTLE_LABELS:
        if (allowance := _ALLOWANCE.search(words)) and int(allowance[2]) > int(allowance[1]):
            return "request_too_large"
        if _is_out_for_the_day(error, words, wait):
            return "daily_limit"
    if error.headers.get("x-should-retry") == "false":
        return None
    if (labels & _THROTTLE_LABELS and status != 413) or (status == 200 and _THROTTLE_WORDS.search(words)):
        return "rate_limited"
    if labels & _OVERLOAD_LABELS or (status == 503 and (wait or _BUSY_WORDS.search(words))):
        return "overloaded"
    return None


def _is_out_for_the_day(error: ProviderError, words: str, wait: float | None) -> bool:
    quotas = [
        str(violation.get("quotaId"))
        for detail in as_objects(error.fields.get("details"))
        for violation in as_objects(detail.get("violations"))
    ]
    # Gemini names a wait of seconds even when the day's quota is gone.
    if any("PerDay" in quota for quota in quotas) or re.search(r"limit: 0\b(?!\.\d)", words):
        return True
    # The daily allowances of OpenAI and Groq refill all the time, so a short wait is a true one.
    return bool(re.search(r"per[ -]day", words)) and (wait is None or wait > _LONGEST_DAILY_WAIT_SECONDS)


def _code_from_status(error: ProviderError) -> str:
    status, should_retry = error.status, error.headers.get("x-should-retry")
    if should_retry != "false":
        if status == 429:
            return "rate_limited"
        if status in (498, 529):
            return "overloaded"
        if should_retry == "true" or status in (408, 409) or status >= 500 or status < 300:
            return "provider_error"
    if status in (401, 403):
        return "bad_key"
    if status == 407:
        return "proxy_refused"
    if status == 404:
        return "unknown_model"
    if 300 <= status < 400 or status == 405:
        return "bad_url"
    return "request_too_large" if status == 413 else "bad_request"


def rejected_output(error: ProviderError) -> Turn | None:
    """Takes the reply from an error in which a server says that it could not read what the model wrote.

    That is the model's own failure. Another try would be a second chance that other models do not get.
    """
    generated = as_text(error.fields.get("failed_generation"))
    quoted = _WORDS.search(error.message)
    if generated is None and not quoted and not error.labels & _LABELS:
        return None
    if generated is None and quoted:
        generated = quoted["raw"] or quoted["rest"]
    ran_out = "max completion tokens" in f"{error.message} {generated}"
    return Turn(reply=generated or "", finish_reason="length" if ran_out else MALFORMED_OUTPUT)
