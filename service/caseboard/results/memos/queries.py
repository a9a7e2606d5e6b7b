"""Writing a memo, and finding it again."""

import hashlib
from uuid import UUID

import msgspec
from msgspec import Struct
from sqlalchemy import insert, select

from caseboard.concurrency.threads import in_thread
from caseboard.errors import Conflict, NotFound
from caseboard.evaluations.queries import find_evaluation
from caseboard.execution.repricing import REQUEST_SECONDS, reprice_calls
from caseboard.names import check_name
from caseboard.pages import Page, Paging
from caseboard.results.memos.gathering import gather_contents
from caseboard.schemas.memos import Memo, NewMemo
from caseboard.store.database import AnyRow, Database, TenantTransaction
from caseboard.store.tables.evaluations import evaluations, memos
from caseboard.views.memo.contents import MemoContents, PageOne
from caseboard.views.memo.document import memo_html
from caseboard.views.memo.summary import summarise
from caseboard.views.memo.verdict import verdict_of

# Row-level security hides an evaluation as soon as it is deleted, and the join then hides its memos.
_MEMOS = (
    select(*memos.c[Memo.__struct_fields__])
    .outerjoin(evaluations)
    .where(evaluations.c.id.is_not(None) | memos.c.monitor_id.is_not(None))
)


class WrittenMemo(Struct, frozen=True):
    contents: MemoContents
    page_one: PageOne
    html: str


async def write_memo(database: Database, tenant_id: UUID, new: NewMemo, author: str) -> WrittenMemo:
    """Call it outside any transaction. It does not store the memo."""
    if new.title is not None:
        check_name(new.title, "title")
    if not await reprice_calls(database, tenant_id, REQUEST_SECONDS):
        message = "A price was changed, and the costs are still being corrected. Write the memo in a minute."
        raise Conflict(message, code="repricing")

    async def work() -> WrittenMemo:
        contents = await gather_contents(database, tenant_id, new)
        contents.written_by = author
        page_one = PageOne(verdict_of(contents), summarise(contents))
        return WrittenMemo(contents, page_one, await in_thread(memo_html, contents, page_one))

    # Each request writes a memo of its own, so no two share a key.
    return await database.shares.compute(tenant_id, object(), work)


async def store_memo(db: TenantTransaction, written: WrittenMemo) -> Memo:
    contents = written.contents
    await find_evaluation(db, contents.evaluation.id)
    return await insert_memo(
        db,
        contents.id,
        written.html,
        evaluation_id=contents.evaluation.id,
        title=contents.title,
        case_details=contents.failures is not None,
        verdict=msgspec.to_builtins(written.page_one.verdict),
        statements=contents.statements,
        summary=msgspec.to_builtins(written.page_one.summary),
        written_by=contents.written_by,
        created_at=contents.as_of,
    )


async def insert_memo(db: TenantTransaction, memo_id: UUID, html: str, **columns: object) -> Memo:
    sha256 = hashlib.sha256(html.encode()).hexdigest()
    await db.execute(
        insert(memos).values(id=memo_id, tenant_id=db.tenant_id, html=html, sha256=sha256, **columns)
    )
    return await get_memo(db, memo_id)


async def get_memo(db: TenantTransaction, memo_id: UUID) -> Memo:
    if row := await db.first(_MEMOS.where(memos.c.tenant_id == db.tenant_id, memos.c.id == memo_id)):
        return _describe(row)
    raise NotFound(f"No memo {memo_id}.", code="unknown_memo")


async def get_memo_html(db: TenantTransaction, memo_id: UUID) -> str:
    await get_memo(db, memo_id)
    return str(await db.value(select(memos.c.html).where(memos.c.id == memo_id)))


async def list_memos(
    db: TenantTransaction,
    paging: Paging,
    evaluation_id: UUID | None = None,
    *,
    monitor_id: UUID | None = None,
) -> Page[Memo]:
    query = _MEMOS.where(memos.c.tenant_id == db.tenant_id)
    if evaluation_id is not None:
        query = query.where(memos.c.evaluation_id == (await find_evaluation(db, evaluation_id)).id)
    if monitor_id is not None:
        query = query.where(memos.c.monitor_id == monitor_id)
    rows = await db.rows(paging.newest_first(query, memos.c.id))
    return paging.page(list(map(_describe, rows)), lambda memo: memo.id)


def _describe(row: AnyRow) -> Memo:
    return msgspec.convert(row, Memo, from_attributes=True)
