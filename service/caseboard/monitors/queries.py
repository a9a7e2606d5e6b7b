"""Finding monitors and their cases, and writing cases with their months' sums and alarms."""

from collections.abc import Collection, Sequence
from datetime import UTC, date, datetime
from functools import partial
from uuid import UUID, uuid4

import msgspec
from msgspec.structs import replace
from sqlalchemy import select, update
from sqlalchemy.dialects.postgresql import insert

from caseboard.cleaning import clean_text
from caseboard.concurrency.threads import in_thread
from caseboard.errors import Conflict, NotFound, suggest
from caseboard.evaluations.webhooks.deliveries import queue_event
from caseboard.monitors.judging import judge_monitor
from caseboard.monitors.rows import CaseRow, MonitorRow, MonthRow, Pin
from caseboard.pages import Page, Paging
from caseboard.schemas.monitors import Alarm, Monitor, MonitorSummary, Month, MonthSums, Tally
from caseboard.store.database import Database, TenantTransaction, columns_of, to_json
from caseboard.store.locks import Lock
from caseboard.store.tables.monitors import monitor_months, monitors
from caseboard.suites.catalog import PinnedTask
from caseboard.suites.rulebooks import find_rulebook, stored_rulebook
from caseboard.suites.stored_rulebooks import prepare
from caseboard.views.monitor_words import alarm_reason

MOST_ENTRIES = 100
MOST_TALLIES = 200

_WRITTEN = [name for name in CaseRow.__struct_fields__ if name != "revision"]
# A row gets the new revision only if it is new and its key is free, or if it names the one that is stored.
# An upsert always finds rows by their key, where a join would scan a table that it takes to be empty.
_WRITE = f"""
    WITH written AS (
        INSERT INTO monitor_cases AS stored (monitor_id, tenant_id, revision, {", ".join(_WRITTEN)})
        SELECT :id, :tenant_id, coalesce(revision, :revision), {", ".join(_WRITTEN)}
        FROM json_populate_recordset(NULL::monitor_cases, CAST(:rows AS json))
        ON CONFLICT (monitor_id, key) DO UPDATE
        SET revision = :revision, {", ".join(f"{name} = excluded.{name}" for name in _WRITTEN)}
        WHERE stored.revision = excluded.revision
        RETURNING revision
    )
    SELECT count(*) = json_array_length(CAST(:rows AS json)) FROM written WHERE revision = :revision
"""
_SUMS = """
    SELECT count(logged) AS cases, count(*) FILTER (WHERE graded) AS graded,
        count(*) FILTER (WHERE wrong) AS errors, count(*) FILTER (WHERE critical) AS critical,
        round(coalesce(sum(too_much), 0)::numeric, 2)::float8 AS too_much_usd,
        round(coalesce(sum(too_little), 0)::numeric, 2)::float8 AS too_little_usd,
        count(*) FILTER (WHERE graded AND (by_rules OR drawn = 'random')) AS units,
        count(*) FILTER (WHERE wrong AND (by_rules OR drawn = 'random')) AS wrong_units,
        count(unit) - count(DISTINCT unit) AS copies,
        count(*) FILTER (WHERE drawn = 'random') AS random_checks,
        count(*) FILTER (WHERE drawn = 'chosen' OR ruled_on) AS chosen_checks,
        count(*) FILTER (WHERE checked AND drawn IS NULL) AS unstated_checks,
        count(*) FILTER (WHERE wrong AND (checked OR ruled_on)) AS checked_errors,
        count(*) FILTER (WHERE wrong AND drawn = 'random') AS random_errors,
        count(*) FILTER (WHERE was_wrong AND NOT wrong AND case_id IS NOT NULL) AS cleared,
        count(*) FILTER (WHERE changed) AS changed,
        count(*) FILTER (WHERE changed_to_error AND NOT wrong) AS changed_to_error,
        count(*) FILTER (WHERE skipped) AS skipped, count(*) FILTER (WHERE case_id IS NULL) AS erased,
        count(*) FILTER (WHERE case_id IS NULL AND was_wrong) AS erased_errors, count(dispute) AS disputes
    FROM monitor_cases WHERE monitor_id = :id AND month = :month
"""
_TALLIES = f"""
    SELECT * FROM (
        SELECT *, row_number() OVER (PARTITION BY kind ORDER BY errors DESC, cases DESC, name) AS place FROM (
            SELECT split_part(mark, ':', 1) AS kind, substr(mark, strpos(mark, ':') + 1) AS name,
                count(*) AS cases, count(*) FILTER (WHERE graded) AS graded,
                count(*) FILTER (WHERE wrong) AS errors,
                round(sum(too_much + too_little)::numeric, 2)::float8 AS dollars
            FROM monitor_cases, unnest(marks) AS mark WHERE monitor_id = :id AND month = :month GROUP BY mark
        ) AS counted
    ) AS ranked WHERE place <= {MOST_TALLIES} ORDER BY kind, place
"""


class Overtaken(Conflict):
    """Another request changed the monitor between a read and the write that rested on it."""

    code = "monitor_changed"

    def __init__(self) -> None:
        super().__init__("Someone else has just changed these cases. Try again.")


def today() -> date:
    return datetime.now(UTC).date()


async def monitor_named(db: TenantTransaction, name: str) -> MonitorRow | None:
    own = (monitors.c.tenant_id == db.tenant_id) & (monitors.c.name == clean_text(name))
    row = await db.first(select(monitors).where(own))
    return msgspec.convert(columns_of(row), MonitorRow) if row else None


async def find_monitor(db: TenantTransaction, name: str) -> MonitorRow:
    if row := await monitor_named(db, name):
        return row
    known = await db.values(select(monitors.c.name).where(monitors.c.tenant_id == db.tenant_id))
    raise NotFound(f"No monitor {name[:100]!r}. {suggest(name, known)}", code="unknown_monitor")


async def name_of_monitor(db: TenantTransaction, monitor_id: UUID) -> str:
    return await db.value(select(monitors.c.name).where(monitors.c.id == monitor_id)) or ""


async def lock_monitor(db: TenantTransaction, name: str) -> MonitorRow:
    await db.lock(Lock.MONITOR, db.tenant_id, clean_text(name))
    return await find_monitor(db, name)


async def get_monitor(database: Database, tenant_id: UUID, name: str) -> Monitor:
    async with database.tenant(tenant_id, snapshot=True) as db:
        row = await find_monitor(db, name)
        months = await months_of(db, row.id)
    return await in_thread(judge_monitor, row, months, today())


async def list_monitors(database: Database, tenant_id: UUID, paging: Paging) -> Page[MonitorSummary]:
    async with database.tenant(tenant_id, snapshot=True) as db:
        own = select(monitors).where(monitors.c.tenant_id == tenant_id)
        page = paging.page(await db.rows(paging.oldest_first(own, monitors.c.id)), lambda row: row.id)
        found = [
            (msgspec.convert(columns_of(row), MonitorRow), await months_of(db, row.id)) for row in page.data
        ]

    def summarise() -> list[MonitorSummary]:
        judged = (judge_monitor(row, months, today()) for row, months in found)
        return [
            MonitorSummary(**{n: getattr(each, n) for n in MonitorSummary.__struct_fields__})
            for each in judged
        ]

    return Page(await in_thread(summarise), page.next_cursor)


async def months_of(db: TenantTransaction, monitor_id: UUID) -> list[MonthRow]:
    own = select(monitor_months).where(monitor_months.c.monitor_id == monitor_id)
    return [msgspec.convert(columns_of(row), MonthRow) for row in await db.rows(own.order_by("month"))]


async def find_cases(db: TenantTransaction, monitor_id: UUID, keys: Sequence[UUID]) -> dict[UUID, CaseRow]:
    # Joining each key keeps to the index, whatever Postgres has yet learnt of the monitor's size.
    found = await db.values(
        """
        SELECT CAST(row_to_json(c) AS text) FROM unnest(CAST(:keys AS uuid[])) AS wanted,
            LATERAL (SELECT * FROM monitor_cases WHERE monitor_id = :id AND key = wanted LIMIT 1) AS c
        """,
        id=monitor_id,
        keys=keys,
    )
    return {row.key: row for row in (msgspec.json.decode(text, type=CaseRow) for text in found)}


async def pinned_task(db: TenantTransaction, pin: Pin) -> PinnedTask:
    """A rulebook that has been archived goes on grading the monitors that have it."""
    if "@" not in pin.id or (row := await find_rulebook(db, pin.id)) is None:
        return PinnedTask(*pin)
    await prepare(db, [stored := stored_rulebook(row)])
    return PinnedTask(*pin, rulebook=stored)


async def write_cases(db: TenantTransaction, monitor_id: UUID, rows: str) -> None:
    """Takes a JSON list of `CaseRow`. Hold the monitor's lock, and `settle` afterwards."""
    if not await db.value(_WRITE, id=monitor_id, tenant_id=db.tenant_id, revision=uuid4(), rows=rows):
        raise Overtaken


async def save_monitor(db: TenantTransaction, row: MonitorRow) -> None:
    row.logs, row.changes = row.logs[-MOST_ENTRIES:], row.changes[-MOST_ENTRIES:]
    values = msgspec.to_builtins(row) | {"id": row.id, "created_at": row.created_at}
    new = insert(monitors).values(tenant_id=db.tenant_id, **values)
    await db.execute(
        new.on_conflict_do_update(index_elements=["id"], set_={n: new.excluded[n] for n in values})
    )


async def settle(
    db: TenantTransaction, row: MonitorRow, months: Collection[str]
) -> tuple[Monitor, list[str]]:
    """Adds these months up afresh, and raises each alarm that is new. Gives the monitor, and their months."""
    for month in sorted(months):
        await _add_up(db, row.id, month)
    stored = await months_of(db, row.id)
    monitor = await db.kept_open(in_thread(judge_monitor, row, stored, today()))
    alarmed = [each for each in monitor.months if each.alarms and not each.alarmed_at]
    for each in alarmed:
        each.alarmed_at = datetime.now(UTC)
        own = (monitor_months.c.monitor_id == row.id) & (monitor_months.c.month == each.month)
        await db.execute(update(monitor_months).where(own).values(alarmed_at=each.alarmed_at))
        await queue_event(
            db, db.tenant_id, "monitor.alarm", partial(_alarm, monitor, each), monitor_id=row.id
        )
    return monitor, [each.month for each in alarmed]


async def _add_up(db: TenantTransaction, monitor_id: UUID, month: str) -> None:
    sums = MonthSums(**columns_of(await db.one(_SUMS, id=monitor_id, month=month)))
    sums.tallies = await db.rows_as(Tally, _TALLIES, id=monitor_id, month=month)
    await db.execute(
        """
        INSERT INTO monitor_months (monitor_id, month, tenant_id, sums)
        VALUES (:id, :month, :tenant_id, CAST(:sums AS json))
        ON CONFLICT (monitor_id, month) DO UPDATE SET sums = excluded.sums
        """,
        id=monitor_id,
        month=month,
        tenant_id=db.tenant_id,
        sums=to_json(sums),
    )
    if sums == MonthSums():
        # Replaced rows have all moved to other months.
        await db.execute(
            "DELETE FROM monitor_months WHERE monitor_id = :id AND month = :month AND alarmed_at IS NULL",
            id=monitor_id,
            month=month,
        )


async def _alarm(monitor: Monitor, month: Month) -> Alarm:
    return Alarm(
        monitor_id=monitor.id,
        monitor=monitor.name,
        task_id=monitor.task_id,
        reason=alarm_reason(month, monitor.reference),
        reference=monitor.reference,
        month=replace(month, tallies=[]),
    )
