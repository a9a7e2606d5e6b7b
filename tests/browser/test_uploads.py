import pytest
from playwright.async_api import expect

from tests.support.exports import SCREEN, loans, screened
from tests.support.pay_stubs import DEDUCTIONS, STUB_CASES, STUBS
from tests.support.uploads import CLAIM_LINE, as_csv, as_xlsx

pytestmark = pytest.mark.browser


async def choose(page, name, task, content):
    await page.goto("/ui/datasets")
    await page.locator("input[name=name]").fill(name)
    await page.locator("select[name=task]").select_option(task)
    await page.locator("input[name=file]").set_input_files(
        {"name": "a", "mimeType": "text/csv", "buffer": content}
    )


def press(page, name):
    return page.get_by_role("button", name=name).click()


async def test_an_export_is_matched_previewed_stored_and_evaluated(page, tenant):
    await tenant.created("/v1/rulebooks", source=SCREEN)
    rows = loans(60)
    await choose(page, "loans", "ratio-screen@1", as_csv(*rows))
    await press(page, "Upload")
    income, dti, occupancy, decision = (
        page.get_by_role("group", name=name, exact=True)
        for name in ("Annual income", "DTI percent", "Occupancy", "Decision")
    )
    await expect(income).to_contain_text("A guess: check it")
    await expect(income.get_by_label("Column").first).to_have_value("income")
    await income.get_by_text("Units, codes and defaults").click()
    await income.get_by_label("Multiply by").fill("1000")
    for band, percent in {"<20%": 15, "20%-<30%": 25, "30%-<36%": 33, "50%-60%": 55, ">60%": 65}.items():
        await dti.get_by_label(f": {band} means").fill(str(percent))
    await page.get_by_label("Other words for").fill("Exempt")
    for code, meaning in {"1": "primary", "2": "second_home"}.items():
        await occupancy.get_by_label(f": {code} means").select_option(meaning)
    for code, meaning in {"1": "approve", "0": "deny"}.items():
        await decision.get_by_label(f": {code} means").select_option(meaning)
    await page.get_by_role("group", name="New group").get_by_label("Column").select_option("applicant_age")
    await expect(page.get_by_role("group", name="Applicant age")).to_contain_text("Holds")

    # One code was forgotten. All else that was typed is still there to mend it.
    await press(page, "Preview")
    await expect(page.get_by_role("alert")).to_contain_text("'3' is not one of primary")
    await occupancy.get_by_label(": 3 means").select_option("investment")
    await press(page, "Preview")
    await expect(page.get_by_role("heading", name="The first cases")).to_be_visible()
    await expect(page.get_by_role("heading", name="Where your records differ")).to_be_visible()
    assert (await tenant.read("/v1/datasets"))["data"] == []
    await page.set_viewport_size({"width": 360, "height": 700})
    assert await page.evaluate("document.documentElement.scrollWidth") == 360

    await press(page, "Store 60 cases")
    await expect(page.get_by_role("heading", name="loans, version 1")).to_be_visible()
    dataset = await tenant.read("/v1/datasets/loans")
    differing = sum(screened(row) != ("approve" if row["approved"] else "deny") for row in rows)
    assert (dataset["differing_count"], dataset["groups"]) == (differing, ["applicant_age"])
    assert "times: 1000" in dataset["mapping"]
    await page.get_by_role("link", name="Evaluate on it").click()
    await page.get_by_label("baseline/rules").check()
    await page.get_by_role("button", name="Start").click()
    await expect(page.get_by_role("heading", name="Results", exact=True)).to_be_visible()

    await choose(page, "loans", "ratio-screen@1", as_csv(*loans(61)))
    await press(page, "Upload")
    await expect(page.get_by_role("heading", name="loans, version 2")).to_be_visible()


async def test_a_bad_name_is_refused_before_the_file_is_sent_and_a_wrong_task_is_named(page):
    await choose(page, "standard", "task_1_easy", as_xlsx(CLAIM_LINE))
    await page.evaluate("""() => {
        const send = fetch;
        window.filesSent = 0;
        window.fetch = (url, sent) => { filesSent += sent.body.has("file"); return send(url, sent); };
    }""")
    await press(page, "Upload")
    await expect(page.get_by_role("alert")).to_contain_text("reserved")
    assert await page.evaluate("filesSent") == 0

    await page.locator("input[name=name]").fill("claims")
    await press(page, "Upload")
    await expect(page.get_by_role("alert")).to_contain_text("fits the task claim_settlement")
    await page.locator("select[name=task]").select_option("claim_settlement")
    await expect(page.get_by_role("group", name="Peril")).to_be_visible()
    await press(page, "Preview")
    await press(page, "Store 1 case")
    await expect(page.get_by_role("heading", name="claims, version 1")).to_be_visible()


async def test_a_table_in_a_second_file_is_matched_and_stored(page, tenant):
    await tenant.created("/v1/rulebooks", source=STUBS)
    cases = [STUB_CASES[0] | {"age": 30}, STUB_CASES[1] | {"employee": "", "age": 50}]
    rows = [{"Case ID": row["case_id"], "Text": row["label"], "Amt": row["amount"]} for row in DEDUCTIONS]
    await choose(page, "stubs", "stubs@1", b"")
    files = {"stubs.csv": as_csv(*cases), "rows.csv": as_csv(*rows)}
    await page.locator("input[name=file]").set_input_files(
        [{"name": name, "mimeType": "text/csv", "buffer": content} for name, content in files.items()]
    )
    await press(page, "Upload")

    def group(name):
        return page.get_by_role("group", name=name, exact=True)

    await expect(group("Deductions").get_by_label("Each row names its case in")).to_have_value("Case ID")
    await group("Deductions").get_by_label("Rows are in").select_option("")
    await expect(group("Deductions: Amount")).to_have_count(0)
    await group("Deductions").get_by_label("Rows are in").select_option(label="rows.csv")
    await expect(group("Deductions: Amount").get_by_label("Column").first).to_have_value("Amt")
    await group("Deductions: Label").get_by_label("Column").first.select_option("Text")
    await expect(group("Deductions: Label")).to_contain_text("Holds")
    await group("New group").get_by_label("Column").select_option("age")
    await group("Age").get_by_text("Codes and defaults").click()
    await group("Age").get_by_label("Bands").fill("40, 62")
    await press(page, "Preview")
    await expect(page.get_by_role("alert")).to_contain_text("employee is blank")
    await group("Employee").get_by_text("Codes and defaults").click()
    await group("Employee").get_by_label("Nobody keyed in the blanks").check()
    await press(page, "Preview")
    await expect(page.get_by_text("Label: Refund · Amount: -$20").first).to_be_visible()
    await expect(page.get_by_text("40 to under 62")).to_be_visible()
    await press(page, "Store 2 cases")
    await expect(page.get_by_role("heading", name="stubs, version 1")).to_be_visible()
    assert "file: rows.csv" in (await tenant.read("/v1/datasets/stubs"))["mapping"]
