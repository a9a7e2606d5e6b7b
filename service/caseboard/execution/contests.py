"""Stops an evaluation early: judges its finished rounds, drops the beaten, and releases more cases.

Episodes are written only a little ahead of the verdict, and all that are written get played. So to drop a
model is just to write no more for it. Judging a round twice is harmless: the first stored verdict stands.
"""

from collections.abc import Mapping, Sequence
from uuid import UUID

from msgspec import Struct

from caseboard.concurrency.threads import in_thread
from caseboard.evaluations.lifecycle import lock_evaluation, record_planned
from caseboard.evaluations.queries import find_runs
from caseboard.evaluations.runs import skip_held_back
from caseboard.evaluations.stopping import contenders
from caseboard.execution.contest_scores import Contest, Played, read_rounds
from caseboard.formats import model_name
from caseboard.schemas.evaluations import Beaten
from caseboard.stats.contest import Defeat, Scores, gap_interval, judge_rounds, no_winnings
from caseboard.store.database import Database, Transaction, to_json
from caseboard.store.follow_ups import request_follow_up
from caseboard.store.jobs import Plan
from caseboard.store.rows import RunRow
from caseboard.store.statuses import ACTIVE_SQL
from caseboard.suites.copies import with_copies
from caseboard.suites.parts import read_parts
from caseboard.suites.playing_order import fresh_rounds, schedule_of

# Judging takes memory for each pair of models in each task of each round.
_GAPS_AT_ONCE = 100_000
_DECIMALS = 6


class _Standing(Struct, frozen=True):
    rounds: int
    winnings: bytes | None
    grader_versions: dict[str, int]


async def judge_contest(database: Database, evaluation_id: UUID, tenant_id: UUID) -> None:
    async with database.on_behalf_of(tenant_id) as db:
        row = await db.first(
            f"""
            SELECT c.*, e.repeats, s.parts
            FROM contests AS c
                JOIN evaluations AS e ON e.id = evaluation_id JOIN suites AS s ON s.id = suite_id
            WHERE evaluation_id = :id AND status IN {ACTIVE_SQL}
            """,
            id=evaluation_id,
        )
        if row is None:
            return
        runs = await find_runs(db, evaluation_id)
    parts = await with_copies(database, tenant_id, read_parts(row.parts))
    contest = Contest(evaluation_id, tenant_id, row.repeats, parts, schedule := schedule_of(parts))
    before, rivals = _Standing(row.rounds, row.winnings, row.grader_versions), contenders(runs)
    playing = [run for run in rivals if not run.beaten]
    if len(playing) < 2:
        return
    most = min(contest.rounds_to_read(len(playing)), _GAPS_AT_ONCE // (len(playing) ** 2 * len(parts)) + 1)
    end = min(before.rounds + most, row.released_cases // schedule.step, schedule.last_round)
    played = await read_rounds(database, contest, playing, range(before.rounds, end))
    if not played.rounds:
        return

    beaten, after = {}, None
    # Scores from two versions of a grader cannot be compared. The contest then ends, and the rest is played.
    if (versions := _one_version_each(before, played)) is not None:
        winnings, defeats = await in_thread(_judge, contest, before, rivals, played)
        after = _Standing(before.rounds + played.rounds, winnings, versions)
        for defeat in defeats:
            found = await _describe(database, contest, rivals, defeat, before.rounds, versions)
            beaten[rivals[defeat.loser].id] = found
    async with database.on_behalf_of(tenant_id) as db:
        await _store(db, contest, before, after, beaten, is_won=len(playing) - len(beaten) == 1)


def _one_version_each(before: _Standing, played: Played) -> dict[str, int] | None:
    versions = dict(before.grader_versions)
    for task_id, seen in played.grader_versions.items():
        if seen != {versions.setdefault(task_id, max(seen))}:
            return None
    return versions


def _judge(
    contest: Contest, before: _Standing, rivals: Sequence[RunRow], played: Played
) -> tuple[bytes, list[Defeat]]:
    import numpy as np

    so_far = no_winnings(len(rivals))
    if before.winnings:
        so_far = np.frombuffer(before.winnings, "<f8").reshape(so_far.shape)
    playing = [index for index, run in enumerate(rivals) if not run.beaten]
    fresh = np.array(fresh_rounds(contest.parts, range(before.rounds, before.rounds + played.rounds)))
    # Where every score is 0, nothing is won or lost.
    after, defeats = judge_rounds(so_far, playing, Scores(*(each * fresh[:, None] for each in played.scores)))
    return after.astype("<f8").tobytes(), defeats


async def _describe(
    database: Database,
    contest: Contest,
    rivals: Sequence[RunRow],
    defeat: Defeat,
    earlier_rounds: int,
    grader_versions: dict[str, int],
) -> Beaten:
    import numpy as np

    pair, rounds = [rivals[defeat.winners[0]], rivals[defeat.loser]], earlier_rounds + defeat.rounds
    pieces, at_once = [], contest.rounds_to_read(len(pair))
    for start in range(0, rounds, at_once):
        wanted = range(start, min(start + at_once, rounds))
        pieces.append((await read_rounds(database, contest, pair, wanted, finished_only=False)).scores)
    fresh = await in_thread(fresh_rounds, contest.parts, range(rounds))
    scores = Scores(*np.concatenate(pieces, axis=2)[:, :, fresh])
    low, high = await in_thread(gap_interval, scores, len(rivals))
    return Beaten(
        by=[model_name(rivals[index].name, rivals[index].revision) for index in defeat.winners],
        cases=rounds * contest.schedule.step * contest.schedule.tasks,
        gap=round(float((scores.lowest[0] - scores.highest[1]).mean()), _DECIMALS),
        interval=(round(low, _DECIMALS), round(high, _DECIMALS)),
        grader_versions=grader_versions,
    )


async def _store(
    db: Transaction,
    contest: Contest,
    before: _Standing,
    after: _Standing | None,
    beaten: Mapping[UUID, Beaten],
    *,
    is_won: bool,
) -> None:
    """With no standing `after`, the contest is given up."""
    evaluation_id, tenant_id = contest.evaluation_id, contest.tenant_id
    evaluation = await lock_evaluation(db, evaluation_id)
    rounds = await db.value("SELECT rounds FROM contests WHERE evaluation_id = :id", id=evaluation_id)
    if evaluation is None or evaluation.status == "cancelled" or rounds != before.rounds:
        return
    if is_won or after is None or after.rounds == contest.schedule.last_round:
        await db.execute("DELETE FROM contests WHERE evaluation_id = :id", id=evaluation_id)
    else:
        await db.execute(
            """
            UPDATE contests SET rounds = :rounds, released_cases = :released, winnings = :winnings,
                grader_versions = CAST(:versions AS json)
            WHERE evaluation_id = :id
            """,
            id=evaluation_id,
            rounds=after.rounds,
            released=contest.schedule.released_cases(after.rounds),
            winnings=after.winnings,
            versions=to_json(after.grader_versions),
        )
        await request_follow_up(db, evaluation_id, tenant_id)
    if beaten:
        await skip_held_back(db, evaluation_id, beaten, everyone=is_won)
    if is_won:
        await record_planned(db, evaluation_id, None)
    elif evaluation.planned_cases is not None:
        db.enqueue(Plan(tenant_id))
