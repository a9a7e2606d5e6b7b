import pytest
from playwright.async_api import expect

from tests.support.logs import RULEBOOK, month_of_loans
from tests.support.rulebooks import add_rulebook
from tests.support.uploads import as_csv

pytestmark = pytest.mark.browser


def press(page, name):
    return page.get_by_role("button", name=name).click()


async def send(page, *rows):
    file = {"name": "log.csv", "mimeType": "text/csv", "buffer": as_csv(*rows)}
    await page.locator("input[name=file]").set_input_files(file)
    await press(page, "Add the log")


async def test_an_analyst_adds_logs_rules_on_a_case_and_signs_a_memo(page, tenant):
    await add_rulebook(tenant, RULEBOOK)
    await page.goto("/ui/monitors")
    await page.locator("input[name=name]").fill("live")
    await page.locator("select[name=task]").select_option("loans@1")
    await send(page, *month_of_loans("2026-01", 6))
    columns = {
        "id.id": "Loan",
        "date.date": "Decided",
        "answered.decision": "Live",
        "answered.rate": "Live rate",
    }
    for name, column in (columns | {"recorded.decision": "QC"}).items():
        await page.locator(f"select[name='{name}.column']").select_option(column)
        await expect(page.locator(f"input[name='{name}.coded']")).to_have_value(column)
    await press(page, "Add the log")
    await expect(page.get_by_text("Read 300 cases: 300 new cases")).to_be_visible()
    await page.get_by_role("link", name="See its months").click()

    await page.get_by_role("link", name="Add a log").click()
    await send(page, *month_of_loans("2026-02", 33))
    await expect(page.get_by_text("This log raised an alarm for 2026-02.")).to_be_visible()
    await page.get_by_role("link", name="See its months").click()
    await expect(page.get_by_text("The error rate is 11.0% (33 of 300)")).to_be_visible()
    await expect(page.get_by_role("img", name="The error rate of each month")).to_be_visible()

    await page.get_by_role("link", name="Review them").click()
    await press(page, "Start")
    await expect(page.get_by_role("heading", name="Case L2032")).to_be_visible()
    await page.get_by_role("radio", name="deny").check()
    await page.get_by_label("Why").fill("A second lien.")
    await press(page, "Save and go on")
    await expect(page.get_by_role("heading", name="Case L2031")).to_be_visible()

    # Late checks come in a file of their own, whose columns have other names.
    await page.goto("/ui/monitors?name=live")
    await send(page, {"Loan": "L1200", "Audited": "deny"})
    await page.locator("select[name='recorded.decision.column']").select_option("Audited")
    await expect(page.locator("input[name='recorded.decision.coded']")).to_have_value("Audited")
    await press(page, "Add the log")
    await expect(page.get_by_text("0 new cases; 1 new check.")).to_be_visible()

    await page.set_viewport_size({"width": 375, "height": 800})
    await page.goto("/ui/monitors/live")
    await expect(page.get_by_text("The error rate is 10.7% (32 of 300)")).to_be_visible()
    assert await page.evaluate("document.documentElement.scrollWidth") <= 375
    page.on("dialog", lambda dialog: dialog.accept())
    await press(page, "Write the memo")
    await press(page, "Sign off")
    await expect(page.locator("#stored")).to_contain_text("In alarm: 2026-02")
    await expect(page.get_by_role("button", name="Sign off")).to_have_count(0)
