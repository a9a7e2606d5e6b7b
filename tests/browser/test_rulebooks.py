import pytest
from playwright.async_api import expect

from tests.support.rulebooks import MORTGAGE

pytestmark = pytest.mark.browser


async def test_from_a_template_through_a_slip_to_a_second_version(page):
    await page.get_by_role("link", name="Rulebooks").click()
    await page.get_by_role("link", name="A lending policy").click()
    editor = page.get_by_label("The rulebook", exact=True)
    await expect(editor).to_have_value(MORTGAGE)

    slipped = MORTGAGE.replace("when: dti >", "when: dit >")
    before = slipped[: slipped.index("      - {id: high_dti")]
    await editor.fill(slipped)
    await page.get_by_role("button", name="Check").click()
    await expect(page.locator("#outcome")).to_contain_text("Unknown name 'dit'. Did you mean 'dti'?")
    await expect(page.locator("#line-numbers mark")).to_have_text(str(before.count("\n") + 1))
    await expect(editor).to_have_value(slipped)
    await expect(editor).to_have_js_property("selectionStart", len(before))

    await editor.fill(MORTGAGE)
    await page.get_by_role("button", name="Check").click()
    await expect(page.locator("#outcome")).to_contain_text("annual_income: ")
    await expect(page.locator("#outcome")).to_contain_text("if credit_score < 640, then deny")
    await page.get_by_role("button", name="Add").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("Conforming purchase loans, version 1")

    await page.get_by_role("link", name="Edit into a new version").click()
    await editor.fill(MORTGAGE.replace("credit_score < 640", "credit_score < 660"))
    await page.get_by_role("button", name="Add").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("Conforming purchase loans, version 2")
    await expect(page.get_by_text("if credit_score < 660, then deny")).to_be_visible()
