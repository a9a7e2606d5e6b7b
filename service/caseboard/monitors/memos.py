"""Writes a memo on a period of production. It is stored, listed and signed off as any other memo is."""

from datetime import UTC, datetime
from uuid import UUID

import msgspec
from msgspec import Struct

from caseboard.concurrency.threads import in_thread
from caseboard.errors import Invalid
from caseboard.monitors import queries
from caseboard.monitors.judging import months_from
from caseboard.monitors.rows import month_of
from caseboard.names import check_name
from caseboard.results.memos.queries import insert_memo
from caseboard.schemas.memos import Memo
from caseboard.schemas.monitors import NewMonitorMemo
from caseboard.store.database import Database, TenantTransaction
from caseboard.store.ids import new_id
from caseboard.tenants.queries import get_tenant
from caseboard.views.memo.period import PeriodMemo, period_html, period_summary


class WrittenPeriod(Struct, frozen=True):
    memo: PeriodMemo
    html: str


async def write_memo(
    database: Database, tenant_id: UUID, name: str, new: NewMonitorMemo, by: str
) -> WrittenPeriod:
    """Call it outside any transaction. It does not store the memo."""
    if new.title is not None:
        check_name(new.title, "title")
    monitor = await queries.get_monitor(database, tenant_id, name)
    known = [each.month for each in monitor.months]
    first, last = new.from_month or known[0], new.to_month or known[-1]
    if not any(first <= month <= last for month in known):
        message = (
            f"{monitor.name} has no case from {first} to {last}. Its logs run from {known[0]} to {known[-1]}."
        )
        raise Invalid(message, field="from_month")
    if last > max(month_of(monitor.as_of), known[-1]):
        raise Invalid(f"{last} is in the future.", field="to_month")
    async with database.tenant(tenant_id) as db:
        tenant = await get_tenant(db, tenant_id)
    memo = PeriodMemo(
        id=new_id(),
        title=new.title or f"{monitor.name} in production, {first}" + f" to {last}" * (first != last),
        tenant=tenant.name,
        written_by=by,
        as_of=datetime.now(UTC),
        monitor=monitor,
        period=months_from(first, last),
    )
    return WrittenPeriod(memo, await in_thread(period_html, memo))


async def store_memo(db: TenantTransaction, written: WrittenPeriod) -> Memo:
    memo = written.memo
    if (await queries.lock_monitor(db, memo.monitor.name)).id != memo.monitor.id:
        raise queries.Overtaken
    return await insert_memo(
        db,
        memo.id,
        written.html,
        monitor_id=memo.monitor.id,
        title=memo.title,
        case_details=False,
        summary=msgspec.to_builtins(period_summary(memo)),
        written_by=memo.written_by,
        created_at=memo.as_of,
    )
