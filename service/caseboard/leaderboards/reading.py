"""Serves boards from their snapshots. A read never touches episodes, and works out no statistics."""

import asyncio
import time
from datetime import timedelta
from uuid import UUID

import msgspec
from msgspec import Struct

from caseboard.errors import Unavailable
from caseboard.evaluations.queries import find_evaluation
from caseboard.leaderboards.schemas import Leaderboard
from caseboard.leaderboards.snapshots import CURRENT_VERSION, WATCHED_SECONDS, add_board
from caseboard.store.database import AnyRow, Database, TenantTransaction
from caseboard.suites.parts import read_parts
from caseboard.suites.queries import find_suite

MAX_LAG = timedelta(seconds=2)
PATIENCE_SECONDS = 30
_WATCHED = timedelta(seconds=WATCHED_SECONDS)

_READ = f"""
    SELECT id, body, etag, built_at, read_at, demands, built_for, now() AS now,
        version = {CURRENT_VERSION} AS is_current
    FROM boards AS b
    WHERE tenant_id = :tenant_id AND suite_id = :suite_id AND task_id IS NOT DISTINCT FROM :task_id
"""


class Snapshot(Struct, frozen=True):
    body: bytes
    etag: str

    def decode(self) -> Leaderboard:
        return msgspec.json.decode(self.body, type=Leaderboard)


class _Key(Struct, frozen=True):
    suite_id: UUID
    evaluation_id: UUID | None
    task_id: str | None


async def read_board(
    database: Database, tenant_id: UUID, of: UUID | str, task_id: str | None = None
) -> Snapshot:
    """The board of an evaluation (by its id), or of all the tenant's results on a suite (by its name)."""
    async with database.tenant(tenant_id) as db:
        key = await _find_key(db, of, task_id)
        first = await _read(db, key)
        if first is not None and _is_fresh(first):
            if first.now - first.read_at > MAX_LAG:
                await _watch(db, key)
            return Snapshot(first.body, first.etag)
        db.enqueue("build_board", await _watch(db, key))

    started = time.monotonic()
    while (waited := time.monotonic() - started) < PATIENCE_SECONDS:
        await asyncio.sleep(0.01 + waited / 10)
        async with database.tenant(tenant_id) as db:
            board = await _read(db, key)
            if board is None or board.now - board.read_at > MAX_LAG:
                await _watch(db, await _find_key(db, of, task_id))
        if (
            board
            and board.body
            and (_is_fresh(board, watched=False) or not first or board.built_at >= first.now)
        ):
            return Snapshot(board.body, board.etag)
    message = "No worker has built this board yet. Check that a worker is running, and try again."
    raise Unavailable(message, code="board_not_ready", retry_after_seconds=1)


async def _find_key(db: TenantTransaction, of: UUID | str, task_id: str | None) -> _Key:
    if isinstance(of, UUID):
        row = await find_evaluation(db, of)
        key = _Key(row.suite_id, of, task_id)
    else:
        row = await find_suite(db, of)
        key = _Key(row.id, None, task_id)
    if task_id is not None:
        read_parts(row.parts, task_id)
    return key


async def _read(db: TenantTransaction, key: _Key) -> AnyRow | None:
    which = "evaluation_id = :evaluation_id" if key.evaluation_id else "evaluation_id IS NULL"
    return await db.first(f"{_READ} AND {which}", tenant_id=db.tenant_id, **msgspec.structs.asdict(key))


async def _watch(db: TenantTransaction, key: _Key) -> UUID:
    return await add_board(db, db.tenant_id, key.suite_id, key.evaluation_id, key.task_id)


def _is_fresh(board: AnyRow, *, watched: bool = True) -> bool:
    """A watched board is being rebuilt as fast as workers can, so waiting would bring nothing newer."""
    if board.built_for < board.demands:
        return False
    being_rebuilt = watched and board.now - board.read_at < _WATCHED
    return bool(board.is_current or board.now - board.built_at < (_WATCHED if being_rebuilt else MAX_LAG))
