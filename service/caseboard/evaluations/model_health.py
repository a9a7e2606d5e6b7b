"""Whether a model works, as far as its latest check and runs tell. It calls nothing."""

from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from msgspec import Struct

from caseboard.evaluations.runs import NOT_FAULTS
from caseboard.store.database import TenantTransaction

_LATEST = """
    SELECT DISTINCT ON (revision_id) * FROM (
        SELECT revision_id, created_at AS at, CAST(result->>'ok' AS boolean) AS ok,
            result->>'message' AS message, CAST(NULL AS uuid) AS evaluation_id
        FROM model_checks WHERE revision_id = ANY(:ids) AND result IS NOT NULL
        UNION ALL
        SELECT revision_id, last_reply_at, true, 'It answered in an evaluation.', evaluation_id
        FROM runs WHERE revision_id = ANY(:ids) AND last_reply_at IS NOT NULL AND NOT deleted
            AND coalesce(pause_code = ANY(:not_faults), true)
        UNION ALL
        SELECT revision_id, paused_at, false, pause_reason, evaluation_id
        FROM runs WHERE revision_id = ANY(:ids) AND pause_code <> ALL(:not_faults) AND NOT deleted
        UNION ALL
        SELECT revision_id, least(moved_at, finished_at), false, 'No call has been answered.', evaluation_id
        FROM runs JOIN evaluations AS e ON e.id = evaluation_id
        WHERE revision_id = ANY(:ids) AND last_reply_at IS NULL AND calls > 0 AND NOT runs.deleted
            AND coalesce(pause_code = ANY(:not_faults), true)
    ) AS news
    ORDER BY revision_id, at DESC
"""


class Health(Struct, frozen=True):
    revision_id: UUID
    at: datetime
    ok: bool
    message: str
    evaluation_id: UUID | None
    """Where it was seen. None for a check."""


async def health_of(db: TenantTransaction, revision_ids: Sequence[UUID]) -> dict[UUID, Health]:
    """The latest news of each revision that has been called."""
    found = await db.rows_as(Health, _LATEST, ids=revision_ids, not_faults=NOT_FAULTS)
    return {each.revision_id: each for each in found}
