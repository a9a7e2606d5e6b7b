import asyncio
import base64
import gc
import json
import uuid

import pytest

from caseboard.api.requests import MAX_BODY_BYTES

RULES = {"models": ["baseline/rules"], "tasks": ["task_1_easy"], "seeds": 1}


def problem(response):
    """Its status, code and field, once it has the shape of RFC 9457."""
    body = response.json()
    assert response.headers["Content-Type"] == "application/problem+json"
    assert body["status"] == response.status_code and body["type"] and body["title"] and body["detail"]
    return body["status"], body["code"], body.get("field")


async def test_every_kind_of_refusal_is_a_problem(shared, tenant):
    keyless = await shared.client().get("/v1/models")
    assert problem(keyless) == (401, "missing_api_key", None) and keyless.headers["WWW-Authenticate"]
    assert problem(await shared.client("cb_wrong").get("/v1/models")) == (401, "bad_api_key", None)
    assert problem(await tenant.get("/v1/tenants")) == (403, "forbidden", None)
    for path in ("/nowhere", "/v1/nowhere", "/v1/evaluations/not-an-id"):
        assert problem(await tenant.get(path)) == (404, "not_found", None)
    assert problem(await tenant.get(f"/v1/evaluations/{uuid.uuid4()}")) == (404, "unknown_evaluation", None)
    assert problem(await tenant.put("/v1/models")) == (405, "method_not_allowed", None)
    too_large = await tenant.post("/v1/models", content=b" " * (MAX_BODY_BYTES + 1))
    assert problem(too_large) == (413, "too_large", None)


async def test_the_key_may_be_a_basic_password(shared, tenant):
    basic = base64.b64encode(f"anyone:{tenant.key}".encode()).decode()
    assert (await shared.client().get("/v1/usage", headers={"Authorization": f"Basic {basic}"})).is_success


async def test_a_bad_evaluation_is_refused_by_field_and_leaves_nothing(tenant):
    for change, field, words in [
        ({"models": ["baseline/rule"]}, "models", "Did you mean 'baseline/rules'?"),
        ({"models": []}, "models", "length >= 1"),
        ({"models": ["baseline/rules"] * 51}, "models", "50"),
        ({"tasks": ["task_1_eazy"]}, "tasks", "Did you mean 'task_1_easy'?"),
        ({"seeds": 0}, "seeds", "1"),
        ({"seeds": 10**9}, "seeds", "000"),
        ({"seeds": []}, "seeds", "1"),
        ({"seeds": "5"}, "seeds", "str"),
        ({"seeds": True}, "seeds", "bool"),
        ({"repeats": 101}, "repeats", "100"),
        ({"max_cost_usd": -1}, "max_cost_usd", ">= 0"),
        ({"suite": "standard"}, "suite", "not both"),
        ({"seed": 3}, "seed", "Did you mean 'seeds'?"),
        ({"seeds": 1_000_000, "repeats": 100}, "seeds", "at most 10,000,000"),
    ]:
        response = await tenant.post("/v1/evaluations", json=RULES | change)
        status, _, named = problem(response)
        assert (status in (404, 422), named) == (True, field), response.text
        assert words in response.json()["detail"], response.text
    assert (await tenant.read("/v1/evaluations"))["data"] == []


async def test_a_body_that_is_not_usable_json_is_explained(tenant):
    for body, code in [
        (b'{"models": [', "bad_json"),
        (b"\xff\xfe", "bad_json"),
        (b'{"max_cost_usd": NaN}', "bad_json"),
        (b"[" * 100_000, "bad_json"),
        (b"[" * 33 + b"]" * 33, "too_deep"),
        (b'{"models": ["a\\u0000"]}', "invalid"),
        (b"[]", "invalid"),
        (b"{}", "missing_field"),
        (b"", "missing_body"),
    ]:
        assert problem(await tenant.post("/v1/evaluations", content=body))[1] == code, body[:30]
    with_mark = b"\xef\xbb\xbf" + json.dumps(RULES).encode()
    assert (await tenant.post("/v1/evaluations", content=with_mark)).status_code == 202


async def test_unknown_fields_are_refused_when_nested_and_in_the_query(tenant):
    price = {"input_per_million": 1, "output_per_million": 1, "per_call": 1}
    nested = await tenant.post("/v1/models", json={"name": "m", "price": price})
    assert problem(nested) == (422, "unknown_field", "price.per_call")
    assert problem(await tenant.get("/v1/episodes?modle=m")) == (422, "unknown_field", "modle")


@pytest.mark.parametrize("path", ["/v1/models", "/v1/suites", "/v1/tasks", "/v1/keys", "/v1/audit"])
async def test_cursors_give_each_row_once(tenant, path):
    for number in range(3):
        await tenant.created("/v1/suites", name=f"s{number}", seeds=number + 1)
        await tenant.created("/v1/keys", name=f"k{number}")
    whole = await tenant.read(path)
    rows, cursor = [], {}

    while (page := await tenant.read(path, limit=2, **cursor))["next_cursor"]:
        assert len(page["data"]) == 2
        rows, cursor = rows + page["data"], {"cursor": page["next_cursor"]}

    assert rows and page["data"] and rows + page["data"] == whole["data"]
    for limit in (0, 1001, "many"):
        assert problem(await tenant.get(path, params={"limit": limit}))[::2] == (422, "limit")


async def test_a_cursor_from_elsewhere_is_refused(tenant):
    assert problem(await tenant.get("/v1/evaluations?cursor=7")) == (422, "bad_cursor", "cursor")


async def test_an_idempotency_key_creates_once_even_at_once_and_only_for_its_request(shared, tenant):
    def submit(client, body):
        return client.post("/v1/evaluations", json=body, headers={"Idempotency-Key": "nightly"})

    assert (await submit(tenant, RULES | {"models": ["nobody"]})).is_client_error
    replies = await asyncio.gather(*(submit(tenant, RULES) for _ in range(6)))

    assert {(reply.status_code, reply.text) for reply in replies} == {(202, replies[0].text)}
    assert len((await tenant.read("/v1/evaluations"))["data"]) == 1
    reused = await submit(tenant, RULES | {"seeds": 2})
    assert problem(reused) == (422, "idempotency_key_reused", "Idempotency-Key")
    assert (await submit(await shared.tenant(), RULES)).json()["id"] != replies[0].json()["id"]


async def test_only_what_affects_answers_makes_a_revision(tenant, provider):
    async def revision(**fields):
        return (await tenant.add_model(provider, "team/model", **fields))["revision"]

    assert [await revision(), await revision(api_key="k", max_concurrency=2)] == [1, 1]
    assert [await revision(params={"temperature": 1}), await revision(system_prompt="Hm.")] == [2, 3]
    assert await revision() == 1
    assert (await tenant.read("/v1/models/team/model@2"))["params"] == {"temperature": 1}
    changed = await tenant.patch("/v1/models/team/model", json={"params": {}})
    assert problem(changed) == (422, "unknown_field", "params")

    evaluation = await tenant.evaluate("team/model", "team/model@2", seeds=1)
    board = await tenant.read(f"/v1/evaluations/{evaluation['id']}/leaderboard")
    assert sorted(entry["revision"] for entry in board["entries"]) == [1, 2]


async def test_a_suite_never_changes_and_equal_requests_share_one(tenant):
    cases = {"tasks": ["task_1_easy"], "seeds": 2}
    suite = await tenant.created("/v1/suites", name="smoke", **cases)
    assert await tenant.read("/v1/suites/smoke") == suite
    assert (await tenant.post("/v1/suites", json={"name": "smoke", "seeds": 3})).status_code == 409

    names = [(await tenant.evaluate("baseline/rules", seeds=seeds))["suite"] for seeds in (2, [0, 1], 3)]
    assert names[0] == names[1] != names[2]

    await tenant.delete("/v1/suites/smoke")
    archived = await tenant.post("/v1/evaluations", json={"models": ["baseline/rules"], "suite": "smoke"})
    assert "archived" in archived.json()["detail"]


async def test_a_new_key_reaches_the_revisions_that_had_the_old_one(tenant, provider):
    await tenant.add_model(provider, model="other", api_key="its-own-key")
    for temperature in (0, 1):
        await tenant.add_model(provider, api_key="the-old-key", params={"temperature": temperature})

    await tenant.patch("/v1/models/fake", json={"api_key": "the-new-key"})
    await tenant.evaluate("fake@1", "fake@2", "fake@3", seeds=1)

    sent = sorted(request.headers["Authorization"] for request in provider.requests)
    assert sent == ["Bearer its-own-key", "Bearer the-new-key", "Bearer the-new-key"]


@pytest.mark.parametrize("path", ["/v1/suites", "/v1/public-suites"])
async def test_a_suites_name_cannot_end_in_a_line_break(tenant, path):
    response = await tenant.post(path, json={"name": "nightly\n", "seeds": 1})

    assert (response.status_code, response.json()["field"]) == (422, "name")


async def test_a_large_body_that_is_refused_is_let_go_at_once(in_process):
    tenant = await (await in_process(workers=0)).tenant()
    size = 54_321
    body = b'{"models": [' + b",".join([b"[]"] * size) + b"]}"
    gc.disable()
    try:
        refused = await tenant.post("/v1/evaluations", content=body)
        kept = sum(type(each) is list and len(each) == size and each[0] == [] for each in gc.get_objects())
    finally:
        gc.enable()

    assert (refused.status_code, kept) == (422, 0)
