import shutil

import pytest
from playwright.async_api import async_playwright, expect

from tests.support.tenant import PATIENCE_SECONDS


@pytest.fixture(scope="session")
async def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert path, "These tests need Chromium on PATH (Debian: apt install chromium)."
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path)
        yield browser
        await browser.close()


@pytest.fixture
async def page(chromium, shared, tenant):
    """Signed in by link. It must end with no console error, no outside request and no key in a URL."""
    context = await chromium.new_context(base_url=shared.url)
    context.set_default_timeout(PATIENCE_SECONDS * 1000)
    page = await context.new_page()
    faults, urls = [], []
    navigations = set()

    def note_error(message):
        # A form that is sent back with its error has a 4xx status, which Chromium logs.
        refused = "status of 4" in message.text and message.location["url"].partition("#")[0] in navigations
        if message.type == "error" and not refused:
            faults.append(message.text)

    page.on("console", note_error)
    page.on("request", lambda request: request.is_navigation_request() and navigations.add(request.url))
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("request", lambda request: urls.append(request.url))
    await page.goto(f"/ui/sign-in#key={tenant.key}", wait_until="commit")
    await expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    yield page
    await context.close()
    assert faults == []
    assert [url for url in urls if not url.startswith(f"{shared.url}/") or tenant.key in url] == []
