"""The only code that exists twice: waiting for the network, by blocking or by suspending.

All else is written once, as coroutines. On the blocking wire they never suspend, so the synchronous
client runs them to their end without an event loop, also inside a notebook's.
"""

import asyncio
import time
from collections.abc import AsyncGenerator
from typing import Any

import httpx


class Blocking:
    def __init__(self, **options: Any) -> None:
        self.http = httpx.Client(**options)

    async def send(self, request: httpx.Request, *, stream: bool) -> httpx.Response:
        response = self.http.send(request, stream=stream)
        if not response.is_success:
            response.read()
        return response

    async def chunks(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        try:
            for chunk in response.iter_bytes():
                yield chunk
        finally:
            response.close()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class Suspending:
    def __init__(self, **options: Any) -> None:
        self.http = httpx.AsyncClient(**options)

    async def send(self, request: httpx.Request, *, stream: bool) -> httpx.Response:
        response = await self.http.send(request, stream=stream)
        if not response.is_success:
            await response.aread()
        return response

    async def chunks(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        try:
            async for chunk in response.aiter_bytes():
                yield chunk
        finally:
            await response.aclose()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
