"""Archiving, varying, mending and comparing models, with no flag or API field to read."""

import json
import re

import pytest
from playwright.async_api import expect

from tests.browser.test_mending import PRICE, press, title, type_into
from tests.browser.test_runs import hold_replies
from tests.support.agents import right_action
from tests.support.fake_provider import Error, FakeProvider, Raw
from tests.support.tenant import until

pytestmark = pytest.mark.browser

KEY = "sk-stored-4b7e19c0d2a6f358"
JARGON = re.compile(
    r"--[a-z]|`|\b(max_tokens|max_call_cost_usd|base_url|answer_path|answer_only|\w+_tokens_path)\b"
)


async def add_agent(tenant, provider, answer_path):
    http = {"request": {"input": "{{case}}"}, "answer_path": answer_path}
    url = f"{provider.url}/chat/completions"
    await tenant.created("/v1/models", name="desk", base_url=url, http=http, headers={"X-Key": KEY})


async def test_restoring_brings_back_the_revisions_that_were_archived_together(page, tenant, provider):
    for temperature in (0, 0.5, 1):
        await tenant.add_model(provider, params={"temperature": temperature})
    evaluation = await tenant.evaluate("fake@1", "fake@2")
    await tenant.delete("/v1/models/fake@2")
    await page.goto("/ui/model?name=fake")
    page.once("dialog", lambda dialog: dialog.accept())
    await press(page, "button", "Archive")
    await press(page, "button", "Restore")
    await expect(page.get_by_role("button", name="Archive")).to_be_visible()
    await page.goto(f"/ui/leaderboard?suite={evaluation['suite']}")
    await expect(page.locator(".board").get_by_role("link", name=re.compile("^fake"))).to_have_text(["fake"])


async def test_archiving_says_that_a_run_goes_on_spending(page, tenant, provider):
    hold_replies(provider)
    await tenant.add_model(provider)
    await tenant.submit("fake")
    await until(lambda: provider.requests)
    await page.goto("/ui/model?name=fake")
    asked = []
    page.once("dialog", lambda dialog: asked.append(dialog.message) or dialog.accept())
    await press(page, "button", "Archive")
    await expect(title(page)).to_contain_text("Archived")
    assert "go on spending" in asked[0]
    await page.locator(".notice", has_text="go on spending").get_by_role("link").click()
    await expect(page.get_by_role("button", name="Cancel")).to_be_visible()


async def test_variants_take_the_stored_secrets_but_only_to_the_same_address(page, tenant, provider):
    await tenant.add_model(provider, api_key=KEY, headers={"X-Team": "risk"}, timeout_seconds=77)
    await page.goto("/ui/model?name=fake")
    await press(page, "link", "Edit, or add variants")
    await expect(title(page)).to_have_text("Edit fake@1")
    edit = page.url
    await type_into(page, temperature="0, 0.7")
    await press(page, "button", "Add and check")
    await expect(page.get_by_text("It works", exact=True)).to_be_visible()
    await tenant.evaluate("fake/t0.7", seeds=1)
    sent = {(each.headers.get("Authorization"), each.headers.get("X-Team")) for each in provider.requests}
    assert sent == {(f"Bearer {KEY}", "risk")}
    assert (await tenant.read("/v1/models/fake/t0"))["timeout_seconds"] == 77

    async with FakeProvider() as elsewhere:
        await page.goto(edit)
        await type_into(page, base_url=elsewhere.url, temperature="0, 1")
        await press(page, "button", "Add and check")
        await expect(page.get_by_text("It works", exact=True)).to_be_visible()
        await tenant.evaluate("fake/t1", seeds=1)
    assert not any(KEY in str(each.headers) or "X-Team" in each.headers for each in elsewhere.requests)


async def test_an_agents_fix_link_leads_to_the_field_at_fault(page, tenant, provider):
    provider.respond = lambda request: Raw({"result": right_action("task_1_easy", 0)})
    await add_agent(tenant, provider, "answer")
    await page.goto(f"/ui/evaluations/{(await tenant.evaluate('desk'))['id']}")
    await expect(page.locator("main")).not_to_contain_text("answer_path")
    await press(page, "link", "Fix desk")
    await expect(page.locator("[name=answer_path]")).to_be_focused()
    await type_into(page, answer_path="result")
    await page.keyboard.press("Enter")
    await press(page, "link", "Back to the paused evaluation")
    await press(page, "button", "Resume")
    await expect(title(page)).to_contain_text("Completed")


async def test_a_cap_leads_to_the_field_that_an_agent_lacks(page, tenant, provider):
    await add_agent(tenant, provider, "result")
    await page.goto("/ui/evaluations/new?models=desk&max_cost_usd=5")
    await expect(page.locator("main")).not_to_contain_text(JARGON)
    await press(page, "link", "Give desk one")
    await expect(page.get_by_label("The most that one call can cost")).to_be_focused()
    await type_into(page, max_call_cost_usd="0.01")
    await press(page, "button", "Add without a check")
    await expect(page.get_by_role("button", name="Start the evaluation")).to_be_visible()


async def test_messages_use_the_forms_words(page, tenant, provider):
    provider.respond = lambda request: Error(400, message="Use the Responses API.")
    await tenant.add_model(provider, price=PRICE)
    paused = await tenant.evaluate("fake")
    for path in ("/ui/evaluations/new?models=fake&max_cost_usd=5", f"/ui/evaluations/{paused['id']}"):
        await page.goto(path)
        await expect(page.locator("main")).not_to_contain_text(JARGON)
    await press(page, "link", "Fix fake")
    await expect(page.get_by_label("OpenAI API")).to_be_focused()

    for path, typed in {
        "/ui/models/new": {"model": "m"},
        "/ui/agents/new?like=fake": {"answer_path": "$", "input_tokens_path": "used"},
    }.items():
        await page.goto(path)
        await page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
        await type_into(page, **typed)
        await press(page, "button", "Add without a check")
        await expect(page.locator(".fault")).to_be_visible()
        await expect(page.locator(".fault")).not_to_contain_text(JARGON)


async def test_compare_from_history_tells_its_sides_apart(page, tenant, provider):
    await tenant.add_model(provider, "drifter")
    old = await tenant.evaluate("drifter", label="March")
    provider.respond = lambda request: json.dumps(right_action("task_1_easy", 0))
    new = await tenant.evaluate("drifter", label="April")
    await page.goto(f"/ui/history?model=drifter&suite={new['suite']}")
    await press(page, "link", "Against the one before")
    for side, evaluation in (("A", new), ("B", old)):
        name = f"drifter in evaluation {evaluation['id'][-8:]}"
        await expect(page.get_by_role("heading", name=f"{side}: {name} scored")).to_be_visible()
        chosen = page.get_by_label(f"Model {side}").locator(":checked")
        await expect(chosen).to_contain_text(f"drifter, {evaluation['label']}")
    await press(page, "link", "Set limits")
    await expect(page.locator("[name=baseline] :checked")).to_contain_text("March")


async def test_compare_from_latest_only_takes_the_other_models_latest(page, tenant, provider):
    for name in ("first", "second"):
        await tenant.add_model(provider, name)
    *_, latest, _ = [await tenant.evaluate(name) for name in ("second", "second", "first")]
    await page.goto(f"/ui/leaderboard?suite={latest['suite']}&latest=true")
    await page.locator(".board").get_by_role("link", name="first").click()
    await press(page, "link", "Compare with another")
    await page.get_by_label("Model B").select_option("second")
    await press(page, "button", "Compare")
    await expect(page.get_by_text("first and second cannot be told apart")).to_be_visible()
    await expect(page.get_by_label("Model B").locator(":checked")).to_contain_text(latest["id"][-8:])
