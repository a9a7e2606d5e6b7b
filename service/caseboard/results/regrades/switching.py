"""The last step of a regrade: one transaction puts all the new grades in force."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any
from uuid import UUID

import msgspec
from sqlalchemy import func, select, union, update

from caseboard.concurrency.threads import in_thread
from caseboard.results.evidence.scope import ResultScope, find_scopes
from caseboard.results.leaderboards.entries import describe_entry
from caseboard.results.leaderboards.tallies import Tally, newest_graders, tally
from caseboard.results.regrades.queries import outdated
from caseboard.schemas.regrades import Move
from caseboard.stats.estimate import NOISE
from caseboard.stats.ranks import ranks
from caseboard.store.boards import outdate_boards
from caseboard.store.database import Transaction
from caseboard.store.locks import Lock
from caseboard.store.rows import RegradeRow
from caseboard.store.tables.episodes import episodes, grades, reused_episodes
from caseboard.suites.parts import SuitePart

Tallies = Mapping[ResultScope, Sequence[Tally]]


async def switch_grades(db: Transaction, regrade: RegradeRow, parts: Sequence[SuitePart]) -> dict[str, Any]:
    """Returns the regrade's `changed` and `moves`."""
    tenant_id, versions = regrade.tenant_id, regrade.grader_versions
    await db.lock(Lock.REGRADE, tenant_id)
    scopes = await find_scopes(db, tenant_id, None)
    before = dict(zip(scopes, await tally(db, scopes, parts), strict=True))

    changed, run_ids = 0, set()
    for part in parts:
        staged = (
            outdated(tenant_id, [part], versions)
            & (grades.c.episode_id == episodes.c.id)
            & (grades.c.grader_version == versions[part.task_id])
        )
        differs = func.abs(grades.c.score - episodes.c.score) > NOISE
        changed += await db.value(select(func.count()).where(staged, differs))
        switched = (
            update(episodes)
            .where(staged)
            .values({name: grades.c[name] for name in ("grader_version", "outcome", "score", "solved")})
            .returning(episodes.c.id, episodes.c.run_id)
            .cte()
        )
        reusers = select(reused_episodes.c.run_id).where(reused_episodes.c.episode_id == switched.c.id)
        run_ids.update(await db.values(union(select(switched.c.run_id), reusers)))

    after = dict(zip(scopes, await tally(db, scopes, parts), strict=True))
    moves = await in_thread(_moves, before, after, parts)

    await announce_new_grades(db, tenant_id, run_ids)
    return {"changed": changed, "moves": msgspec.to_builtins(moves)}


async def announce_new_grades(db: Transaction, tenant_id: UUID, run_ids: Collection[UUID]) -> None:
    """Outdates what was built on these runs. Do it last, since running evaluations wait on its locks."""
    locked = await db.rows(
        "SELECT id, evaluation_id FROM runs WHERE id = ANY(:ids) ORDER BY id FOR NO KEY UPDATE",
        ids=list(run_ids),
    )
    await db.execute("UPDATE runs SET changes = changes + 1 WHERE id = ANY(:ids)", ids=list(run_ids))
    for evaluation_id in sorted({run.evaluation_id for run in locked}):
        await outdate_boards(db, tenant_id, evaluation_id)


def _moves(before: Tallies, after: Tallies, parts: Sequence[SuitePart]) -> list[Move]:
    graders = newest_graders(list(after.values()))
    # Some results may have had the new grader already. They are no part of how things stood before.
    replaced = [[t for t in each if t.grader_version < graders[t.case_set_id]] for each in before.values()]
    old = _standings(before, parts, graders | newest_graders(replaced))
    new = _standings(after, parts, graders)
    moves = [
        Move(
            model=scope.name,
            revision=scope.revision,
            score_before=old[scope][0],
            score_after=new[scope][0],
            rank_before=old[scope][1],
            rank_after=new[scope][1],
        )
        for scope, tallies in after.items()
        if tallies
    ]
    return sorted(
        moves, key=lambda move: (move.rank_after is None, move.rank_after, move.model, move.revision)
    )


def _standings(
    tallies: Tallies, parts: Sequence[SuitePart], graders: Mapping[int, int]
) -> dict[ResultScope, tuple[float | None, int | None]]:
    """Each scope's score and rank."""
    entries = {scope: describe_entry(scope, own, parts, graders) for scope, own in tallies.items()}
    scores = {scope: entry.score or 0 for scope, entry in entries.items() if not entry.unranked_reason}
    positions = dict(zip(scores, ranks(list(scores.values())), strict=True))
    return {scope: (entry.score, positions.get(scope)) for scope, entry in entries.items()}
