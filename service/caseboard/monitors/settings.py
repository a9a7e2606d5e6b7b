"""Changing how a monitor judges its months. Each change is kept, since it may end an alarm."""

from datetime import UTC, datetime
from uuid import UUID, uuid4

from caseboard.errors import Invalid
from caseboard.monitors import queries
from caseboard.monitors.references import read_reference
from caseboard.monitors.rows import MonitorRow
from caseboard.schemas.monitors import Checks, Monitor, MonitorChange, Reference, SettingChange
from caseboard.store.database import Database, TenantTransaction
from caseboard.views.monitor_words import CHECK_WORDS, reference_name

_STATE_CHECKS = """
    WITH stated AS (
        UPDATE monitor_cases SET drawn = :checks, revision = :revision
        WHERE monitor_id = :id AND checked AND drawn IS NULL RETURNING month
    )
    SELECT DISTINCT month FROM stated
"""
_HAS_MONTH = """
    SELECT EXISTS (SELECT FROM monitor_months WHERE monitor_id = :id AND month = :month)
        OR EXISTS (SELECT FROM monitor_cases WHERE monitor_id = :id AND month = :month)
"""


async def change_monitor(
    database: Database, tenant_id: UUID, name: str, change: MonitorChange, by: str
) -> Monitor:
    async with database.tenant(tenant_id) as db:
        task_id = (await queries.find_monitor(db, name)).tasks[-1].id
    reference = (
        await read_reference(database, tenant_id, change.reference, task_id) if change.reference else None
    )
    async with database.tenant(tenant_id) as db:
        row = await queries.lock_monitor(db, name)
        months = []
        if checks := change.checks:
            if months := await db.values(_STATE_CHECKS, id=row.id, checks=checks, revision=uuid4()):
                note_change(row, by, f"Checks already stored were stated to be {CHECK_WORDS[checks]}.")
            take_checks(row, checks, by)
        if reference:
            await take_reference(db, row, reference, by)
        await queries.save_monitor(db, row)
        return (await queries.settle(db, row, months))[0]


def take_checks(row: MonitorRow, checks: Checks, by: str | None) -> None:
    """A new monitor's first settings have no `by`."""
    if by and checks != row.checks:
        note_change(row, by, f"Later checks count as {CHECK_WORDS[checks]}, unless their log says otherwise.")
    row.checks = checks


async def take_reference(
    db: TenantTransaction, row: MonitorRow, reference: Reference, by: str | None
) -> None:
    if reference.month and not await db.value(_HAS_MONTH, id=row.id, month=reference.month):
        raise Invalid(f"The monitor has no case in {reference.month}.", field="reference")
    old, new = reference_name(row.reference), reference_name(reference)
    if by and (old, row.reference.wrong_units) != (new, reference.wrong_units):
        note_change(row, by, f"The reference was changed from {old} to {new}.")
    row.reference = reference


def note_change(row: MonitorRow, by: str, text: str) -> None:
    row.changes.append(SettingChange(datetime.now(UTC), by, text))
