"""Data sets that are deleted a set time after their cases were uploaded, and monitors' old months."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from uuid import UUID, uuid4

from sqlalchemy import select, update

from caseboard.admin.deletion.recording import record_dataset_deletion, suites_on
from caseboard.datasets.queries import EXPIRES_AT, UPLOADED_AT, find_dataset, matching
from caseboard.errors import Conflict, Invalid, NotFound
from caseboard.evaluations.lifecycle import cancel_unfinished
from caseboard.monitors.forgetting import expire_months
from caseboard.schemas.datasets import DatasetDetail
from caseboard.schemas.evaluations import OPEN
from caseboard.schemas.tenants import Deed
from caseboard.store.database import Database, TenantTransaction
from caseboard.store.locks import Lock
from caseboard.store.tables.evaluations import evaluations
from caseboard.store.tables.suites import case_sets, datasets
from caseboard.suites.queries import dataset_suite_name
from caseboard.tenants import audit


async def keep_for(db: TenantTransaction, reference: str, days: int | None) -> DatasetDetail:
    """It holds for every version of the name, and for later ones."""
    await db.lock(Lock.DATASETS, db.tenant_id)
    name = (await find_dataset(db, reference)).name
    if reference != name:
        raise Invalid(f"This holds for every version. Name the data set as {name}.", field="name")
    if days is not None:
        too_old = datetime.now(UTC) - timedelta(days) >= UPLOADED_AT
        if version := await db.value(select(datasets.c.version).where(matching(db, name), too_old).limit(1)):
            message = f"{name}@{version} is already older than that. Delete it first, or give more days."
            raise Invalid(message, field="kept_days")
    await db.execute(update(datasets).where(matching(db, name)).values(kept_days=days))
    return await find_dataset(db, name)


async def delete_expired(database: Database) -> None:
    """One whose calls are still in flight is left for the next time. Workers then remove the rows."""
    await expire_months(database)
    async with database.system() as db:
        due = select(*datasets.c["id", "tenant_id", "name", "version"]).where(datetime.now(UTC) >= EXPIRES_AT)
        expired = await db.rows(due)
    for each in expired:
        reference = dataset_suite_name(each.name, each.version)
        async with database.tenant(each.tenant_id) as db:
            await _cancel_evaluations(db, each.id)
        with suppress(Conflict, NotFound):
            async with database.tenant(each.tenant_id) as db:
                await db.lock(Lock.DATASETS, db.tenant_id)
                # An admin may have just given it longer.
                if await db.first(due.where(datasets.c.id == each.id)):
                    await record_dataset_deletion(db, reference, by=None)
                    deed = Deed(
                        action="expire_dataset", path="", subject=reference, fields={}, request_id=uuid4().hex
                    )
                    await audit.record(db, None, deed)


async def _cancel_evaluations(db: TenantTransaction, dataset_id: UUID) -> None:
    set_ids = await db.values(select(case_sets.c.id).where(case_sets.c.dataset_id == dataset_id))
    suite_ids = await db.values(suites_on(db, set_ids)) if set_ids else []
    on_them = select(evaluations.c.id).where(
        evaluations.c.suite_id.in_(suite_ids), evaluations.c.status.in_(OPEN)
    )
    for evaluation_id in await db.values(on_them.order_by(evaluations.c.id)):
        await cancel_unfinished(db, evaluation_id, "Its data set has expired.")
