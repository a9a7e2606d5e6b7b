"""Every table. A test keeps them in step with the migrations."""

from caseboard.store.tables import (
    episodes,
    evaluations,
    leaderboards,
    models,
    regrades,
    sharing,
    suites,
    tenants,
)
from caseboard.store.tables.columns import metadata

__all__ = [
    "episodes",
    "evaluations",
    "leaderboards",
    "metadata",
    "models",
    "regrades",
    "sharing",
    "suites",
    "tenants",
]
