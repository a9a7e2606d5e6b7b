"""Whether the database is there, and has the schema that this code expects."""

import asyncio
import time

import asyncpg
import structlog
from sqlalchemy.exc import DBAPIError

from caseboard.errors import Unavailable
from caseboard.store.database import Database, DatabaseUnavailable, Transaction

SCHEMA_REVISION = "0045"
"""The newest migration. Revisions are numbered, so a greater one comes from a later release."""
PATIENCE_SECONDS = 60
# PgBouncer gives these the same SQLSTATE as a lost connection.
_POOLER_REFUSALS = (
    "authentication failed",
    "no such database",
    "no such user",
    "unsupported startup parameter",
)

log = structlog.get_logger()


async def stored_revision(db: Transaction) -> str | None:
    if await db.value("SELECT to_regclass('alembic_version')::text") is None:
        return None
    revision: str | None = await db.value("SELECT version_num FROM alembic_version")
    return revision


def refuse_newer_schema(revision: str | None) -> None:
    if revision is not None and revision > SCHEMA_REVISION:
        raise Unavailable(
            f"The database has schema {revision}, from a later release than this one ({SCHEMA_REVISION}). "
            "Upgrade Caseboard.",
            code="schema_too_new",
        )


async def wait_for_database(database: Database) -> str | None:
    """The stored revision, once Postgres answers."""
    deadline, has_said_why = time.monotonic() + PATIENCE_SECONDS, False
    while True:
        try:
            async with database.system() as db:
                return await stored_revision(db)
        except (DatabaseUnavailable, DBAPIError, asyncpg.PostgresError, ValueError) as error:
            cause = str(error.__cause__ or error) or "no answer"
            refused = any(words in cause for words in _POOLER_REFUSALS)
            if refused or not isinstance(error, DatabaseUnavailable) or time.monotonic() > deadline:
                raise Unavailable(f"Cannot use Postgres: {cause}. Check CASEBOARD_DATABASE_URL.") from None
            if not has_said_why:
                log.warning("waiting for Postgres", cause=cause, seconds=PATIENCE_SECONDS)
                has_said_why = True
            await asyncio.sleep(0.1)


async def wait_for_schema(database: Database) -> None:
    """Lets the API and the workers start beside the migration step."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (revision := await wait_for_database(database)) != SCHEMA_REVISION:
        refuse_newer_schema(revision)
        if time.monotonic() > deadline:
            raise Unavailable(
                "The database schema is out of date. Run `caseboard migrate`.", code="schema_too_old"
            )
        await asyncio.sleep(0.1)
