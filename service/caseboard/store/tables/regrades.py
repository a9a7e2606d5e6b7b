from sqlalchemy import JSON, Column, Index, Table, Text, Uuid, text

from caseboard.store.tables.columns import (
    counter,
    created_at,
    id_column,
    metadata,
    moment,
    one_of,
    owned_by,
    tenant_column,
)

regrades = Table(
    "regrades",
    metadata,
    id_column(),
    tenant_column(),
    owned_by("suite_id", "suites.id", index=True),
    # The version to reach, for each task.
    Column("grader_versions", JSON, nullable=False),
    Column("status", Text, nullable=False, server_default="running"),
    Column("status_reason", Text),
    counter("total"),
    counter("regraded"),
    counter("changed"),
    # Episodes are taken in the order of their ids.
    Column("last_episode_id", Uuid),
    # When a worker should pick it up, and how many have since it last moved.
    moment("due_at"),
    counter("tries"),
    # A list of `regrades.schemas.Move`.
    Column("moves", JSON, nullable=False, server_default="[]"),
    created_at(),
    moment("finished_at"),
    one_of("regrades", "status", "running", "completed", "failed"),
    Index(None, "tenant_id", "id"),
    Index("regrades_due_idx", "due_at", postgresql_where=text("status = 'running'")),
)
