from sqlalchemy import Column, Index, Table, Text, Uuid, text

from caseboard.store.tables.columns import created_at, id_column, metadata, owned_by

# An outside agent's handle on a run. The episode that it is playing has its id as `holder_id`.
sessions = Table(
    "sessions",
    metadata,
    id_column(),
    Column("tenant_id", Uuid, nullable=False),
    owned_by("run_id", "runs.id", index=True),
    created_at(),
)

# How a practice episode is found by a caller who does not send its id.
practice_episodes = Table(
    "practice_episodes",
    metadata,
    owned_by("episode_id", "episodes.id", primary_key=True),
    Column("tenant_id", Uuid, nullable=False),
    # The key that began it, or a digest of a keyless caller's address.
    Column("player_id", Uuid, nullable=False),
    # What its applicants' ids start with.
    Column("file_number", Text),
    # The id that an OpenEnv client chose for it.
    Column("label", Text),
    Index(None, "player_id", "episode_id"),
    Index(None, "player_id", "file_number", "episode_id"),
    Index(None, "player_id", "label", postgresql_where=text("label IS NOT NULL")),
)
