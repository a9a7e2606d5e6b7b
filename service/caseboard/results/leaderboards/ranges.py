"""A board's rank ranges. They need every case of every row, so a changing board has them renewed apart."""

import time
from collections.abc import Sequence
from uuid import UUID

import msgspec
from msgspec import Struct

from caseboard.concurrency.threads import in_thread
from caseboard.results.evidence.scope import ResultScope
from caseboard.results.leaderboards.tallies import case_scores
from caseboard.stats.ranks import RankTest, rank_ranges
from caseboard.store.database import Database
from caseboard.suites.copies import with_copies
from caseboard.suites.parts import SuitePart, parts_to_score

RENEW_SECONDS = 20
_LARGEST_SHARE_OF_TIME = 0.05


class Contenders(Struct, frozen=True):
    """The complete rows of a board, and how they are to be ranked."""

    scopes: list[ResultScope] = []
    graders: dict[int, int] = {}
    test: RankTest = RankTest()

    def has_same_rows(self, other: "Contenders") -> bool:
        """Their scores may have changed."""
        rows, others = ([scope.id for scope in field.scopes] for field in (self, other))
        return (rows, self.graders, self.test) == (others, other.graders, other.test)


class Ranges(Struct, frozen=True):
    field: Contenders = Contenders()
    bounds: list[tuple[int, int]] = []


class _Wanted(Struct):
    """The part of a board's build cache that says what its last build would have liked ranked."""

    field: Contenders


def read_ranges(stored: bytes | None) -> Ranges:
    return msgspec.msgpack.decode(stored, type=Ranges) if stored else Ranges()


async def renew_ranges(database: Database, board_id: UUID, tenant_id: UUID) -> None:
    """If they are due. The board's next build takes them up."""
    async with database.for_boards_of(tenant_id) as db:
        board = await db.first(
            f"""
            UPDATE boards AS b SET ranges_due_at = now() + interval '{RENEW_SECONDS} s' FROM suites AS s
            WHERE b.id = :id AND s.id = suite_id AND ranges_due_at < now()
            RETURNING build_cache, parts, task_id
            """,
            id=board_id,
        )
    if board:
        field = msgspec.msgpack.decode(board.build_cache, type=_Wanted).field
        parts = await with_copies(database, tenant_id, parts_to_score(board.parts, board.task_id))
        await work_out_ranges(database, board_id, tenant_id, field, parts)


async def work_out_ranges(
    database: Database, board_id: UUID, tenant_id: UUID, field: Contenders, parts: Sequence[SuitePart]
) -> Ranges | None:
    """None if a deletion or a regrade has changed the results since the tally, and so outdated the board."""
    started, bounds = time.monotonic(), [(1, 1)] * len(field.scopes)
    if len(field.scopes) > 1:
        async with database.for_boards_of(tenant_id) as db:
            scores = await case_scores(db, field.scopes, parts, field.graders)
        if any([len(task) for task in tasks] != [part.count for part in parts] for tasks in scores):
            return None
        clusters = [part.clusters(part.numbers) for part in parts]
        bounds = await in_thread(rank_ranges, scores, clusters, field.test)
    ranges = Ranges(field, bounds)
    async with database.for_boards_of(tenant_id) as db:
        await db.execute(
            """
            UPDATE boards SET ranges = :ranges, ranges_due_at = now() + make_interval(secs => :rest)
            WHERE id = :id
            """,
            id=board_id,
            ranges=msgspec.msgpack.encode(ranges),
            rest=max(RENEW_SECONDS, (time.monotonic() - started) / _LARGEST_SHARE_OF_TIME),
        )
    return ranges
