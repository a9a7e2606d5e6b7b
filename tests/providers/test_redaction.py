import json
from urllib.parse import quote

import pytest

from tests.support.fake_provider import Answer, Error

KEY = "sk-test_Zq81xWv/93LmNb+Tt07RrPd55Yy"
ECHOES = {
    "whole": KEY,
    "cut short": KEY[:20],
    "url escapes": quote(KEY, safe=""),
    "json escapes": KEY.replace("/", "\\/").replace("+", "\\u002b"),
}


def leaks(result):
    return [KEY[at : at + 8] for at in range(len(KEY) - 7) if KEY[at : at + 8] in repr(result)]


@pytest.mark.parametrize("echo", ECHOES.values(), ids=ECHOES)
async def test_an_echoed_key_is_in_no_error(call, kind, echo):
    for response in (Error(401, message=f"Bad key {echo}."), Error(500, f"<p>{'x' * 520} {echo}</p>")):
        failure = await call(response, kind, api_key=KEY)
        assert "[key]" in failure.message
        assert not leaks(failure)


async def test_the_ends_of_a_masked_key_go_too(call):
    failure = await call(Error(401, message="Incorrect API key: sk-te*****55Yy."), api_key=KEY)
    assert failure.message.endswith("Incorrect API key: [key]")


async def test_only_what_is_quoted_loses_a_short_secret(call):
    headers = {"X-Version": "1", "X-Token": "77", "X-Branch": "4821"}
    failure = await call(Error(401, message="API 77 4821 at 10.0.0.1"), api_key="API", headers=headers)
    assert failure.message.startswith("The provider refused the API key.")
    assert failure.message.endswith("[key] [key] [key] at 10.0.0.1")


@pytest.mark.parametrize("echo", ECHOES.values(), ids=ECHOES)
async def test_an_echoed_key_is_in_no_part_of_a_reply(call, kind, echo):
    answer = Answer(f"a {echo} b", reasoning=echo, tool_calls=[("look", {"for": echo})])
    reply = await call(answer, kind, api_key=KEY)
    assert reply.turn.reply == "a [key] b"
    assert not leaks(reply)


@pytest.mark.parametrize("key", ["EMPTY", "ollama", KEY])
async def test_an_innocent_reply_is_untouched(call, key):
    text = json.dumps({"note": "EMPTY ollama sk-test_ 80%25 a\\/b"})
    assert (await call(text, api_key=key)).turn.reply == text


@pytest.mark.parametrize("key", [f"{KEY}\r\nX-Other: 1", f"{KEY}\u2026"])
async def test_a_key_that_cannot_be_a_header_is_not_sent(call, provider, key):
    failure = await call("", api_key=key)
    assert (failure.code, provider.requests, leaks(failure)) == ("bad_key", [], [])
