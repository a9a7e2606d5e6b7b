import asyncio

import pytest
from playwright.async_api import expect

from tests.support.uploads import CLAIM_LINE, as_csv, as_zip, picture
from tests.support.visitor import MARKUP

pytestmark = pytest.mark.browser


async def test_from_a_new_model_to_a_failed_episode_whose_reply_stays_text(page, provider):
    dialogs = []
    page.on("dialog", lambda dialog: dialogs.append(dialog.message))
    replies = asyncio.Semaphore(2)  # The check makes two calls.

    async def respond(request):
        await replies.acquire()
        return MARKUP

    provider.respond = respond
    await page.get_by_role("link", name="Set up an evaluation").click()
    await page.get_by_role("link", name="Add a model").click()
    for name, value in {
        "model": "prankster",
        "base_url": provider.url,
        "max_tokens": "100",
        "input_per_million": "1",
        "output_per_million": "2",
    }.items():
        await page.locator(f"input[name={name}]").fill(value)
    await page.get_by_role("button", name="Add and check").click()
    await expect(page.get_by_text("It works", exact=True)).to_be_visible()
    await page.get_by_role("link", name="Evaluate it").click()

    await page.get_by_label("Choose tasks and seeds").check()
    await page.get_by_label("Single applicant").check()
    await page.get_by_role("textbox", name="Seeds").fill("4")
    await page.get_by_label("Cost cap").fill("5")
    await page.wait_for_url("**max_cost_usd=5*")
    await expect(page.locator("#estimate")).to_contain_text("Episodes4")
    await page.get_by_role("button", name="Start the evaluation").click()

    await expect(page.get_by_role("heading", level=1)).to_contain_text("Running")
    await expect(page.get_by_text("0 of 4 episodes")).to_be_visible()
    replies.release()
    await expect(page.get_by_text("1 of 4 episodes")).to_be_visible()
    await expect(page.locator("#time-left")).to_contain_text("About")
    await expect(page.get_by_text("of a cap of $5.00")).to_be_visible()
    for _ in range(3):
        replies.release()
    await expect(page.get_by_role("heading", level=1)).to_contain_text("Completed")

    await page.get_by_role("link", name="See episodes").click()
    await page.get_by_label("Result").select_option("Not solved")
    await page.get_by_role("button", name="Filter").click()
    await page.get_by_role("link", name="Single applicant, seed 2").click()
    await expect(page.locator(".reply")).to_have_text(MARKUP)
    await expect(page.locator("main script, main img")).to_have_count(0)
    assert dialogs == []


async def test_a_strangers_link_does_not_switch_tenant_unasked(page, shared, tenant):
    other = await shared.tenant()
    await page.goto(f"/ui/sign-in#key={other.key}")
    await expect(page.get_by_text(f"You are signed in to {tenant.name}")).to_be_visible()
    assert other.key not in page.url
    await page.get_by_role("button", name="Sign in").click()
    await expect(page.get_by_role("banner")).to_contain_text(other.name)


async def test_cancelling_asks_first_and_works_by_keyboard(page, tenant):
    await tenant.created("/v1/models", name="outsider", provider="external")
    evaluation_id = await tenant.submit("outsider")
    await tenant.wait(evaluation_id, lambda state: state["status"] == "running")
    await page.goto(f"/ui/evaluations/{evaluation_id}")
    page.once("dialog", lambda dialog: dialog.dismiss())
    await page.get_by_role("button", name="Cancel").press("Enter")
    assert (await tenant.evaluation(evaluation_id))["status"] == "running"
    page.once("dialog", lambda dialog: dialog.accept())
    await page.get_by_role("button", name="Cancel").press("Enter")
    await expect(page.get_by_role("heading", level=1)).to_contain_text("Cancelled")


async def test_no_page_is_wider_than_a_phone(page, tenant, provider):
    name = "an-organisation/a-model-with-a-long-name-70b-instruct-2026-01-31"
    await tenant.add_model(provider, name, price={"input_per_million": 1, "output_per_million": 2})
    tasks = ["task_2_medium", "claim_investigation"]
    evaluation = await tenant.evaluate(name, "baseline/naive", tasks=tasks, seeds=2)
    episodes = await tenant.episodes(model="baseline/naive")
    await page.set_viewport_size({"width": 360, "height": 700})
    for path in [
        *("/ui", "/ui/evaluations", "/ui/episodes", "/ui/models/new", "/ui/settings", "/ui/datasets"),
        *("/ui/keys", "/ui/public", "/docs", f"/ui/evaluations/{evaluation['id']}"),
        f"/ui/evaluations/new?models={name}",
        f"/ui/report?model=baseline/naive&evaluation={evaluation['id']}",
        f"/ui/compare?a={name}&b=baseline/naive&evaluation={evaluation['id']}",
        *(f"/ui/play?task={task}" for task in tasks),
        *(f"/ui/episodes/{episode['id']}" for episode in episodes),
    ]:
        await page.goto(path)
        assert await page.evaluate("document.documentElement.scrollWidth") == 360, path
    await expect(page.get_by_label("Main").get_by_role("link", name="Settings")).to_be_in_viewport(ratio=1)


async def test_an_uploaded_claim_is_shown_with_its_photo(page, tenant):
    content = as_zip({"claims.csv": as_csv(CLAIM_LINE | {"photos": "roof.jpg"}), "roof.jpg": picture()})
    await page.goto("/ui/datasets")
    await page.locator("input[name=name]").fill("claims")
    await page.get_by_label("Task").select_option("claim_settlement")
    await page.get_by_label("File").set_input_files(
        {"name": "c.zip", "mimeType": "application/zip", "buffer": content}
    )
    await page.get_by_role("button", name="Upload").click()
    await expect(page.get_by_role("heading", name="claims, version 1")).to_be_visible()
    await tenant.evaluate("baseline/rules", suite="claims")
    await page.goto(f"/ui/episodes/{(await tenant.episodes())[0]['id']}")
    photo = page.get_by_role("region", name="Pages").get_by_role("img")
    await photo.scroll_into_view_if_needed()
    await expect(photo).to_have_js_property("naturalWidth", 40)
