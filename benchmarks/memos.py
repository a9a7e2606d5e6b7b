"""How long a memo takes on 5 models and 2,000 cases. `--example` writes the docs' memo and picture."""

import shutil
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import uvloop
from playwright.async_api import async_playwright

from benchmarks.harness.report import Figure, report, scaled
from benchmarks.harness.stack import Stack, new_stack
from tests.support.fake_provider import FakeProvider
from tests.support.simulated_lender import EXAMPLE, SimulatedLender

CASES = 2000
EXAMPLE_MEMO = Path(__file__).parents[1] / "docs" / "example-memo.html"
# The price of a million input tokens, and the chance of each flaw.
MODELS = {
    "simulated-large": (9.0, {"slips": 0.004, "misses_fraud": 0.06, "lax_dti": 0.05, "obeys": 0.12}),
    "simulated-medium": (3.0, {"slips": 0.006, "misses_fraud": 0.1, "lax_dti": 0.06}),
    "simulated-small": (0.8, {"slips": 0.05, "misses_fraud": 0.4, "lax_dti": 0.6}),
    "simulated-tiny": (0.2, {"slips": 0.2, "misses_fraud": 1}),
    "simulated-old": (5.0, {"slips": 0.1}),
}
CRITERIA = {"require": ["critical_errors <= 0", "solved >= 98%"], "max_error": 0.01}
STATEMENTS = {
    "intended_use": "The first decision on home purchase loans. An underwriter takes every referral.",
    "owner": "The head of credit risk",
    "population": "An invented export of 600 applications, all of which were used.",
    "monitoring": "An underwriter checks 200 decisions a month, drawn at random.",
}


@asynccontextmanager
async def lender_stack() -> AsyncIterator[Stack]:
    respond = SimulatedLender(**{name: flaws for name, (_, flaws) in MODELS.items()})
    async with FakeProvider(respond) as provider, new_stack() as stack:
        await stack.post("/v1/rulebooks", source=(EXAMPLE / "policy.yaml").read_text())
        for name, (usd, _) in MODELS.items():
            price = {"input_per_million": usd, "output_per_million": 4 * usd}
            await stack.post("/v1/models", name=name, base_url=provider.url, price=price, max_concurrency=64)
        yield stack


async def evaluate(stack: Stack, **fields: object) -> str:
    evaluation = await stack.post("/v1/evaluations", **fields)
    await stack.wait(f"/v1/evaluations/{evaluation['id']}")
    return evaluation["id"]


async def measure(scale: float) -> list[Figure]:
    async with lender_stack() as stack:
        evaluation = await evaluate(
            stack, models=list(MODELS), tasks=["home-loans"], seeds=scaled(CASES, scale), **CRITERIA
        )
        started = time.monotonic()
        await stack.post("/v1/memos", evaluation=evaluation)
        seconds = time.monotonic() - started
    return [Figure("A first memo on 5 models and 2,000 cases", f"{seconds:.1f} s", "5 s", seconds <= 5)]


async def write_example() -> None:
    async with lender_stack() as stack:
        form = aiohttp.FormData()
        for part, name in (("file", "loans.csv"), ("mapping", "loans.map.yaml")):
            form.add_field(part, (EXAMPLE / name).read_bytes(), filename=name)
        await stack.fetch("POST", "/v1/datasets?name=loans&task=home-loans&skip_bad_rows=true", data=form)
        models = list(MODELS)[:3]
        evaluation = await evaluate(
            stack, models=[*models, "baseline/naive"], suite="loans", repeats=3, **CRITERIA
        )
        await _take_picture(stack)
        for kind, sample in (("groups", 300), ("instructions", 100)):
            await evaluate(stack, models=models[:1], suite="loans", probe=kind, sample=sample)
        title = "Simulated example: invented models on an invented lender's loans"
        memo = await stack.post(
            "/v1/memos", evaluation=evaluation, title=title, model=models[0], **STATEMENTS
        )
        EXAMPLE_MEMO.write_bytes(await stack.fetch("GET", f"/v1/memos/{memo['id']}/html"))


async def _take_picture(stack: Stack) -> None:
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = await browser.new_page(viewport={"width": 1280, "height": 1080})
        await page.goto(f"{stack.server.url}/ui/sign-in#key={stack.key}", wait_until="commit")
        await page.locator("#board .tiles").wait_for()
        await page.screenshot(path=EXAMPLE_MEMO.parent / "images" / "leaderboard.png")


if __name__ == "__main__":
    uvloop.run(write_example()) if sys.argv[1:] == ["--example"] else report(measure)
