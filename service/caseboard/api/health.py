import asyncio

from litestar import get
from redis.exceptions import RedisError

from caseboard.api.access import PUBLIC
from caseboard.api.context import WithContext
from caseboard.errors import Unavailable
from caseboard.store.schema import SCHEMA_REVISION, stored_revision

REDIS_TIMEOUT_SECONDS = 2


@get("/ready", opt=PUBLIC, tags=["Service"])
async def ready(context: WithContext) -> dict[str, str]:
    """Whether Postgres and Redis answer, and the schema is this release's."""
    async with context.services.database.system() as db:
        revision = await stored_revision(db)
    if revision != SCHEMA_REVISION:
        raise Unavailable(f"The database has schema {revision}, not {SCHEMA_REVISION}.", code="wrong_schema")
    try:
        async with asyncio.timeout(REDIS_TIMEOUT_SECONDS):
            await context.services.queue.redis.ping()
    except (RedisError, OSError):
        raise Unavailable(
            "Redis is not answering. Work is accepted, and waits.", code="redis_unavailable"
        ) from None
    return {"status": "ready", "schema": revision}


ROUTES = [ready]
