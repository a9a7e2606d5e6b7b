"""Scores replies. Grading one twice is harmless: the first grade to be stored stands.

Most are judged as they arrive, by `judge_reply`. Those that could crash or stall a worker are stored first.
The job then reads them in one transaction, judges them in a thread, and stores their grades in another.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from functools import partial
from typing import Any, Self
from uuid import UUID

from msgspec import Struct
from msgspec.structs import replace

from caseboard.concurrency.threads import run_slice
from caseboard.episodes.errors import GRADER_FAILED, MAX_CRASHES, Fault, fault_from
from caseboard.episodes.grades import new_grade
from caseboard.episodes.sizes import groups_within, submitted_bytes
from caseboard.episodes.submissions import TURN_COLUMNS, turn_of
from caseboard.episodes.transitions import GRADING_SECONDS, claim_for_grading, mark_errored, postpone
from caseboard.execution.holding import holding
from caseboard.execution.leases import SUSPECT_CRASHES
from caseboard.execution.unread_replies import ReadGrade, store_read_grades
from caseboard.models.answers import answer_map
from caseboard.models.own_prompts import own_prompt, placeholders_of
from caseboard.store.database import AnyRow, Database, DatabaseUnavailable, Transaction
from caseboard.store.jobs import OF_THE_JOBS_TENANT
from caseboard.store.rows import ModelRow
from caseboard.suites.cases import CaseHandle, CaseLoader
from caseboard.tasks.answer_maps import AnswerMap
from caseboard.tasks.own_prompts import OwnPrompt
from caseboard.tasks.play import Verdict, judge
from caseboard.tasks.probes.twins import NOT_SHOWN
from caseboard.tasks.shown_fields import misses_change
from caseboard.tasks.turns import Turn

GRADE_JOB_EPISODES = 500
_DATABASE_RETRY_SECONDS = 0.2
# An answer left in the reasoning stands at its end.
_REASONING_READ = 8000
# What `judge` needs beside the last turn `s`.
_HABIT_COLUMNS = f"""
    right(s.reasoning, {_REASONING_READ}) AS reasoning,
    s.step > 0 AND EXISTS (
        SELECT FROM submissions AS earlier
        WHERE earlier.episode_id = s.episode_id AND earlier.step < s.step
            AND earlier.tool_calls IS NULL AND strpos(earlier.reply, '"tool_calls"') = 0
    ) AS wrote_calls
"""


_READ = f"""
    SELECT e.id, case_set_id, case_number, {TURN_COLUMNS}, {_HABIT_COLUMNS},
        e.revision_id,
        CASE WHEN s.step = 0 THEN s.prompt_digest
            ELSE (SELECT prompt_digest FROM submissions WHERE episode_id = e.id AND step = 0)
        END AS opening_digest
    FROM episodes AS e JOIN submissions AS s ON s.episode_id = e.id AND s.step = e.step - 1
    WHERE e.id = ANY(:ids) AND s.episode_id = ANY(:ids) AND status = :status
    ORDER BY e.id
"""

_MODELS = "SELECT id, answers, prompt, http FROM model_revisions WHERE id = ANY(:ids)"


class Replier(Struct, frozen=True):
    """What grading needs of the model that replied. Practice has none."""

    revision_id: UUID | None = None
    answers: AnswerMap | None = None
    prompt: OwnPrompt | None = None
    placeholders: Sequence[str] | None = None

    @classmethod
    def of(cls, model: ModelRow | AnyRow) -> Self:
        return cls(model.id, answer_map(model), own_prompt(model), placeholders_of(model))


_Submitted = tuple[AnyRow, CaseHandle, Replier]


class Judged(Struct, frozen=True):
    grades: list[ReadGrade]
    faults: list[Fault]
    last_episode_id: UUID
    """All that were asked for have been dealt with, up to this one."""


def judge_reply(
    episode_id: UUID,
    handle: CaseHandle,
    turn: Turn,
    model: Replier,
    *,
    reasoning: str | None = None,
    wrote_calls: bool = False,
) -> tuple[Verdict, ReadGrade]:
    """Grades an episode's last turn. It runs the task's code, so call it outside any transaction."""
    task, case, reasoning = handle.task, handle.case, reasoning and reasoning[-_REASONING_READ:]
    verdict = judge(task, case, turn, model.answers, reasoning=reasoning, wrote_calls=wrote_calls)
    is_unreached = model.placeholders and misses_change(model.placeholders, task, case)
    grade = new_grade(episode_id, handle, verdict, [NOT_SHOWN] if is_unreached else [])
    return verdict, ReadGrade(
        grade, model.revision_id, handle.task_id, model.answers, verdict.misfit, verdict.fit
    )


async def tenants_with_due_grades(db: Transaction, tenant_id: UUID | None) -> list[UUID]:
    return await db.values(
        f"""
        SELECT id FROM tenants WHERE EXISTS (
            SELECT FROM episodes
            WHERE tenant_id = tenants.id AND status = 'submitted' AND due_at <= now() AND {OF_THE_JOBS_TENANT}
        )
        """,
        tenant_id=tenant_id,
    )


async def grade_due(database: Database, tenant_id: UUID) -> None:
    """Grades the tenant's submitted episodes, oldest first, until none is due."""
    while episode_ids := await _claim(database, tenant_id):
        renew = partial(postpone, episode_ids=episode_ids, status="submitted", seconds=GRADING_SECONDS)
        async with holding(database, tenant_id, renew):
            async for judged in judge_episodes(database, tenant_id, episode_ids, "submitted"):
                if judged.grades or judged.faults:
                    await _store(database, tenant_id, judged)


async def _claim(database: Database, tenant_id: UUID) -> list[UUID]:
    async with database.on_behalf_of(tenant_id) as db:
        tries = await claim_for_grading(db, tenant_id, GRADE_JOB_EPISODES, range(SUSPECT_CRASHES))
        # One that may have killed workers goes alone, so that it takes no other with it.
        tries = tries or await claim_for_grading(db, tenant_id, 1, range(SUSPECT_CRASHES, 2**15))
        message = f"{MAX_CRASHES} workers stopped while they were grading it."
        await mark_errored(
            db, [Fault(id_, GRADER_FAILED, message) for id_, count in tries.items() if count > MAX_CRASHES]
        )
    return list(tries)


async def judge_episodes(
    database: Database,
    tenant_id: UUID,
    episode_ids: Sequence[UUID],
    status: str,
    *,
    answers: Mapping[str, Any] | None = None,
) -> AsyncIterator[Judged]:
    """Judge the last submission of each episode that has this status, in the order of the ids.

    Each result is a moment's work, from a bounded read. No transaction is open while it is made or used.
    Replies are read by their models' `answers`, unless others are given.
    """
    cases, reached = CaseLoader(), None

    async def read(db: Transaction, ids: Sequence[UUID]) -> list[_Submitted]:
        rows = await db.rows(_READ, ids=ids, status=status)
        revision_ids = list({row.revision_id for row in rows})
        models = {row.id: Replier.of(row) for row in await db.rows(_MODELS, ids=revision_ids)}
        if answers is not None:
            models = {id_: replace(each, answers=AnswerMap(answers)) for id_, each in models.items()}
        handles = await cases.load(db, rows)
        return [
            (row, each, models.get(row.revision_id, Replier()))
            for row, each in zip(rows, handles, strict=True)
        ]

    async with database.on_behalf_of(tenant_id) as db:
        groups = groups_within(await submitted_bytes(db, episode_ids))
        waiting = await read(db, next(groups, []))
    while True:
        while waiting:
            results = await run_slice(
                tenant_id, partial(_judge, is_new=answers is not None), waiting, grading=True
            )
            ids = [row.id for row, *_ in waiting[: len(results)]]
            del waiting[: len(results)]
            reached = ids[-1]
            yield Judged(
                [each for each in results if isinstance(each, ReadGrade)],
                [
                    fault_from(id_, GRADER_FAILED, each)
                    for id_, each in zip(ids, results, strict=True)
                    if isinstance(each, Exception)
                ],
                reached,
            )
        if (group := next(groups, None)) is None:
            break
        async with database.on_behalf_of(tenant_id) as db:
            waiting = await read(db, group)
    if reached != (last := max(episode_ids)):
        yield Judged([], [], last)


def _judge(episode: _Submitted, is_new: bool) -> ReadGrade:
    """`answers` that are new have not been checked against the task yet."""
    row, handle, model = episode
    answers = model.answers
    if is_new and answers and answers.applies_to(handle.task):
        answers.check_against(handle.task)
    handle.require_same_opening(row.opening_digest, row.id, model.prompt)
    return judge_reply(
        row.id, handle, turn_of(row), model, reasoning=row.reasoning, wrote_calls=row.wrote_calls
    )[1]


async def _store(database: Database, tenant_id: UUID, judged: Judged) -> None:
    """It outwaits an outage, which would otherwise count against the episodes as a worker's death."""
    while True:
        try:
            async with database.on_behalf_of(tenant_id) as db:
                await store_read_grades(db, judged.grades)
                await mark_errored(db, judged.faults)
        except DatabaseUnavailable:
            await asyncio.sleep(_DATABASE_RETRY_SECONDS)
        else:
            return
