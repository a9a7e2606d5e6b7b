"""A tenant that has stored one of everything, all through the API."""

import uuid
from types import SimpleNamespace

import pytest

from caseboard.tasks.builtin.suites import AGENTIC_TASK_IDS
from tests.support.agents import answer, next_step, open_session, right_action
from tests.support.answer_keys import RULED, loans
from tests.support.answers import right_answers
from tests.support.fake_provider import Answer, Error
from tests.support.logs import loan, start_monitor
from tests.support.rulebooks import MORTGAGE, add_rulebook
from tests.support.tenant import until
from tests.support.uploads import CLAIM_LINE, as_csv, as_zip, picture

PROVIDER_KEY = "sk-the-key-of-a-fake-provider"
LOG = as_csv(*(loan(number, wrong=number < 5) for number in range(9)), loan(9, fraud="yes"))
CASES = as_zip({"claims.csv": as_csv(CLAIM_LINE | {"photos": "roof.jpg"}), "roof.jpg": picture()})


async def stock_tenant(deployment, provider, receiver):
    """The tenant's client, and the names and ids of what it holds. Its private names all contain `mark`."""
    tenant, mark = await deployment.tenant(), uuid.uuid4().hex[:10]
    stock = SimpleNamespace(
        tenant=tenant, tenant_id=tenant.id, mark=mark, public=f"open-{uuid.uuid4().hex[:10]}"
    )
    stock.base_url, stock.hook_url = provider.url, f"{receiver.url}/{mark}"
    await deployment.operator().patch(f"/v1/tenants/{tenant.id}", json={"max_concurrent_calls": 50})
    stock.key_id = (await tenant.created("/v1/keys", name=f"key-{mark}", role="reader"))["id"]
    stock.webhook_id = (await tenant.created("/v1/webhooks", url=stock.hook_url))["id"]
    await tenant.post(f"/v1/webhooks/{stock.webhook_id}/rotate", headers={"Idempotency-Key": mark})
    approval = await deployment.operator().created(
        "/v1/approved-endpoints", base_url=provider.url, model=stock.public
    )
    stock.approval_id = approval["id"]
    mapped = await deployment.operator().created(f"/v1/group-roles?tenant={tenant.id}", group=f"group-{mark}")
    stock.group_role_id = mapped["id"]

    await _add_models(stock, provider)
    await _add_cases(stock)
    await _review(stock)
    await _monitor(stock)
    await _evaluate(stock)
    await _play(stock)
    await _sign_in(deployment, stock)
    await _come_to_rest(deployment, stock)
    return stock


async def _add_models(stock, provider):
    """The endpoint answers seed 0 rightly and seed 1 with prose, and fails on any other case."""
    right, prose = right_answers(1), right_answers(2)

    def respond(request):
        if request.prompt in right or request.prompt in prose:
            return Answer(right.get(request.prompt, "I would rather not say. Désolé."), reasoning="Hm.")
        return Error(500)

    provider.respond = respond
    stock.model, stock.agent = f"model-{stock.mark}", f"agent-{stock.mark}"
    price = {"input_per_million": 2, "output_per_million": 10}
    for params in ({}, {"max_tokens": 500}):
        await stock.tenant.add_model(provider, stock.model, api_key=PROVIDER_KEY, price=price, params=params)
    await stock.tenant.created("/v1/models", name=stock.agent, provider="external")
    await stock.tenant.created("/v1/model-checks", model=stock.model)


async def _add_cases(stock):
    tenant, stock.suite, stock.dataset = stock.tenant, f"suite-{stock.mark}", f"claims-{stock.mark}"
    await tenant.created("/v1/suites", name=stock.suite, tasks=["task_1_easy"], seeds=3)
    uploaded = await tenant.post(f"/v1/datasets?name={stock.dataset}&task=claim_settlement", content=CASES)
    assert uploaded.is_success, uploaded.text
    stock.rulebook = f"policy-{stock.mark}"
    await add_rulebook(tenant, MORTGAGE.replace("purchase-loans", stock.rulebook))
    await tenant.created("/v1/public-suites", name=stock.public, tasks=["task_1_easy"], seeds=2, hidden=True)


async def _review(stock):
    """A data set has held-out cases, a ruling that waits, and a rulebook with two later versions."""
    tenant, stock.reviewed, rulebook = stock.tenant, f"loans-{stock.mark}", f"ruled-{stock.mark}"
    for version in range(3):
        await add_rulebook(tenant, RULED.replace("ruled", rulebook).replace("2000", f"200{version}"))
    query = {"name": stock.reviewed, "task": f"{rulebook}@1", "holdout": 0.3}
    await tenant.post("/v1/datasets", params=query, content=as_csv(*loans(8)))
    path = f"/v1/datasets/{stock.reviewed}/review"
    decisions = [each for each in (await tenant.read(path))["items"] if each["field"] == "decision"]
    stock.item_id, stock.second_item_id = [each["id"] for each in decisions[:2]]
    stock.reviewed_case = decisions[0]["case_id"]
    ruled = await tenant.put(f"{path}/items/{stock.item_id}/ruling", json={"value": "deny", "reason": "Low."})
    stock.ruling_id = ruled.json()["ruling"]["id"]


async def _monitor(stock):
    """A monitor is in alarm, and has a memo, a ruling, and cases that wait for one."""
    tenant, stock.monitor = stock.tenant, f"live-{stock.mark}"
    await start_monitor(tenant, LOG, stock.monitor)
    path = f"/v1/monitors/{stock.monitor}"
    await tenant.created(f"{path}/memos")
    stock.logged_id, stock.second_logged_id, *_ = [
        each["id"] for each in (await tenant.read(f"{path}/review"))["items"]
    ]
    ruled = await tenant.put(
        f"{path}/review/items/{stock.logged_id}/ruling", json={"value": "deny", "reason": "Low."}
    )
    stock.logged_ruling_id = ruled.json()["ruling"]["id"]


async def _evaluate(stock):
    tenant = stock.tenant
    stock.evaluation_id = await tenant.submit(stock.model, "baseline/naive", suite=stock.suite)
    others = [
        await tenant.submit("baseline/rules", suite=stock.dataset),
        await tenant.submit("baseline/rules", tasks=list(AGENTIC_TASK_IDS), seeds=1, repeats=2),
        (await tenant.created("/v1/evaluations", models=["baseline/rules"], enter=stock.public))["id"],
    ]
    ended = [(await tenant.wait(each))["status"] for each in (stock.evaluation_id, *others)]
    assert ended == ["incomplete", "completed", "completed", "completed"]
    await tenant.evaluate("baseline/naive", reuse=True)
    stock.counted_id = (await tenant.evaluate("baseline/naive", tasks=[stock.rulebook], seeds=1))["id"]
    stock.probe_id = (await tenant.evaluate("baseline/naive", seeds=1, probe="wording"))["id"]
    stock.memo_id = (await tenant.created("/v1/memos", evaluation=stock.evaluation_id))["id"]
    stock.episode_id = (await tenant.episodes(evaluation=stock.evaluation_id, model=stock.model))[0]["id"]
    [with_photo] = await tenant.episodes(evaluation=others[0])
    [photo] = (await tenant.read(f"/v1/episodes/{with_photo['id']}"))["observation"]["photos"]
    stock.photo_id = photo.rpartition("/")[2]
    stock.regrade_id = (await tenant.created("/v1/regrades", suite=stock.suite))["id"]
    await tenant.read(f"/v1/public-suites/{stock.public}/leaderboard")


async def _play(stock):
    """An outside agent is left part-way through an evaluation, and a practice episode is finished."""
    tenant = stock.tenant
    stock.open_id = await tenant.submit(stock.agent, seeds=6)
    stock.session_id = await open_session(tenant, stock.open_id, stock.agent)
    assert (await answer(tenant, await next_step(tenant, stock.session_id))).is_success
    stock.step_id = (await next_step(tenant, stock.session_id))["episode_id"]
    await tenant.created("/reset", task_id="task_1_easy", seed=5)
    await tenant.created("/step", **right_action("task_1_easy", 5))
    stock.practice_id = (await tenant.created("/reset", task_id="task_1_easy", seed=6))["episode_id"]


async def _sign_in(deployment, stock):
    response = await deployment.client(stock.tenant.key).post("/ui/sign-in", data={"key": stock.tenant.key})
    assert response.is_redirect


async def _come_to_rest(deployment, stock):
    await until(
        lambda: deployment.value(
            """
            SELECT NOT EXISTS (SELECT FROM deliveries WHERE tenant_id = :id AND status = 'pending')
                AND NOT EXISTS (SELECT FROM regrades WHERE tenant_id = :id AND status = 'running')
                AND NOT EXISTS (SELECT FROM leases WHERE tenant_id = :id)
            """,
            id=stock.tenant_id,
        )
    )


async def read_records(stock):
    """Everything that can be read back with no worker running, by path."""
    tenant = stock.tenant
    lists = "models?all_revisions=true suites datasets evaluations episodes regrades webhooks keys usage"
    paths = [f"/v1/{name}" for name in lists.split()]
    paths += [f"/v1/episodes/{row['id']}" for row in await tenant.episodes()]
    paths += ["/v1/rulebooks", f"/v1/rulebooks/{stock.rulebook}"]
    paths += ["/v1/memos", f"/v1/evaluations/{stock.probe_id}/findings"]
    paths += [f"/v1/datasets/{stock.dataset}", f"/v1/webhooks/{stock.webhook_id}/deliveries"]
    paths += [f"/v1/evaluations/{stock.evaluation_id}/errors", f"/v1/public-suites/{stock.public}"]
    records = {path: await tenant.read(path) for path in paths}
    # Reading cases adds to the audit log, so it is read after them, and listed before them.
    return {"/v1/audit": await tenant.read("/v1/audit")} | records


def assert_holds(now, then, place=""):
    """`now` says all that `then` did. It may say more, and the moments of reading may differ."""
    if isinstance(then, dict):
        for name in then.keys() - {"as_of", "last_used_at"}:
            assert name in now, f"{place}.{name} is gone"
            assert_holds(now[name], then[name], f"{place}.{name}")
    elif isinstance(then, list):
        assert len(now) == len(then), place
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{place}[{index}]")
    else:
        assert now == (pytest.approx(then) if isinstance(then, float) else then), place
