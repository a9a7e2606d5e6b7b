"""Runs a task's code, and other heavy work, without stalling the event loop. Call it in no transaction."""

import asyncio
import math
import sys
import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import TypeAlias, TypeVar, TypeVarTuple
from uuid import UUID

from caseboard.concurrency.limiter import FairLimiter

Item = TypeVar("Item")
Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")
Steps: TypeAlias = Generator[None, None, Result]
"""Long work that yields wherever it can be set aside, and returns its result."""

SLICE_SECONDS = 0.25
_THREADS = 64
"""More than one tenant can keep busy within its shares."""
_SLICES_AT_ONCE = 16
_SWITCH_SECONDS = 0.0005
_MOMENT_SECONDS = 0.002
_OVERRUN_SECONDS = 0.006
_REST_AFTER_OVERRUN = 20
"""A tenant whose work overran stays off the event loop for this many times as long."""

_pool = ThreadPoolExecutor(_THREADS, "heavy-work")
_slices = FairLimiter(_SLICES_AT_ONCE, each=1)
_busy_since: dict[int, float] = {}
_moments = FairLimiter(sys.maxsize, each=1)
_off_the_loop_until: dict[UUID, float] = {}


async def in_thread(function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """Runs the function in a thread.

    A thread cannot be stopped, so a cancelled caller waits for it, and keeps its place in any limiter.
    """
    context = copy_context()
    running = asyncio.get_running_loop().run_in_executor(_pool, lambda: context.run(function, *arguments))
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        with suppress(Exception):
            await running
        raise


async def run_slice(
    tenant_id: UUID, function: Callable[[Item], Result], items: Sequence[Item], *, grading: bool = False
) -> list[Result | Exception]:
    """Applies the function to as many of the first items as fit in a slice of time, which is at least one.

    It gives what each returns or raises. A tenant has one thread for `grading` and one for the rest, so a
    slow task delays only its own tenant, and a slow grader holds up no call.
    """
    async with _slices.take((tenant_id, grading)):
        return await in_thread(_apply, function, items, SLICE_SECONDS)


async def run_on_loop(
    tenant_id: UUID, function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result | Exception]:
    """Like `run_slice`, for work that is known to be light, which a thread would slow down by a sixth.

    A tenant gets one moment in each turn of the event loop. If its work proves heavy after all, this stops
    early, and for a while does nothing at all. The caller then has the rest done in a thread.
    """
    results: list[Result | Exception] = []
    deadline = time.monotonic() + SLICE_SECONDS
    while len(results) < len(items) and time.monotonic() < deadline:
        async with _moments.take(tenant_id):
            if _off_the_loop_until.get(tenant_id, 0) > time.monotonic():
                break
            _off_the_loop_until.pop(tenant_id, None)
            began = time.thread_time()
            results += _apply(function, items[len(results) :], _MOMENT_SECONDS)
            if (spent := time.thread_time() - began) > _OVERRUN_SECONDS:
                _off_the_loop_until[tenant_id] = time.monotonic() + _REST_AFTER_OVERRUN * spent
            await asyncio.sleep(0)
    return results


def take_steps(steps: Steps[Result], seconds: float) -> list[Result]:
    """Takes steps for about that long, and at least one. The list holds the result once the work is done."""
    ends_at = time.monotonic() + seconds
    try:
        next(steps)
        while time.monotonic() < ends_at:
            next(steps)
    except StopIteration as end:
        return [end.value]
    return []


def finish_steps(steps: Steps[Result]) -> Result:
    return take_steps(steps, math.inf)[0]


def favour_the_event_loop() -> None:
    """The loop waits for the GIL after every read and write. By default a busy thread keeps it for 5 ms."""
    sys.setswitchinterval(_SWITCH_SECONDS)


def longest_slice_seconds() -> float:
    """Says how long the oldest slice that is still running has taken."""
    now = time.monotonic()
    return now - min(_busy_since.copy().values(), default=now)


def _apply(
    function: Callable[[Item], Result], items: Sequence[Item], seconds: float
) -> list[Result | Exception]:
    results: list[Result | Exception] = []
    began = _busy_since[threading.get_ident()] = time.monotonic()
    try:
        for item in items:
            try:
                results.append(function(item))
            except Exception as error:
                results.append(error)
            if time.monotonic() > began + seconds:
                break
    finally:
        del _busy_since[threading.get_ident()]
    return results
