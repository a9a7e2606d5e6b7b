import pytest
from playwright.async_api import expect

from tests.support.shop import CLAIMS, Shop, right, wrong

pytestmark = pytest.mark.browser


async def test_the_board_leads_to_a_recommendation_that_follows_the_bound(page, tenant, provider):
    def small(number, asked):
        return (wrong if number < 30 else right)(number) | {"confidence": 0.6 if 1 < number < 40 else 0.97}

    shop = Shop(tenant, provider)
    await shop.load(600, CLAIMS + "confidence: true")
    await shop.add("small", small, 0.0012)
    await shop.add("large", lambda number, asked: right(number) | {"confidence": 0.99}, 0.024)
    await shop.run("small", "large")
    await page.goto("/ui")
    await expect(page.locator("#board .card").first).to_contain_text("1%, with 95% confidence: large alone.")
    await page.get_by_role("link", name="See every set-up").click()
    await expect(page.locator("main")).to_contain_text("more cases would prove a cheaper one")

    await page.get_by_label("Error bound, in percent").fill("2")
    await page.keyboard.press("Enter")
    await expect(page.locator("main")).to_contain_text("95% confidence: small if 80% sure, else large.")
    await expect(page.locator("ol")).to_contain_text("Otherwise ask large")
    await expect(page.locator("svg.plot:visible circle")).to_have_count(15)

    await page.get_by_label("A person's cost for a case").fill("-3")
    await page.keyboard.press("Enter")
    await expect(page.locator("main")).to_contain_text("must be from $0")
    await expect(page.get_by_label("Error bound, in percent")).to_have_value("2")
