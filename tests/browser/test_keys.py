import pytest
from playwright.async_api import expect

pytestmark = pytest.mark.browser


async def test_a_key_is_mended_in_place_made_once_and_shown_once(page):
    await page.goto("/ui/keys")
    await page.get_by_label("Name").fill("auditor")
    await page.get_by_label("Days until").fill("0")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_have_text("Enter 1 or more.")
    await expect(page.get_by_label("Days until")).to_be_focused()
    await page.get_by_label("Days until").fill("30")
    await page.get_by_role("button", name="Make the key").dblclick()
    secret = await page.locator(".secret").inner_text()

    await page.reload()
    assert secret not in await page.content()
    await expect(page.get_by_role("rowheader", name="auditor")).to_have_count(1)


async def test_the_last_admin_is_warned(page, tenant):
    questions = []

    async def decline(dialog):
        questions.append(dialog.message)
        await dialog.dismiss()

    page.on("dialog", decline)
    await page.goto("/ui/keys")
    await page.get_by_role("button", name="Revoke").click()
    await tenant.created("/v1/keys", name="deputy", role="admin")
    await page.reload()
    await page.get_by_role("button", name="Revoke").first.click()
    assert ["last admin key" in question for question in questions] == [True, False]
