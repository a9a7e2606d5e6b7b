import asyncio
import re

import pytest

from caseboard.errors import Invalid
from caseboard.tasks.registry import get_task
from caseboard.web.answer_forms import controls_for, read_answer
from caseboard.web.forms import Fields, criteria_of
from tests.support.fake_provider import Error
from tests.support.visitor import Visitor, hidden_fields, links, text_of


@pytest.mark.parametrize(("typed", "number"), [("$1,250.50", 1250.5), (" .5", 0.5), ("0", 0), ("", None)])
def test_numbers_are_read_as_people_type_them(typed, number):
    assert Fields([("cap", typed)]).number("cap") == number


@pytest.mark.parametrize("typed", ["1,5", "0,500", "nan", "1e999", "ten", "9" * 5000])
def test_a_doubtful_number_is_refused(typed):
    with pytest.raises(Invalid, match="not a number"):
        Fields([("cap", typed)]).number("cap")


def test_a_plug_ins_schema_gets_a_form():
    schema = {
        "properties": {
            "urgent": {"type": "boolean"},
            "notes": {"type": "array", "items": {"type": "string"}},
            "split": {"type": "object"},
            "anything": True,
        }
    }
    form = Fields([("answer.urgent", "false"), ("answer.notes", "late, torn"), ("answer.split", '{"a": 1}')])
    answer = read_answer(controls_for(schema, {}), form)
    assert answer == {"urgent": False, "notes": ["late", "torn"], "split": {"a": 1}}


async def test_what_was_estimated_starts_once_however_often_it_is_sent(visitor, tenant):
    choices = {"models": "baseline/rules", "suite": "*", "tasks": "task_1_easy", "seeds": 3, "repeats": 2}
    form = await visitor.open("/ui/evaluations/new", **choices, max_cost_usd="$1,000")
    assert "Episodes 6" in text_of(form)
    pages = [await visitor.send("/ui/evaluations", **hidden_fields(form)) for _ in range(2)]
    [evaluation] = (await tenant.read("/v1/evaluations"))["data"]
    assert {page.url.path for page in pages} == {f"/ui/evaluations/{evaluation['id']}"}
    assert (evaluation["counts"]["total"], evaluation["max_cost_usd"]) == (6, 1000)


async def test_a_refused_form_keeps_what_was_typed_except_the_key(visitor, provider):
    fields = {"model": "mine", "base_url": provider.url, "api_key": "sk-secret"}
    page = await visitor.send("/ui/models", **fields, max_tokens="lots")
    assert page.status_code == 422 and "'lots' is not a number" in text_of(page)
    assert 'value="mine"' in page.text and "sk-secret" not in page.text
    provider.respond = lambda request: Error(401)
    page = await visitor.send("/ui/models", **fields, check="true")
    assert "its check failed" in text_of(page) and "sk-secret" not in page.text


async def test_an_open_evaluation_is_paused_capped_resumed_and_cancelled(visitor, tenant):
    await tenant.created("/v1/models", name="outsider", provider="external")
    evaluation_id = await tenant.submit("outsider")
    path = f"/ui/evaluations/{evaluation_id}"
    for action, statuses in [("pause", ["paused"]), ("resume", ["queued", "running"])]:
        await visitor.send(f"{path}/{action}")
        assert (await tenant.evaluation(evaluation_id))["status"] in statuses
    assert "of a cap of $2.50" in text_of(await visitor.send(f"{path}/cap", max_cost_usd="2.5"))
    assert (await visitor.send(f"{path}/cap", max_cost_usd="-1")).status_code == 422
    assert "No cap" in text_of(await visitor.send(f"{path}/cap", max_cost_usd=""))
    await visitor.send(f"{path}/cancel")
    assert (await visitor.send(f"{path}/resume")).status_code == 409


def as_form(value, name="answer"):
    if isinstance(value, dict):
        return {
            key: text
            for field, part in value.items()
            for key, text in as_form(part, f"{name}.{field}").items()
        }
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return as_form(dict(enumerate(value)), name)
    return {} if value is None else {name: value}


@pytest.mark.parametrize(
    "task_id", ["task_1_easy", "task_2_medium", "claim_settlement", "underwriting_review"]
)
async def test_the_right_answer_can_be_given_in_the_form(visitor, task_id):
    task = get_task(task_id)
    form = await visitor.open("/ui/play", task=task_id, seed=5)
    offered = set(re.findall(r'name="(answer[^"]*)"', form.text))
    answer = {
        name: value for name, value in as_form(task.expected(task.generate(5))).items() if name in offered
    }
    page = await visitor.send("/ui/play", task=task_id, seed=5, **answer)
    assert "Score 1.000 Solved" in text_of(page) and "Practice" in text_of(page)


async def test_a_rate_may_be_played_with_its_percent_sign(visitor):
    task = get_task("task_1_easy")
    answers = {seed: as_form(task.expected(task.generate(seed))) for seed in range(10)}
    rate = "answer.decisions.0.interest_rate"
    seed, answer = next((seed, answer) for seed, answer in answers.items() if rate in answer)
    page = await visitor.send("/ui/play", task=task.id, seed=seed, **answer | {rate: f"{answer[rate]}%"})
    assert "Score 1.000 Solved" in text_of(page)


def test_an_error_bound_is_in_percent_with_or_without_its_sign():
    for typed in ("0.5", "0.5%"):
        assert criteria_of(Fields([("max_error", typed)]))["max_error"] == 0.005


async def test_a_loan_file_is_read_by_the_page_and_its_findings_are_ticked(visitor):
    task, wanted = get_task("loan_file"), {"move": "fetch", "read_document.document_id": "guide"}
    page = await visitor.send("/ui/play", task=task.id, seed=4, **wanted)
    assert page.text.count('<pre class="printed">') == 6

    key = task.expected(task.generate(4))
    findings = key.pop("findings")
    names = re.findall(r'name="answer.findings" value="(\w+)"', page.text)
    answer = {f"answer.{name}": value for name, value in key.items()}
    answer["answer.findings"] = [each["finding"] for each in findings]
    for each in findings:
        answer[f"answer.findings.{names.index(each['finding'])}.pages"] = ", ".join(each["pages"])
    assert "Score 1.000 Solved" in text_of(await visitor.send(page.url.path, step=1, **answer))


async def test_documents_are_fetched_a_step_at_a_time(visitor):
    task = get_task("claim_investigation")
    estimates = task.context(task.generate(3))["first_notice_of_loss"]["estimate_ids"]
    wanted = {"move": "fetch", "tools": "get_declarations", "get_estimate.estimate_id": ", ".join(estimates)}
    page = await visitor.send("/ui/play", task=task.id, seed=3, **wanted)
    assert "Step 2 of" in text_of(page) and page.text.count('class="tool"') == 1 + len(estimates)
    assert 'name="answer.approved_ids" value="L-148"' in page.text
    assert "Step 2 of" in text_of(await visitor.send(page.url.path, step=0, **wanted))
    graded = await visitor.send(page.url.path, step=1, **{"answer.settlement": "0"})
    assert "Not solved" in text_of(graded)


async def test_an_upload_is_refused_by_row_and_then_accepted(visitor, tenant):
    template = await visitor.open(links(await visitor.open("/ui/datasets"), "/ui/dataset-template")[0])
    header, row, *_ = template.content.decode("utf-8-sig").splitlines()
    cells = dict(zip(header.split(","), row.split(","), strict=False)) | {"credit_score": "good"}
    fields = {"name": "loans", "task": "task_1_easy"}
    broken = f"{header}\n{','.join(cells.values())}\n"
    page = await visitor.send("/ui/datasets", files={"file": ("loans.csv", broken)}, **fields)
    assert page.status_code == 422 and "Row Column Problem 2 credit_score" in text_of(page)
    page = await visitor.send("/ui/datasets", files={"file": ("loans.csv", template.content)}, **fields)
    assert "loans, version 1" in text_of(page)
    assert [dataset["name"] for dataset in (await tenant.read("/v1/datasets"))["data"]] == ["loans"]


async def test_a_key_is_shown_once_and_can_be_revoked(shared, visitor):
    page = await visitor.send("/ui/keys", name="ci", role="reader", days="30")
    key = re.search(r'class="secret">([^<]+)', page.text)[1]
    assert (await shared.client(key).get("/v1/models")).status_code == 200
    page = await visitor.send(re.findall(r'action="(/ui/keys/[^"]+)"', page.text)[-1])
    assert key not in page.text and "Revoked" in text_of(page)
    assert (await shared.client(key).get("/v1/models")).status_code == 401


async def test_a_first_move_sent_twice_at_once_makes_one_episode(visitor, tenant):
    move = {"task": "task_1_easy", "seed": 1, "once": "x", "answer.decisions.0.decision": "reject"}
    pages = await asyncio.gather(*(visitor.send("/ui/play", **move) for _ in range(4)))
    [episode] = await tenant.episodes()
    assert {page.url.path for page in pages} == {f"/ui/episodes/{episode['id']}"}


@pytest.mark.system
async def test_the_bootstrap_key_offers_no_revoke(deploy):
    key = "k" * 32
    deployment = await deploy(workers=0, bootstrap_api_key=key)
    assert await asyncio.to_thread(deployment.start_migration().wait) == 0
    visitor = Visitor(deployment)
    await visitor.sign_in(key)
    page = text_of(await visitor.open("/ui/keys"))
    assert "Set in the service's settings" in page and "Revoke" not in page


async def test_a_keys_form_that_is_sent_twice_shows_the_key_once(visitor):
    await visitor.open("/ui/keys")
    first, second = [await visitor.send("/ui/keys", name="auditor", once="same") for _ in range(2)]
    assert 'class="secret"' in first.text and 'class="secret"' not in second.text
    assert "is not shown again" in text_of(second)
