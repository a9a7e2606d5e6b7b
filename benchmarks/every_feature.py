"""Times an analyst's whole path through the CLI, the API, the client and the dashboard.

It runs on a small data set and a large one, beside another tenant's episodes, and prints the slowest first.
"""

import argparse
import asyncio
import re
import shlex
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from html import unescape
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import httpx
import msgspec

from benchmarks.harness import lender
from benchmarks.harness.provider import fake_provider
from benchmarks.harness.stack import CASEBOARD, ENVIRONMENT, Stack, new_stack
from benchmarks.harness.workload import POLICY, lenders_task
from caseboard.cli.exits import Exit
from caseboard.client import Client
from tests.support.visitor import hidden_fields

SMALL = 50
COMMANDS = """
    rulebooks check policy.yaml
    rulebooks add policy.yaml
    datasets map loans.jsonl --task home-loans
    datasets upload loans.jsonl --task home-loans --name loans
    datasets show loans
    eval -m fake --suite loans --dry-run
    eval -m fake -m baseline/naive -m baseline/random --suite loans --max-cost 1000 --max-error 1%
    eval -m fake --suite loans --max-cost 1000 --reuse
    leaderboard --suite loans
    score answers.jsonl --suite loans --model supplied
    report fake
    report fake --automation
    recommend --suite loans
    compare fake baseline/random --suite loans
    history fake --suite loans
    gate --candidate fake --baseline baseline/naive --suite loans
    episodes -m fake --no-solved
    export episodes --suite loans -m fake -o episodes.jsonl
    export episodes --suite loans -m fake --inputs -o episodes.csv
    export episodes --suite loans -m fake --inputs -o episodes.xlsx
    memo --evaluation latest --output memo.html
    review loans -o review.xlsx
    regrade --suite loans
    probe -m baseline/naive --kind instructions --suite loans --sample 50
    findings
    tasks
    evaluations
    usage
    audit
    doctor
"""
LAST_COMMANDS = """
    rulebooks add stricter.yaml
    datasets upgrade loans --dry-run
    datasets upgrade loans
    datasets trail loans
    datasets erase loans 7 --yes
    datasets delete loans --yes
"""
_ANSWERS = (Exit.OK, Exit.WORSE, Exit.INCONCLUSIVE)
_SCOPE = {"evaluation", "suite", "task", "model", "grader_version"}
_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}|(?<=review/)\w+")


class Walk:
    def __init__(self, stack: Stack, folder: Path) -> None:
        self.seconds: dict[str, float] = {}
        self._stack, self._folder = stack, folder

    @contextmanager
    def timed(self, name: str) -> Iterator[None]:
        started = time.monotonic()
        yield
        self.seconds[name] = time.monotonic() - started

    async def run_commands(self, commands: str) -> None:
        variables = {"CASEBOARD_URL": self._stack.server.url, "CASEBOARD_API_KEY": self._stack.key}
        for command in map(str.strip, commands.strip().splitlines()):
            with self.timed(f"caseboard {command}"):
                process = await asyncio.create_subprocess_exec(
                    *(CASEBOARD, *shlex.split(command)),
                    cwd=self._folder,
                    env=ENVIRONMENT | variables,
                    stdout=asyncio.subprocess.DEVNULL,
                    stderr=asyncio.subprocess.PIPE,
                )
                _, errors = await process.communicate()
            if process.returncode not in _ANSWERS:
                raise RuntimeError(f"`caseboard {command}` failed: {errors.decode()}")

    def use_client(self) -> None:
        with Client(self._stack.server.url, api_key=self._stack.key) as client:
            with self.timed("client.episodes.list, every page of one model"):
                list(client.episodes.list(model="fake", suite="loans"))
            with self.timed("client.report"):
                client.report("baseline/random", suite="loans")
            with self.timed("client.compare"):
                client.compare("supplied", "baseline/random", suite="loans")

    def read_routes(self, evaluation_id: str) -> None:
        """Reads every route that takes no id but an evaluation's, and no name but the data set's."""
        query = {"model": "baseline/naive", "suite": "loans", "a": "fake", "b": "supplied"}
        headers = {"Authorization": f"Bearer {self._stack.key}"}
        with httpx.Client(base_url=self._stack.server.url, headers=headers, timeout=None) as api:
            for route, methods in api.get("/openapi.json").json()["paths"].items():
                path = route.replace("{evaluation_id}", evaluation_id).replace("{name}", "loans")
                if "get" in methods and "{" not in path and not path.endswith("/events"):
                    names = {each["name"] for each in methods["get"].get("parameters", ())}
                    with self.timed(f"GET {route}"):
                        response = api.get(path, params={name: query[name] for name in names & query.keys()})
                    # Some are an operator's, and some name another kind of thing.
                    if response.is_client_error:
                        del self.seconds[f"GET {route}"]
                    elif response.is_server_error:
                        response.raise_for_status()

    def browse(self, evaluation_id: str) -> None:
        """Follows the dashboard's links, and opens the first page of each kind."""
        with httpx.Client(base_url=self._stack.server.url, timeout=None, follow_redirects=True) as browser:
            [csrf] = hidden_fields(browser.get("/ui/sign-in"))["csrf"]
            browser.post("/ui/sign-in", data={"key": self._stack.key, "csrf": csrf}).raise_for_status()
            links = [f"/ui/evaluations/{evaluation_id}", "/ui/datasets/loans"]
            for link in links:
                address = urlsplit(link)
                names = dict(parse_qsl(address.query)).keys()
                asked = "" if "listed" in names else "&".join(sorted(names - _SCOPE))
                kind = f"{_ID.sub('ID', address.path)}?{asked}".rstrip("?")
                if kind not in self.seconds and not address.path.startswith("/ui/static"):
                    with self.timed(kind):
                        page = browser.get(link)
                    if page.is_server_error:
                        page.raise_for_status()
                    if "html" in page.headers["Content-Type"]:
                        links += map(unescape, re.findall(r'href="(/ui/[^"#]*)', page.text))


async def walk(stack: Stack, count: int) -> dict[str, float]:
    task, tenant = lenders_task(), await stack.as_new_tenant(f"lender-{count}")
    cases = [task.generate(seed) for seed in range(count)]
    with tempfile.TemporaryDirectory(prefix="caseboard-bench-") as name:
        folder, lines = Path(name), msgspec.json.Encoder().encode_lines
        (folder / "policy.yaml").write_text(POLICY.read_text())
        (folder / "stricter.yaml").write_text(POLICY.read_text().replace("score < 640", "score < 650"))
        (folder / "loans.jsonl").write_bytes(
            lines({"case_id": str(number)} | case["case"] for number, case in enumerate(cases))
        )
        (folder / "answers.jsonl").write_bytes(
            lines({"case_id": str(number), "reply": '{"decision": "deny"}'} for number in range(count))
        )
        async with fake_provider(replies_file=lender.write_replies(folder, cases)) as provider:
            await tenant.add_model("fake", provider)
            path = Walk(tenant, folder)
            await path.run_commands(COMMANDS)
            first = (await tenant.get("/v1/evaluations"))["data"][-1]["id"]
            await asyncio.to_thread(path.use_client)
            await asyncio.to_thread(path.read_routes, first)
            await asyncio.to_thread(path.browse, first)
            await path.run_commands(LAST_COMMANDS)
    return path.seconds


async def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.every_feature", description=__doc__)
    parser.add_argument("--cases", type=int, default=50_000, help="in the large data set")
    parser.add_argument("--neighbours", type=int, default=100_000, help="another tenant's episodes")
    options = parser.parse_args()
    async with new_stack() as stack:
        await stack.wait(await stack.submit("baseline/naive", seeds=options.neighbours, task="task_1_easy"))
        small, large = await walk(stack, SMALL), await walk(stack, options.cases)
    print(f"| Step | {SMALL} cases | {options.cases:,} cases |\n|---|---|---|")
    for name in sorted(large, key=large.__getitem__, reverse=True):
        print(f"| `{name}` | {f'{small[name]:.2f} s' if name in small else ''} | {large[name]:.2f} s |")


if __name__ == "__main__":
    asyncio.run(main())
