"""Signing a memo off. From then on only an admin can delete it, or anything that would take it along."""

from uuid import UUID

from sqlalchemy import ColumnElement, delete, func, select, update

from caseboard.errors import Conflict, Forbidden
from caseboard.results.memos.queries import get_memo
from caseboard.schemas.memos import Memo
from caseboard.store.database import TenantTransaction
from caseboard.store.tables.evaluations import memos
from caseboard.tenants.keys import Principal


async def sign_off_memo(db: TenantTransaction, memo_id: UUID, by: Principal, signer: str = "") -> Memo:
    """It happens once and cannot be undone. The same signer, who is by default `by`, may repeat it."""
    signer = signer or by.name
    await db.execute(
        update(memos)
        .where(memos.c.tenant_id == db.tenant_id, memos.c.id == memo_id, memos.c.signed_off_at.is_(None))
        .values(signed_off_by=signer, signed_off_at=func.now())
    )
    # Reading it afterwards finds a deletion that the update had to wait for.
    memo = await get_memo(db, memo_id)
    if memo.signed_off_by != signer:
        raise Conflict(f"That memo was already signed off by {memo.signed_off_by}.", code="signed_off")
    return memo


async def delete_memo(db: TenantTransaction, memo_id: UUID, by: Principal) -> Memo:
    await require_may_delete(db, by, memos.c.id == memo_id)
    memo = await get_memo(db, memo_id)
    await db.execute(delete(memos).where(memos.c.id == memo_id))
    return memo


async def require_may_delete(
    db: TenantTransaction, by: Principal | None, doomed: ColumnElement[bool]
) -> None:
    """Locks the memos, so that none is signed off between this check and the deletion.

    An expiry has no `by`.
    """
    found = select(memos.c.id, memos.c.title, memos.c.signed_off_by).where(
        memos.c.tenant_id == db.tenant_id, doomed
    )
    for memo in await db.rows(found.order_by(memos.c.id).with_for_update()):
        if memo.signed_off_by and (by is None or by.role == "admin"):
            db.noted.setdefault("signed_memos", []).append(str(memo.id))
        elif memo.signed_off_by:
            message = (
                f"That would delete the memo {memo.title!r}, which {memo.signed_off_by} has signed off. "
                "Only an admin can do that."
            )
            raise Forbidden(message, code="signed_off")
