"""The fake provider, in a process of its own."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp
import msgspec

from benchmarks.harness import provider_server
from benchmarks.harness.provider_server import Log


@dataclass(frozen=True)
class Provider:
    url: str

    async def log(self) -> Log:
        async with aiohttp.request("GET", self.url) as response:
            return msgspec.json.decode(await response.read(), type=Log)

    async def first_call(self) -> float:
        """Waits for it, and returns when it arrived."""
        async with asyncio.timeout(120):
            while not (accepted := (await self.log()).accepted):
                await asyncio.sleep(0.05)
        return accepted[0]


@asynccontextmanager
async def fake_provider(**behaviour: float | str | None) -> AsyncIterator[Provider]:
    """Takes the fields of `provider_server.Behaviour`. With none, it answers at once."""
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", provider_server.__name__, json.dumps(behaviour), stdout=asyncio.subprocess.PIPE
    )
    try:
        yield Provider(f"http://127.0.0.1:{int(await process.stdout.readline())}/v1")
    finally:
        process.kill()
        await process.wait()
