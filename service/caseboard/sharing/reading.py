"""Serves public boards, to anyone."""

import msgspec

from caseboard.leaderboards.reading import Snapshot, serve_board
from caseboard.leaderboards.snapshots import BoardKey
from caseboard.sharing.queries import find_public_suite
from caseboard.sharing.schemas import PublicLeaderboard
from caseboard.store.database import Database, Transaction
from caseboard.suites.parts import read_parts


async def read_public_board(database: Database, name: str, task_id: str | None = None) -> Snapshot:
    async def find_key(db: Transaction) -> BoardKey:
        public = await find_public_suite(db, name)
        read_parts(public.parts, task_id)
        return BoardKey(public.tenant_id, public.id, task_id=task_id, public=True)

    return await serve_board(database.system, find_key)


def decode_public_board(snapshot: Snapshot) -> PublicLeaderboard:
    return msgspec.json.decode(snapshot.body, type=PublicLeaderboard)
