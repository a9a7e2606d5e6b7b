"""From an empty installation to results on one's own policy, in words and figures that an analyst reads."""

import pytest
from playwright.async_api import expect

from caseboard.suites.rulebook_checks import template_source
from tests.browser.test_uploads import choose, press
from tests.support.answer_keys import LABELLED, RULED, STRICTER, loans
from tests.support.exports import ROOFS
from tests.support.rulebooks import add_rulebook
from tests.support.uploads import as_csv

pytestmark = pytest.mark.browser


def follow(page, name):
    return page.get_by_role("main").get_by_role("link", name=name).click()


async def upload_loans(page):
    file = {"name": "loans.csv", "mimeType": "text/csv", "buffer": as_csv(*loans(4))}
    await page.locator("input[name=file]").set_input_files(file)
    await page.locator("input[name=name]").fill("loans")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("heading", name="loans, version 1")).to_be_visible()


async def test_an_empty_installation_leads_to_a_first_evaluation(page, tenant, provider):
    menu = await page.get_by_label("Main").get_by_role("link").all_inner_texts()
    assert menu[:5] == ["Rulebooks", "Data sets", "Models", "Evaluations", "Leaderboard"]
    next_step = page.locator("[aria-current=step] .primary")

    await next_step.press("Enter")
    await follow(page, "Recorded decisions")
    await page.get_by_label("The rulebook", exact=True).fill(LABELLED)
    await press(page, "Add")
    await expect(page.locator(".primary")).to_have_text("Upload cases")

    await page.goto("/ui")
    await next_step.press("Enter")
    await expect(page.locator("select[name=task]")).to_have_value("labelled@1")
    await upload_loans(page)

    await page.goto("/ui")
    await expect(next_step).to_have_text("Add a model")
    await tenant.add_model(provider)
    await page.reload()
    await next_step.press("Enter")
    await expect(page.get_by_role("radio", name="loans")).to_be_checked()
    await press(page, "Start the evaluation")
    await expect(page.get_by_role("heading", name="Results", exact=True)).to_be_visible()
    await page.goto("/ui")
    await expect(page.get_by_role("heading", name="Leaderboard")).to_be_visible()


async def test_a_first_evaluation_on_recorded_answers_opens_ready_to_start(page, lender):
    await lender.set_up(loans(4), models=())
    await page.goto("/ui/datasets/loans")
    await follow(page, "Leaderboard")
    await follow(page, "Set up an evaluation")
    await expect(page.get_by_role("button", name="Start the evaluation")).to_be_visible()

    await page.goto("/ui/evaluations/new?suite=*&tasks=labelled@1&models=baseline/naive")
    await expect(page.locator("#estimate")).to_contain_text("cannot generate cases")
    await expect(page.locator("#estimate")).not_to_contain_text("--task")


async def test_an_older_versions_buttons_use_that_version(page, tenant):
    for source in (RULED, STRICTER):
        await add_rulebook(tenant, source)
    for button, control, value in [
        ("Evaluate", "[name=tasks]:checked", "ruled@1"),
        ("Play a case", "select[name=task]", "ruled@1"),
        ("Edit into a new version", "#source", RULED),
        ("Upload cases", "select[name=task]", "ruled@1"),
    ]:
        await page.goto("/ui/rulebooks/ruled@1")
        await follow(page, button)
        await expect(page.locator(control)).to_have_value(value)
    await upload_loans(page)
    assert (await tenant.read("/v1/datasets/loans"))["task_id"] == "ruled@1"


async def test_an_archived_version_is_found_and_restored(page, tenant):
    for source in (RULED, STRICTER):
        await add_rulebook(tenant, source)
    page.on("dialog", lambda dialog: dialog.accept())
    await page.goto("/ui/rulebooks/ruled@1")
    await press(page, "Archive")
    await expect(page.locator("tbody tr")).to_have_count(1)
    await follow(page, "Show archived")
    await page.get_by_role("row", name="Archived").get_by_role("link").click()
    await press(page, "Restore")
    await expect(page.get_by_role("link", name="Play a case")).to_be_visible()
    assert [each["task"] for each in (await tenant.read("/v1/rulebooks"))["data"]] == ["ruled@1", "ruled@2"]


async def test_the_editors_help_makes_a_rulebook_and_a_check_goes_with_the_next_edit(page):
    await page.goto("/ui/rulebook-editor")
    parts = await page.locator("#help pre.sample").all_text_contents()
    editor = page.get_by_label("The rulebook", exact=True)
    await editor.fill("\n".join(parts))
    await press(page, "Check")
    await expect(page.get_by_text("can be added. 1 example passed")).to_be_visible()
    await editor.press("x")
    await expect(page.get_by_text("can be added")).to_have_count(0)


async def test_money_is_shown_in_dollars(page, lender):
    lender.slips["a"] = {70599: {"limit": 1200.5}}
    rows = [{"case_id": "L0", "income": 70599, "decision": "approve", "limit": 41000.1}]
    await choose(page, "loans", await add_rulebook(lender.tenant, RULED), as_csv(*rows))
    await press(page, "Match columns first")
    await press(page, "Preview")
    await expect(page.locator(".facts").first).to_contain_text("$35,299.50")
    await press(page, "Store 1 case")
    await expect(page.get_by_role("heading", name="loans, version 1")).to_be_visible()
    await expect(page.get_by_role("row", name="L0")).to_contain_text("$41,000.10")

    await lender.tenant.add_model(lender.provider, "a")
    await lender.tenant.evaluate("a", "baseline/rules", suite="loans")
    [episode] = await lender.tenant.episodes(model="a")
    for path in (f"/ui/episodes/{episode['id']}", "/ui/compare?a=a&b=baseline/rules&suite=loans@1"):
        await page.goto(path)
        await expect(page.locator(".marking").first).to_contain_text("$1,200.50")
        await expect(page.locator(".facts").last).to_contain_text("$70,599")

    await page.goto("/ui/datasets/loans/review")
    await expect(page.get_by_role("main")).to_contain_text("$35,299.50 | $41,000.10")
    await press(page, "Start")
    await page.get_by_role("radio", name="$41,000.10").check()
    await page.get_by_label("Why").fill("An exception was signed.")
    await press(page, "Save and go on")
    await page.get_by_role("link", name="Review of loans@1").click()
    await press(page, "Apply 1 ruling")
    await expect(page.get_by_role("row", name="An exception")).to_contain_text("$35,299.50")


async def test_what_went_wrong_names_only_what_lost_marks(page, tenant):
    ranged = ROOFS.replace("{type: money}", "{type: money, range: [500, 900]}")
    task = await add_rulebook(
        tenant, ranged.replace("{type: date}", "{type: date, range: [2026-01-01, 2026-06-01]}")
    )
    await page.goto(f"/ui/play?task={task}&seed=1")
    await expect(page.locator(".facts").first).to_contain_text("$")
    await page.get_by_role("textbox", name="Settlement").fill("1")
    await press(page, "Grade my answer")
    await expect(page.locator(".grade")).to_contain_text("It lost marks on: Covered.")
    await expect(page.get_by_role("main")).not_to_contain_text("Decision")

    # The income is a few cents off, which its grader allows.
    await page.goto("/ui/play?task=underwriting_review:easy&seed=3")
    await page.get_by_label("Decision").select_option("escalate")
    await page.get_by_label("Monthly income").fill("7842")
    await page.get_by_label("Monthly debt").fill("1")
    await press(page, "Grade my answer")
    went_wrong = page.locator(".grade > div").last.locator("p")
    await expect(went_wrong).to_contain_text("debt", ignore_case=True)
    await expect(went_wrong).not_to_contain_text("income", ignore_case=True)


async def test_an_unticked_finding_is_not_graded(page, tenant):
    await page.goto("/ui/play?task=loan_file&seed=3")
    await page.get_by_label("Decision").select_option("deny")
    for name in ("Monthly income", "Monthly debts", "Verified assets"):
        await page.get_by_label(name).fill("1")
    for name in ("Low appraisal", "Unsourced deposit"):
        await page.get_by_role("group", name=name, exact=True).get_by_label("Pages").fill("D01:1")
    await page.get_by_role("checkbox", name="Low appraisal").uncheck()
    await press(page, "Grade my answer")
    await expect(page.locator(".grade")).to_be_visible()
    episode = await tenant.read(f"/v1/episodes/{page.url.rpartition('/')[2]}")
    assert [each["finding"] for each in episode["action"]["findings"]] == ["unsourced_deposit"]


async def test_play_says_why_it_has_no_case_of_documents(page, tenant):
    task = await add_rulebook(tenant, template_source("documents"))
    await page.goto(f"/ui/play?task={task}&seed=1")
    await expect(page.get_by_role("alert")).to_contain_text("Upload some as a data set, and")
    await expect(page.get_by_role("alert")).not_to_contain_text("range")


async def test_a_deleted_original_is_not_linked(page, lender):
    await lender.set_up(loans(4, L3={"limit": 1}), models=("a", "b", "c"))
    await lender.rule("L3", "limit", 650)
    [rescored] = (await lender.apply()).evaluations
    episode = (await lender.tenant.episodes(evaluation=str(rescored)))[0]
    paths = (f"/ui/evaluations/{rescored}", f"/ui/episodes/{episode['id']}")
    for path in paths:
        await page.goto(path)
        await expect(page.get_by_role("link", name="See the original")).to_be_visible()
    await lender.client.datasets.delete("loans@1")
    for path in paths:
        await page.goto(path)
        await expect(page.get_by_role("link", name="See the original")).to_have_count(0)
        await expect(page.get_by_text("The original has been deleted.")).to_be_visible()
