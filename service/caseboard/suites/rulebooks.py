"""A tenant's rulebooks: adding, finding by `NAME` or `NAME@VERSION`, archiving and restoring."""

from typing import Any
from uuid import UUID

from sqlalchemy import ColumnElement, Select, func, insert, select, update
from sqlalchemy.dialects.postgresql import distinct_on

from caseboard.cleaning import clean_text
from caseboard.concurrency.threads import in_thread
from caseboard.errors import NotFound, TooMany, suggest
from caseboard.files.guides import with_guide
from caseboard.names import NUMBERED_NAME
from caseboard.pages import Page, Paging
from caseboard.schemas.rulebooks import Rulebook, RulebookCheck, RulebookDetail
from caseboard.store.database import AnyRow, Database, TenantTransaction
from caseboard.store.ids import new_id
from caseboard.store.locks import Lock
from caseboard.store.tables.suites import case_sets, rulebooks
from caseboard.suites.rulebook_checks import accept_rulebook, check_in_steps
from caseboard.suites.stored_rulebooks import StoredRulebook
from caseboard.tasks.rulebooks.task import RulebookTask

MAX_NAMES = 500
_IN_USE = rulebooks.c.archived_at.is_(None)
_NEWEST_FIRST = rulebooks.c.version.desc()


async def check_for(
    database: Database, tenant_id: UUID, source: str, seeds: int, *, is_new: bool = True
) -> RulebookCheck:
    key = ("check rulebook", source, seeds, is_new)
    return await database.shares.compute_in_steps(tenant_id, key, check_in_steps(source, seeds, is_new))


async def accept_for(database: Database, tenant_id: UUID, source: str) -> RulebookTask:
    """Reads and tries a rulebook, outside the transaction that adds it."""
    key = ("accept rulebook", source)
    return await database.shares.compute(tenant_id, key, lambda: in_thread(accept_rulebook, source))


async def with_guide_for(database: Database, tenant_id: UUID, source: str, guide: bytes) -> str:
    return await database.shares.compute(tenant_id, new_id(), lambda: in_thread(with_guide, source, guide))


async def add_rulebook(db: TenantTransaction, task: RulebookTask) -> RulebookDetail:
    """Content that the name already stands for gives that version back, so adding is safe to repeat.

    An older version's content makes a new version, so that the name always means what was added last.
    """
    book = task.book
    await db.lock(Lock.RULEBOOKS, db.tenant_id)
    versions = select(*rulebooks.c["id", "version", "digest"]).where(_matching(db, book.name))
    newest = await db.first(versions.order_by(_NEWEST_FIRST).limit(1))
    in_use = await db.first(versions.where(_IN_USE).order_by(_NEWEST_FIRST).limit(1))
    if in_use is None:
        await _require_room(db, book.name)
    if same := next((row for row in (in_use, newest) if row and row.digest == book.digest), None):
        await db.execute(update(rulebooks).where(rulebooks.c.id == same.id).values(archived_at=None))
    else:
        await _insert(
            db,
            tenant_id=db.tenant_id,
            name=book.name,
            version=newest.version + 1 if newest else 1,
            title=book.title,
            source=book.source,
            digest=book.digest,
            task_version=task.version,
            generates_cases=not task.why_no_seeds,
        )
    return await get_rulebook(db, book.name)


async def publish_copy(db: TenantTransaction, rulebook_id: UUID) -> int:
    """Makes a copy that every tenant can read, and gives the id of its set of seeds."""
    kept = rulebooks.c["name", "version", "title", "source", "digest", "task_version", "generates_cases"]
    row = await db.one(select(*kept).where(rulebooks.c.id == rulebook_id))
    return await _insert(db, tenant_id=None, **row._asdict())


async def find_rulebook(db: TenantTransaction, reference: str) -> AnyRow | None:
    """A bare name means the newest version in use, else the newest."""
    query = select(rulebooks).where(_matching(db, reference))
    return await db.first(query.order_by(~_IN_USE, _NEWEST_FIRST).limit(1))


async def get_rulebook(db: TenantTransaction, reference: str) -> RulebookDetail:
    if (row := await find_rulebook(db, reference)) is None:
        hint = suggest(reference, await known_references(db, reference))
        raise NotFound(f"No rulebook {reference[:100]!r}. {hint}", code="unknown_rulebook")
    return RulebookDetail(**_facts(row), source=row.source)


async def list_rulebooks(
    db: TenantTransaction, paging: Paging, *, name: str | None = None, archived: bool = False
) -> Page[Rulebook]:
    """Every version, oldest first."""
    query = select(*(column for column in rulebooks.c if column.name != "source"))
    query = query.where(rulebooks.c.tenant_id == db.tenant_id if name is None else _matching(db, name))
    rows = await db.rows(paging.oldest_first(query if archived else query.where(_IN_USE), rulebooks.c.id))
    page = paging.page(rows, lambda row: row.id)
    return Page([Rulebook(**_facts(row)) for row in page.data], page.next_cursor)


async def archive_rulebook(db: TenantTransaction, reference: str) -> None:
    """One version, or all of a bare name."""
    await get_rulebook(db, reference)
    await db.execute(update(rulebooks).where(_matching(db, reference)).values(archived_at=func.now()))


async def restore_rulebook(db: TenantTransaction, reference: str) -> None:
    """Puts one version back in use, under its own number."""
    await db.lock(Lock.RULEBOOKS, db.tenant_id)
    rulebook = await get_rulebook(db, reference)
    await _require_room(db, rulebook.name)
    await db.execute(update(rulebooks).where(_matching(db, rulebook.task)).values(archived_at=None))


async def newest_in_use(db: TenantTransaction) -> list[StoredRulebook]:
    query = _in_use(db).ext(distinct_on(rulebooks.c.name)).order_by(rulebooks.c.name, _NEWEST_FIRST)
    return [stored_rulebook(row) for row in await db.rows(query)]


async def names_in_use(db: TenantTransaction) -> list[str]:
    return await db.values(_in_use(db).with_only_columns(rulebooks.c.name).distinct())


async def known_references(db: TenantTransaction, reference: str) -> list[str]:
    """What a reference that finds nothing may have meant: the name's newest version, else another name."""
    row = await find_rulebook(db, reference.partition("@")[0])
    return [_task_id(row.name, row.version)] if row else await names_in_use(db)


def stored_rulebook(row: AnyRow) -> StoredRulebook:
    return StoredRulebook(
        row.id, _task_id(row.name, row.version), row.task_version, row.source, row.tenant_id
    )


async def _require_room(db: TenantTransaction, name: str) -> None:
    names = await names_in_use(db)
    if name not in names and len(names) >= MAX_NAMES:
        message = f"A tenant has at most {MAX_NAMES} rulebooks in use. Archive one first."
        raise TooMany(message, code="too_many_rulebooks")


async def _insert(db: TenantTransaction, **columns: Any) -> int:
    """Every version gets a set of seeds, even one that cannot generate cases."""
    await db.execute(insert(rulebooks).values(id=(rulebook_id := new_id()), **columns))
    seeds = insert(case_sets).values(
        tenant_id=columns["tenant_id"],
        rulebook_id=rulebook_id,
        task_id=_task_id(columns["name"], columns["version"]),
        task_version=columns["task_version"],
        rulebook_seeds=True,
    )
    return int(await db.value(seeds.returning(case_sets.c.id)))


def _in_use(db: TenantTransaction) -> Select[Any]:
    return select(rulebooks).where(rulebooks.c.tenant_id == db.tenant_id, _IN_USE)


def _matching(db: TenantTransaction, reference: str) -> ColumnElement[bool]:
    own = rulebooks.c.tenant_id == db.tenant_id
    # An agent may name its task with characters that Postgres refuses.
    reference = clean_text(reference)
    if numbered := NUMBERED_NAME.fullmatch(reference):
        return own & (rulebooks.c.name == numbered[1]) & (rulebooks.c.version == int(numbered[2]))
    return own & (rulebooks.c.name == reference)


def _task_id(name: str, version: int) -> str:
    return f"{name}@{version}"


def _facts(row: AnyRow) -> dict[str, Any]:
    names = ("name", "version", "title", "digest", "generates_cases", "created_at")
    derived = {"task": _task_id(row.name, row.version), "archived": row.archived_at is not None}
    return {name: getattr(row, name) for name in names} | derived
