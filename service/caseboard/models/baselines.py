"""The built-in models. Each plays the strategy of its name, and every tenant has them."""

from uuid import UUID

from sqlalchemy import insert

from caseboard.store.database import Transaction
from caseboard.store.ids import new_id
from caseboard.store.tables.models import model_revisions

BASELINE_PREFIX = "baseline/"
STRATEGIES = ("rules", "cautious", "naive", "random")


async def add_baselines(db: Transaction, tenant_id: UUID) -> None:
    shared = {
        "provider": "baseline",
        "revision": 1,
        "current": True,
        "max_concurrency": 128,
        "timeout_seconds": 60,
    }
    rows = [
        {
            "id": new_id(),
            "tenant_id": tenant_id,
            "name": BASELINE_PREFIX + strategy,
            "model": strategy,
            **shared,
        }
        for strategy in STRATEGIES
    ]
    await db.execute(insert(model_revisions).values(rows))
