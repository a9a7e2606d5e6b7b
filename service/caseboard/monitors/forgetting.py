"""A monitor holds personal data: erasing one case, letting months expire, and deleting it whole."""

from uuid import uuid4

from sqlalchemy import delete, select

from caseboard.errors import NotFound
from caseboard.files.problems import quote
from caseboard.monitors import queries
from caseboard.monitors.rows import CaseRow, key_of
from caseboard.results.memos.sign_off import require_may_delete
from caseboard.schemas.monitors import Monitor, MonitorErasure
from caseboard.schemas.tenants import Deed
from caseboard.store.database import Database, TenantTransaction, to_json
from caseboard.store.locks import Lock
from caseboard.store.tables.evaluations import memos
from caseboard.store.tables.monitors import monitor_cases, monitors
from caseboard.tenants import audit
from caseboard.tenants.keys import Principal

_DUE = """
    SELECT m.id, m.tenant_id, m.name, month FROM monitors AS m JOIN monitor_months ON monitor_id = m.id
    WHERE NOT expired AND to_date(month, 'YYYY-MM') + make_interval(months => 1, days => kept_days) <= now()
"""


async def erase_case(db: TenantTransaction, name: str, case_id: str) -> MonitorErasure:
    """Its month goes on saying that a case was erased, and whether that was an error or a critical one."""
    monitor, key = await queries.lock_monitor(db, name), key_of(case_id)
    old = (await queries.find_cases(db, monitor.id, [key])).get(key)
    if not (old and old.case_id):
        raise NotFound(f"{monitor.name} has no case {quote(case_id)}.", code="unknown_case", field="case_id")
    left = CaseRow(
        key=key,
        revision=old.revision,
        month=old.month,
        case_id=None,
        was_wrong=old.wrong,
        critical=old.critical,
    )
    await queries.write_cases(db, monitor.id, to_json([left]))
    await queries.settle(db, monitor, [old.month])
    return MonitorErasure(monitor=monitor.name, case_id=old.case_id, month=old.month)


async def monitors_with_case(db: TenantTransaction, case_id: str) -> list[str]:
    case = monitor_cases.c
    has_it = select(case.key).where(
        case.monitor_id == monitors.c.id, case.key == key_of(case_id), case.case_id.is_not(None)
    )
    return await db.values(
        select(monitors.c.name).where(monitors.c.tenant_id == db.tenant_id, has_it.exists()).order_by("name")
    )


async def keep_for(db: TenantTransaction, name: str, days: int | None) -> Monitor:
    row = await queries.lock_monitor(db, name)
    row.kept_days = days
    await queries.save_monitor(db, row)
    return (await queries.settle(db, row, []))[0]


async def expire_months(database: Database) -> None:
    """Deletes the cases of each month that ended long enough ago. Its sums stay, and can no longer change."""
    async with database.system() as system:
        due = await system.rows(_DUE)
    for each in due:
        async with database.tenant(each.tenant_id) as db:
            await db.lock(Lock.MONITOR, db.tenant_id, each.name)
            own = {"id": each.id, "month": each.month}
            # An admin may have just given it longer.
            if await db.first(f"{_DUE} AND m.id = :id AND month = :month", **own):
                await db.execute("DELETE FROM monitor_cases WHERE monitor_id = :id AND month = :month", **own)
                await db.execute(
                    "UPDATE monitor_months SET expired = true WHERE monitor_id = :id AND month = :month",
                    **own,
                )
                fields = {"month": each.month}
                deed = Deed(
                    action="expire_monitor_month",
                    path="",
                    subject=each.name,
                    fields=fields,
                    request_id=uuid4().hex,
                )
                await audit.record(db, None, deed)


async def delete_monitor(db: TenantTransaction, name: str, by: Principal) -> None:
    """Its cases, memos and deliveries go with it."""
    row = await queries.lock_monitor(db, name)
    await require_may_delete(db, by, memos.c.monitor_id == row.id)
    await db.execute(delete(monitors).where(monitors.c.id == row.id))
