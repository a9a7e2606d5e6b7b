import pytest
from playwright.async_api import expect

from caseboard.suites.rulebook_checks import template_source
from tests.support.exports import SCREEN

pytestmark = pytest.mark.browser


async def test_fetching_keeps_the_answer_and_an_unfinished_case_can_be_continued(page):
    await page.goto("/ui/play?task=underwriting_review&seed=3")
    await page.get_by_label("Monthly income").fill("5,200")
    await page.get_by_label("High DTI").check()
    await page.get_by_label("Get credit report").check()
    await page.get_by_role("button", name="Fetch").dblclick()
    await expect(page.get_by_text("Step 2 of")).to_be_visible()
    await page.get_by_label("Get policy").check()
    await page.get_by_label("Get policy").press("Enter")

    await expect(page.locator("#fetched > summary")).to_have_text("Get policy")
    await expect(page.locator("#fetched > summary")).to_be_in_viewport()
    await expect(page.locator("details:not([open])")).to_have_count(0)
    await expect(page.get_by_label("Monthly income")).to_have_value("5,200")
    await expect(page.get_by_label("High DTI")).to_be_checked()
    await expect(page.locator(".answer")).not_to_contain_text("null", ignore_case=True)

    await page.get_by_role("link", name="Play").click()
    await page.get_by_role("link", name="Continue").click()
    await expect(page.get_by_text("Step 3 of")).to_be_visible()


async def test_only_a_whole_answer_is_graded_and_only_by_its_button(page, tenant):
    await page.goto("/ui/play?task=task_1_easy&seed=3")
    await page.get_by_label("Interest rate").fill("6.5")
    await page.get_by_role("button", name="Grade my answer").click()
    await expect(page.get_by_label("Decision")).to_be_focused()
    await expect(page.get_by_role("alert")).to_have_text("Choose one before your answer is graded.")
    await page.get_by_label("Decision").select_option("Approve")
    await page.get_by_label("Interest rate").press("Enter")
    await page.get_by_label("Interest rate").fill("7.25")
    await page.get_by_role("button", name="Grade my answer").dblclick()
    await expect(page.locator(".marking")).to_contain_text("7.25")
    assert len(await tenant.episodes()) == 1


async def test_a_bad_seed_is_mended_in_its_field(page):
    await page.goto("/ui/play?task=loan_file&seed=-4")
    await expect(page.get_by_role("alert")).to_have_text("Enter 0 or more.")
    await expect(page.get_by_label("Seed")).to_have_value("-4")
    await page.get_by_label("Seed").fill("4")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("heading", name="Your answer")).to_be_visible()
    assert "task=loan_file" in page.url


async def test_a_rulebook_is_played_unless_it_cannot_make_a_case(page, tenant):
    await tenant.created("/v1/rulebooks", source=SCREEN)
    lending = await tenant.created("/v1/rulebooks", source=template_source("mortgage"))
    await page.goto("/ui/play?task=ratio-screen&seed=1")
    await expect(page.locator("#fault-task")).to_contain_text("cannot generate cases")
    await page.get_by_label("Task").select_option(lending["task"])
    await page.get_by_role("button", name="Open a case").click()
    await page.get_by_role("button", name="Grade my answer").click()
    await expect(page.get_by_role("alert")).to_contain_text("before your answer is graded")
