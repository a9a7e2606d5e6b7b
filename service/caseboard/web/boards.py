"""Reads a leaderboard for a page, with the models and evaluations behind its rows."""

import asyncio
from contextlib import suppress
from uuid import UUID

from sqlalchemy import select

from caseboard import formats
from caseboard.api.context import Context
from caseboard.errors import Forbidden, Invalid
from caseboard.models.queries import describe_model, indirect_costs, numbered_revisions
from caseboard.results.evidence.selection import select_candidates
from caseboard.results.leaderboards.reading import read_board
from caseboard.results.setups.choosing import Question
from caseboard.results.setups.reading import recommend
from caseboard.schemas.leaderboards import Entry, Leaderboard
from caseboard.store.database import TenantTransaction
from caseboard.store.rows import SuiteRow
from caseboard.store.tables.evaluations import evaluations, runs
from caseboard.store.tables.models import model_revisions
from caseboard.store.tables.suites import suites
from caseboard.views.blocks import Blocks
from caseboard.views.model_settings import settings_view
from caseboard.views.setups import can_lead, recommendation_lead

PATIENCE_SECONDS = 3


async def board_if_ready(
    context: Context, of: UUID | str, task_id: str | None = None, *, latest: bool = False
) -> Leaderboard | None:
    """None if workers have yet to build it. The page then says so, and asks again."""
    database = context.services.database
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            return (await read_board(database, context.tenant_id, of, task_id, latest=latest)).decode()
    except TimeoutError:
        return None


async def lead_of(context: Context, board: Leaderboard, task_id: str | None) -> Blocks:
    # A probe's suite and a hidden one have a board, but no recommendation.
    with suppress(Invalid, Forbidden):
        if can_lead(board):
            async with context.transaction() as db:
                selection = await select_candidates(db, suite=board.suite, task=task_id)
            found = await recommend(context.services.database, context.tenant_id, selection, Question())
            return recommendation_lead(found, task_id)
    return ()


async def evaluated_on(db: TenantTransaction, suite: SuiteRow) -> set[tuple[str, int]]:
    """The models and revisions that have been run on this suite, under any of its names."""
    rows = await db.rows(
        select(model_revisions.c.name, model_revisions.c.revision)
        .select_from(runs.join(model_revisions).join(evaluations).join(suites))
        .where(evaluations.c.tenant_id == db.tenant_id, suites.c.parts == suite.parts)
        .distinct()
    )
    return {(row.name, row.revision) for row in rows}


def unrelated_entries(entries: list[Entry], evaluated: set[tuple[str, int]]) -> list[Entry]:
    """The rows that are on a board only because another suite shares a few of its cases."""
    return [entry for entry in entries if not entry.rank and (entry.model, entry.revision) not in evaluated]


async def settings_behind(context: Context, board: Leaderboard) -> Blocks:
    called = [(each.model, each.revision) for each in board.entries if each.source == "endpoint"]
    if not called:
        return []
    async with context.transaction() as db:
        rows = await numbered_revisions(db, called)
        costs = await indirect_costs(db, [row.id for row in rows])
    notes = {(row.name, row.revision): _cost_note(*costs[row.id]) for row in rows if row.id in costs}
    return settings_view([describe_model(row, editing=context.may_write) for row in rows], notes)


def _cost_note(priced_later: int, at_worst: int) -> str:
    later = f"Priced later, from the stored tokens: {formats.count(priced_later, 'call')}. "
    worst = (
        f"In all its evaluations, no cost was reported for {formats.count(at_worst, 'call')}. "
        "A reply among those counts at its worst case, so the cost shown may be too high."
    )
    return (later * bool(priced_later) + worst * bool(at_worst)).strip()
