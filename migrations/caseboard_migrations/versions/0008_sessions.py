"""Create the tables of sessions."""

import sqlalchemy as sa
from alembic import op

from caseboard_migrations.row_security import confine_to_tenant

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "sessions",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("tenant_id", sa.Uuid(), nullable=False),
        sa.Column("run_id", sa.Uuid(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"], ["runs.id"], name=op.f("sessions_run_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("sessions_pkey")),
    )
    op.create_index(op.f("sessions_run_id_idx"), "sessions", ["run_id"])
    op.create_table(
        "practice_episodes",
        sa.Column("episode_id", sa.Uuid(), nullable=False),
        sa.Column("tenant_id", sa.Uuid(), nullable=False),
        sa.Column("player_id", sa.Uuid(), nullable=False),
        sa.Column("file_number", sa.Text(), nullable=True),
        sa.Column("label", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["episode_id"],
            ["episodes.id"],
            name=op.f("practice_episodes_episode_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("episode_id", name=op.f("practice_episodes_pkey")),
    )
    op.create_index(
        op.f("practice_episodes_player_id_episode_id_idx"), "practice_episodes", ["player_id", "episode_id"]
    )
    op.create_index(
        op.f("practice_episodes_player_id_file_number_episode_id_idx"),
        "practice_episodes",
        ["player_id", "file_number", "episode_id"],
    )
    op.create_index(
        op.f("practice_episodes_player_id_label_idx"),
        "practice_episodes",
        ["player_id", "label"],
        postgresql_where=sa.text("label IS NOT NULL"),
    )
    confine_to_tenant("sessions")
    confine_to_tenant("practice_episodes")
