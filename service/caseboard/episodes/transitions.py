"""Every change of an episode's status.

    pending -> graded                  a reply is stored with its grade
    pending -> submitted -> graded     or without one, and graded by a job
    pending <-> running                an outside agent has it; from `running` it goes on as from `pending`
    any but graded -> errored          until its evaluation is resumed

Each statement checks the status that it starts from, so none takes effect twice. The transaction that ends an
episode also counts it in its run. A worker's claim writes to no episode: see `execution.leases`.
"""

from collections.abc import Collection, Mapping, Sequence
from uuid import UUID

from msgspec import Struct

from caseboard.cleaning import clean_text
from caseboard.episodes.errors import GRADER_FAILED, Fault
from caseboard.episodes.grades import GRADE_COLUMNS, GRADE_RECORDS, NewGrade
from caseboard.episodes.submissions import SUBMISSION_COLUMNS, SUBMISSION_RECORDS, NewSubmission, as_records
from caseboard.store.database import THEN_KEEP_PLANS, AnyRow, Transaction, to_json
from caseboard.store.follow_ups import request_follow_up
from caseboard.store.jobs import Grade
from caseboard.store.statuses import ACTIVE_SQL, ENDED_SQL, UNANSWERED_SQL

GRADING_SECONDS = 5
"""How long a worker's claim to grade an episode lasts, unless it is renewed."""

OF_WANTED_TASK = """(
    CAST(:task_ids AS text[]) IS NULL
    OR case_set_id IN (SELECT id FROM case_sets WHERE task_id = ANY(:task_ids))
)"""
# A silent session's episode comes last, so that a slow agent is not doubled while there is other work.
_HAND_TO_SESSIONS = f"""
    WITH held AS (
        SELECT id, holder_id FROM episodes WHERE holder_id = ANY(:session_ids) AND {OF_WANTED_TASK}
        ORDER BY id FOR NO KEY UPDATE
    ), idle AS (
        SELECT holder_id, row_number() OVER () AS place
        FROM unnest(CAST(:session_ids AS uuid[])) AS holder_id
        WHERE holder_id NOT IN (SELECT holder_id FROM held)
    ), untouched AS (
        SELECT id FROM episodes WHERE run_id = :run_id AND status = 'pending' AND {OF_WANTED_TASK}
        ORDER BY id LIMIT (SELECT count(*) FROM idle) FOR NO KEY UPDATE SKIP LOCKED
    ), silent AS (
        SELECT id FROM episodes
        WHERE run_id = :run_id AND status = 'running' AND due_at < now() AND {OF_WANTED_TASK}
            AND id NOT IN (SELECT id FROM held)
        ORDER BY due_at LIMIT (SELECT count(*) FROM idle) - (SELECT count(*) FROM untouched)
        FOR NO KEY UPDATE SKIP LOCKED
    ), free AS (
        SELECT id, row_number() OVER () AS place FROM (TABLE untouched UNION ALL TABLE silent) AS found
    ), given AS (
        TABLE held UNION ALL SELECT id, holder_id FROM free JOIN idle USING (place)
    )
    UPDATE episodes AS e SET
        status = 'running', holder_id = given.holder_id, due_at = now() + make_interval(secs => :seconds),
        shown_at = CASE WHEN e.holder_id = given.holder_id THEN e.shown_at ELSE now() END
    FROM given WHERE e.id = given.id
    RETURNING e.id, e.run_id, e.revision_id, e.holder_id, e.status, e.step, e.case_set_id, e.case_number
"""
# An agent's report covers all that it has used since its last, so only the final step needs one.
_EPISODE_COST = """
    CASE
        WHEN e.step = 0 THEN given.cost_microusd
        WHEN NOT self_reported THEN given.cost_microusd + e.cost_microusd
        WHEN given.cost_microusd IS NOT NULL THEN given.cost_microusd + coalesce(e.cost_microusd, 0)
        WHEN NOT final THEN e.cost_microusd
    END
"""
# This and the next test the status in the join. Postgres would otherwise expect one row, since most episodes
# are graded, and would compare every pair.
_SUBMIT = f"""
    WITH advanced AS (
        UPDATE episodes AS e SET
            step = e.step + 1,
            attempts = 0,
            crashes = 0,
            status = CASE
                WHEN given.score IS NOT NULL THEN 'graded' WHEN final THEN 'submitted' ELSE status
            END,
            holder_id = CASE WHEN NOT final THEN holder_id END,
            due_at = CASE WHEN NOT final THEN due_at WHEN given.score IS NULL THEN now() END,
            grader_version = given.grader_version,
            outcome = given.outcome,
            score = given.score,
            solved = given.solved,
            cost_microusd = {_EPISODE_COST},
            served_by = CASE WHEN given.served_by <> '' THEN left(given.served_by, 200) ELSE e.served_by END,
            served_at = CASE WHEN given.served_by <> '' THEN now() ELSE e.served_at END,
            latency_ms = given.latency_ms + CASE WHEN e.step = 0 THEN 0 ELSE e.latency_ms END
        FROM {SUBMISSION_RECORDS}
        WHERE e.id = ANY(:ids) AND e.id = given.episode_id
            AND given.step = CASE WHEN status IN {UNANSWERED_SQL} THEN e.step END
        RETURNING e.tenant_id, e.run_id, e.status, given.*
    ), replies AS (
        INSERT INTO submissions (tenant_id, {SUBMISSION_COLUMNS})
        SELECT tenant_id, {SUBMISSION_COLUMNS} FROM advanced
    ), scores AS (
        INSERT INTO grades (tenant_id, {GRADE_COLUMNS})
        SELECT tenant_id, {GRADE_COLUMNS} FROM advanced WHERE status = 'graded'
    )
    SELECT tenant_id, run_id, status, array_agg(episode_id) AS episode_ids
    FROM advanced, {THEN_KEEP_PLANS} GROUP BY 1, 2, 3
"""
_GRADE = f"""
    WITH done AS (
        UPDATE episodes SET
            status = 'graded', due_at = NULL, crashes = 0, grader_version = given.grader_version,
            outcome = given.outcome, score = given.score, solved = given.solved
        FROM {GRADE_RECORDS}
        WHERE id = ANY(:ids) AND episode_id = CASE WHEN status = 'submitted' THEN id END
        RETURNING tenant_id, run_id, given.*
    ), kept AS (
        INSERT INTO grades (tenant_id, {GRADE_COLUMNS}) SELECT tenant_id, {GRADE_COLUMNS} FROM done
    )
    SELECT run_id, array_agg(episode_id) AS episode_ids FROM done, {THEN_KEEP_PLANS} GROUP BY 1
"""
_COUNT = f"""
    WITH counted AS (
        UPDATE runs SET graded = graded + :count, changes = changes + 1, moved_at = now() WHERE id = :run_id
        RETURNING tenant_id, evaluation_id, changes,
            remaining = 0 OR pause_code IS NOT NULL OR held_back > 0
                OR (SELECT status NOT IN {ACTIVE_SQL} FROM evaluations WHERE id = evaluation_id)
                AS needs_follow_up
    ), noted AS (
        INSERT INTO new_grades (run_id, change, tenant_id, episode_ids)
        SELECT :run_id, changes, tenant_id, :episode_ids FROM counted
    )
    SELECT tenant_id, evaluation_id FROM counted WHERE needs_follow_up
"""
_ERROR = f"""
    WITH errored AS (
        UPDATE episodes
        SET status = 'errored', holder_id = NULL, due_at = NULL, error_code = code, error_message = message
        FROM json_to_recordset(CAST(:faults AS json)) AS fault (episode_id uuid, code text, message text)
        WHERE id = ANY(:ids) AND id = episode_id AND status NOT IN {ENDED_SQL}
        RETURNING run_id
    )
    UPDATE runs SET errored = runs.errored + counted.episodes, moved_at = now()
    FROM (SELECT run_id, count(*) AS episodes FROM errored GROUP BY run_id) AS counted
    WHERE id = run_id
    RETURNING tenant_id, evaluation_id
"""


class Stored(Struct):
    """What `store_submissions` did."""

    taken: set[UUID] = set()
    """The episodes that took their submissions."""
    graded: dict[UUID | None, list[UUID]] = {}
    """Those of them that took a grade too, by their run."""


async def hand_to_sessions(
    db: Transaction, run_id: UUID, session_ids: Sequence[UUID], task_ids: Sequence[str] | None, seconds: float
) -> Sequence[AnyRow]:
    """To `running`: for each session the episode that it holds, else another, while there are any."""
    return await db.rows(
        _HAND_TO_SESSIONS, run_id=run_id, session_ids=session_ids, task_ids=task_ids, seconds=seconds
    )


async def show_next_step(db: Transaction, episode_ids: Sequence[UUID], seconds: float) -> None:
    """They stay `running`. An outside agent's time for its next step starts now."""
    if episode_ids:
        await db.execute(
            """
            UPDATE episodes SET shown_at = now(), due_at = now() + make_interval(secs => :seconds)
            WHERE id = ANY(:ids) AND status = 'running'
            """,
            ids=episode_ids,
            seconds=seconds,
        )


async def take_back(db: Transaction, session_id: UUID) -> None:
    """To `pending`: what a session holds."""
    await db.execute(
        "UPDATE episodes SET status = 'pending', holder_id = NULL, due_at = NULL WHERE holder_id = :id",
        id=session_id,
    )


async def postpone(db: Transaction, episode_ids: Sequence[UUID], status: str, seconds: float) -> None:
    """Whoever is playing or grading them is still at it, so nobody else need step in for this long."""
    await db.execute(
        """
        UPDATE episodes SET due_at = now() + make_interval(secs => :seconds) WHERE id = ANY(ARRAY(
            SELECT id FROM episodes WHERE id = ANY(:ids) AND status = :status FOR NO KEY UPDATE SKIP LOCKED
        ))
        """,
        ids=episode_ids,
        status=status,
        seconds=seconds,
    )


async def store_submissions(
    db: Transaction, submissions: Sequence[NewSubmission], grades: Collection[NewGrade] = ()
) -> Stored:
    """To the next step, to `graded` if one of the grades is its own, or else to `submitted`.

    Give at most one for each episode. One whose step was already answered takes nothing.
    Pass the result's `graded` to `count_graded`, which is apart because it locks the runs.
    From here on the transaction keeps its plans.
    """
    stored = Stored()
    if submissions:
        ids = [submission.episode_id for submission in submissions]
        for row in await db.rows(_SUBMIT, ids=ids, **as_records(submissions, grades)):
            stored.taken.update(row.episode_ids)
            if row.status == "graded":
                stored.graded[row.run_id] = row.episode_ids
            elif row.status == "submitted":
                db.enqueue(Grade(row.tenant_id))
    return stored


async def count_graded(db: Transaction, graded: Mapping[UUID | None, Sequence[UUID]]) -> None:
    """Adds newly graded episodes to their runs' counts. Practice has no run."""
    for run_id in sorted(filter(None, graded)):
        ids = graded[run_id]
        if run := await db.first(_COUNT, run_id=run_id, episode_ids=ids, count=len(ids)):
            await request_follow_up(db, run.evaluation_id, run.tenant_id)


async def claim_for_grading(db: Transaction, tenant_id: UUID, count: int, tries: range) -> dict[UUID, int]:
    """They stay `submitted`. Returns the tries of each, which count first in case it kills the worker."""
    rows = await db.rows(
        f"""
        UPDATE episodes SET crashes = crashes + 1, due_at = now() + interval '{GRADING_SECONDS} s'
        WHERE id = ANY(ARRAY(
            SELECT id FROM episodes
            WHERE tenant_id = :tenant_id AND status = 'submitted' AND due_at <= now()
                AND crashes BETWEEN :fewest AND :most
            ORDER BY due_at LIMIT :count FOR NO KEY UPDATE SKIP LOCKED
        ))
        RETURNING id, crashes
        """,
        tenant_id=tenant_id,
        count=count,
        fewest=tries[0],
        most=tries[-1],
    )
    return {row.id: row.crashes for row in rows}


async def store_grades(db: Transaction, grades: Sequence[NewGrade]) -> None:
    """From `submitted` to `graded`. The first grade to be stored stands."""
    if grades:
        rows = await db.rows(_GRADE, grades=to_json(grades), ids=[grade.episode_id for grade in grades])
        await count_graded(db, {row.run_id: row.episode_ids for row in rows})


async def hold_unread(db: Transaction, reasons: Mapping[UUID, str]) -> Sequence[AnyRow]:
    """They stay `submitted`, but no grade is due. Returns the evaluations that they belong to."""
    return await db.rows(
        """
        WITH held AS (
            UPDATE episodes SET due_at = NULL, crashes = 0, error_message = reason
            FROM unnest(CAST(:ids AS uuid[]), CAST(:reasons AS text[])) AS given (id, reason)
            WHERE episodes.id = given.id AND status = 'submitted' RETURNING run_id
        )
        SELECT DISTINCT evaluation_id, tenant_id FROM runs WHERE id IN (TABLE held)
        """,
        ids=list(reasons),
        reasons=[clean_text(reason[:1000]) for reason in reasons.values()],
    )


async def release_unread(db: Transaction, revision_id: UUID) -> Sequence[AnyRow]:
    """They stay `submitted`, and their grades are due again."""
    return await db.rows(
        """
        UPDATE episodes SET due_at = now(), error_message = NULL
        WHERE status = 'submitted' AND due_at IS NULL
            AND run_id IN (SELECT id FROM runs WHERE revision_id = :revision_id)
        RETURNING id, tenant_id
        """,
        revision_id=revision_id,
    )


async def mark_errored(db: Transaction, faults: Sequence[Fault]) -> None:
    """To `errored`, unless it has ended."""
    if faults:
        for run in await db.rows(_ERROR, faults=to_json(faults), ids=[fault.episode_id for fault in faults]):
            await request_follow_up(db, run.evaluation_id, run.tenant_id)


async def retry_errored(db: Transaction, evaluation_id: UUID) -> None:
    """To `pending`, or to `submitted` if only the grader failed, so that no reply is paid for twice."""
    await db.execute(
        """
        WITH retried AS (
            UPDATE episodes SET
                status = CASE WHEN error_code = :grader_failed THEN 'submitted' ELSE 'pending' END,
                due_at = CASE WHEN error_code = :grader_failed THEN now() END,
                attempts = 0, crashes = 0, error_code = NULL, error_message = NULL
            WHERE status = 'errored'
                AND run_id IN (SELECT id FROM runs WHERE evaluation_id = :id AND errored > 0)
            RETURNING run_id
        )
        UPDATE runs SET errored = errored - counted.episodes, moved_at = now()
        FROM (SELECT run_id, count(*) AS episodes FROM retried GROUP BY run_id) AS counted
        WHERE id = run_id
        """,
        id=evaluation_id,
        grader_failed=GRADER_FAILED,
    )
