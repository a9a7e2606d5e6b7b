"""As many one-episode evaluations waiting as a tenant may have. They are written straight to Postgres."""

import asyncio

import asyncpg

from benchmarks.harness.report import Figure, scaled
from benchmarks.harness.stack import Stack
from benchmarks.harness.stored_episodes import id_of
from benchmarks.harness.watcher import watching
from caseboard.settings import Settings

MOST_EVALUATIONS = Settings.model_fields["max_queued_runs"].default
SECONDS = 30

_COPIES = """
    CREATE TEMPORARY TABLE copies AS
    SELECT gen_random_uuid() AS evaluation_id, gen_random_uuid() AS run_id FROM generate_series(1, $1::int)
"""
_COLUMNS = (
    "SELECT column_name FROM information_schema.columns WHERE table_name = $1 AND is_generated = 'NEVER'"
)
_EPISODES = """
    INSERT INTO episodes (id, tenant_id, run_id, revision_id, case_set_id, case_number, repeat)
    SELECT copies.evaluation_id, tenant_id, copies.run_id, revision_id, case_set_id, case_number, repeat
    FROM episodes AS e, copies WHERE e.run_id IN (SELECT id FROM runs WHERE evaluation_id = $1)
"""
_FINISHED = "SELECT count(*) FROM copies JOIN evaluations ON id = evaluation_id WHERE status = 'completed'"


async def measure(stack: Stack, scale: float) -> list[Figure]:
    count = min(scaled(MOST_EVALUATIONS, scale), MOST_EVALUATIONS)
    original = await stack.submit("baseline/naive", seeds=1)
    await stack.wait(original)
    async with stack.database() as database:
        await _copy_unplayed(database, original, count)
        async with watching(stack) as watch:
            await asyncio.sleep(SECONDS)
        finished = await database.fetchval(_FINISHED)
    during = f"{count:,} evaluations waiting"
    return [
        *watch.figures(during, worker=600),
        Figure(f"{during}: finished in {SECONDS} s", f"{finished:,}", "some", finished > 0),
    ]


async def _copy_unplayed(database: asyncpg.Connection, original: str, count: int) -> None:
    async def copy(table: str, by: str, **changed: str) -> None:
        columns = [row[0] for row in await database.fetch(_COLUMNS, table)]
        values = ", ".join(changed.get(column, f"t.{column}") for column in columns)
        await database.execute(
            f"INSERT INTO {table} ({', '.join(columns)}) SELECT {values} FROM {table} AS t, copies "
            f"WHERE t.{by} = $1",
            id_of(original),
        )

    async with database.transaction():
        await database.execute(_COPIES, count)
        await copy("evaluations", "id", id="copies.evaluation_id", status="'running'", finished_at="NULL")
        unplayed = {"graded": "0", "last_reply_at": "NULL"}
        await copy("runs", "evaluation_id", id="run_id", evaluation_id="copies.evaluation_id", **unplayed)
        await database.execute(_EPISODES, id_of(original))
    await database.execute("ANALYZE")
