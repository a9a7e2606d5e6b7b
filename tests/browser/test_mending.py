import asyncio
import re
from pathlib import Path

import pytest
from playwright.async_api import expect

from tests.support.deployment import free_port
from tests.support.fake_provider import Error
from tests.support.tenant import until

pytestmark = pytest.mark.browser

LENDER = Path(__file__).parents[2] / "examples" / "lender"
PRICE = {"input_per_million": 10, "output_per_million": 50}


async def tab_to(page, control):
    await expect(control).to_be_visible()
    await control.evaluate("control => window.wanted = control")
    for _ in range(100):
        if await page.evaluate("document.activeElement === wanted"):
            return
        await page.keyboard.press("Tab")
    pytest.fail(f"The keyboard does not reach {control}.")


async def press(page, role, name):
    await tab_to(page, page.get_by_role(role, name=name, exact=True))
    await page.keyboard.press("Enter")


async def type_into(page, **fields):
    for name, text in fields.items():
        await tab_to(page, page.locator(f"[name={name}]:not([type=hidden])"))
        await page.keyboard.press("ControlOrMeta+a")
        await page.keyboard.insert_text(text)


def title(page):
    return page.get_by_role("heading", level=1)


async def test_by_keyboard_past_a_wrong_address_a_wrong_key_and_a_spent_cap(page, tenant, provider):
    provider.respond = lambda request: "{}" if "right" in request.headers["Authorization"] else Error(401)
    await press(page, "link", "Settings")
    await press(page, "link", "Rulebooks")
    await press(page, "link", "A lending policy")
    await tab_to(page, page.get_by_label("The rulebook", exact=True))
    await page.keyboard.press("ControlOrMeta+a")
    await page.keyboard.insert_text((LENDER / "policy.yaml").read_text())
    await press(page, "button", "Add")
    await expect(title(page)).to_contain_text("Home purchase loans, version 1")
    await press(page, "link", "Settings")
    await press(page, "link", "Data sets")
    await type_into(page, name="loans")
    await page.locator("select[name=task]").select_option("home-loans@1")
    await page.locator("input[name=file]").set_input_files(LENDER / "loans.csv")
    await page.locator("input[name=mapping]").set_input_files(LENDER / "loans.map.yaml")
    await tab_to(page, page.locator("[name=skip_bad_rows]"))
    await page.keyboard.press("Space")
    await press(page, "button", "Upload")
    await press(page, "link", "Evaluate on it")

    await type_into(page, sample="20", max_cost_usd="0.08")
    await page.wait_for_url("**max_cost_usd=0.08*")
    await press(page, "link", "Add a model")
    nowhere = f"http://127.0.0.1:{free_port()}/v1"
    await type_into(page, model="clerk", base_url=nowhere, api_key="wrong", input_per_million="10")
    await type_into(page, output_per_million="500")
    await press(page, "button", "Add without a check")
    await expect(page.get_by_label("Cost cap")).to_have_value("0.08")
    await expect(page.get_by_role("textbox", name="Sample")).to_have_value("20")
    await press(page, "link", "Give clerk one")
    await type_into(page, max_tokens="20")
    await press(page, "button", "Save only")
    await expect(page.locator("#estimate")).to_contain_text("is below the likely cost")
    await press(page, "button", "Start the evaluation")

    await expect(title(page)).to_contain_text("Paused")
    await press(page, "link", "Fix clerk")
    await type_into(page, base_url=provider.url)
    await page.keyboard.press("Enter")
    await expect(page.locator("#fault-api_key")).to_contain_text("Give the key again")
    await type_into(page, api_key="wrong")
    await page.keyboard.press("Enter")
    await expect(page.locator("#health")).to_contain_text("refused the API key")
    await type_into(page, api_key="right")
    await press(page, "button", "Save, check and resume")

    await expect(title(page)).to_contain_text("Paused")
    await expect(page.get_by_role("button", name="Raise the cap and go on")).to_be_in_viewport()
    await expect(page.get_by_role("button", name="Resume")).to_have_count(0)
    await expect(page.locator("#cap")).to_contain_text("all of it would cost about $0.22")
    await type_into(page, max_cost_usd="5")
    await page.keyboard.press("Enter")
    await expect(title(page)).to_contain_text("Completed")
    await expect(page.get_by_role("heading", name="Results", exact=True)).to_be_visible()
    # Each case was paid for once. The good check made two calls, and the wrong key's one.
    assert [request.status for request in provider.requests].count(200) == 20 + 2
    assert (await tenant.read("/v1/usage"))["months"][0]["usage"]["calls"] == 20 + 3
    await press(page, "link", "Write a memo")
    await tab_to(page, page.locator("main form button.primary"))
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("link", name="Download the memo")).to_be_visible()


async def test_variants_are_added_compared_edited_and_archived(page, tenant, provider):
    await page.get_by_role("link", name="Models").click()
    await page.get_by_role("link", name="Add a model").click()
    await page.get_by_text("More settings").click()
    await page.get_by_text("Compare it with other prompts").click()
    typed = {
        "model": "m",
        "base_url": provider.url,
        "system_prompt": "Be <b>kind</b>.",
        "system_prompt_b": "Be strict.",
    }
    for name, text in (typed | {"temperature": "0,7"}).items():
        await page.locator(f"[name={name}]").fill(text)
    await page.get_by_role("button", name="Add and check").click()
    await expect(page.locator("#fault-temperature")).to_contain_text("not a number")
    await page.get_by_label("Temperature").fill("0, 0.7")
    await page.get_by_role("button", name="Add and check").click()
    await page.get_by_role("link", name="Evaluate them").click()
    await expect(page.locator("[name=models]:checked")).to_have_count(4)

    evaluation = await tenant.evaluate("m/a-t0", "m/b-t0.7")
    await page.goto(f"/ui/leaderboard?suite={evaluation['suite']}")
    await expect(page.locator("#settings tr", has_text="m/a-t0")).to_have_text(
        re.compile(r"0.*Be <b>kind</b>\.")
    )
    await page.locator("#settings").get_by_role("link", name="m/b-t0.7").click()
    await page.get_by_role("link", name="Edit").click()
    await page.get_by_label("Temperature").fill("1")
    await page.get_by_role("button", name="Add without a check").click()
    await page.get_by_role("link", name="Models").click()
    await expect(page.locator("tr", has_text="m/b-t0.7@2")).to_contain_text("Not tried")
    await page.get_by_role("link", name="m/b-t0.7@2").click()
    await page.get_by_role("button", name="Check", exact=True).click()
    await expect(title(page)).to_contain_text("Works")
    await expect(page.get_by_role("region", name="Revisions").locator("[data-label]")).to_have_text(
        ["1", "0.7"]
    )
    page.once("dialog", lambda dialog: dialog.accept())
    await page.get_by_role("button", name="Archive").click()
    await expect(title(page)).to_contain_text("Archived")
    await page.get_by_role("button", name="Restore").click()
    await expect(title(page)).to_contain_text("Works")
    await page.set_viewport_size({"width": 360, "height": 700})
    for path in (page.url, "/ui/models", f"/ui/evaluations/{evaluation['id']}"):
        await page.goto(path)
        assert await page.evaluate("document.documentElement.scrollWidth") == 360, path


async def test_a_wrong_model_name_is_edited_from_the_paused_page(page, tenant, provider):
    missing = Error(404, message="The model does not exist.", code="model_not_found")
    provider.respond = lambda request: "{}" if request.model == "right" else missing
    await tenant.add_model(provider, api_key="k")
    await page.goto(f"/ui/evaluations/{(await tenant.evaluate('fake'))['id']}")
    await page.get_by_role("link", name="Fix fake").click()
    await page.locator("[name=model]").fill("right")
    await page.get_by_role("button", name="Add and check").click()
    await expect(page.get_by_text("The paused evaluation will use these settings.")).to_be_visible()
    await page.get_by_role("link", name="Back to the paused evaluation").click()
    await page.get_by_role("button", name="Resume").click()
    await expect(title(page)).to_contain_text("Completed")


async def test_a_cancelled_page_follows_the_calls_in_flight(page, tenant, provider):
    may_answer = asyncio.Event()

    async def respond(request):
        await may_answer.wait()
        return "{}"

    provider.respond = respond
    await tenant.add_model(provider, price=PRICE, max_concurrency=2)
    await page.goto(f"/ui/evaluations/{await tenant.submit('fake')}")
    await until(lambda: len(provider.requests) == 2)
    await expect(title(page)).to_contain_text("Running")
    page.once("dialog", lambda dialog: dialog.accept())
    await page.get_by_role("button", name="Cancel").click()
    finishing = page.get_by_text("Calls that were in flight are finishing")
    await expect(finishing).to_be_visible()
    may_answer.set()
    await expect(finishing).to_have_count(0)
    await expect(page.locator(".tiles")).to_contain_text("2 of 4 episodes")
    await expect(page.locator(".tiles")).to_contain_text("$0.004")


async def test_spend_shows_what_is_known_until_a_price_covers_the_rest(page, tenant, provider):
    await tenant.add_model(provider)
    await tenant.add_model(provider, "priced", price=PRICE)
    evaluation = await tenant.evaluate("fake", "priced")
    await page.goto("/ui/settings")
    await expect(page.locator(".tiles")).to_contain_text(
        re.compile(r"\$0\.008.*plus 4 calls with no price", re.S)
    )
    await page.goto(f"/ui/evaluations/{evaluation['id']}")
    await page.get_by_role("link", name="Give it a price").click()
    for name, rate in PRICE.items():
        await page.locator(f"[name={name}]").fill(str(rate))
    await page.get_by_role("button", name="Save only").click()
    await tenant.wait(evaluation["id"], lambda state: state["usage"]["priced_later_calls"])
    await page.goto(f"/ui/evaluations/{evaluation['id']}")
    await expect(page.locator(".tiles")).to_contain_text(re.compile(r"\$0\.016.*4 calls priced later", re.S))
    await expect(page.locator(".board tr", has_text="fake")).to_contain_text("$2.00")
    await expect(page.locator("#settings")).to_contain_text("fake: Priced later")

    await page.goto("/ui/model?name=fake")
    corrected = {"input_per_million": 1, "output_per_million": 5, "cache_read_per_million": 0.1}
    for name, rate in corrected.items():
        await page.locator(f"[name={name}]").fill(str(rate))
    async with page.expect_navigation():
        await page.get_by_role("button", name="Save only").click()
    assert (await tenant.read("/v1/models/fake"))["price"] == corrected
    assert (await tenant.board(evaluation["id"]))["fake"]["cost_usd"] == 0.0008


async def test_an_estimate_adds_no_suite(page, tenant):
    before = await tenant.read("/v1/suites", archived=True)
    await page.goto("/ui/evaluations/new?models=baseline/rules&suite=*&tasks=task_1_easy")
    await page.get_by_role("textbox", name="Seeds").fill("7")
    await expect(page.locator("#estimate")).to_contain_text("Episodes7")
    assert await tenant.read("/v1/suites", archived=True) == before
