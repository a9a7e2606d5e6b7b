"""The jobs that arq runs. Each says only where to look: what is to be done is in Postgres.

So a job may be lost or run twice, and a burst of work makes one job for each tenant and kind.
"""

from typing import TypeAlias
from uuid import UUID

from msgspec import Struct


class _Job(Struct, frozen=True, array_like=True):
    """arq knows it by its class's name."""


class _TenantJob(_Job, frozen=True):
    tenant_id: UUID | None = None
    """The sweep gives none, and so looks at every tenant."""


class Plan(_TenantJob, frozen=True):
    """Write the next chunk of episodes of each evaluation that lacks some."""


class FollowUp(_TenantJob, frozen=True):
    """Bring evaluations' statuses in line with their runs, and see whether any can stop early."""


class Grade(_TenantJob, frozen=True):
    """Score the episodes that were stored without a grade."""


class BuildBoards(_TenantJob, frozen=True):
    """Store a new snapshot of each board that is wanted."""


class DeliverWebhooks(_TenantJob, frozen=True):
    """Send the deliveries that are due."""


class CheckModels(_TenantJob, frozen=True):
    """Make the calls of the model checks that are waiting."""


class Dispatch(_Job, frozen=True):
    """Divide the call slots among the runs again."""


class StartLeases(_Job, frozen=True):
    """Take up the leases that this worker has been given, and play their episodes."""

    worker_id: UUID


class RunRegrades(_Job, frozen=True):
    """Take up the regrades that are due, and the mendings of models' `answers`."""


Job: TypeAlias = (
    Plan
    | FollowUp
    | Grade
    | BuildBoards
    | DeliverWebhooks
    | CheckModels
    | Dispatch
    | StartLeases
    | RunRegrades
)

OF_THE_JOBS_TENANT = "(CAST(:tenant_id AS uuid) IS NULL OR tenant_id = :tenant_id)"
_EVALUATIONS_EACH = 500


def oldest_of_each_tenant(evaluations: str) -> str:
    """Bounds a query for a job's evaluations. The others are found by the next job, or by the sweep."""
    return f"""
        SELECT * FROM (
            SELECT *, row_number() OVER (PARTITION BY tenant_id ORDER BY evaluation_id) AS place
            FROM ({evaluations}) AS found WHERE {OF_THE_JOBS_TENANT}
        ) AS numbered
        WHERE place <= {_EVALUATIONS_EACH} ORDER BY evaluation_id
    """
