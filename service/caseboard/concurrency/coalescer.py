"""Lets calls that ask for the same work share one run. There is no timer, so a lone call never waits."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Hashable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from contextvars import Context
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Concatenate, Generic, ParamSpec, TypeAlias, TypeVar

from caseboard.errors import CaseboardError

Item = TypeVar("Item")
Result = TypeVar("Result")
Key = ParamSpec("Key")

OVERTAKE_SECONDS = 2
"""A run waits no longer for the one before it, which may hang on a lock or a dead connection."""
BATCH_ITEMS = 50
"""An item comes from one request's body, so this bounds a batch in bytes too."""

_Place: TypeAlias = Callable[[], AbstractAsyncContextManager[object]]


@dataclass(eq=False)
class _Run:
    task: asyncio.Task[Any] = field(init=False)
    begun: asyncio.Event = field(default_factory=asyncio.Event)
    callers: dict[object, Any] = field(default_factory=dict)
    """Those that wait for it, each with its item."""


class Coalescer:
    """Runs with one key go one after another. A call joins the one that has not begun, or adds one.

    So a result is never older than the call that asked for it. Work is `timeless` if its key names all that
    its result depends on. A call then joins a run that is under way too, and a run ends with its last caller.
    """

    def __init__(
        self, *, overtakes: bool = True, most_callers: float = math.inf, timeless: bool = False
    ) -> None:
        self._overtakes, self._most_callers, self._timeless = overtakes, most_callers, timeless
        self._latest: dict[Hashable, _Run] = {}
        self.tasks: set[asyncio.Task[Any]] = set()

    def start(
        self, key: Hashable, work: Callable[[], Awaitable[object]], place: _Place = nullcontext
    ) -> asyncio.Task[Any]:
        """Has the work run, once it holds a `place`, and does not wait for it."""
        return self._join(key, lambda _: work(), place).task

    async def share(
        self, key: Hashable, work: Callable[[], Awaitable[Result]], place: _Place = nullcontext
    ) -> Result:
        """Gives every caller of a run the same result, which they must leave as it is."""
        result: Result = await self.gather(key, object(), None, lambda _: work(), place)
        return result

    async def gather(
        self,
        key: Hashable,
        caller: object,
        item: Any,
        work: Callable[[dict[object, Any]], Awaitable[Any]],
        place: _Place = nullcontext,
    ) -> Any:
        """Gives the work the items of the callers that still wait when it begins, and returns its result."""
        run = self._join(key, work, place)
        run.callers[caller] = item
        try:
            return await asyncio.shield(run.task)
        finally:
            del run.callers[caller]
            if self._timeless and not run.callers:
                self._forget(key, run)
                run.task.cancel()

    def _join(
        self, key: Hashable, work: Callable[[dict[object, Any]], Awaitable[Any]], place: _Place
    ) -> _Run:
        latest = self._latest.get(key)
        if (
            latest
            and (self._timeless or not latest.begun.is_set())
            and len(latest.callers) < self._most_callers
        ):
            return latest
        run = self._latest[key] = _Run()
        # The work gets a context of its own, because it belongs to no one request.
        run.task = asyncio.create_task(self._run(run, latest, work, place), context=Context())
        self.tasks.add(run.task)
        run.task.add_done_callback(lambda _: self._ended(key, run))
        return run

    async def _run(
        self,
        run: _Run,
        earlier: _Run | None,
        work: Callable[[dict[object, Any]], Awaitable[Any]],
        place: _Place,
    ) -> Any:
        if earlier:
            await earlier.begun.wait()
            await asyncio.wait([earlier.task], timeout=OVERTAKE_SECONDS if self._overtakes else None)
            del earlier  # Its result may be large.
        async with place():
            run.begun.set()
            return await work(dict(run.callers))

    def _ended(self, key: Hashable, run: _Run) -> None:
        run.begun.set()
        self.tasks.discard(run.task)
        self._forget(key, run)
        if not run.task.cancelled():
            run.task.exception()  # Its callers may all have left by the time that it fails.

    def _forget(self, key: Hashable, run: _Run) -> None:
        if self._latest.get(key) is run:
            del self._latest[key]


class Batched(Generic[Item, Key, Result]):
    """Decorates a function of a list of items, so that it is called with one item and gives one result.

    The other arguments are the key. The function returns a result for each item, in order, and one that is an
    exception is raised to its caller. A caller hears only once the function has returned, and so only of what
    has been committed.
    """

    def __init__(
        self, work: Callable[Concatenate[list[Item], Key], Awaitable[Sequence[Result | Exception]]]
    ) -> None:
        self._work = work
        self._runs = Coalescer(most_callers=BATCH_ITEMS)

    async def __call__(self, item: Item, /, *args: Key.args, **kwargs: Key.kwargs) -> Result:
        caller, serve = object(), partial(_serve, lambda items: self._work(items, *args, **kwargs))
        result: Result | Exception = (await self._runs.gather((args, *kwargs.items()), caller, item, serve))[
            caller
        ]
        if isinstance(result, Exception):
            raise result
        return result


async def _serve(
    work: Callable[[list[Any]], Awaitable[Sequence[Any]]], items: dict[object, Any]
) -> dict[object, Any]:
    try:
        return dict(zip(items, await work(list(items.values())) if items else [], strict=True))
    except Exception as error:
        if len(items) == 1 or isinstance(error, CaseboardError):
            return dict.fromkeys(items, error)
    # One item may be the cause, and it must not fail the others.
    return {caller: (await _serve(work, {caller: item}))[caller] for caller, item in items.items()}
