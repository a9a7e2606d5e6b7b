"""Episodes as a file, a page at a time. No connection is held while the reader takes a page."""

from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar
from uuid import UUID

import msgspec
from msgspec import UNSET, Struct
from sqlalchemy import select

from caseboard.concurrency.threads import in_thread
from caseboard.episodes.findings import GradeDetails
from caseboard.files.workbook_writer import new_workbook
from caseboard.pages import Paging
from caseboard.results.episodes.detail import describe_submission
from caseboard.results.episodes.listing import describe_row, find_episodes, owners_of
from caseboard.results.episodes.rebuilding import rebuild
from caseboard.results.episodes.records import case_inputs
from caseboard.results.exports.columns import column_names, rows_of
from caseboard.results.exports.tables import write_header, write_lines, write_rows
from caseboard.schemas.datasets import DatasetVersion
from caseboard.schemas.episodes import EpisodeFilter, GradedItem
from caseboard.schemas.exports import ExportedEpisode, ExportOptions
from caseboard.store.database import AnyRow, Database, TenantTransaction
from caseboard.store.tables.episodes import grades, submissions
from caseboard.suites.cases import CaseHandle, CaseLoader
from caseboard.suites.dataset_versions import datasets_by_set

PAGE_EPISODES = 200
CHUNK_BYTES = 2**20
"""How much stored text is loaded at once, unless one episode has more."""
T = TypeVar("T")
# Under row-level security only a join on plain columns can use an index. OFFSET 0 keeps these plain.
_CASE_OF_EPISODE = """(
    SELECT coalesce(source_id, id) AS case_set_id, e.case_number / arms AS number
    FROM case_sets WHERE id = e.case_set_id OFFSET 0
) AS own JOIN cases AS c USING (case_set_id, number)"""
# Postgres knows the length of stored text without reading it.
_SIZES = f"""
    SELECT id,
        coalesce((
            SELECT sum(
                coalesce(octet_length(reply), 0) + coalesce(octet_length(reasoning), 0)
                + octet_length(concat(refusal, action, tool_calls, provider_state))
            )
            FROM submissions WHERE episode_id = e.id
        ), 0) + coalesce((SELECT octet_length(CAST(data AS text)) FROM {_CASE_OF_EPISODE}), 0)
    FROM episodes AS e WHERE id = ANY(:ids)
"""
_KEPT = f"""
    SELECT e.id, c.groups, c.recorded FROM episodes AS e, LATERAL {_CASE_OF_EPISODE}
    WHERE e.id = ANY(:ids)
"""


class _Stored(Struct):
    row: AnyRow
    handle: CaseHandle
    owner: AnyRow | None
    grade: AnyRow | None
    answers: list[AnyRow]
    kept: AnyRow | None
    """What a data set keeps beside the case: its groups and its record."""
    dataset: DatasetVersion | None


async def export_episodes(
    database: Database, tenant_id: UUID, wanted: EpisodeFilter, options: ExportOptions
) -> AsyncGenerator[bytes, None]:
    """The first chunk comes only after the filter has been checked."""
    is_table = options.format != "jsonl" or options.items
    names = await column_names(database, tenant_id, wanted, options) if is_table else []

    def rows(records: Iterable[ExportedEpisode]) -> Iterator[dict[str, object]]:
        return (row for record in records for row in rows_of(record, names, items=options.items))

    def cells(records: Iterable[ExportedEpisode]) -> Iterator[list[object]]:
        return (list(row.values()) for row in rows(records))

    def each_chunk(write: Callable[[Iterable[ExportedEpisode]], T]) -> AsyncIterator[T]:
        return _written(database, tenant_id, wanted, options.inputs, write)

    if options.format == "jsonl":
        async for chunk in each_chunk(lambda records: write_lines(rows(records) if is_table else records)):
            yield chunk
    elif options.format == "xlsx":
        with new_workbook("Episodes", names) as workbook:
            async for _ in each_chunk(lambda records: workbook.add_rows(cells(records))):
                pass
            with (await in_thread(workbook.finish)).open("rb") as file:
                while chunk := await in_thread(file.read, CHUNK_BYTES):
                    yield chunk
    else:
        header = write_header(options.format, names)
        async for chunk in each_chunk(lambda records: write_rows(options.format, cells(records))):
            yield header + chunk
            header = b""


async def _written(
    database: Database,
    tenant_id: UUID,
    wanted: EpisodeFilter,
    inputs: bool,
    write: Callable[[Iterable[ExportedEpisode]], T],
) -> AsyncIterator[T]:
    """What `write` makes of each chunk of episodes, in a thread."""
    paging = Paging(PAGE_EPISODES)
    while True:
        async with database.tenant(tenant_id) as db:
            page = paging.page(await find_episodes(db, wanted, paging), lambda row: row.id)
            sizes = {row[0]: row[1] for row in await db.rows(_SIZES, ids=[row.id for row in page.data])}
        for rows in _chunks(page.data, sizes):
            async with database.shares.large_reads.take(tenant_id):
                async with database.tenant(tenant_id) as db:
                    stored = await _load(db, rows, inputs=inputs)
                written = await in_thread(write, (_describe(each, inputs=inputs) for each in stored))
            yield written
        if page.next_cursor is None:
            return
        paging = Paging(PAGE_EPISODES, page.next_cursor)


def _chunks(rows: Sequence[AnyRow], sizes: Mapping[UUID, int]) -> Iterator[Sequence[AnyRow]]:
    """There is always one, even of no rows."""
    start = taken = 0
    for index, row in enumerate(rows):
        size = sizes.get(row.id, 0)
        if index > start and taken + size > CHUNK_BYTES:
            yield rows[start:index]
            start, taken = index, 0
        taken += size
    yield rows[start:]


async def _load(db: TenantTransaction, rows: Sequence[AnyRow], *, inputs: bool) -> list[_Stored]:
    ids = [row.id for row in rows]
    owners = await owners_of(db, {row.run_id for row in rows if row.run_id})
    graded = {
        (grade.episode_id, grade.grader_version): grade
        for grade in await db.rows(select(grades).where(grades.c.episode_id.in_(ids)))
    }
    answers = defaultdict(list)
    for answer in await db.rows(
        select(submissions).where(submissions.c.episode_id.in_(ids)).order_by(submissions.c.step)
    ):
        answers[answer.episode_id].append(answer)
    kept = {row.id: row for row in await db.rows(_KEPT, ids=ids)} if inputs else {}
    datasets = await datasets_by_set(db, {row.case_set_id for row in rows})
    return [
        _Stored(
            row,
            handle,
            owners.get(row.run_id),
            graded.get((row.id, row.grader_version)),
            answers[row.id][: row.step],
            kept.get(row.id),
            datasets.get(row.case_set_id),
        )
        for row, handle in zip(rows, await CaseLoader().load(db, rows), strict=True)
    ]


def _describe(stored: _Stored, *, inputs: bool) -> ExportedEpisode:
    grade = stored.grade
    rebuilt = rebuild(stored.handle, stored.row, stored.answers, stored.owner)
    findings = msgspec.convert(grade.findings, GradeDetails) if grade else GradeDetails()
    fields, tables = findings.counts.unpack(grade.components) if grade and findings.counts else ([], [])
    return ExportedEpisode(
        **msgspec.structs.asdict(describe_row(stored.row, stored.handle, stored.owner, stored.dataset)),
        task_version=stored.handle.task_version,
        grader_version=stored.row.grader_version,
        components=grade.components if grade else None,
        tags=grade.tags if grade else [],
        diagnoses=grade.diagnoses if grade else [],
        harm=findings.harm,
        fields=fields,
        tables=tables,
        items=[msgspec.convert(item, GradedItem, from_attributes=True) for item in findings.items],
        action=rebuilt.action,
        expected=rebuilt.expected,
        prompt_status=rebuilt.status,
        submissions=[describe_submission(answer) for answer in stored.answers],
        inputs=(_inputs(stored.handle) if rebuilt.is_usable else {}) if inputs else UNSET,
        groups=(stored.kept and stored.kept.groups) or {} if inputs else UNSET,
        recorded=(stored.kept and stored.kept.recorded) or {} if inputs else UNSET,
    )


def _inputs(handle: CaseHandle) -> dict[str, Any]:
    try:
        return case_inputs(handle.task.context(handle.case))
    except Exception:
        return {}
