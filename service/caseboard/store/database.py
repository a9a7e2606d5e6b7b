"""Transactions. A tenant's run under row-level security; the system's see every tenant."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Sequence
from contextlib import asynccontextmanager, nullcontext
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import Any, TypeVar, cast
from uuid import UUID

import msgspec
from sqlalchemy import CursorResult, Executable, QueuePool, Row, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from caseboard.errors import CaseboardError, Unavailable
from caseboard.store.connections import connect, is_ended_session
from caseboard.store.database_url import read_database_url
from caseboard.store.jobs import Job
from caseboard.store.locks import Lock
from caseboard.store.queue import Queue
from caseboard.store.shares import PATIENCE_SECONDS, Shares

TENANT_ROLE = "caseboard_tenant"
# Connection faults, deadlocks, exhausted resources, shutdowns, faults of the disk, a transaction ended for
# idling, and a server that has turned read-only.
PASSING_SQLSTATES = ("08", "40", "53", "57P", "58030", "25P03", "25006")
SESSION_SETTINGS = {
    "timezone": "UTC",
    "jit": "off",
    "random_page_cost": "1.1",
    # A table can grow a thousandfold in seconds, and a plan kept from when it was small would scan it.
    "plan_cache_mode": "force_custom_plan",
}
# These settings end with the transaction, so none leaks through the pool.
_CONFINE = f"SELECT set_config('role', '{TENANT_ROLE}', true), set_config('caseboard.tenant', :tenant, true)"
# A quarter of the shortest time for which a transaction may idle.
_SIGN_OF_LIFE_SECONDS = 0.25
_SNAPSHOT = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
_PLANNING = """
    set_config('plan_cache_mode', '{mode}', true), set_config('enable_seqscan', '{scans}', true),
    set_config('enable_hashjoin', '{scans}', true), set_config('enable_mergejoin', '{scans}', true)
"""
_KEEP_PLANS = _PLANNING.format(mode="force_generic_plan", scans="off")
_PLAN_AFRESH = _PLANNING.format(mode="force_custom_plan", scans="on")
THEN_KEEP_PLANS = f"(SELECT {_KEEP_PLANS}) AS keeping_plans"
"""Join a large write to this. It is planned afresh, and what follows is run `by_key`, until `plan_afresh`.

So Postgres does not plan each row's check of a foreign key.
"""
# Postgres shows a lock's key in two halves.
_AWAITED = """
    SELECT EXISTS (
        SELECT FROM pg_locks
        WHERE locktype = 'advisory' AND NOT granted
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
            AND (classid::bigint << 32 | objid::bigint) = hashtextextended(:name, 0)
    )
"""

Statement = Executable | str
AnyRow = Row[*tuple[Any, ...]]
"""The result of one query, which is read beside that query. What travels further is in `store.rows`."""
Typed = TypeVar("Typed", bound=msgspec.Struct)
Result = TypeVar("Result")
_parse_sql = lru_cache(maxsize=512)(text)


class DatabaseUnavailable(Unavailable):
    """Worth retrying. The transaction may or may not have been committed."""

    code = "database_unavailable"


def to_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def columns_of(row: AnyRow) -> dict[str, Any]:
    """With plain strings for keys: msgspec refuses SQLAlchemy's subclass."""
    return dict(zip(map(str, row._fields), row, strict=True))


def create_engine(url: str, connections: int = 2, **server_settings: str) -> AsyncEngine:
    return create_async_engine(
        "postgresql+asyncpg://",
        async_creator=partial(connect, read_database_url(url), SESSION_SETTINGS | server_settings),
        pool_size=connections,
        max_overflow=0,
        # The connection that was used last has its plans and its pages at hand.
        pool_use_lifo=True,
        hide_parameters=True,
        json_serializer=to_json,
        json_deserializer=msgspec.json.decode,
    )


class Transaction:
    """Runs SQLAlchemy statements, or SQL text with `:named` parameters."""

    tenant_id: UUID | None = None

    def __init__(self, connection: AsyncConnection) -> None:
        self.connection = connection
        self.jobs: dict[Job, None] = {}
        """In order and without repeats."""
        self._locks: dict[str, Lock] = {}
        self._last_writes: set[tuple[UUID, str]] = set()
        self.noted: dict[str, Any] = {}
        """What it touched that its request did not name, for its entry in the audit log."""

    async def execute(self, statement: Statement, /, **params: Any) -> CursorResult[*tuple[Any, ...]]:
        executable = _parse_sql(statement) if isinstance(statement, str) else statement
        return await self.connection.execute(executable, params or None)

    async def rows(self, statement: Statement, /, **params: Any) -> Sequence[AnyRow]:
        return (await self.execute(statement, **params)).all()

    async def one(self, statement: Statement, /, **params: Any) -> AnyRow:
        return (await self.execute(statement, **params)).one()

    async def first(self, statement: Statement, /, **params: Any) -> AnyRow | None:
        return (await self.execute(statement, **params)).first()

    async def rows_as(self, kind: type[Typed], statement: Statement, /, **params: Any) -> list[Typed]:
        """Each field of `kind` is read from the column of its name. Other columns are left out."""
        names = kind.__struct_fields__
        rows = (await self.execute(statement, **params)).mappings()
        return [kind(**{name: row[name] for name in names}) for row in rows]

    async def one_as(self, kind: type[Typed], statement: Statement, /, **params: Any) -> Typed:
        [row] = await self.rows_as(kind, statement, **params)
        return row

    async def first_as(self, kind: type[Typed], statement: Statement, /, **params: Any) -> Typed | None:
        return next(iter(await self.rows_as(kind, statement, **params)), None)

    async def value(self, statement: Statement, /, **params: Any) -> Any:
        return (await self.execute(statement, **params)).scalar()

    async def values(self, statement: Statement, /, **params: Any) -> list[Any]:
        return [row[0] for row in await self.rows(statement, **params)]

    async def lock(self, lock: Lock, *subjects: UUID | str | None) -> None:
        """Hold the lock on these subjects, such as a tenant, until the transaction ends."""
        name, last = ":".join(map(str, (lock.name, *subjects))), max(self._locks.values(), default=lock)
        if lock < last and name not in self._locks:
            raise RuntimeError(f"Taking {lock.name} after {last.name} could deadlock.")
        self._locks[name] = lock
        await self.execute("SELECT pg_advisory_xact_lock(hashtextextended(:name, 0))", name=name)

    async def plan_afresh(self) -> None:
        """Ends `THEN_KEEP_PLANS`."""
        await self.execute(f"SELECT {_PLAN_AFRESH}")

    async def is_awaited(self, lock: Lock) -> bool:
        """Whether another transaction is waiting for this lock."""
        return bool(await self.value(_AWAITED, name=lock.name))

    async def kept_open(self, work: Awaitable[Result]) -> Result:
        """Waits for work that does not use this transaction, and keeps Postgres from ending it as idle."""
        running = asyncio.ensure_future(work)
        try:
            while not (await asyncio.wait([running], timeout=_SIGN_OF_LIFE_SECONDS))[0]:
                await self.execute("SELECT 1")
            return running.result()
        finally:
            running.cancel()

    @asynccontextmanager
    async def unconfined(self) -> AsyncIterator[None]:
        """Lift row-level security for a few statements, which must then do their own filtering."""
        yield

    def enqueue(self, job: Job) -> None:
        """Send a job after the commit: a fast worker would otherwise find no row."""
        self.jobs[job] = None

    def write_last(self, statement: str, tenant_id: UUID) -> None:
        """For a row that many transactions write. Locked last, it is held briefly and cannot deadlock."""
        self._last_writes.add((tenant_id, statement))

    async def finish(self) -> None:
        if last_step := before_commit.get():
            await last_step(self)
        for tenant_id, statement in sorted(self._last_writes):
            async with self.unconfined():
                await self.execute(statement, tenant_id=tenant_id)


class TenantTransaction(Transaction):
    tenant_id: UUID

    def __init__(self, connection: AsyncConnection, tenant_id: UUID) -> None:
        super().__init__(connection)
        self.tenant_id = tenant_id

    @asynccontextmanager
    async def unconfined(self) -> AsyncIterator[None]:
        await self.execute("SET LOCAL ROLE NONE")
        try:
            yield
        except CaseboardError:
            await self.execute(f"SET LOCAL ROLE {TENANT_ROLE}")
            raise
        await self.execute(f"SET LOCAL ROLE {TENANT_ROLE}")


before_commit: ContextVar[Callable[[Transaction], Awaitable[None]] | None] = ContextVar(
    "before_commit", default=None
)
"""The last step of each transaction of the current request. It is how changes reach the audit log."""


class Database:
    def __init__(self, engine: AsyncEngine, queue: Queue) -> None:
        self.engine = engine
        self.queue = queue
        self.shares = Shares(cast(QueuePool, engine.pool).size())

    @asynccontextmanager
    async def system(self, share: Hashable = None, *, snapshot: bool = False) -> AsyncIterator[Transaction]:
        """For workers, the operator and signing in. `share` names whose connections it counts among."""
        async with self._begin(share) as connection:
            db = Transaction(connection)
            if snapshot:
                await db.execute(_SNAPSHOT)
            yield db
            await db.finish()
        if db.jobs:
            await self.queue.send(db.jobs)

    @asynccontextmanager
    async def on_behalf_of(self, tenant_id: UUID) -> AsyncIterator[Transaction]:
        """A worker's transaction for one tenant. It waits for that tenant's share, however long it takes."""
        async with self.shares.connections.take(tenant_id), self.system() as db:
            yield db

    @asynccontextmanager
    async def for_boards_of(self, tenant_id: UUID, *, snapshot: bool = False) -> AsyncIterator[Transaction]:
        """Boards have a share of their own, so that their tenant's calls do not wait for them."""
        async with self.shares.connections.take((tenant_id, "boards")), self.system(snapshot=snapshot) as db:
            yield db

    @asynccontextmanager
    async def tenant(
        self, tenant_id: UUID, *, by_key: bool = False, snapshot: bool = False
    ) -> AsyncIterator[TenantTransaction]:
        """Pass `by_key` if each statement finds a few rows by their key: its plan is then made only once.

        With `snapshot`, every statement sees the database as the first did. It is for reading only.
        """
        async with self._begin(tenant_id) as connection:
            db = TenantTransaction(connection, tenant_id)
            if snapshot:
                await db.execute(_SNAPSHOT)
            await db.execute(f"{_CONFINE}, {_KEEP_PLANS}" if by_key else _CONFINE, tenant=str(tenant_id))
            yield db
            await db.finish()
        if db.jobs:
            await self.queue.send(db.jobs)

    @asynccontextmanager
    async def _begin(self, share: Hashable) -> AsyncIterator[AsyncConnection]:
        place = nullcontext() if share is None else self.shares.connections.take(share, PATIENCE_SECONDS)
        try:
            async with place, self.engine.begin() as connection:
                yield connection
        except Exception as error:
            if not _is_passing(error):
                raise
            message = "The database is not answering. Try again shortly."
            raise DatabaseUnavailable(message, retry_after_seconds=1) from error


def _is_passing(error: BaseException) -> bool:
    if is_ended_session(error):
        return True
    if isinstance(error, DBAPIError):
        return error.connection_invalidated or (error.orig is not None and _is_passing(error.orig))
    if isinstance(error, OSError | PoolTimeout):
        return True
    return str(getattr(error, "sqlstate", "")).startswith(PASSING_SQLSTATES)
