from sqlalchemy import (
    ARRAY,
    BigInteger,
    Column,
    Index,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
    Uuid,
    text,
)

from caseboard.store.tables.columns import (
    counter,
    created_at,
    flag,
    id_column,
    metadata,
    moment,
    owned_by,
    tenant_column,
)

# Snapshots. Any of them can be dropped: the next reader has it built again.
boards = Table(
    "boards",
    metadata,
    id_column(),
    tenant_column(),
    owned_by("suite_id", "suites.id", index=True),
    # Null for the board of all the tenant's results on the suite.
    owned_by("evaluation_id", "evaluations.id", nullable=True, index=True),
    # Null for all the suite's tasks.
    Column("task_id", Text),
    # The board of every tenant's entries for the suite.
    flag("public"),
    # The board of each model's latest evaluation on the suite.
    flag("latest"),
    # The reply, ready to send.
    Column("body", LargeBinary),
    Column("etag", Text),
    # What the next build need not work out again: a `leaderboards.building.BuildCache`.
    Column("build_cache", LargeBinary),
    # A `leaderboards.ranges.Ranges`, and when a board that keeps changing may have them renewed.
    Column("ranges", LargeBinary),
    moment("ranges_due_at"),
    # Readers wait for a new snapshot while `built_for` is behind `demands`.
    counter("demands"),
    counter("built_for"),
    # What `CURRENT_VERSION` gave when it was built.
    counter("version"),
    moment("built_at"),
    # When a worker last took it up, which keeps many readers from causing many builds. Null if one is wanted.
    moment("asked_at"),
    # Set while a worker is building it.
    moment("held_until"),
    Index("boards_wanted_idx", "tenant_id", postgresql_where=text("asked_at IS NULL")),
    created_at("read_at"),
    Index(None, "read_at"),
    UniqueConstraint(
        "tenant_id",
        "suite_id",
        "evaluation_id",
        "task_id",
        "public",
        "latest",
        name="boards_key",
        postgresql_nulls_not_distinct=True,
    ),
)

# Counts the ends, regrades and deletions of a tenant's evaluations, any of which may bear on another's board.
board_changes = Table("board_changes", metadata, tenant_column(primary_key=True), counter("changes"))

# The episodes whose grades raised a run's `changes` to `change`. A missing row only makes a build slower.
new_grades = Table(
    "new_grades",
    metadata,
    owned_by("run_id", "runs.id", primary_key=True),
    Column("change", BigInteger, primary_key=True),
    Column("tenant_id", Uuid, nullable=False),
    Column("episode_ids", ARRAY(Uuid), nullable=False),
    created_at(),
)
