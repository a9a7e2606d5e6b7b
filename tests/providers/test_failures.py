"""Errors, waits and broken connections."""

import asyncio
import gzip
import socket
from datetime import UTC, datetime

import pytest

from caseboard_workers.providers.waits import wait_seconds
from tests.support.fake_provider import Cut, Error, FakeProvider, Hang, Raw

NOW = datetime(2026, 1, 1, tzinfo=UTC).timestamp()


def error(status, message="No.", wait=None, **fields):
    return Error(status, {"error": {"message": message, **fields}}, {"Retry-After": wait} if wait else {})


def gemini_429(quota, message="You exceeded your current quota, check your plan and billing details."):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "36s"}]
    return Error(429, [{"error": {"code": 429, "message": message, "details": details}}])


@pytest.mark.parametrize(
    ("status", "remedy", "code"),
    [
        (400, "fail", "bad_request"),
        (401, "pause", "bad_key"),
        (402, "pause", "no_credit"),
        (403, "pause", "bad_key"),
        (404, "pause", "unknown_model"),
        (405, "pause", "bad_url"),
        (408, "retry", "provider_error"),
        (409, "retry", "provider_error"),
        (413, "fail", "request_too_large"),
        (429, "throttle", "rate_limited"),
        (500, "retry", "provider_error"),
        (503, "retry", "provider_error"),
        (529, "throttle", "overloaded"),
    ],
)
async def test_statuses_with_any_body(call, provider, kind, status, remedy, code):
    for body in (None, "<html>Nope</html>", b""):
        failure = await call(Error(status, body), kind)
        assert (failure.remedy, failure.code, failure.maybe_billed) == (remedy, code, False)
    assert len(provider.requests) == 3


BY_BODY = {
    "no_credit": [
        error(429, type="insufficient_quota"),
        error(429, code="project_spend_limit_exceeded"),
        error(429, type="rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}),
        error(400, "You have reached your specified API usage limits."),
        error(400, "Your credit balance is too low."),
    ],
    "rate_limited": [
        error(402, wait="2", metadata={"limit_source": "openrouter_in_flight_budget"}),
        error(429, "tokens per minute: Limit 6000, Used 5000, Requested 2000"),
        error(429, "requests per day (RPD): Limit 10000, Used 10000, Requested 1", wait="9"),
        gemini_429("GenerateRequestsPerMinutePerProject"),
    ],
    "daily_limit": [
        gemini_429("GenerateRequestsPerDayPerProject"),
        gemini_429("GenerateRequestsPerMinutePerProject", "Quota exceeded, limit: 0"),
        error(429, "Rate limit exceeded: free-models-per-day"),
        error(429, "tokens per day (TPD): Limit 9000, Used 9000, Requested 900", wait="3000"),
    ],
    "overloaded": [error(498, code="capacity_exceeded"), error(503, "server busy, please try again")],
    "request_too_large": [error(429, "Limit 6000, Requested 9000", code="rate_limit_exceeded")],
    "filtered": [
        error(400, code="content_filter"),
        error(400, code="invalid_prompt"),
        error(403, metadata={"flagged_input": "..."}),
    ],
    "context_overflow": [
        error(400, code="context_length_exceeded"),
        error(400, "prompt is too long: 250000 tokens > 200000 maximum"),
        error(400, "input length and `max_tokens` exceed context limit"),
        error(500, type="exceed_context_size_error"),
        error(500, "Context size has been exceeded.", type="server_error"),
        Error(400, {"object": "error", "message": "This model's maximum context length is 4096 tokens"}),
    ],
    "bad_parameter": [error(500, "image input is not supported - hint: provide the mmproj")],
    "bad_key": [Error(400, [{"error": {"code": 400, "message": "API key not valid."}}])],
    "unknown_model": [error(400, code="model_decommissioned"), error(400, "x is not a valid model ID")],
    "provider_error": [Error(400, headers={"x-should-retry": "true"})],
    "bad_request": [Error(500, headers={"x-should-retry": "false"})],
}


@pytest.mark.parametrize(("code", "response"), [(code, one) for code in BY_BODY for one in BY_BODY[code]])
async def test_the_body_overrules_the_status(call, kind, code, response):
    assert (await call(response, kind)).code == code


async def test_a_wait_is_passed_on(call, kind):
    assert (await call(error(429, wait="1.5"), kind)).retry_after_seconds == 1.5
    assert (await call(gemini_429("PerMinute"), kind)).retry_after_seconds == 36


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "250", "Retry-After": "1"}, 0.25),
        ({"Retry-After": "Thu, 01 Jan 2026 00:00:30 GMT"}, 30),
        ({"Retry-After": "999999"}, 3600),
        *(({"Retry-After": text}, None) for text in ("0", "-1", "nan", "inf", "soon", "1..s", "")),
        (
            {
                "x-ratelimit-remaining-requests": "7",
                "x-ratelimit-reset-requests": "6m0s",
                "x-ratelimit-remaining-tokens": "0",
                "x-ratelimit-reset-tokens": "1m2.5s",
            },
            62.5,
        ),
        ({"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "12ms"}, 0.012),
        ({"x-ratelimit-remaining-tokens": "-1", "x-ratelimit-reset-tokens": "0"}, None),
        ({"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(NOW + 5) * 1000)}, 5),
        *(
            ({"anthropic-ratelimit-tokens-remaining": "0", "anthropic-ratelimit-tokens-reset": at}, seconds)
            for at, seconds in (("2026-01-01T00:00:07Z", 7), ("2025-12-31T23:59:00Z", None))
        ),
    ],
)
def test_ways_to_ask_for_a_wait(headers, seconds):
    assert wait_seconds(headers, {}, NOW) == seconds


@pytest.mark.parametrize(
    ("response", "code"),
    [(Cut(), "connection_lost"), (Cut(mid_body=True), "connection_lost"), (Error(504), "provider_error")],
)
async def test_a_call_of_unknown_fate_is_sent_once_and_may_have_been_billed(
    call, provider, kind, response, code
):
    await call("opens a connection to reuse", kind)
    failure = await call(response, kind)
    assert (failure.remedy, failure.code, failure.maybe_billed) == ("retry", code, True)
    assert len(provider.requests) == 2


@pytest.mark.parametrize("hang", [Hang(), Hang(drip_seconds=0.02)])
async def test_the_deadline_covers_the_whole_call(call, kind, hang):
    await call("opens a connection, so that only the reply is slow", kind)
    failure = await call(hang, kind, timeout_seconds=0.3)
    assert (failure.remedy, failure.code, failure.maybe_billed) == ("retry", "timeout", True)


async def test_cancellation_passes_through(call):
    arrived = asyncio.Event()
    task = asyncio.create_task(call(lambda request: arrived.set() or Hang()))
    await arrived.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def test_a_server_that_is_down_bills_nothing(call, kind):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        port = unheard.getsockname()[1]
        failure = await call("", kind, base_url=f"http://127.0.0.1:{port}/v1")
    assert (failure.remedy, failure.maybe_billed) == ("unreachable", False)
    assert failure.message.endswith(f"Nothing is listening on port {port} of 127.0.0.1.")


async def test_https_to_a_plain_server_pauses(call, provider):
    failure = await call("", base_url=provider.url.replace("http:", "https:"))
    assert (failure.remedy, failure.code) == ("pause", "bad_certificate")


async def test_the_size_limit_counts_bytes_after_decompression(call, kind):
    assert len((await call("x" * 90_000, kind)).turn.reply) == 90_000
    for response in (
        "x" * 110_000,
        Raw(gzip.compress(b" " * 5_000_000), headers={"Content-Encoding": "gzip"}),
    ):
        failure = await call(response, kind)
        assert (failure.remedy, failure.code, failure.maybe_billed) == ("fail", "reply_too_large", True)


async def test_an_oversized_error_keeps_its_status_and_gives_a_short_plain_message(call):
    failure = await call(Error(429, "\x1b[2J\0slow\n" * 50_000))
    assert failure.code == "rate_limited"
    assert failure.message.isprintable()
    assert len(failure.message) <= 600


@pytest.mark.parametrize("status", [301, 302, 307, 308])
async def test_redirects_are_not_followed(call, kind, status):
    async with FakeProvider() as elsewhere:
        failure = await call(Error(status, headers={"Location": f"{elsewhere.url}/messages"}), kind)
    assert (failure.remedy, failure.code, elsewhere.requests) == ("pause", "bad_url", [])
