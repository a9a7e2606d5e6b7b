"""The faults. Each starts on entry and is over on exit; recovery is timed from its `yield`, or before."""

import asyncio
import os
import random
import signal
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta

from benchmarks.chaos.provider import Script, Trouble
from caseboard.local.child import Child
from caseboard.local.stack import Stack
from caseboard.settings import Settings
from caseboard.store.queue import Queue
from tests.support.fake_provider import Cut, Error, Hang

LEASE = timedelta(seconds=Settings.model_fields["lease_seconds"].default)
TROUBLE_SECONDS = 2


@dataclass
class Target:
    stack: Stack
    queue: Queue
    script: Script
    dice: random.Random

    def part(self, name: str) -> Child:
        return self.dice.choice([part for part in self.stack.parts if part.name.startswith(name)])


Fault = Callable[[Target], AbstractAsyncContextManager[float]]
"""Gives the moment from which recovery is timed."""


def crash(name: str, signal_number: signal.Signals) -> Fault:
    @asynccontextmanager
    async def fault(target: Target) -> AsyncIterator[float]:
        part, struck = target.part(name), time.monotonic()
        os.kill(part.pid, signal_number)
        await asyncio.to_thread(part.wait)
        await asyncio.to_thread(part.start)
        yield struck

    return fault


@asynccontextmanager
async def freeze_worker(target: Target) -> AsyncIterator[float]:
    """It wakes only after its leases have gone to another worker, or if it is alone, have expired."""
    pid, struck = target.part("worker").pid, time.monotonic()
    os.kill(pid, signal.SIGSTOP)
    try:
        if sum(part.name.startswith("worker") for part in target.stack.parts) == 1:
            await asyncio.sleep(LEASE.total_seconds() + 1)
            os.kill(pid, signal.SIGCONT)
        yield struck
    finally:
        os.kill(pid, signal.SIGCONT)


@asynccontextmanager
async def flush_redis(target: Target) -> AsyncIterator[float]:
    await target.queue.redis.connection_pool.disconnect()
    await target.queue.redis.flushall()
    yield time.monotonic()


def provider_sends(trouble: Trouble) -> Fault:
    @asynccontextmanager
    async def fault(target: Target) -> AsyncIterator[float]:
        target.script.trouble, struck = trouble, time.monotonic()
        await asyncio.sleep(TROUBLE_SECONDS)
        target.script.trouble = None
        yield struck

    return fault


FAULTS: dict[str, Fault] = {
    "kill -9 a worker": crash("worker", signal.SIGKILL),
    "freeze a worker past its lease": freeze_worker,
    "kill -9 the API": crash("api", signal.SIGKILL),
    "flush Redis": flush_redis,
    "kill -9 and restart Redis": crash("redis", signal.SIGKILL),
    "crash and restart Postgres": crash("postgres", signal.SIGQUIT),
    "provider sends 429s": provider_sends(Error(429, headers={"Retry-After": "1"})),
    "provider sends 500s": provider_sends(Error(500)),
    "provider hangs": provider_sends(Hang()),
    "provider cuts connections": provider_sends(Cut(mid_body=True)),
}
LOSES_REPLIES = ("kill -9 a worker", "freeze a worker past its lease")
"""The only faults after which a call that was answered may be made again."""
