"""Calls every GET route, pages included, as a tenant that has entered another's hidden suite."""

import re
import uuid
from collections import defaultdict

import pytest
from litestar.routes import HTTPRoute

from caseboard.app.routing import create_app
from caseboard.web import sign_ins
from tests.support.fake_provider import Raw
from tests.support.scripts import chat_reply
from tests.support.sharing import enter, publish

REPLY = "A-REPLY-THAT-MAY-QUOTE-THE-CASE"
REFUSED = ("/v1/episodes", "/v1/exports/episodes", "/v1/report", "/v1/comparison", "/v1/gate")
REFUSED += ("/v1/report/groups", "/v1/report/automation", "/v1/recommendation")


async def walk(shared, tenant, evaluation):
    """Each route's responses, when it is pointed at the evaluation, at its suite, and at neither."""
    episode_id = await shared.value("SELECT id FROM episodes WHERE tenant_id = :id", id=tenant.id)
    name = evaluation["suite"].removeprefix("public:")
    ids = {"evaluation_id": evaluation["id"], "episode_id": episode_id, "name": name}
    models = dict.fromkeys(("model", "a", "b", "baseline", "candidate"), "fake")
    scopes = [{"evaluation": evaluation["id"]}, {"suite": evaluation["suite"]}, {}]
    signed_in = await shared.client(tenant.key).post("/ui/sign-in", data={"key": tenant.key})
    tenant.cookies[sign_ins.COOKIE] = signed_in.cookies[sign_ins.COOKIE]
    app, responses = create_app(shared.services), defaultdict(list)
    for route in app.routes:
        if isinstance(route, HTTPRoute) and "GET" in route.route_handler_map:
            path = re.sub(r"\{(\w+):\w+\}", lambda found: str(ids.get(found[1], uuid.uuid4())), route.path)
            known = app.state.query_names[route.route_handler_map["GET"][0].fn]
            if path.startswith("/ui"):  # Pages read their queries themselves.
                known = {"evaluation", "suite", "model", "a", "b"}
            for scope in (scope for scope in scopes if scope.keys() <= known):
                query = {key: value for key, value in (models | scope).items() if key in known}
                responses[route.path].append(await tenant.get(path, params=query))
    return responses


def revealing(responses):
    shown = (REPLY, "task_1_easy:hidden-")
    return {path for path, each in responses.items() if any(text in r.text for r in each for text in shown)}


@pytest.mark.filterwarnings("ignore:.*Reserved kwarg 'data' declared without a body marker")
async def test_no_route_shows_an_entrant_a_hidden_case_or_a_reply_to_one(shared, tenant, provider):
    owner, walks = await shared.tenant(), []
    name = await publish(owner, hidden=True, seeds=2)
    # An entrant's server chooses the name of the served model too.
    provider.respond = lambda request: Raw(chat_reply(REPLY, served_by=REPLY))
    for each in (owner, tenant):
        await each.add_model(provider)
        walks.append(await walk(shared, each, await enter(each, name, "fake")))
    owners, entrants = walks

    assert revealing(owners) >= {"/v1/episodes", "/v1/episodes/{episode_id:uuid}", "/v1/exports/episodes"}
    assert "/ui/episodes/{episode_id:uuid}" in revealing(owners)
    for page in ("/ui/episodes", "/ui/report", "/ui/compare"):
        assert [r.status_code for r in entrants[page][:2]] == [403, 403], page
    for page in ("/ui/leaderboard", "/ui/evaluations/{evaluation_id:uuid}", "/ui/public/{name:str}"):
        assert {r.status_code for r in entrants[page]} == {200}, page
    assert revealing(entrants) == set()
    assert [r.url for each in entrants.values() for r in each if r.status_code >= 500] == []
    for path in REFUSED:
        assert [r.status_code for r in owners[path][:2]] == [200, 200], path
        assert [r.json().get("code") for r in entrants[path][:2]] == ["scores_only"] * 2, path
