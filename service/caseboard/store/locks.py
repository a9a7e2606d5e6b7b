"""Every advisory lock, in the order in which a transaction must take them so that none deadlocks."""

from enum import IntEnum, auto


class Lock(IntEnum):
    """Postgres knows a lock by its name and its subjects."""

    MIGRATION = auto()
    IDEMPOTENCY = auto()
    """Two requests of a tenant with the same Idempotency-Key create one thing."""
    MODEL_NAME = auto()
    """A tenant's model gets each revision number once."""
    DATASETS = auto()
    """A tenant's data sets get each version number once, and keep the photos that they share."""
    REVIEW = auto()
    """A version's queue and rulings change one at a time, and not while the rulings are being applied."""
    MONITOR = auto()
    """A monitor's cases, sums and alarms change together, one change at a time."""
    RULEBOOKS = auto()
    """A tenant's rulebooks get each version number once."""
    WEBHOOKS = auto()
    """A tenant stays within its number of webhooks."""
    PUBLIC_SUITE_NAME = auto()
    """One tenant gets the name."""
    QUOTA = auto()
    """A tenant stays within its quota of waiting episodes."""
    ATTEMPTS = auto()
    """A tenant stays within a public suite's daily cap."""
    REGRADE = auto()
    """A tenant's regrades switch their grades one at a time."""
    DISPATCH = auto()
    """One worker at a time divides the call slots."""
    REUSE = auto()
    """No episode of a tenant is deleted while a new run is being linked to it."""
    REPRICING = auto()
    """One process at a time works out a run's costs again."""
    CLAIM = auto()
    """A run's leases claim episodes one at a time, so that none is held twice."""
    SPENDING = auto()
    """A tenant's calls are granted and charged one lease at a time, so that no cap is passed."""
    MODEL_CHECKS = auto()
    """A tenant stays within its number of checks under way."""
