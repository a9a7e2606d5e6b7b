"""One episode in full. The prompt and the right answer are worked out again from its case."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any
from uuid import UUID

import msgspec
from sqlalchemy import select

from caseboard.concurrency.threads import in_thread
from caseboard.episodes.findings import GradeDetails
from caseboard.errors import NotFound
from caseboard.models.own_prompts import own_prompt
from caseboard.money import to_usd
from caseboard.paths import NotThere
from caseboard.results.episodes.case_files import case_files, file_names, form_sent
from caseboard.results.episodes.filters import SHOWN_COLUMNS
from caseboard.results.episodes.listing import describe_row, owners_of
from caseboard.results.episodes.rebuilding import rebuild
from caseboard.schemas.datasets import DatasetVersion
from caseboard.schemas.endpoints import Documents
from caseboard.schemas.episodes import CallUsage, EarlierGrade, Episode, FailedCall, GradedItem, Submission
from caseboard.store.database import AnyRow, Database, TenantTransaction, columns_of
from caseboard.store.deleted import deleted_runs, kept
from caseboard.store.shares import PATIENCE_SECONDS
from caseboard.store.tables.episodes import episodes, failed_calls, grades, submissions
from caseboard.suites.cases import CaseHandle, CaseLoader
from caseboard.suites.dataset_versions import datasets_by_set
from caseboard.suites.holdouts import require_unsealed
from caseboard.tasks.play import chat_messages, observe

SHOWN_FAILED_CALLS = 100


class _Stored(msgspec.Struct):
    row: AnyRow
    handle: CaseHandle
    owner: AnyRow | None
    answers: Sequence[AnyRow]
    failures: Sequence[AnyRow]
    grades: Sequence[AnyRow]
    file_names: Mapping[str, str]
    form: Documents | None
    dataset: DatasetVersion | None
    original_deleted: bool


async def _kept_episode(db: TenantTransaction, episode_id: UUID) -> AnyRow | None:
    return await db.first(
        select(*SHOWN_COLUMNS)
        .where(episodes.c.tenant_id == db.tenant_id, episodes.c.id == episode_id)
        .where(kept(deleted_runs(db.tenant_id)))
    )


async def find_episode(db: TenantTransaction, episode_id: UUID) -> AnyRow:
    if (row := await _kept_episode(db, episode_id)) is None:
        raise NotFound(f"No episode {episode_id}.", code="unknown_episode")
    await require_unsealed(db, [row.case_set_id])
    return row


async def get_episode(database: Database, tenant_id: UUID, episode_id: UUID) -> Episode:
    async with database.shares.large_reads.take(tenant_id, PATIENCE_SECONDS):
        async with database.tenant(tenant_id) as db:
            describe = await read_episode(db, episode_id)
        return await in_thread(describe)


async def read_episode(db: TenantTransaction, episode_id: UUID) -> Callable[[], Episode]:
    """Makes the queries, and returns the function that runs the task's code."""
    row = await find_episode(db, episode_id)
    [handle] = await CaseLoader().load(db, [row])
    owner = (await owners_of(db, {row.run_id})).get(row.run_id)
    answers = await db.rows(
        select(submissions)
        .where(submissions.c.episode_id == row.id, submissions.c.step < row.step)
        .order_by(submissions.c.step)
    )
    failures = await db.rows(
        select(failed_calls)
        .where(failed_calls.c.episode_id == row.id)
        .order_by(failed_calls.c.created_at.desc(), failed_calls.c.id.desc())
        .limit(SHOWN_FAILED_CALLS)
    )
    # A later version is one that a regrade has not put in force yet.
    its_grades = await db.rows(
        select(grades)
        .where(grades.c.episode_id == row.id, grades.c.grader_version <= (row.grader_version or 0))
        .order_by(grades.c.grader_version)
    )
    names, form = (await file_names(db, row), await form_sent(db, row)) if handle.stored else ({}, None)
    dataset = (await datasets_by_set(db, [row.case_set_id] if handle.stored else [])).get(row.case_set_id)
    is_gone = row.origin_id is not None and await _kept_episode(db, row.origin_id) is None
    stored = _Stored(row, handle, owner, answers, failures, its_grades, names, form, dataset, is_gone)
    return lambda: _describe(stored)


def _describe(stored: _Stored) -> Episode:
    row, handle, owner, answers = stored.row, stored.handle, stored.owner, stored.answers
    grade = stored.grades[-1] if stored.grades else None
    findings = msgspec.convert(grade.findings, GradeDetails) if grade else GradeDetails()
    rebuilt = rebuild(handle, row, answers, owner)
    observation: dict[str, Any] = {}
    messages: list[dict[str, Any]] = []
    if rebuilt.is_usable:
        observation = observe(handle.task, handle.case, rebuilt.earlier_turns)
        messages = chat_messages(
            handle.task,
            handle.case,
            rebuilt.earlier_turns,
            system_prompt=owner.system_prompt if owner else None,
            answer_only=bool(owner and owner.answer_only),
        )
        if owner and (own := own_prompt(owner)):
            try:
                messages = own.fill(row.id, handle.task, handle.case, messages)
            except NotThere:
                messages = []
    fields, tables = findings.counts.unpack(grade.components) if grade and findings.counts else ([], [])
    files = case_files(handle.task.photos(handle.case), stored.file_names) if rebuilt.is_usable else []
    is_marked = rebuilt.expected is not None
    return Episode(
        **msgspec.structs.asdict(describe_row(row, handle, owner, stored.dataset)),
        task_version=handle.task_version,
        grader_version=row.grader_version,
        observation=observation,
        messages=messages,
        prompt_status=rebuilt.status,
        prompt_note=rebuilt.note,
        action=rebuilt.action,
        components=grade.components if grade else None,
        items=[msgspec.convert(item, GradedItem, from_attributes=True) for item in findings.items],
        tags=grade.tags if grade else [],
        diagnoses=grade.diagnoses if grade else [],
        harm=findings.harm,
        fields=fields,
        tables=tables,
        expected=rebuilt.expected,
        values=list(handle.task.marked_values(handle.case, rebuilt.action)) if is_marked else [],
        withheld=dict(handle.task.withheld(handle.case)) if is_marked else {},
        original_deleted=stored.original_deleted,
        files=files,
        documents=stored.form if files else None,
        working=list(handle.task.working(handle.case)) if is_marked else [],
        earlier_grades=[msgspec.convert(columns_of(old), EarlierGrade) for old in stored.grades[:-1]],
        submissions=[describe_submission(answer) for answer in answers],
        failed_calls=[
            msgspec.convert(_in_dollars(failure), FailedCall) for failure in reversed(stored.failures)
        ],
    )


def describe_submission(row: AnyRow) -> Submission:
    usage = None if row.input_tokens is None else msgspec.convert(columns_of(row), CallUsage)
    digest = None if row.prompt_digest is None else f"{row.prompt_digest:08x}"
    return msgspec.convert(
        _in_dollars(row) | {"usage": usage, "tool_calls": row.tool_calls or [], "prompt_digest": digest},
        Submission,
    )


def _in_dollars(row: AnyRow) -> dict[str, Any]:
    return columns_of(row) | {"cost_usd": to_usd(row.cost_microusd)}
