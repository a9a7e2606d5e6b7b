"""Writes an evaluation's episodes, a chunk at a time and case by case, so that all tasks advance together."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple
from uuid import UUID

from caseboard.episodes.requests import note_requests
from caseboard.episodes.reuse import STORED_REPLIES, reuse_parameters, reuser_of
from caseboard.errors import CaseboardError
from caseboard.evaluations.lifecycle import record_planned
from caseboard.evaluations.queries import find_models, find_runs
from caseboard.models.answers import answer_maps
from caseboard.store.database import THEN_KEEP_PLANS, AnyRow, Database, Transaction
from caseboard.store.follow_ups import request_follow_up
from caseboard.store.jobs import Grade, Plan, oldest_of_each_tenant
from caseboard.store.locks import Lock
from caseboard.store.rows import RunRow
from caseboard.store.statuses import OPEN_SQL
from caseboard.store.tables.episodes import grades, submissions
from caseboard.suites.catalog import PinnedTask, tasks_of_parts
from caseboard.suites.parts import SuitePart, read_parts
from caseboard.suites.playing_order import shuffled_cases

# The first is small, so that calls start at once.
FIRST_CHUNK_EPISODES = 1000
CHUNK_EPISODES = 4000
_POSITION_BITS = 32

_WANTED = f"""
    SELECT
        CAST(:prefix || lpad(to_hex((slot * :repeats + repeat) * :runs + position - 1), 8, '0') AS uuid)
            AS id,
        run_id, revision_id, case_set_id, case_number, repeat
    FROM unnest(CAST(:slots AS bigint[]), CAST(:sets AS int[]), CAST(:numbers AS bigint[]))
            AS cases (slot, case_set_id, case_number),
        generate_series(0, CAST(:repeats AS int) - 1) AS repeat,
        unnest(CAST(:run_ids AS uuid[]), CAST(:revision_ids AS uuid[])) WITH ORDINALITY
            AS models (run_id, revision_id, position),
        {THEN_KEEP_PLANS}
"""
_COLUMNS = "id, run_id, revision_id, case_set_id, case_number, repeat"
_INSERT = f"""
    INSERT INTO episodes (tenant_id, scores_only, {_COLUMNS}) SELECT :tenant_id, :scores_only, {_COLUMNS}
"""
_WRITE = f"{_INSERT} FROM ({_WANTED}) AS wanted ORDER BY id"
_OF_THE_REPLY = "step, cost_microusd, latency_ms, served_by, served_at"
_COPIED = [each.name for each in submissions.c if each.name not in ("episode_id", "prompt_digest")]
_COPIED_GRADE = [each.name for each in grades.c if each.name != "episode_id"]
# A reply that is already on the case is linked to. One from another case set is copied, so that either set
# can be deleted alone. Its grade comes with it if the case and the grader are the same, and is due otherwise.
_WRITE_OR_REUSE = f"""
    WITH wanted AS ({_WANTED}),
    asked AS (SELECT revision_id, case_set_id, case_number FROM wanted WHERE repeat = 0),
    planned AS (
        SELECT *, episode_id IS NULL AND run_id = ANY(:rescoring_ids) AS is_skipped
        FROM wanted LEFT JOIN ({STORED_REPLIES}) AS stored
            USING (revision_id, case_set_id, case_number, repeat)
    ), linked AS (
        INSERT INTO reused_episodes (tenant_id, run_id, episode_id, repeat)
        SELECT :tenant_id, run_id, episode_id, repeat FROM planned WHERE is_here
    ), written AS (
        {_INSERT} FROM planned WHERE episode_id IS NULL AND NOT is_skipped ORDER BY id
    ), taken AS (
        SELECT planned.*, e.*, grader, is_graded_alike AND grader_version = grader AS keeps_grade
        FROM planned
        JOIN unnest(CAST(:part_sets AS int[]), CAST(:graders AS int[])) AS parts (case_set_id, grader)
            USING (case_set_id), LATERAL (
                SELECT grader_version, outcome, score, solved, {_OF_THE_REPLY}
                FROM episodes WHERE id = episode_id OFFSET 0
            ) AS e
        WHERE NOT is_here ORDER BY id
    ), copied AS (
        INSERT INTO episodes (
            tenant_id, {_COLUMNS}, origin_id, {_OF_THE_REPLY},
            status, due_at, grader_version, outcome, score, solved
        )
        SELECT CAST(:tenant_id AS uuid), {_COLUMNS}, reply_id, {_OF_THE_REPLY},
            CASE WHEN keeps_grade THEN 'graded' ELSE 'submitted' END,
            CASE WHEN NOT keeps_grade THEN now() END,
            CASE WHEN keeps_grade THEN grader_version END, CASE WHEN keeps_grade THEN outcome END,
            CASE WHEN keeps_grade THEN score END, CASE WHEN keeps_grade THEN solved END
        FROM taken
    ), copied_replies AS (
        INSERT INTO submissions (episode_id, prompt_digest, {", ".join(_COPIED)})
        SELECT id, CASE WHEN s.step = 0 THEN taken.prompt_digest ELSE s.prompt_digest END,
            {", ".join(f"s.{name}" for name in _COPIED)}
        FROM taken, LATERAL (SELECT * FROM submissions WHERE episode_id = taken.episode_id OFFSET 0) AS s
    ), copied_grades AS (
        INSERT INTO grades (episode_id, {", ".join(_COPIED_GRADE)})
        SELECT id, {", ".join(f"g.{name}" for name in _COPIED_GRADE)}
        FROM taken, LATERAL (
            SELECT * FROM grades
            WHERE episode_id = taken.episode_id AND grader_version = taken.grader OFFSET 0
        ) AS g
        WHERE keeps_grade
    ), counted AS (
        UPDATE runs SET reused = reused + found, graded = graded + found - ungraded,
            skipped = skipped + lacking, changes = changes + least(found, 1)
        FROM (
            SELECT run_id, count(episode_id) AS found, count(*) FILTER (WHERE is_skipped) AS lacking,
                (SELECT count(*) FROM taken WHERE run_id = planned.run_id AND NOT keeps_grade) AS ungraded
            FROM planned GROUP BY run_id
        ) AS by_run
        WHERE id = run_id
    )
    SELECT EXISTS (SELECT FROM taken WHERE NOT keeps_grade)
"""
_COPIES_AWAIT_GRADES = """
    SELECT EXISTS (
        SELECT FROM episodes
        WHERE due_at IS NOT NULL AND status = 'submitted' AND origin_id IS NOT NULL
            AND run_id <> ALL(:run_ids) AND revision_id = ANY(:revision_ids) AND case_set_id = ANY(:set_ids)
    )
"""
_UNPLANNED = f"""
    SELECT id AS evaluation_id, planned_cases AS start, tenant_id FROM evaluations
    WHERE status IN {OPEN_SQL} AND planned_cases IS NOT NULL AND NOT EXISTS (
        SELECT FROM contests
        WHERE evaluation_id = id AND (released_cases <= planned_cases OR status = 'paused')
    )
"""


class PlannedCase(NamedTuple):
    slot: int
    """Its place in the order of play. With one model and one repeat, that is its episode's position."""
    case_set_id: int
    number: int


def slot_of(parts: Sequence[SuitePart], position: int, index: int) -> int:
    """The slot of case `index` of the part at `position`."""
    return index * len(parts) + position


def planned_case(parts: Sequence[SuitePart], slot: int) -> PlannedCase:
    """The case in a slot of an evaluation that does not stop early."""
    index, position = divmod(slot, len(parts))
    return PlannedCase(slot, parts[position].case_set_id, parts[position].numbers[index])


def episode_id_range(evaluation_id: UUID) -> tuple[UUID, UUID]:
    """An episode's id is its evaluation's with the last bits replaced by its position."""
    first = evaluation_id.int >> _POSITION_BITS << _POSITION_BITS
    return UUID(int=first), UUID(int=first + 2**_POSITION_BITS - 1)


async def repeated_tasks(db: Transaction, run_id: UUID) -> set[str]:
    """Find the tasks of which a run plays more than one episode."""
    return set(
        await db.values(
            """
            SELECT c.task_id
            FROM runs AS r JOIN evaluations AS e ON e.id = r.evaluation_id
                JOIN suites AS s ON s.id = e.suite_id,
                json_to_recordset(CAST(s.parts AS json)) AS part (case_set_id int, count bigint)
                JOIN case_sets AS c ON c.id = part.case_set_id
            WHERE r.id = :run_id AND r.total - r.reused > 1
            GROUP BY c.task_id HAVING sum(part.count * e.repeats) > 1
            """,
            run_id=run_id,
        )
    )


async def lock_reuse(db: Transaction, tenant_id: UUID) -> None:
    """Keeps an episode from being deleted while it is being linked to."""
    await db.lock(Lock.REUSE, tenant_id)


async def due_chunks(db: Transaction, tenant_id: UUID | None) -> Sequence[AnyRow]:
    return await db.rows(oldest_of_each_tenant(_UNPLANNED), tenant_id=tenant_id)


async def plan_next(database: Database, tenant_id: UUID, evaluation_id: UUID, start: int) -> None:
    """Write a chunk, having first found what an evaluation that reuses replies can take from other cases."""
    if start == 0:
        async with database.on_behalf_of(tenant_id) as db:
            parts = await db.value(
                """
                SELECT parts FROM evaluations AS e JOIN suites ON suites.id = suite_id
                WHERE e.id = :id AND reuse AND planned_cases = 0 AND status <> 'cancelled'
                """,
                id=evaluation_id,
            )
            models = await find_models(db, evaluation_id) if parts else []
        if parts:
            await note_requests(database, tenant_id, models, read_parts(parts))
    async with database.on_behalf_of(tenant_id) as db:
        await plan_chunk(db, evaluation_id, start)


async def plan_chunk(db: Transaction, evaluation_id: UUID, start: int) -> None:
    """Write the chunk that begins at case `start` of each task, unless it exists, and ask for the next."""
    evaluation = await db.first(
        """
        SELECT e.tenant_id, status, repeats, reuse, stop_early, parts
        FROM evaluations AS e JOIN suites ON suites.id = suite_id
        WHERE e.id = :id AND planned_cases = :start AND status <> 'cancelled'
        FOR NO KEY UPDATE OF e
        """,
        id=evaluation_id,
        start=start,
    )
    if evaluation is None:
        return
    released = await _released_cases(db, evaluation_id) if evaluation.stop_early else None
    if released is not None and (released <= start or evaluation.status == "paused"):
        return
    parts, runs = read_parts(evaluation.parts), await find_runs(db, evaluation_id)
    if evaluation.reuse and not await _may_reuse_now(db, runs, parts):
        return
    episodes_per_case = len(parts) * evaluation.repeats * len(runs)
    end = start + max(1, (CHUNK_EPISODES if start else FIRST_CHUNK_EPISODES) // episodes_per_case)
    end = min(end, released or end)
    playing = [run for run in runs if not run.beaten]
    cases = [
        PlannedCase(slot_of(parts, position, index), part.case_set_id, number)
        for position, part in enumerate(parts)
        for index, number in enumerate(
            shuffled_cases(part, start, end) if evaluation.stop_early else part.numbers[start:end], start
        )
    ]
    wanted = _wanted(playing, cases) | {
        "scores_only": any(part.scores_only for part in parts),
        "repeats": evaluation.repeats,
        "runs": len(runs),
    }
    if evaluation.reuse:
        await _write_or_reuse(db, playing, parts, wanted)
    else:
        await db.execute(_WRITE, **wanted)
    await db.plan_afresh()
    if evaluation.stop_early:
        await db.execute(
            "UPDATE runs SET held_back = held_back - :written WHERE id = ANY(:ids)",
            written=len(cases) * evaluation.repeats,
            ids=[run.id for run in playing],
        )
    more = end < max(part.count for part in parts)
    await record_planned(db, evaluation_id, end if more else None)
    if more and end != released:
        db.enqueue(Plan(evaluation.tenant_id))
    if evaluation.reuse and released:
        # No grade will announce the cases that were reused.
        await request_follow_up(db, evaluation_id, evaluation.tenant_id)


async def plan_only(db: Transaction, evaluation_id: UUID, cases: Iterator[PlannedCase]) -> int:
    """Write these cases' episodes for a new evaluation of one model, and count the others as skipped.

    Call it in the transaction that submitted the evaluation. Returns how many it wrote.
    """
    [run], written = await find_runs(db, evaluation_id), 0
    while chunk := list(islice(cases, CHUNK_EPISODES)):
        await db.execute(_WRITE, scores_only=False, repeats=1, runs=1, **_wanted([run], chunk))
        await db.plan_afresh()
        written += len(chunk)
    await db.execute("UPDATE runs SET skipped = total - :written WHERE id = :id", written=written, id=run.id)
    await record_planned(db, evaluation_id, None)
    return written


async def _may_reuse_now(db: Transaction, runs: Sequence[RunRow], parts: Sequence[SuitePart]) -> bool:
    """A copy that awaits its grade would be made twice. The sweep asks again until it has one."""
    await lock_reuse(db, runs[0].tenant_id)
    return not await db.value(
        _COPIES_AWAIT_GRADES,
        run_ids=[run.id for run in runs],
        revision_ids=[run.revision_id for run in runs],
        set_ids=[part.case_set_id for part in parts],
    )


async def _write_or_reuse(
    db: Transaction, runs: Sequence[RunRow], parts: Sequence[SuitePart], wanted: dict[str, object]
) -> None:
    tenant_id, models = (
        runs[0].tenant_id,
        {each.id: each for each in await find_models(db, runs[0].evaluation_id)},
    )
    # A grade that is copied must have been read by the `answers` that are in force.
    await answer_maps(db, models, hold=True)
    reusers = [await reuser_of(db, models[run.revision_id], run.rescored_from) for run in runs]
    tasks = await tasks_of_parts(db, parts)
    awaits_grades = await db.value(
        _WRITE_OR_REUSE,
        rescoring_ids=[run.id for run in runs if run.rescored_from],
        part_sets=[part.case_set_id for part in parts],
        graders=[_grader_of(tasks[part.task_id]) for part in parts],
        **await reuse_parameters(db, tenant_id, reusers),
        **wanted,
    )
    if awaits_grades:
        db.enqueue(Grade(tenant_id))


def _grader_of(task: PinnedTask) -> int:
    """No grader has the version 0, so where a plug-in is gone, grading says so."""
    with suppress(CaseboardError):
        return task.load().grader_version
    return 0


def _wanted(runs: Sequence[RunRow], cases: Sequence[PlannedCase]) -> dict[str, object]:
    slots, sets, numbers = zip(*cases, strict=True)
    return {
        "tenant_id": runs[0].tenant_id,
        "prefix": runs[0].evaluation_id.hex[: -_POSITION_BITS // 4],
        "slots": slots,
        "sets": sets,
        "numbers": numbers,
        "run_ids": [run.id for run in runs],
        "revision_ids": [run.revision_id for run in runs],
    }


async def _released_cases(db: Transaction, evaluation_id: UUID) -> int | None:
    """None once the evaluation can no longer stop early."""
    released: int | None = await db.value(
        "SELECT released_cases FROM contests WHERE evaluation_id = :id", id=evaluation_id
    )
    return released
