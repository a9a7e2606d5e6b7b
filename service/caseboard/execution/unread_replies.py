"""Stores grades that depend on a model's `answers`, and holds replies back until one of them fits those.

A reply that is held stays `submitted`, and nothing is due for it. It is graded once another reply to its
task has fitted, or once `answers` is mended. A reply that fits but for one answer waits likewise, for another
that has that answer.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from uuid import UUID

from msgspec import Struct

from caseboard.episodes.grades import NewGrade
from caseboard.episodes.submissions import NewSubmission
from caseboard.episodes.transitions import (
    Stored,
    hold_unread,
    release_unread,
    store_grades,
    store_submissions,
)
from caseboard.evaluations.runs import pause_unread_runs, unpause_unread_runs
from caseboard.models.answers import answer_map, answer_maps
from caseboard.store.database import Transaction, to_json
from caseboard.store.follow_ups import request_follow_up
from caseboard.store.jobs import Dispatch, Grade
from caseboard.tasks.answer_maps import AnswerMap, Fit

UNREAD_BEFORE_PAUSING = 10
_READ_BY = """
    SELECT id, answers, answers_fit, prompt IS NOT NULL AS prompt FROM model_revisions WHERE id = ANY(:ids)
    FOR KEY SHARE SKIP LOCKED
"""


class ReadGrade(Struct, frozen=True):
    grade: NewGrade
    revision_id: UUID | None
    """None for practice."""
    task_id: str
    answers: AnswerMap | None
    """What it was read by."""
    misfit: str | None
    fit: Fit

    @property
    def confirms(self) -> set[str]:
        """The task and the answers that its reply shows to be read rightly."""
        return {*self.fit.confirmed, *([self.task_id] if self.misfit is None else [])}

    def why_held(self, fitting: Collection[str]) -> str | None:
        """`fitting` has the tasks and the answers that any reply has confirmed."""
        if self.task_id not in fitting:
            return self.misfit
        return next((reason for key, reason in self.fit.doubts.items() if key not in fitting), None)


async def store_replies(
    db: Transaction, submissions: Sequence[NewSubmission], grades: Sequence[ReadGrade]
) -> Stored:
    """Stores the replies of models and of outside agents, each with its grade if that stands as it is.

    It waits for no mending and changes no model, so it is safe in any transaction. A reply whose grade would
    need either is stored as `submitted`, for `store_read_grades`.
    """
    models = {}
    if revision_ids := {each.revision_id for each in grades} - {None}:
        rows = await db.rows(_READ_BY, ids=list(revision_ids))
        models = {row.id: (answer_map(row), set(row.answers_fit)) for row in rows}

    def stands(each: ReadGrade) -> bool:
        if each.revision_id not in models:
            return each.revision_id is None
        answers, fitting = models[each.revision_id]
        if answers is None or each.answers is None:
            return answers is each.answers
        return answers == each.answers and each.confirms <= fitting and not each.why_held(fitting)

    return await store_submissions(db, submissions, [each.grade for each in grades if stands(each)])


async def still_current(db: Transaction, grades: Sequence[ReadGrade]) -> list[ReadGrade]:
    """Leaves out those read by `answers` that have since been mended, and holds off the next mending."""
    maps = await answer_maps(db, {each.revision_id for each in grades}, hold=True)
    return [each for each in grades if not each.revision_id or each.answers == maps.get(each.revision_id)]


async def store_read_grades(db: Transaction, grades: Sequence[ReadGrade]) -> set[UUID]:
    """Returns the episodes that were graded. One whose grade was out of date is graded again later."""
    mapped: dict[UUID, list[ReadGrade]] = defaultdict(list)
    ready = []
    for each in await still_current(db, grades):
        if each.revision_id and each.answers is not None:
            mapped[each.revision_id].append(each)
        else:
            ready.append(each.grade)
    for revision_id in sorted(mapped):
        ready += await _hold_unless_fitting(db, revision_id, mapped[revision_id])
    await store_grades(db, ready)
    return {each.episode_id for each in ready}


async def _hold_unless_fitting(db: Transaction, revision_id: UUID, grades: list[ReadGrade]) -> list[NewGrade]:
    """Gives the grades that may be stored."""
    known = await db.value(
        "SELECT answers_fit FROM model_revisions WHERE id = :id FOR NO KEY UPDATE", id=revision_id
    )
    fitting = set(known).union(*(each.confirms for each in grades))
    if len(fitting) > len(known):
        await db.execute(
            "UPDATE model_revisions SET answers_fit = CAST(:tasks AS json) WHERE id = :id",
            id=revision_id,
            tasks=to_json(sorted(fitting)),
        )
        await read_again(db, revision_id)
    if unread := {each.grade.episode_id: why for each in grades if (why := each.why_held(fitting))}:
        for run in await hold_unread(db, unread):
            await pause_unread_runs(db, run.evaluation_id, at_least=UNREAD_BEFORE_PAUSING)
            await request_follow_up(db, run.evaluation_id, run.tenant_id)
    return [each.grade for each in grades if each.grade.episode_id not in unread]


async def read_again(db: Transaction, revision_id: UUID) -> None:
    """Has the replies that were held graded, and lets the runs that were paused for them go on."""
    async with db.unconfined():
        released = await release_unread(db, revision_id)
    if released:
        db.enqueue(Grade(released[0].tenant_id))
    for run in await unpause_unread_runs(db, revision_id):
        await request_follow_up(db, run.evaluation_id, run.tenant_id)
        db.enqueue(Dispatch())
