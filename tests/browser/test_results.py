"""Boards, comparisons and lists: what they claim, and where their addresses lead."""

import pytest
from playwright.async_api import expect

from tests.support.scripts import right_but
from tests.support.sharing import enter, publish

pytestmark = pytest.mark.browser


@pytest.fixture
def scripts(scripts):
    scripts.learn(12)
    return scripts


def price(usd):
    return {"input_per_million": usd, "output_per_million": usd}


async def test_a_generated_suite_says_what_it_holds_and_is_named_and_archived(page, tenant):
    await tenant.evaluate("baseline/naive", seeds=2)
    generated = (await tenant.evaluate("baseline/rules", seeds=5))["suite"]
    await page.goto("/ui")
    await expect(page.locator("#stamp")).to_contain_text("Single applicant, 5 cases")
    await expect(page.locator(".board tbody tr")).to_have_count(1)
    await page.get_by_role("link", name="Show the unranked rows").click()
    await expect(page.locator(".board tbody tr")).to_have_count(2)

    await page.get_by_role("link", name="Name or archive it").click()
    field = page.get_by_role("form", name="5 cases").get_by_role("textbox")
    for refused, advice in [("q3 pilot", "use no spaces"), ("standard", "reserved")]:
        await expect(field).to_be_focused()
        await field.fill(refused)
        await field.press("Enter")
        await expect(page.get_by_role("alert")).to_contain_text(advice)
        await expect(field).to_have_value(refused)
    await field.fill("q3-pilot")
    await field.press("Enter")
    await page.get_by_role("link", name="q3-pilot").click()
    await expect(page.locator(".board tbody tr")).to_contain_text("baseline/rules")
    await page.goto(f"/ui/leaderboard?suite={generated}")
    await expect(page.locator("#stamp")).to_contain_text("q3-pilot")

    await page.goto("/ui/suites")
    await page.get_by_role("button", name="Archive q3-pilot").click()
    await expect(page.get_by_role("rowheader")).to_have_count(4)
    await page.get_by_role("link", name="Show archived").click()
    await page.get_by_role("button", name="Restore q3-pilot").click()
    await expect(page.get_by_role("button", name="Archive q3-pilot")).to_be_visible()


async def test_the_board_names_a_tie(page, tenant, scripts):
    for name in ("one", "two", "three"):
        await scripts.add(name, right_but(), price=price(100))
    await scripts.add("worse", right_but(0, instead="No. " * 40), price=price(95))
    await tenant.evaluate("one", "two", "three", "worse")
    await page.goto("/ui")
    await expect(page.locator(".tiles")).to_contain_text("3 tied")


async def test_a_shared_comparison_keeps_its_case_and_its_revisions(page, tenant, scripts):
    await scripts.add("fake", right_but(0))
    suite = (await tenant.evaluate("fake", "baseline/rules"))["suite"]
    await page.goto(f"/ui/compare?a=fake&b=baseline/rules&suite={suite}")
    address, chip = page.url, page.get_by_role("navigation", name="Cases").locator("[aria-current]")
    await expect(chip).to_contain_text("seed 0")

    scripts.of["fake"] = right_but(1)
    await tenant.evaluate("fake", repeats=3, reuse=False)
    await scripts.add("fake", right_but(), system_prompt="Be brief.")
    await page.goto(address)
    await expect(chip).to_contain_text("seed 0")
    await expect(page.locator(".halves section").first).to_contain_text("The mean of its attempts is 0.")
    await expect(page.locator("select[name=a] option:checked")).to_have_text("fake, revision 1")
    await expect(page.locator("select[name=a]")).to_contain_text("fake, revision 2")


async def test_a_shared_case_is_shown_after_others_have_overtaken_it(page, tenant, scripts):
    await scripts.add("fake", right_but(0))
    suite = (await tenant.evaluate("fake", "baseline/rules", seeds=12))["suite"]
    await page.goto(f"/ui/compare?a=fake&b=baseline/rules&suite={suite}")
    scripts.of["fake"] = right_but(*range(1, 12))
    await tenant.evaluate("fake", seeds=12, repeats=3, reuse=False)
    await page.reload()
    await expect(page.get_by_text("This address is for Single applicant, seed 0")).to_be_visible()


async def test_the_list_of_episodes_has_a_count_and_is_returned_to(page, tenant):
    await tenant.evaluate("baseline/rules", "baseline/naive", seeds=3)
    await page.goto("/ui/episodes")
    await expect(page.get_by_text("6 episodes.")).to_be_visible()
    await page.get_by_label("Model").select_option("baseline/rules")
    await page.get_by_role("button", name="Filter").click()
    await page.get_by_role("link", name="seed 1").click()
    await page.locator(".eyebrow").get_by_role("link", name="Episodes").click()
    await expect(page.get_by_text("3 episodes with these filters.")).to_be_visible()


async def test_a_choice_that_leads_nowhere_is_mended_where_it_was_made(page, shared, tenant):
    owner = await shared.tenant()
    hidden = await publish(owner, hidden=True)
    await enter(tenant, hidden, "baseline/naive")
    both = "a=baseline/rules&b=baseline/naive"
    await page.goto(f"/ui/compare?{both}&suite=standard&task=task_1_easy")
    for suite, field, advice in [
        ("agentic", "task", "no such task"),
        (f"{hidden} (public)", "suite", "scores only"),
    ]:
        await page.locator("select[name=suite]").select_option(label=suite)
        await page.get_by_role("button", name="Compare").press("Enter")
        await expect(page.locator(f"#fault-{field}")).to_contain_text(advice)
        await expect(page.locator(f"select[name={field}]")).to_be_focused()
        await expect(page.locator("select[name=b]")).to_have_value("baseline/naive@1")

    for path, field in [
        ("/ui/compare?a=nobody&b=baseline/rules", "a"),
        ("/ui/compare?a=baseline/rules&b=nobody", "b"),
        ("/ui/gate?candidate=baseline/rules&baseline=nobody&suite=standard", "baseline"),
        ("/ui/report/groups?model=baseline/rules&suite=agentic&task=task_1_easy", "task"),
        ("/ui/report/automation?model=baseline/rules&max_error_percent=150", "max_error_percent"),
        ("/ui/history?model=nobody&suite=standard", "model"),
        ("/ui/episodes?model=nobody", "model"),
        ("/ui/leaderboard?suite=gone", "suite"),
        (f"/ui/public/{hidden}?task=loan_file", "task"),
    ]:
        await page.goto(path)
        await expect(page.get_by_role("alert"), path).to_have_id(f"fault-{field}")

    await owner.delete(f"/v1/public-suites/{hidden}")
    await page.goto(f"/ui/public/{hidden}")
    await expect(page.get_by_role("heading", level=1)).to_have_text("Public boards")
    await expect(page.get_by_role("alert")).to_contain_text("withdrawn")


async def test_a_full_score_on_an_unsolved_case_is_explained(page, shared, tenant):
    await tenant.evaluate("baseline/naive")
    [episode, *_] = await tenant.episodes(solved="false")
    await shared.value("UPDATE episodes SET score = 1 WHERE id = :id RETURNING 1", id=episode["id"])
    await page.goto(f"/ui/episodes/{episode['id']}")
    await expect(page.locator(".figure")).to_have_text("1.000")
    await expect(page.locator(".grade")).to_contain_text("costs no marks")
    await expect(page.locator(".grade")).to_contain_text("It differs from the right one in:")
