"""Runs an analysis: its queries in one snapshot, its statistics in a thread, and neither twice."""

from collections.abc import Awaitable, Callable
from typing import TypeVar, TypeVarTuple
from uuid import UUID

from msgspec.structs import replace

from caseboard.concurrency.threads import in_thread
from caseboard.results.evidence.selection import Selection
from caseboard.results.probes.outcomes import renew_outcomes
from caseboard.store.database import Database, TenantTransaction
from caseboard.suites.copies import with_copies
from caseboard.suites.terms import Terms, load_terms

T = TypeVar("T")
Options = TypeVarTuple("Options")


async def analyse(
    database: Database,
    tenant_id: UUID,
    selection: Selection,
    read: Callable[[TenantTransaction, Selection, Terms, *Options], Awaitable[Callable[[], T]]],
    *options: *Options,
) -> T:
    """`read` makes every query, and returns the function that works out the answer from what it found.

    Several such readers can therefore share one snapshot. Other callers get the same answer: never change it.
    """

    async def work() -> T:
        await renew_outcomes(database, tenant_id, selection.revision_ids)
        parts = await with_copies(database, tenant_id, selection.parts)
        terms = await load_terms(database, tenant_id, parts)
        async with database.tenant(tenant_id, snapshot=True) as db:
            work_out = await read(db, replace(selection, parts=parts), terms, *options)
        return await in_thread(work_out)

    return await database.shares.recall(tenant_id, (read, selection.etag, options), work)
