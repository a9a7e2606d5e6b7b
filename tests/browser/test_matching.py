"""What the upload page shows is what it stores, and what was chosen on it is not lost."""

import pytest
from playwright.async_api import expect

from tests.browser.test_uploads import choose, press
from tests.support.answer_keys import LABELLED, RULED, loans
from tests.support.pay_stubs import DEDUCTIONS, STUB_CASES, STUBS
from tests.support.rulebooks import add_rulebook
from tests.support.uploads import as_csv

pytestmark = pytest.mark.browser

TRIAGE = """
name: triage
fields:
  debt: {type: money}
answers:
  decision: {type: choice, values: [approve, refer, deny]}
"""


def group(page, name):
    return page.get_by_role("group", name=name, exact=True)


async def match(page, tenant, rulebook, *rows):
    await choose(page, "loans", await add_rulebook(tenant, rulebook), as_csv(*rows))
    await press(page, "Match columns first")
    await expect(group(page, "Decision")).to_be_visible()


async def test_a_preview_goes_when_a_choice_changes(page, tenant):
    await match(page, tenant, RULED, *loans(6))
    for change in (
        lambda: page.get_by_label("Grade against").select_option("recorded"),
        lambda: page.get_by_label("Other words for").fill("Exempt"),
    ):
        await press(page, "Preview")
        await expect(page.get_by_role("button", name="Store 6 cases")).to_be_visible()
        await change()
        await expect(page.get_by_role("button", name="Store")).to_have_count(0)
        await expect(page.get_by_role("heading", name="The first cases")).to_have_count(0)


async def test_only_what_was_previewed_is_stored(page, tenant):
    await match(page, tenant, RULED, *loans(6))
    await press(page, "Preview")
    await expect(page.get_by_text("would be graded against the rules")).to_be_visible()
    # As in a browser with no script, nothing notices this change.
    await page.get_by_label("Grade against").evaluate("picker => picker.value = 'recorded'")
    await press(page, "Store 6 cases")
    await expect(page.get_by_role("alert")).to_contain_text("changed since the preview")
    assert (await tenant.read("/v1/datasets"))["data"] == []
    await page.keyboard.press("Tab")
    await expect(page.get_by_role("button", name="Store 6 cases")).to_be_focused()
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("heading", name="loans, version 1")).to_be_visible()
    assert (await tenant.read("/v1/datasets/loans"))["key"] == "recorded"


async def test_any_other_value_leaves_the_valid_ones_alone(page, tenant):
    rows = [{"debt": "1,250.50", "decision": "deny"}, {"debt": "see file", "decision": "on hold"}]
    await match(page, tenant, TRIAGE, *rows)
    for name, value in {"Debt": "0", "Decision": "refer"}.items():
        await group(page, name).get_by_text("and defaults").click()
        await group(page, name).get_by_label("Any other value means").fill(value)
    await press(page, "Preview")
    first, second = (page.locator(".halves").nth(at) for at in range(2))
    await expect(first).to_contain_text("debt: 1250.5")
    await expect(first).to_contain_text("deny")
    await expect(second).to_contain_text("debt: 0")
    await expect(second).to_contain_text("refer")


async def test_a_guessed_code_is_marked_and_stays_cleared(page, tenant):
    codes = ["Approved", "Reference check pending", "Referred", "Denied"]
    await match(page, tenant, TRIAGE, *({"debt": 100, "decision": code} for code in codes))
    decision = group(page, "Decision")
    await expect(decision.get_by_label("Reference check pending means")).to_have_value("")
    await expect(decision.get_by_label("Referred means A guess")).to_have_value("refer")
    await expect(decision.get_by_label("Denied means A guess")).to_have_value("deny")

    await decision.get_by_label("Referred means").select_option("")
    await page.get_by_label("Skip cases with a bad row").check()
    await press(page, "Preview")
    await expect(page.get_by_role("button", name="Store 2 cases")).to_be_visible()
    await expect(decision.get_by_label("Referred means")).to_have_value("")


async def test_matches_outlast_a_change_of_task_or_column_and_back(page, tenant):
    other = await add_rulebook(tenant, LABELLED)
    await match(page, tenant, TRIAGE, {"owed": 5, "decision": "X", "note": "Y"}, {"decision": "Approved"})
    debt, decision = group(page, "Debt"), group(page, "Decision")
    await debt.get_by_label("Column").first.select_option("owed")
    await expect(debt).to_contain_text("Holds 5")
    await decision.get_by_label("X means").select_option("deny")

    await page.locator("select[name=task]").select_option(other)
    await expect(group(page, "Limit")).to_be_visible()
    await page.locator("select[name=task]").select_option("triage@1")
    await expect(debt.get_by_label("Column").first).to_have_value("owed")
    await expect(page.locator("[inert]")).to_have_count(0)
    await expect(decision.get_by_label("X means")).to_have_value("deny")
    await expect(decision.get_by_label("Approved means A guess")).to_have_value("approve")

    await decision.get_by_label("Column").first.select_option("note")
    await expect(decision).to_contain_text("Holds Y")
    await decision.get_by_label("Column").first.select_option("decision")
    await expect(decision.get_by_label("X means")).to_have_value("deny")


async def test_a_refusal_names_the_control_that_mends_it(page, tenant):
    await match(page, tenant, RULED, *({"income": cents, "decision": "deny"} for cents in (9e6, 8e6, 7e6)))
    await press(page, "Preview")
    await expect(page.get_by_role("alert")).to_contain_text("set “Multiply by” to 0.01 for cents")
    await expect(page.get_by_role("alert")).not_to_contain_text("mapping")
    await expect(page.get_by_role("alert")).not_to_contain_text("`")


async def test_a_row_of_totals_is_dropped_without_a_mapping_file(page, tenant):
    await choose(page, "stubs", await add_rulebook(tenant, STUBS), b"")
    rows = [row for row in DEDUCTIONS if row["case_id"] == STUB_CASES[0]["case_id"]]
    total = rows[0] | {"label": "Total", "amount": sum(float(row["amount"]) for row in rows)}
    files = {"stubs.csv": as_csv(STUB_CASES[0]), "rows.csv": as_csv(*rows, total)}
    await page.locator("input[name=file]").set_input_files(
        [{"name": name, "mimeType": "text/csv", "buffer": content} for name, content in files.items()]
    )
    await press(page, "Match columns first")
    await press(page, "Preview")
    await expect(page.get_by_role("alert")).to_contain_text("drop it under “A row of totals”")
    await page.get_by_label("A row of totals").select_option("drop")
    await press(page, "Preview")
    await expect(page.get_by_role("button", name="Store 1 case")).to_be_visible()
