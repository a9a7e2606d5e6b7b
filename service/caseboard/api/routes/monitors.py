from typing import Annotated
from uuid import UUID

from litestar import Router, delete, get, patch, post, put
from litestar.params import FromPath, FromQuery, JSONBody, QueryParameter

from caseboard.api.access import ADMIN, READ, WRITE
from caseboard.api.auditing import record_read
from caseboard.api.context import Context, WithContext, WithPaging
from caseboard.api.file_bodies import MAX_FORM_BYTES, TakesFileAndMapping, receive_file
from caseboard.api.routes.datasets import SkipBadRows
from caseboard.monitors import adding, forgetting, memos, queries, reviewing, settings
from caseboard.monitors.merging import LogOptions
from caseboard.pages import Page
from caseboard.schemas.erasure import NewErasure, Retention
from caseboard.schemas.memos import Memo
from caseboard.schemas.monitors import (
    AddedLog,
    Checks,
    Monitor,
    MonitorChange,
    MonitorErasure,
    MonitorReview,
    MonitorSummary,
    NewMonitorMemo,
)
from caseboard.schemas.reviews import NewRuling, ReviewCase, ReviewItem

TaskId = Annotated[
    str | None, QueryParameter(description="Needed for a new monitor, or to move to another version.")
]
ReferenceName = Annotated[
    str | None,
    QueryParameter(
        description="A month, `EVALUATION` or `EVALUATION:MODEL`. Default: the first log's first month."
    ),
]
HowChecked = Annotated[
    Checks | None, QueryParameter(description="How this file's checked cases were picked.")
]
Replace = Annotated[bool, QueryParameter(description="Let a known id's new row take the place of its first.")]


@post(
    "/{name:str}/logs",
    opt=WRITE,
    status_code=200,
    request_max_body_size=MAX_FORM_BYTES,
    operation_class=TakesFileAndMapping,
)
async def add_log(
    context: WithContext,
    name: FromPath[str],
    task: TaskId = None,
    reference: ReferenceName = None,
    checks: HowChecked = None,
    skip_bad_rows: SkipBadRows = False,
    replace: Replace = False,
) -> AddedLog:
    """Add a production log, or a file of late checks. The first log makes the monitor.

    The body is as for a data set. A case id counts once, so the request is safe to repeat.
    """
    options = LogOptions(
        task=task, reference=reference, checks=checks, skip_bad_rows=skip_bad_rows, replace=replace
    )
    database = context.services.database
    plan = await adding.plan_log(database, context.tenant_id, name, options, context.principal.name)
    async with receive_file(context) as sent:
        return await adding.add_log(database, plan, sent.file, sent.mapping)


@get(opt=READ)
async def list_monitors(context: WithContext, paging: WithPaging) -> Page[MonitorSummary]:
    return await queries.list_monitors(context.services.database, context.tenant_id, paging)


@get("/{name:str}", opt=READ)
async def get_monitor(context: WithContext, name: FromPath[str]) -> Monitor:
    """Every month, set against the reference. It names no case."""
    return await queries.get_monitor(context.services.database, context.tenant_id, name)


@patch("/{name:str}", opt=WRITE)
async def change_monitor(context: WithContext, name: FromPath[str], data: JSONBody[MonitorChange]) -> Monitor:
    """Name another reference, or state how the checks were picked. The monitor goes on showing the change."""
    return await settings.change_monitor(
        context.services.database, context.tenant_id, name, data, context.principal.name
    )


@delete("/{name:str}", opt=WRITE)
async def delete_monitor(context: WithContext, name: FromPath[str]) -> None:
    """Its cases and memos go with it. If a memo is signed off, that needs an admin."""
    async with context.transaction() as db:
        await forgetting.delete_monitor(db, name, context.principal)


@post("/{name:str}/memos", opt=WRITE)
async def create_monitor_memo(
    context: WithContext, name: FromPath[str], data: JSONBody[NewMonitorMemo]
) -> Memo:
    """Write a memo on a period. It is stored among the other memos, and never changes."""
    return await write_and_store(context, name, data)


async def write_and_store(context: Context, name: str, new: NewMonitorMemo, key: str | None = None) -> Memo:
    written = await memos.write_memo(
        context.services.database, context.tenant_id, name, new, context.principal.name
    )
    async with context.transaction() as db:
        return await context.idempotent(db, Memo, lambda db: memos.store_memo(db, written), key)


@post("/{name:str}/erasures", opt=WRITE, status_code=200)
async def erase_monitored_case(
    context: WithContext, name: FromPath[str], data: JSONBody[NewErasure]
) -> MonitorErasure:
    """Erase one case. Its month then says so, and no later log brings it back."""
    return await erase(context, name, data)


async def erase(context: Context, name: str, wanted: NewErasure) -> MonitorErasure:
    async with context.transaction() as db:
        erasure = await forgetting.erase_case(db, name, wanted.case_id)
        context.note(erasure.case_id)
    return erasure


@put("/{name:str}/retention", opt=ADMIN)
async def set_monitor_retention(
    context: WithContext, name: FromPath[str], data: JSONBody[Retention]
) -> Monitor:
    """Have each month's cases deleted so many days after the month's end. Its figures stay."""
    async with context.transaction() as db:
        return await forgetting.keep_for(db, name, data.kept_days)


@get("/{name:str}/review", opt=READ)
async def get_monitor_review(context: WithContext, name: FromPath[str]) -> MonitorReview:
    """The cases with no check on which the live answer and the rules differ, most dollars first."""
    return await read_review(context, name)


async def read_review(context: Context, name: str) -> MonitorReview:
    async with context.transaction() as db:
        review = await reviewing.get_review(db, name)
    await record_read(context, "read_monitor_review", review.monitor)
    return review


@get("/{name:str}/review/items/{item_id:str}", opt=READ)
async def get_monitor_item(context: WithContext, name: FromPath[str], item_id: FromPath[str]) -> ReviewCase:
    """Its `dataset` is the monitor's name."""
    return await read_item(context, name, item_id)


async def read_item(context: Context, name: str, item_id: str) -> ReviewCase:
    case = await reviewing.get_item(context.services.database, context.tenant_id, name, item_id)
    await record_read(context, "read_review_item", case.item.case_id, monitor=case.dataset)
    return case


@put("/{name:str}/review/items/{item_id:str}/ruling", opt=WRITE)
async def give_monitor_ruling(
    context: WithContext, name: FromPath[str], item_id: FromPath[str], data: JSONBody[NewRuling]
) -> ReviewItem:
    """It stands at once as the case's check, one that was chosen."""
    return await reviewing.rule(
        context.services.database, context.tenant_id, name, item_id, data, context.principal
    )


@delete("/{name:str}/review/items/{item_id:str}/ruling", opt=WRITE)
async def withdraw_monitor_ruling(
    context: WithContext, name: FromPath[str], item_id: FromPath[str], ruling: FromQuery[UUID]
) -> None:
    """`ruling` is the id of the one to take back."""
    await reviewing.withdraw(context.services.database, context.tenant_id, name, item_id, ruling)


ROUTES = [
    Router(
        "/v1/monitors",
        tags=["Monitors"],
        route_handlers=[
            add_log,
            list_monitors,
            get_monitor,
            change_monitor,
            delete_monitor,
            create_monitor_memo,
            erase_monitored_case,
            set_monitor_retention,
            get_monitor_review,
            get_monitor_item,
            give_monitor_ruling,
            withdraw_monitor_ruling,
        ],
    )
]
