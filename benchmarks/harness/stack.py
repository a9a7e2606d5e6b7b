"""`caseboard up` on a new home, with its default settings, used over HTTP as anyone would use it."""

import asyncio
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import aiohttp
import asyncpg
import msgspec
import psutil

from benchmarks.harness.provider import Provider
from benchmarks.harness.workload import CONCURRENCY, MAX_TOKENS, TASK
from caseboard.local.home import ServerInfo, running_server
from caseboard.local.workers import WorkerCount, count_workers

CASEBOARD = Path(sys.executable).with_name("caseboard")
# Default settings, and compiled code as in any installation.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("CASEBOARD_", "PYTHONDONTWRITEBYTECODE"))
}


@dataclass(frozen=True)
class Stack:
    home: Path
    server: ServerInfo
    session: aiohttp.ClientSession
    key: str

    async def fetch(self, method: str, path: str, **options: Any) -> bytes:
        headers = {"Authorization": f"Bearer {self.key}"}
        async with self.session.request(method, path, headers=headers, **options) as response:
            body = await response.read()
        if not response.ok:
            raise RuntimeError(f"{method} {path} answered {response.status}: {body[:500]!r}")
        return body

    async def get(self, path: str, **query: Any) -> Any:
        return msgspec.json.decode(await self.fetch("GET", path, params=query))

    async def post(self, path: str, /, **body: Any) -> Any:
        return msgspec.json.decode(await self.fetch("POST", path, json=body))

    async def as_new_tenant(self, name: str) -> Self:
        tenant = await replace(self, key=self.server.operator_key).post("/v1/tenants", name=name)
        return replace(self, key=tenant["api_key"])

    async def add_model(
        self, name: str, provider: Provider, concurrency: int = CONCURRENCY, **more: Any
    ) -> None:
        """With a price, so that spend is reserved and settled as for a paid model."""
        await self.post(
            "/v1/models",
            name=name,
            base_url=provider.url,
            max_concurrency=concurrency,
            params={"max_tokens": MAX_TOKENS},
            price={"input_per_million": 1, "output_per_million": 4},
            **more,
        )

    async def submit(self, *models: str, seeds: int | list[int], task: str = TASK.id) -> str:
        """Returns the evaluation's path."""
        evaluation = await self.post("/v1/evaluations", models=models, tasks=[task], seeds=seeds)
        return f"/v1/evaluations/{evaluation['id']}"

    async def wait(self, evaluation: str, poll_seconds: float = 0.1) -> None:
        while (state := await self.get(evaluation))["status"] in ("queued", "running"):
            await asyncio.sleep(poll_seconds)
        if state["status"] != "completed":
            raise RuntimeError(f"The evaluation is {state['status']}: {state['status_reason']}")

    async def warm_up(self) -> None:
        """The first evaluation pays for imports and connections."""
        await self.fetch("GET", f"{await self.submit('baseline/naive', seeds=10)}/leaderboard")
        await self.wait(await self.submit("baseline/rules", seeds=10))

    @asynccontextmanager
    async def database(self) -> AsyncIterator[asyncpg.Connection]:
        sockets = (self.home / "postgres" / "postmaster.pid").read_text().splitlines()[4]
        connection = await asyncpg.connect(host=sockets, port=5432, user="caseboard", database="caseboard")
        try:
            yield connection
        finally:
            await connection.close()

    def processes(self) -> dict[str, psutil.Process]:
        """By the name of the part: postgres, redis, api, worker-1..."""
        files = [file for file in self.home.glob("run/*.pid") if file.stem != "migrations"]
        return {file.stem: psutil.Process(int(file.read_text().split()[0])) for file in files}

    def cpu_seconds(self) -> Counter[str]:
        """So far, for each part with its child processes, living or ended."""
        seconds: Counter[str] = Counter()
        for name, process in self.processes().items():
            for member in (process, *process.children()):
                with suppress(psutil.NoSuchProcess):
                    seconds[name] += sum(member.cpu_times()[:4])
        return seconds


@asynccontextmanager
async def stack_on(home: Path, workers: WorkerCount = "auto", **settings: object) -> AsyncIterator[Stack]:
    launcher = await asyncio.create_subprocess_exec(
        *(CASEBOARD, "up", "--home", home, "--port", "0", "--workers", str(workers)),
        env=ENVIRONMENT | {f"CASEBOARD_{name.upper()}": str(value) for name, value in settings.items()},
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        while not ((server := running_server(home)) and _ready_workers(home) >= count_workers(workers)):
            if launcher.returncode is not None:
                raise RuntimeError(f"`caseboard up` failed: {(await launcher.stderr.read()).decode()}")
            await asyncio.sleep(0.02)
        async with aiohttp.ClientSession(server.url, connector=aiohttp.TCPConnector(limit=0)) as session:
            yield Stack(home, server, session, server.api_key)
    finally:
        with suppress(ProcessLookupError):
            launcher.terminate()
        await launcher.communicate()


@asynccontextmanager
async def new_home() -> AsyncIterator[Path]:
    with tempfile.TemporaryDirectory(prefix="caseboard-bench-") as folder:
        # Under root, Postgres runs as another user.
        Path(folder).chmod(0o711)
        yield Path(folder) / "home"


@asynccontextmanager
async def new_stack(workers: WorkerCount = "auto", **settings: object) -> AsyncIterator[Stack]:
    async with new_home() as home, stack_on(home, workers, drain_seconds=0, **settings) as stack:
        await stack.warm_up()
        yield stack


async def timed_evaluation(stack: Stack, model: str, episodes: int) -> tuple[str, float]:
    """Its path, and the seconds from submission to `completed`."""
    started = time.monotonic()
    evaluation = await stack.submit(model, seeds=episodes)
    await stack.wait(evaluation)
    return evaluation, time.monotonic() - started


def _ready_workers(home: Path) -> int:
    return sum("worker ready" in log.read_text() for log in home.glob("logs/worker-*.log"))
