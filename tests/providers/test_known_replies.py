"""Replies and errors that real servers send, each played through a whole evaluation."""

import json
from pathlib import Path

import pytest

from tests.support.fake_provider import Answer, Error, Raw

EXAMPLES = [
    json.loads(line) for line in Path(__file__).with_name("provider_replies.jsonl").read_bytes().splitlines()
]
HABITS = {
    "tool call written as text ends the episode": ["tool_call_as_text"],
    "a flaw in the ungraded reasoning string voids the answer": ["loose_json"],
    "trailing comma, comment": ["loose_json"],
    "single quotes": ["loose_json"],
    "earlier object wins when the last is broken": ["loose_json", "two_answers"],
}


def breaks_rule(rule, messages):
    asking = [message for message in messages if message.get("tool_calls")]
    ids = [call["id"] for message in asking for call in message["tool_calls"]]
    return {
        None: False,
        "unique_call_ids": len(set(ids)) < len(ids),
        "reasoning_content_back": any("reasoning_content" not in message for message in asking),
        "no_system_role": any(message["role"] == "system" for message in messages),
    }[rule]


def server_of(example):
    def respond(request):
        if request.number > 1 and breaks_rule(example.get("server_rule"), request.messages):
            return Error(400)
        reply = example["then"][-1] if request.number > 1 and "then" in example else example["provider_reply"]
        if isinstance(reply, str):
            return reply
        if example.get("encoding") == "sse":
            # This server streams whatever it is told.
            return Raw("".join(f"data: {json.dumps(chunk)}\n\n" for chunk in reply))
        return Raw(reply, example.get("status", 200))

    return respond


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example["fault"])
async def test_a_known_reply(tenant, provider, example):
    provider.respond = server_of(example)
    await tenant.add_model(provider, params=example.get("params", {}))
    cases = {"tasks": [example["task"]], "seeds": [example["seed"]], "repeats": example.get("repeats", 1)}

    evaluation = await tenant.evaluate("fake", **cases)

    episode = (await tenant.episodes())[0]
    seeds = [request.body.get("seed") for request in provider.requests]
    results = [each["content"] for each in provider.requests[-1].messages if each["role"] == "tool"]
    facts = episode | {
        "evaluation": evaluation["status"],
        "calls": len(provider.requests),
        "distinct_seeds_sent": len(set(seeds)),
        "tool_errors": sum('"error"' in result for result in results),
    }
    # Of several right results, the first is Caseboard's.
    for name, due in (
        example["check"][0] if isinstance(example["check"], list) else example["check"]
    ).items():
        assert facts[name] != due["not"] if isinstance(due, dict) else facts[name] == due, name
    assert example.get("params", {}).get("seed") in seeds
    if habits := HABITS.get(example["fault"]):
        report = await tenant.read("/v1/report", model="fake", evaluation=evaluation["id"])
        counted = report["tasks"][example["task"]]["habits"]
        assert {row["code"]: row["episodes"] for row in counted} == dict.fromkeys(habits, 1)


async def test_a_report_counts_habits_and_leads_to_their_episodes(tenant, provider):
    answers = [
        Answer("", reasoning='{"settlement": 1}'),
        "{settlement: 1}",
        "{settlement: 2}",
        '{"settlement": 1}',
    ]
    provider.respond = lambda request: answers[request.number - 1]
    await tenant.add_model(provider)
    evaluation = await tenant.evaluate("fake", tasks=["claim_settlement"])

    report = await tenant.read("/v1/report", model="fake", evaluation=evaluation["id"])

    loose, hidden = report["tasks"]["claim_settlement"]["habits"]
    assert (loose["code"], loose["episodes"], hidden["code"]) == ("loose_json", 2, "answer_in_reasoning")
    assert "--reasoning-parser" in hidden["advice"]
    assert [row["outcome"] for row in await tenant.episodes(**hidden["filter"])] == ["empty"]
    assert len(await tenant.episodes(habit="loose_json")) == 2


async def test_a_refusal_to_show_reasoning_pauses_and_answer_only_mends_it(tenant, provider):
    def respond(request):
        if "<think>" not in str(request.body) and "reasoning" not in str(request.body):
            return '{"settlement": 1, "decision": "reject"}'
        details = {"type": "refusal", "category": "reasoning_extraction"}
        return Raw({"content": [], "stop_reason": "refusal", "stop_details": details})

    provider.respond = respond
    cases = {"tasks": ["claim_settlement", "task_1_easy"], "seeds": 1}
    await tenant.add_model(provider, provider="anthropic")
    paused = await tenant.evaluate("fake", **cases)
    assert (paused["status"], paused["counts"]["graded"]) == ("paused", 0)
    assert "answer-only prompts" in paused["status_reason"]

    await tenant.add_model(provider, provider="anthropic", answer_only=True, structured_output=True)
    rows = await tenant.episodes(evaluation=(await tenant.evaluate("fake", **cases))["id"])
    assert [row["outcome"] for row in rows] == ["answered"] * 2
    for row in rows:
        shown = (await tenant.read(f"/v1/episodes/{row['id']}"))["messages"][0]["content"]
        assert shown in [request.body["system"][0]["text"] for request in provider.requests[-2:]]
