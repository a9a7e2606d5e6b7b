"""The review queue of a monitor: cases with no check, on which the live answer and the rules differ.

A ruling counts at once, as a check that was chosen. An item is a case's key and how many rulings precede it.
"""

import re
from datetime import UTC, datetime
from uuid import UUID

import msgspec
from msgspec.structs import replace

from caseboard.cleaning import clean_text
from caseboard.concurrency.threads import in_thread
from caseboard.datasets.targets import table_task
from caseboard.errors import Conflict, Invalid, NotFound
from caseboard.files.problems import BadCell
from caseboard.monitors import queries
from caseboard.monitors.grading import Grader
from caseboard.monitors.rows import CaseRow, CaseRuling, Dispute, MonitorRow
from caseboard.review.rulings import signed
from caseboard.review.values import read_ruling, texts_of
from caseboard.schemas.monitors import MonitorReview
from caseboard.schemas.reviews import NewRuling, ReviewCase, ReviewItem, Rival, Ruling
from caseboard.store.database import Database, TenantTransaction, to_json
from caseboard.store.ids import new_id
from caseboard.tasks import BadCase, Case
from caseboard.tasks.reviews import ReviewedTask, Spot
from caseboard.tenants.keys import Principal

MOST_LISTED = 200

_ITEM_ID = re.compile(r"([0-9a-f]{32})-([0-9]{1,4})")
_QUEUE = f"""
    SELECT key, case_id, json_array_length(rulings) AS place, dispute FROM monitor_cases
    WHERE monitor_id = :id AND dispute IS NOT NULL
    ORDER BY too_much + too_little DESC, critical DESC, month DESC, key LIMIT {MOST_LISTED}
"""
_RULED = f"""
    SELECT key, case_id, place - 1 AS place, ruled
    FROM monitor_cases, json_array_elements(rulings) WITH ORDINALITY AS each (ruled, place)
    WHERE monitor_id = :id AND ruled_on
    ORDER BY ruled -> 'ruling' ->> 'id' DESC LIMIT {MOST_LISTED}
"""


async def get_review(db: TenantTransaction, name: str) -> MonitorReview:
    monitor = await queries.find_monitor(db, name)
    items = [
        _item(row.key, row.case_id, row.place, msgspec.convert(row.dispute, Dispute))
        for row in await db.rows(_QUEUE, id=monitor.id)
    ]
    for row in await db.rows(_RULED, id=monitor.id):
        ruled = msgspec.convert(row.ruled, CaseRuling)
        items.append(_item(row.key, row.case_id, row.place, ruled.dispute, ruled.ruling))
    waiting = sum(each.sums.disputes for each in await queries.months_of(db, monitor.id) if not each.expired)
    return MonitorReview(monitor=monitor.name, waiting=waiting, items=items)


def next_item(review: MonitorReview, after: str | None) -> str | None:
    """Goes on from an item that was skipped, and otherwise from the top."""
    ids = [each.id for each in review.items if not each.ruling]
    return next(iter(ids[ids.index(after) + 1 :] if after in ids else ids), None)


def item_above(review: MonitorReview, item_id: str) -> str | None:
    ids = [each.id for each in review.items if not each.ruling]
    return dict(zip(ids[1:], ids, strict=False)).get(item_id)


async def get_item(database: Database, tenant_id: UUID, name: str, item_id: str) -> ReviewCase:
    found = await _find(database, tenant_id, name, item_id)
    async with database.tenant(tenant_id) as db:
        review = await get_review(db, name)
    ids = [each.id for each in review.items]
    order = [None, *ids, *[item_id] * (item_id not in ids), None]
    place = order.index(item_id)

    def describe() -> ReviewCase:
        task, case = found.task, found.case()
        field = task.field_at(case, found.spot)
        return ReviewCase(
            dataset=review.monitor,
            item=found.item,
            place=place,
            total=len(order) - 2,
            unruled=review.waiting,
            previous_id=order[place - 1],
            next_id=order[place + 1],
            takes_other_value=field is not None and field.type not in ("choice", "yes_no"),
            says=field.says if field else "",
            prompt=task.prompt(case),
            instructions=task.system_prompt,
            files=[],
            row_values={},
        )

    return await in_thread(describe)


async def rule(
    database: Database, tenant_id: UUID, name: str, item_id: str, new: NewRuling, caller: Principal
) -> ReviewItem:
    found = await _find(database, tenant_id, name, item_id)
    if not (reason := clean_text(new.reason).strip()):
        raise Invalid("Give a reason. It is kept with the ruling.", field="reason")
    rivals, by, theirs = found.dispute.rivals, signed(caller, new.reviewer), found.item.ruling
    try:
        value = await in_thread(lambda: read_ruling(found.task, found.case(), found.spot, new.value, rivals))
    except BadCell as error:
        raise Invalid(str(error), field="value") from None
    # A request that is sent again finds its own ruling there.
    if theirs and (theirs.value, theirs.reason, theirs.by) == (value, reason, by):
        return found.item
    _require_seen(theirs, new.replaces)
    text = texts_of([value, *rivals])[0]
    ruling = Ruling(id=new_id(), value=value, text=text, reason=reason, by=by, created_at=datetime.now(UTC))
    await _store(database, tenant_id, found, [*found.earlier, CaseRuling(found.dispute, ruling)])
    return replace(found.item, ruling=ruling)


async def withdraw(database: Database, tenant_id: UUID, name: str, item_id: str, ruling_id: UUID) -> None:
    """The case's later rulings rested on this one, and go with it."""
    found = await _find(database, tenant_id, name, item_id)
    if found.item.ruling:
        _require_seen(found.item.ruling, ruling_id)
        await _store(database, tenant_id, found, found.earlier)


class _Found:
    def __init__(self, monitor: MonitorRow, row: CaseRow, place: int, grader: Grader) -> None:
        assert isinstance(grader.task, ReviewedTask)
        self.monitor, self.row, self.grader, self.task = monitor, row, grader, grader.task
        self.earlier, ruled = row.rulings[:place], row.rulings[place : place + 1]
        dispute = ruled[0].dispute if ruled else row.dispute
        assert dispute and row.case_id
        self.dispute, self.spot = dispute, Spot(dispute.field, dispute.row)
        self.item = _item(row.key, row.case_id, place, dispute, ruled[0].ruling if ruled else None)

    def case(self) -> Case:
        assert self.row.logged
        return self.grader.case_of(self.row.logged, self.earlier)


async def _find(database: Database, tenant_id: UUID, name: str, item_id: str) -> _Found:
    named = _ITEM_ID.fullmatch(item_id)
    key, place = (UUID(named[1]), int(named[2])) if named else (UUID(int=0), 0)
    async with database.tenant(tenant_id) as db:
        monitor = await queries.find_monitor(db, name)
        row = (await queries.find_cases(db, monitor.id, [key])).get(key)
        if not (row and row.logged and not row.checked and place < len(row.rulings) + bool(row.dispute)):
            message = (
                f"The review of {monitor.name} has no item {item_id[:40]!r}. A check may have settled it."
            )
            raise NotFound(message, code="unknown_item")
        pinned = await queries.pinned_task(db, row.logged.task)
    return _Found(monitor, row, place, Grader(table_task(await in_thread(pinned.load))))


async def _store(database: Database, tenant_id: UUID, found: _Found, rulings: list[CaseRuling]) -> None:
    try:
        row = await in_thread(found.grader.regraded, replace(found.row, rulings=rulings))
    except BadCase as error:
        raise Invalid(f"The case would then have no right answer. {error}", field="value") from None
    async with database.tenant(tenant_id) as db:
        monitor = await queries.lock_monitor(db, found.monitor.name)
        await queries.write_cases(db, monitor.id, to_json([row]))
        await queries.settle(db, monitor, [row.month])
        db.noted["case"] = row.case_id


def _item(key: UUID, case_id: str, place: int, dispute: Dispute, ruling: Ruling | None = None) -> ReviewItem:
    return ReviewItem(
        id=f"{key.hex}-{place}",
        case_id=case_id,
        field=dispute.field,
        row=dispute.row,
        rivals=list(map(Rival, dispute.rivals, texts_of(dispute.rivals))),
        dollars=dispute.dollars or None,
        ruling=ruling,
    )


def _require_seen(theirs: Ruling | None, seen: UUID | None) -> None:
    if theirs and theirs.id != seen:
        message = f"{theirs.by} has just ruled {theirs.text!r} on this, because: {theirs.reason}"
        raise Conflict(message, code="already_ruled")
