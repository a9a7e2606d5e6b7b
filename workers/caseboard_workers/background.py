"""A worker's work, which may outlast the job that found it."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Collection, Hashable
from contextlib import nullcontext
from functools import partial
from typing import Any, Self, TypeVar
from uuid import UUID

import structlog

from caseboard.concurrency.coalescer import Coalescer
from caseboard.concurrency.limiter import FairLimiter
from caseboard.store.database import DatabaseUnavailable

Result = TypeVar("Result")

CANCEL_AGAIN_SECONDS = 1
AT_ONCE_EACH = 3
"""How much work of one kind runs at once for one tenant."""

log = structlog.get_logger()


class Work:
    """A function with its arguments. It waits `behind` that tenant's other work of its kind only."""

    def __init__(
        self, function: Callable[..., Awaitable[Any]], *args: Hashable, behind: UUID | None = None
    ) -> None:
        self.function, self.args, self.behind = function, args, behind


async def attempt(name: str, work: Awaitable[Result]) -> Result | None:
    """Gives None if it fails. What fails is still due in Postgres, and the sweep will find it."""
    try:
        return await work
    except DatabaseUnavailable:
        log.debug("Postgres is not answering", work=name)
    except Exception:
        log.exception("work failed", work=name)
    return None


async def cancel_all(tasks: Collection[asyncio.Task[None]]) -> None:
    """Again and again: the Redis and Postgres clients use `asyncio.wait_for`, which can swallow a cancel."""
    while alive := [task for task in tasks if not task.done()]:
        for task in alive:
            task.cancel()
        await asyncio.wait(alive, timeout=CANCEL_AGAIN_SECONDS)


class Background:
    """It holds each piece of work once, so it is bounded by the work and not by how often it is asked for."""

    def __init__(self) -> None:
        self._runs = Coalescer(overtakes=False)
        self._limiter = FairLimiter(sys.maxsize, AT_ONCE_EACH)

    def start(self, work: Work) -> asyncio.Task[Any]:
        """However often the same work is asked for while it runs, it runs once more."""
        function, args = work.function, work.args
        place = partial(self._limiter.take, (function, work.behind)) if work.behind else nullcontext
        return self._runs.start((function, args), lambda: attempt(function.__name__, function(*args)), place)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await cancel_all(self._runs.tasks)
