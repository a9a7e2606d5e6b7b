"""Serves boards from their snapshots. A read never touches episodes, and works out no statistics."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from datetime import timedelta
from typing import TypeVar
from uuid import UUID

import msgspec
from msgspec import Struct

from caseboard.errors import Unavailable
from caseboard.evaluations.queries import find_evaluation
from caseboard.schemas.leaderboards import Leaderboard
from caseboard.store.boards import CURRENT_VERSION, WATCHED_SECONDS, BoardKey, add_board
from caseboard.store.database import AnyRow, Database, TenantTransaction, Transaction
from caseboard.store.statuses import ACTIVE_SQL
from caseboard.suites.parts import read_parts
from caseboard.suites.queries import find_suite

Db = TypeVar("Db", bound=Transaction)
MAX_LAG = timedelta(seconds=2)
LONGEST_REBUILD = timedelta(minutes=2)
PATIENCE_SECONDS = 30
_WATCHED = timedelta(seconds=WATCHED_SECONDS)

_READ = f"""
    SELECT id, body, etag, built_at, read_at, demands, built_for, now() AS now,
        version = {CURRENT_VERSION} AS is_current,
        NOT EXISTS (
            SELECT FROM evaluations WHERE id = b.evaluation_id AND status NOT IN {ACTIVE_SQL}
        ) AS may_lag
    FROM boards AS b
    WHERE tenant_id = :tenant_id AND suite_id = :suite_id AND task_id IS NOT DISTINCT FROM :task_id
        AND public = :public AND latest = :latest
"""


class Snapshot(Struct, frozen=True):
    body: bytes
    etag: str

    def decode(self) -> Leaderboard:
        return msgspec.json.decode(self.body, type=Leaderboard)


async def read_board(
    database: Database, tenant_id: UUID, of: UUID | str, task_id: str | None = None, *, latest: bool = False
) -> Snapshot:
    """The board of an evaluation (by its id), or of all the tenant's results on a suite (by its name).

    With `latest`, a suite's board has only the newest evaluation of each model.
    """
    return await serve_board(
        lambda: database.tenant(tenant_id), lambda db: _find_key(db, of, task_id, latest)
    )


async def serve_board(
    begin: Callable[[], AbstractAsyncContextManager[Db]], find_key: Callable[[Db], Awaitable[BoardKey]]
) -> Snapshot:
    async with begin() as db:
        key = await find_key(db)
        first = await _read(db, key)
        if first is not None and _is_fresh(first):
            if first.now - first.read_at > MAX_LAG:
                await add_board(db, key)
            return Snapshot(first.body, first.etag)
        await add_board(db, key, build=True)

    started = time.monotonic()
    while (waited := time.monotonic() - started) < PATIENCE_SECONDS:
        await asyncio.sleep(0.01 + waited / 10)
        async with begin() as db:
            board = await _read(db, key)
            if board is None or board.now - board.read_at > MAX_LAG:
                await add_board(db, await find_key(db))
        if (
            board
            and board.body
            and (_is_fresh(board, watched=False) or not first or board.built_at >= first.now)
        ):
            return Snapshot(board.body, board.etag)
    message = "No worker has built this board yet. Check that a worker is running, and try again."
    raise Unavailable(message, code="board_not_ready", retry_after_seconds=1)


async def _find_key(db: TenantTransaction, of: UUID | str, task_id: str | None, latest: bool) -> BoardKey:
    if isinstance(of, UUID):
        evaluation = await find_evaluation(db, of)
        key, parts = BoardKey(db.tenant_id, evaluation.suite_id, of, task_id), evaluation.parts
    else:
        suite = await find_suite(db, of)
        key, parts = BoardKey(db.tenant_id, suite.id, None, task_id, latest=latest), suite.parts
    if task_id is not None:
        read_parts(parts, task_id)
    return key


async def _read(db: Transaction, key: BoardKey) -> AnyRow | None:
    which = "evaluation_id = :evaluation_id" if key.evaluation_id else "evaluation_id IS NULL"
    return await db.first(f"{_READ} AND {which}", **msgspec.structs.asdict(key))


def _is_fresh(board: AnyRow, *, watched: bool = True) -> bool:
    """A watched board is being rebuilt as fast as workers can, so waiting would bring nothing newer."""
    if board.built_for < board.demands:
        return False
    if board.is_current or not board.may_lag:
        return bool(board.is_current)
    being_rebuilt = watched and board.now - board.read_at < _WATCHED
    return bool(board.now - board.built_at < (LONGEST_REBUILD if being_rebuilt else MAX_LAG))
