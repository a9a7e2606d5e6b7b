"""Keeps a deleted evaluation's episodes out of results while its rows are still being removed."""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import ColumnElement, FromClause, Select, case, exists, select, true

from caseboard.store.database import Transaction
from caseboard.store.tables.episodes import episodes, reused_episodes
from caseboard.store.tables.evaluations import runs

KEPT_SQL = """(
    e.run_id NOT IN (SELECT id FROM runs WHERE deleted) OR EXISTS (
        SELECT FROM reused_episodes AS link
        WHERE link.episode_id = e.id AND link.run_id NOT IN (SELECT id FROM runs WHERE deleted)
    )
)"""
"""`kept`, for a ranked episode `e` in SQL text."""


def deleted_runs(tenant_id: UUID) -> Select[UUID]:
    return select(runs.c.id).where(runs.c.tenant_id == tenant_id, runs.c.deleted).correlate(None)


async def find_deleted_runs(db: Transaction, tenant_id: UUID) -> tuple[UUID, ...]:
    """Nearly always there are none, and a query that is told so needs no condition."""
    return tuple(sorted(await db.values(deleted_runs(tenant_id))))


def kept(deleted: Sequence[UUID] | Select[UUID]) -> ColumnElement[bool]:
    """Whether an episode outlasts these runs: it is not theirs, or another run reuses it."""
    if not isinstance(deleted, Select) and not deleted:
        return true()
    link = reused_episodes.alias().c
    reused = exists().where(link.episode_id == episodes.c.id, link.run_id.not_in(deleted))
    return episodes.c.run_id.is_(None) | episodes.c.run_id.not_in(deleted) | reused


def lasting_run(episode: FromClause) -> ColumnElement[UUID]:
    """Gives an episode's run, or if that is deleted, the one that it is about to be handed over to."""
    deleted, link = select(runs.c.id).where(runs.c.deleted).correlate(None), reused_episodes.alias().c
    heir = (
        select(link.run_id)
        .where(link.episode_id == episode.c.id, link.run_id.not_in(deleted))
        .order_by(link.run_id)
        .limit(1)
    )
    return case((episode.c.run_id.in_(deleted), heir.scalar_subquery()), else_=episode.c.run_id)
