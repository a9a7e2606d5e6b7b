"""What the pages say of evaluations that go badly, and of what they cost."""

import asyncio
import re

import pytest
from playwright.async_api import expect

from tests.browser.test_mending import PRICE, press, title, type_into
from tests.support.deployment import free_port
from tests.support.fake_provider import Answer, Error
from tests.support.tenant import until

pytestmark = pytest.mark.browser


def hold_replies(provider):
    """The provider answers once the event that this returns is set."""
    may_answer = asyncio.Event()

    async def respond(request):
        await may_answer.wait()
        return "{}"

    provider.respond = respond
    return may_answer


async def test_a_model_that_waits_for_a_paused_rival_is_not_blamed(page, tenant, provider):
    provider.respond = lambda request: Error(401) if request.model == "broken" else "{}"
    for name in ("healthy", "broken"):
        await tenant.add_model(provider, name)
    evaluation = await tenant.evaluate("healthy", "broken", seeds=400, stop_early=True)
    await page.goto(f"/ui/evaluations/{evaluation['id']}")
    await expect(page.get_by_role("link", name=re.compile("^Fix"))).to_have_text(["Fix broken"])
    row = page.locator("section", has_text="Progress by model").locator("tr", has_text="healthy")
    await expect(row).to_contain_text("Waiting")
    await expect(page.locator("main")).not_to_contain_text("None")


async def test_a_model_whose_every_call_failed_is_shown_as_failing(page, tenant, provider):
    provider.respond = lambda request: Error(400)
    await tenant.add_model(provider)
    await tenant.evaluate("fake")
    await page.goto("/ui/models")
    await expect(page.locator("tr", has_text="fake")).to_contain_text(re.compile("Fails.*No call", re.S))


async def test_calls_that_are_turned_away_are_told_while_it_runs(page, tenant, provider):
    may_answer = hold_replies(provider)
    held = provider.respond

    async def refuse(request):
        await held(request)
        return Error(429, headers={"retry-after-ms": "200"})

    provider.respond = refuse
    await tenant.add_model(provider)
    path = f"/ui/evaluations/{await tenant.submit('fake')}"
    await until(lambda: provider.requests)
    await page.goto(path)
    may_answer.set()
    limited = page.get_by_text("The provider is limiting its calls")
    await expect(limited).to_be_visible()
    await expect(page.locator(".tiles")).to_contain_text("Failed calls are being tried again")
    await page.goto("/ui/evaluations")
    await expect(limited).to_be_visible()
    provider.respond = held
    await expect(page.locator("#evaluations")).to_contain_text("Completed")
    await expect(limited).to_have_count(0)


async def test_replies_that_were_cut_off_are_told_beside_the_score(page, tenant, provider):
    provider.respond = lambda request: (
        Answer('{"deci', finish_reason="length") if request.number % 2 else "{}"
    )
    await tenant.add_model(provider, params={"max_tokens": 20})
    evaluation = await tenant.evaluate("fake")
    await page.goto(f"/ui/recommend?suite={evaluation['suite']}")
    await expect(page.locator(".notice", has_text="output limit")).to_contain_text("2 of its 4")
    for path in (f"/ui/evaluations/{evaluation['id']}", f"/ui/leaderboard?suite={evaluation['suite']}"):
        await page.goto(path)
        await expect(page.locator(".board tr", has_text="fake")).to_contain_text(
            "2 cut off at the output limit"
        )
        await expect(page.locator(".notice", has_text="output limit")).to_contain_text("2 of 4")
    await press(page, "link", "Raise its output limit")
    await type_into(page, max_tokens="2000")
    await press(page, "button", "Add without a check")
    await expect(title(page)).to_have_text("New evaluation")
    assert (await tenant.read("/v1/models/fake@2"))["params"] == {"max_tokens": 2000}
    await page.goto("/ui/models")
    await expect(page.get_by_role("row", name="fake")).to_contain_text("Output limit 2")


async def test_the_list_follows_the_calls_in_flight_after_a_cancel(page, tenant, provider):
    may_answer = hold_replies(provider)
    await tenant.add_model(provider, price=PRICE, max_concurrency=2)
    evaluation_id = await tenant.submit("fake")
    await until(lambda: len(provider.requests) == 2)
    await tenant.created(f"/v1/evaluations/{evaluation_id}/cancel")
    await page.goto("/ui/evaluations")
    await expect(page.locator("#evaluations")).to_contain_text("0 of 4")
    may_answer.set()
    await expect(page.locator("#evaluations")).to_contain_text(re.compile(r"2 of 4.*\$0\.004", re.S))


async def test_a_worst_case_charge_is_not_shown_as_spend(page, tenant, provider):
    provider.respond = lambda request: Answer("{}", has_usage=request.number == 1)
    await tenant.add_model(provider, price=PRICE, params={"max_tokens": 1000})
    evaluation = await tenant.evaluate("fake")
    for path in ("/ui/evaluations", "/ui/settings", f"/ui/evaluations/{evaluation['id']}"):
        await page.goto(path)
        await expect(page.locator("main")).to_contain_text(
            re.compile(r"Up to \$0\.\d+.*\$0\.0020 is confirmed.*3 calls at the worst case", re.S)
        )
    await expect(page.locator("#settings")).to_contain_text("worst case")


@pytest.mark.parametrize(
    "secrets", [{"headers": {"X-Version": "1"}}, {"api_key": "1"}], ids=["header", "key"]
)
async def test_a_short_secret_is_not_blanked_out_of_our_own_words(page, tenant, secrets):
    await tenant.created("/v1/models", name="fake", base_url=f"http://127.0.0.1:{free_port()}/v1", **secrets)
    await page.goto("/ui/model?name=fake")
    await press(page, "button", "Check")
    await expect(page.locator("#health")).to_contain_text("of 127.0.0.1.")


async def test_a_cap_that_is_being_typed_outlasts_a_reload(page, tenant, provider):
    hold_replies(provider)
    await tenant.add_model(provider, price=PRICE, params={"max_tokens": 20})
    evaluation_id = await tenant.submit("fake", max_cost_usd=5)
    await until(lambda: provider.requests)
    await page.goto(f"/ui/evaluations/{evaluation_id}")
    await type_into(page, max_cost_usd="12")
    await tenant.created(f"/v1/evaluations/{evaluation_id}/pause")
    await expect(title(page)).to_contain_text("Paused")
    cap = page.get_by_label("Cap in dollars")
    await expect(cap).to_be_focused()
    await page.keyboard.type("5")
    await page.reload()
    await expect(cap).to_have_value("125")
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("of a cap of $125.00")).to_be_visible()

    # What was typed and then left must not pass for the cap later.
    await cap.fill("7")
    await page.goto("/ui/evaluations")
    await page.goto(f"/ui/evaluations/{evaluation_id}")
    await expect(cap).to_have_value("125")
