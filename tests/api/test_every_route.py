"""Calls every route with no key, with each role, and with another tenant's key. routes.txt lists them."""

import json
import re
import uuid
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl

import httpx
import pytest
from litestar.routes import HTTPRoute
from websockets.asyncio.client import connect

from caseboard.app.routing import create_app
from tests.support.agents import with_role
from tests.support.answer_keys import loans
from tests.support.logs import start_monitor
from tests.support.stock import CASES, LOG
from tests.support.uploads import as_csv

ROLES = {"O": "operator", "A": "admin", "M": "member", "R": "reader", "G": "agent"}
# Every tenant has these, or may see them.
COMMON_NAMES = {"task", "template", "environment", "asset", "base_url", "public"}
# The practice protocols answer 400 for any unknown episode, and a public suite's name is no secret.
OTHER_REFUSALS = '"code":"(no_episode|not_owner)"'
SCORED = b"case_id,reply\ntask_1_easy:0,no\n"
AUDIT_MARKS = {"?": "read", ">": "export"}
SOCKET_STATUSES = {None: 200, "missing_api_key": 401, "bad_api_key": 401, "forbidden": 403}


class Route(NamedTuple):
    method: str
    target: str
    who: str
    body: str = ""

    @property
    def shape(self):
        return self.method, shape_of(self.target.partition("?")[0])

    @property
    def roles(self):
        """The first is one whose request must succeed."""
        return ["admin"] if self.is_public else [ROLES[initial] for initial in self.who.rstrip("!?>")]

    @property
    def is_public(self):
        return self.who.startswith("anyone")

    @property
    def names_private_things(self):
        names = set(re.findall(r"[{<](\w+)[}>]", self.target + self.body))
        return bool(names - COMMON_NAMES) or (self.method == "DELETE")


LINES = Path(__file__).with_name("routes.txt").read_text().splitlines()
ROUTES = [Route(*line.split(maxsplit=3)) for line in LINES if line and not line.startswith("#")]


def shape_of(path):
    return re.sub(r"\{.*?\}", "{}", path)


async def send(client, route, names, **headers):
    target = route.target.format(**names)
    body = re.sub(r"<(\w+)>", lambda found: str(names[found[1]]), route.body)
    if route.method == "WS":
        return await send_on_socket(client, target, body)
    client.cookies.clear()
    named = {"@cases": CASES, "@answers": names["answers"], "@baseline": names["baseline"], "@scored": SCORED}
    named["@log"] = LOG
    named["@corrections"] = f"case_id,field,ruling,reason\n{names['reviewed_case']},limit,1,Read.\n"
    if not target.startswith("/ui"):
        content = named.get(body, body)
        return await client.request(route.method, target, content=content or None, headers=headers)
    form = dict(parse_qsl(body))
    files = {"file": named[form.pop("file")]} if "file" in form else None
    return await client.request(route.method, target, data=form or None, files=files)


async def send_on_socket(client, target, message):
    """As the HTTP response that its first reply amounts to."""
    headers = {"Authorization": f"Bearer {client.key}"} if client.key else {}
    async with connect(
        client.url.replace("http", "ws") + target, additional_headers=headers, proxy=None
    ) as socket:
        await socket.send(message)
        reply = json.loads(await socket.recv())
    reason = reply["data"].get("reason", "unknown") if reply["type"] == "error" else None
    return httpx.Response(SOCKET_STATUSES.get(reason, 500), json=reply)


async def kinds_audited(deployment, response):
    of_request = "SELECT kind FROM audit_log WHERE request_id = :id"
    return [row.kind for row in await deployment.rows(of_request, id=response.headers["X-Request-Id"])]


async def names_of(stock):
    """The stock, and spares for the requests that use one up."""
    tenant = stock.tenant
    names = vars(stock) | {"task": "task_1_easy", "environment": "loan-underwriting", "asset": "style.css"}
    for name in ("second_practice_id", "third_practice_id"):
        names[name] = (await tenant.created("/reset"))["episode_id"]
    # These are on another evaluation, since a member cannot delete one whose memo is signed off.
    for name in ("second_memo_id", "third_memo_id", "fourth_memo_id"):
        names[name] = (await tenant.created("/v1/memos", evaluation=stock.counted_id))["id"]
    last = (await tenant.episodes(evaluation=stock.open_id))[-1]
    of_model = {"evaluation": stock.evaluation_id, "model": stock.model}
    sealed = {"name": f"sealed-{stock.mark}", "task": f"ruled-{stock.mark}", "holdout": 0.3}
    await tenant.post("/v1/datasets", params=sealed, content=as_csv(*loans(8)))
    ruling = f"/v1/datasets/{stock.reviewed}/review/items/{stock.second_item_id}/ruling"
    ruled = await tenant.put(ruling, json={"value": "deny", "reason": "Low."})
    ruling = f"/v1/monitors/{stock.monitor}/review/items/{stock.second_logged_id}/ruling"
    logged = await tenant.put(ruling, json={"value": "deny", "reason": "Low."})
    await start_monitor(tenant, LOG, spare := f"spare-{stock.mark}")
    return names | {
        "second_monitor": spare,
        "second_logged_ruling_id": logged.json()["ruling"]["id"],
        "second_reviewed": sealed["name"],
        "second_ruling_id": ruled.json()["ruling"]["id"],
        "baseline": (await tenant.get("/v1/exports/episodes", params=of_model)).text,
        "api_key": tenant.key,
        "template": "mortgage",
        "second_open_id": await tenant.submit(stock.agent),
        "second_key_id": (await tenant.created("/v1/keys", name="spare"))["id"],
        "answers": json.dumps({"episode_id": last["id"], "reply": "no"}),
    }


@pytest.mark.filterwarnings("ignore::litestar.exceptions.LitestarDeprecationWarning")
def test_the_list_holds_every_route_of_the_app(shared):
    served = {
        (method, shape_of(route.path))
        for route in create_app(shared.services).routes
        for method in (route.methods - {"OPTIONS"} if isinstance(route, HTTPRoute) else ["WS"])
    }
    assert sorted(route.shape for route in ROUTES) == sorted(served)


async def test_each_route_serves_its_roles_and_its_tenant_alone(shared, tenant, stock):
    names, stranger, nobody = await names_of(stock), tenant, shared.client()
    clients = {role: await with_role(shared, stock.tenant, role) for role in ("member", "reader", "agent")}
    clients |= {"admin": stock.tenant, "operator": shared.operator()}
    secrets = re.compile(f"{stock.mark}|{stock.evaluation_id}|{stock.episode_id}|{stock.key_id}")
    paths = (await nobody.read("/openapi.json"))["paths"]
    documented = {
        (method.upper(), shape_of(path)): str(its) for path in paths for method, its in paths[path].items()
    }
    faults = []

    def expect(holds, what, response):
        if not holds:
            faults.append(
                f"{route.method} {route.target}: {what}, but {response.status_code} {response.text[-300:]}"
            )

    for route in ROUTES:
        if not route.is_public:
            keyless = await send(nobody, route, names)
            expect(keyless.status_code == 401, "no key is refused", keyless)
            for role in clients.keys() - route.roles:
                refused = await send(clients[role], route, names)
                expect(refused.status_code == 403, f"{role} is refused", refused)
        if "admin" in route.roles and route.names_private_things and not route.is_public:
            foreign = await send(stranger, route, names)
            unseen = foreign.status_code in (404, 422) or re.search(OTHER_REFUSALS, foreign.text)
            expect(unseen, "another tenant finds nothing", foreign)
        elif "admin" in route.roles and route.method == "GET":
            foreign = await send(nobody if route.is_public else stranger, route, names)
            expect(foreign.status_code < 400 and not secrets.search(foreign.text), "nothing leaks", foreign)

        first, *others = route.roles
        once = {"Idempotency-Key": uuid.uuid4().hex}
        served = await send(clients[first], route, names, **once)
        expect(served.status_code < 400, f"{first} is served", served)
        if route.method not in ("GET", "WS"):
            audited = (await kinds_audited(shared, served)).count("change")
            expect(audited == ("!" not in route.who), f"audited as listed, not {audited} times", served)
        if served.status_code in (201, 202) or "Idempotency-Key" in documented.get(route.shape, ""):
            again = await send(clients[first], route, names, **once)
            expect(again.json() == served.json(), "a repeat gets the first reply", again)
        for role in others if route.method == "GET" else ():
            allowed = await send(clients[role], route, names)
            expect(allowed.status_code < 400, f"{role} is served", allowed)
            # These keys are new, so none of their reads is left out as a repeat.
            kinds = set(await kinds_audited(shared, allowed))
            listed = {kind for mark, kind in AUDIT_MARKS.items() if mark in route.who}
            expect(kinds == listed, f"audited as {listed}, not {kinds}", allowed)

    assert not faults, "\n".join(faults)


@pytest.mark.system
@pytest.mark.parametrize("role", ["member", "reader", "agent", "operator"])
async def test_each_change_succeeds_for_every_role_that_may_make_it(shared, stock, role):
    """Each role has a stock of its own, because a change uses up what it names."""
    names, faults = await names_of(stock), []
    clients = {"admin": stock.tenant, "operator": shared.operator()}
    if role not in clients:
        clients[role] = await with_role(shared, stock.tenant, role)
    changes = [route for route in ROUTES if route.method != "GET"]

    for route in changes:
        caller = role if role in route.roles else route.roles[0]
        served = await send(clients[caller], route, names)
        if served.status_code >= 400:
            faults.append(
                f"{route.method} {route.target} as {caller}: {served.status_code} {served.text[-300:]}"
            )

    assert any(role in route.roles for route in changes)
    assert not faults, "\n".join(faults)
