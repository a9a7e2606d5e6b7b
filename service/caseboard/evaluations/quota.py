"""How much work a tenant may have waiting. Submitting and resuming both add to it."""

from caseboard.errors import TooMany
from caseboard.settings import Settings
from caseboard.store.database import TenantTransaction
from caseboard.store.locks import Lock
from caseboard.store.statuses import OPEN_SQL


async def check_quota(db: TenantTransaction, settings: Settings, episodes: int) -> None:
    await db.lock(Lock.QUOTA, db.tenant_id)
    own_quota, queued, queued_runs = await db.one(
        f"""
        SELECT max_queued_episodes, waiting.* FROM tenants, (
            SELECT coalesce(sum(remaining), 0)::bigint AS episodes, count(*) AS runs
            FROM runs JOIN evaluations AS e ON e.id = evaluation_id
            WHERE e.tenant_id = :id AND status IN {OPEN_SQL}
        ) AS waiting
        WHERE id = :id
        """,
        id=db.tenant_id,
    )
    quota = own_quota or settings.max_queued_episodes
    if queued + episodes > quota:
        raise TooMany(
            f"This adds {episodes:,} episodes to the {queued:,} waiting, and your quota is {quota:,}. "
            "Ask for fewer, let some finish, or cancel an evaluation.",
            code="episode_quota",
        )
    # Dispatch reads every open run, however few episodes it has, and all tenants wait for that.
    if queued_runs >= settings.max_queued_runs:
        raise TooMany(
            f"Your unfinished evaluations have {queued_runs:,} models between them, and the limit is "
            f"{settings.max_queued_runs:,}. Let some finish, or cancel some.",
            code="run_quota",
        )
