import pytest
from playwright.async_api import expect

from caseboard.client import AsyncClient
from tests.support.shop import CLAIMS, Shop, right, wrong, wrong_on
from tests.support.uploads import as_csv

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


async def test_from_an_evaluation_to_a_memo_that_a_person_signs(page, tenant, provider):
    shop = Shop(tenant, provider)
    await shop.load(30)
    await shop.add("fake", wrong_on([]), 0)
    await page.goto(f"/ui/evaluations/{await shop.run('fake')}")
    await page.get_by_role("link", name="Recommend a set-up").click()
    await page.get_by_role("link", name="Write a memo").click()
    await page.get_by_label("Owner").fill("Credit risk")
    await page.reload()
    await expect(page.get_by_label("Owner")).to_have_value("Credit risk")
    await page.get_by_role("button", name="Write the memo").click()
    page.on("dialog", lambda dialog: dialog.accept())
    await page.get_by_label("Your name").fill("Ada Byron")
    await page.keyboard.press("Enter")
    await expect(page.locator("#stored")).to_contain_text("Ada Byron (entered by key ")


async def test_a_typed_model_outlasts_a_reload_without_its_secrets(page):
    await page.goto("/ui/models/new")
    await page.locator("input[name=model]").fill("clerk")
    await page.locator("input[name=api_key]").fill("sk-secret")
    await page.reload()
    await expect(page.locator("input[name=model]")).to_have_value("clerk")
    assert "sk-secret" not in await page.evaluate("JSON.stringify(sessionStorage)")


async def test_results_say_that_their_key_or_their_served_model_has_since_changed(page, tenant, provider):
    shop = Shop(tenant, provider)
    await shop.load(30)
    await shop.add("fake", wrong_on([0]), 0)
    evaluation = await shop.run("fake")
    await page.goto("/ui/leaderboard?suite=claims@1")
    shop.served["fake"] = "newer"
    await shop.run("fake", sample=2)
    await page.goto("/ui/history?model=fake&suite=claims@1")
    await expect(page.locator("main")).to_contain_text("has since served another model: newer")

    async with AsyncClient(tenant.url, tenant.key) as client:
        await client.reviews.apply(
            "claims", as_csv({"case_id": "C0", "field": "decision", "ruling": "pay", "reason": "Waived"})
        )
    for path in (
        f"evaluations/{evaluation}",
        "report?model=fake&suite=claims@1",
        "leaderboard?suite=claims@1",
    ):
        await page.goto(f"/ui/{path}")
        await expect(page.locator("main")).to_contain_text("has since been corrected, in version 2")
