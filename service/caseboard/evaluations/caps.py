"""What bounds an evaluation before it starts or resumes: its cap on spend, and its tenant's quota."""

from collections.abc import Sequence
from typing import Literal

from caseboard.errors import Invalid, TooMany
from caseboard.models.pricing import Pricer
from caseboard.models.queries import endpoint_of
from caseboard.settings import Settings
from caseboard.store.database import TenantTransaction
from caseboard.store.locks import Lock
from caseboard.store.rows import ModelRow
from caseboard.store.statuses import OPEN_SQL

Lack = Literal["max_call_cost", "price", "output_limit"]
_ADVICE: dict[Lack, str] = {
    "max_call_cost": "needs the most that one call can cost. Add {!r} again with that amount.",
    "price": "needs a price, and none is known for {!r}. Give the model a price.",
    "output_limit": "needs a limit on output tokens, and {!r} has none. Give the model one.",
}


def lacking_for_a_cap(model: ModelRow) -> Lack | None:
    if model.base_url is None:
        return None
    pricer = Pricer(endpoint_of(model))
    if pricer.worst_case_microusd(0) is not None:
        return None
    return "max_call_cost" if model.http else "output_limit" if pricer.known else "price"


def require_bounded_cost(models: Sequence[ModelRow], cap: str, field: str) -> None:
    """Refuses a model whose dearest call cannot be worked out beforehand, since no cap could hold for it."""
    for model in models:
        if lack := lacking_for_a_cap(model):
            code = "no_output_limit" if lack == "output_limit" else "no_price"
            raise Invalid(f"{cap} {_ADVICE[lack].format(model.name)}", code=code, field=field)


async def check_quota(db: TenantTransaction, settings: Settings, episodes: int) -> None:
    """Refuses more waiting work than the tenant may have. Submitting and resuming both add to it."""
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
