"""What a person has typed outlasts a reload, the Back button and the end of a sign-in."""

import pytest
from playwright.async_api import expect

from tests.browser.test_matching import TRIAGE, group, match
from tests.browser.test_uploads import press
from tests.support.answer_keys import RULED
from tests.support.rulebooks import MORTGAGE

pytestmark = pytest.mark.browser


async def sign_in(page, tenant):
    await page.get_by_label("API key").fill(tenant.key)
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("button", name="Sign out")).to_be_visible()


async def test_a_rulebook_outlasts_its_sign_in_until_it_is_added(page, tenant):
    await page.goto("/ui/rulebook-editor?template=mortgage")
    editor = page.get_by_label("The rulebook", exact=True)
    await editor.fill(RULED)
    await page.context.clear_cookies()
    await press(page, "Add")
    await sign_in(page, tenant)
    await expect(editor).to_have_value(RULED)
    await expect(page.locator("#line-numbers > *")).to_have_count(RULED.count("\n") + 1)

    await press(page, "Add")
    await expect(page.get_by_role("heading", name="ruled, version 1")).to_be_visible()
    await page.goto("/ui/rulebook-editor?template=mortgage")
    await expect(editor).to_have_value(MORTGAGE)


async def test_back_returns_to_a_checked_rulebook_and_its_draft_can_be_dropped(page):
    await page.goto("/ui/rulebook-editor")
    editor = page.get_by_label("The rulebook", exact=True)
    await editor.fill(RULED)
    await press(page, "Check")
    await expect(page.get_by_text("ruled can be added")).to_be_visible()
    await page.get_by_label("Main").get_by_role("link", name="Models").click()
    await expect(page.get_by_role("heading", name="Models", level=1)).to_be_visible()
    await page.go_back()
    await expect(editor).to_have_value(RULED)
    await press(page, "Discard")
    await expect(editor).to_have_value(MORTGAGE)
    await page.reload()
    await expect(editor).to_have_value(MORTGAGE)


async def test_back_returns_to_any_form_that_was_refused(page):
    await page.goto("/ui/play?task=task_1_easy&seed=3")
    await page.get_by_label("Interest rate").fill("6.5")
    await press(page, "Grade my answer")
    await expect(page.get_by_role("alert")).to_be_visible()
    await page.goto("/ui/settings")
    await page.go_back()
    await expect(page.get_by_label("Interest rate")).to_have_value("6.5")


async def test_an_answer_outlasts_a_reload_until_it_is_graded(page):
    await page.goto("/ui/play?task=task_1_easy&seed=3")
    await page.get_by_label("Decision").select_option("Approve")
    await page.get_by_label("High DTI").check()
    await page.reload()
    await expect(page.get_by_label("Decision")).to_have_value("approve")
    await expect(page.get_by_label("High DTI")).to_be_checked()
    await press(page, "Grade my answer")
    await page.get_by_role("link", name="Try this case yourself").click()
    await page.wait_for_url("**/ui/play?*")
    await expect(page.get_by_label("High DTI")).not_to_be_checked()


async def test_a_cap_outlasts_a_reload(page, tenant, provider):
    price = {"input_per_million": 1000, "output_per_million": 1000}
    await tenant.add_model(provider, price=price, params={"max_tokens": 1000})
    evaluation = await tenant.evaluate("fake", max_cost_usd=0.01)
    await page.goto(f"/ui/evaluations/{evaluation['id']}")
    cap = page.get_by_label("Cap in dollars")
    await cap.fill("0.02")
    await page.reload()
    await expect(cap).to_have_value("0.02")


async def test_an_upload_goes_on_after_a_new_sign_in_in_another_tab(page, tenant):
    # The refusals are logged as errors, which the fixture's own page may not have.
    upload = await page.context.new_page()
    await match(upload, tenant, TRIAGE, {"debt": 5, "decision": "X"})
    await group(upload, "Decision").get_by_label("X means").select_option("deny")
    await page.context.clear_cookies()
    await press(upload, "Preview")
    await expect(upload.get_by_role("status")).to_contain_text("Sign in again in another tab")
    await page.goto("/ui/sign-in")
    await sign_in(page, tenant)
    await press(upload, "Preview")
    await expect(upload.get_by_role("button", name="Store 1 case")).to_be_visible()
