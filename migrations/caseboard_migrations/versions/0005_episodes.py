"""Create the tables of episodes."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

from caseboard_migrations.row_security import confine_to_tenant, restrict_reads

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "episodes",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("tenant_id", sa.Uuid(), nullable=False),
        sa.Column("run_id", sa.Uuid(), nullable=True),
        sa.Column("revision_id", sa.Uuid(), nullable=True),
        sa.Column("case_number", sa.BigInteger(), nullable=False),
        sa.Column("case_set_id", sa.Integer(), nullable=False),
        sa.Column("repeat", sa.SmallInteger(), server_default="0", nullable=False),
        sa.Column("scores_only", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("step", sa.SmallInteger(), server_default="0", nullable=False),
        sa.Column("status", sa.Text(), server_default="pending", nullable=False),
        sa.Column("holder_id", sa.Uuid(), nullable=True),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("attempts", sa.SmallInteger(), server_default="0", nullable=False),
        sa.Column("crashes", sa.SmallInteger(), server_default="0", nullable=False),
        sa.Column("error_code", sa.Text(), nullable=True),
        sa.Column("error_message", sa.Text(), nullable=True),
        sa.Column("grader_version", sa.SmallInteger(), nullable=True),
        sa.Column("outcome", sa.Text(), nullable=True),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("solved", sa.Boolean(), nullable=True),
        sa.Column("cost_microusd", sa.BigInteger(), nullable=True),
        sa.Column("latency_ms", sa.Integer(), nullable=True),
        sa.CheckConstraint("(status = 'graded') = (score IS NOT NULL)", name="episodes_graded_check"),
        sa.CheckConstraint(
            "status IN ('pending', 'running', 'submitted', 'graded', 'errored')", name="episodes_status_check"
        ),
        sa.ForeignKeyConstraint(
            ["run_id"], ["runs.id"], name=op.f("episodes_run_id_fkey"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("episodes_tenant_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("episodes_pkey")),
    )
    op.create_index(op.f("episodes_case_set_id_case_number_idx"), "episodes", ["case_set_id", "case_number"])
    op.create_index(
        "episodes_due_idx", "episodes", ["due_at"], postgresql_where=sa.text("due_at IS NOT NULL")
    )
    op.create_index(
        "episodes_errored_idx",
        "episodes",
        ["tenant_id", "id"],
        postgresql_where=sa.text("status = 'errored'"),
    )
    op.create_index(
        "episodes_graded_idx",
        "episodes",
        ["revision_id", "case_set_id", "case_number"],
        postgresql_where=sa.text("status = 'graded'"),
    )
    op.create_index(
        "episodes_held_idx", "episodes", ["holder_id"], postgresql_where=sa.text("holder_id IS NOT NULL")
    )
    op.create_index(
        "episodes_pending_idx", "episodes", ["run_id", "id"], postgresql_where=sa.text("status = 'pending'")
    )
    op.create_index(op.f("episodes_run_id_id_idx"), "episodes", ["run_id", "id"])
    op.create_index(op.f("episodes_tenant_id_id_idx"), "episodes", ["tenant_id", "id"])
    op.create_table(
        "reused_episodes",
        sa.Column("run_id", sa.Uuid(), nullable=False),
        sa.Column("episode_id", sa.Uuid(), nullable=False),
        sa.Column("tenant_id", sa.Uuid(), nullable=False),
        sa.ForeignKeyConstraint(
            ["episode_id"], ["episodes.id"], name=op.f("reused_episodes_episode_id_fkey"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["run_id"], ["runs.id"], name=op.f("reused_episodes_run_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("run_id", "episode_id", name=op.f("reused_episodes_pkey")),
    )
    op.create_index(op.f("reused_episodes_episode_id_idx"), "reused_episodes", ["episode_id"])
    op.create_table(
        "submissions",
        sa.Column("episode_id", sa.Uuid(), nullable=False),
        sa.Column("step", sa.SmallInteger(), nullable=False),
        sa.Column("tenant_id", sa.Uuid(), nullable=False),
        sa.Column("reply", sa.Text(), nullable=True),
        sa.Column("action", sa.JSON(), nullable=True),
        sa.Column("tool_calls", sa.JSON(), nullable=True),
        sa.Column("finish_reason", sa.Text(), nullable=True),
        sa.Column("refusal", sa.Text(), nullable=True),
        sa.Column("provider_state", sa.JSON(), nullable=True),
        sa.Column("reasoning", sa.Text(), nullable=True),
        sa.Column("cleaned", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("served_by", sa.Text(), nullable=True),
        sa.Column("params", sa.JSON(), nullable=True),
        sa.Column("input_tokens", sa.Integer(), nullable=True),
        sa.Column("output_tokens", sa.Integer(), nullable=True),
        sa.Column("cache_read_tokens", sa.Integer(), nullable=True),
        sa.Column("cache_write_tokens", sa.Integer(), nullable=True),
        sa.Column("reasoning_tokens", sa.Integer(), nullable=True),
        sa.Column("latency_ms", sa.Integer(), nullable=True),
        sa.Column("cost_microusd", sa.BigInteger(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(
            ["episode_id"], ["episodes.id"], name=op.f("submissions_episode_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("episode_id", "step", name=op.f("submissions_pkey")),
    )
    op.create_table(
        "failed_calls",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("tenant_id", sa.Uuid(), nullable=False),
        sa.Column("episode_id", sa.Uuid(), nullable=True),
        sa.Column("code", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("reply", sa.Text(), nullable=True),
        sa.Column("cost_microusd", sa.BigInteger(), nullable=True),
        sa.Column("unconfirmed", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("latency_ms", sa.Integer(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(
            ["episode_id"], ["episodes.id"], name=op.f("failed_calls_episode_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("failed_calls_pkey")),
    )
    op.create_index(op.f("failed_calls_episode_id_idx"), "failed_calls", ["episode_id"])
    op.create_table(
        "grades",
        sa.Column("episode_id", sa.Uuid(), nullable=False),
        sa.Column("grader_version", sa.SmallInteger(), nullable=False),
        sa.Column("tenant_id", sa.Uuid(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("solved", sa.Boolean(), nullable=False),
        sa.Column("components", sa.JSON(), nullable=False),
        sa.Column("tags", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("diagnoses", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("findings", sa.JSON(), nullable=False),
        sa.Column("search_keys", postgresql.ARRAY(sa.SmallInteger()), nullable=False),
        sa.CheckConstraint("score BETWEEN 0 AND 1", name="grades_score_check"),
        sa.ForeignKeyConstraint(
            ["episode_id"], ["episodes.id"], name=op.f("grades_episode_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("episode_id", "grader_version", name=op.f("grades_pkey")),
    )
    op.create_index(
        op.f("grades_search_keys_idx"),
        "grades",
        ["search_keys"],
        postgresql_using="gin",
        postgresql_with={"gin_pending_list_limit": 512},
    )
    confine_to_tenant("episodes")
    restrict_reads("episodes", "NOT scores_only")
    confine_to_tenant("reused_episodes")
    confine_to_tenant("submissions")
    restrict_reads(
        "submissions",
        "NOT EXISTS (SELECT FROM suites WHERE hidden_suite_id IS NOT NULL)"
        " OR EXISTS (SELECT FROM episodes WHERE episodes.id = episode_id)",
    )
    confine_to_tenant("failed_calls")
    restrict_reads(
        "failed_calls",
        "NOT EXISTS (SELECT FROM suites WHERE hidden_suite_id IS NOT NULL)"
        " OR EXISTS (SELECT FROM episodes WHERE episodes.id = episode_id)",
    )
    confine_to_tenant("grades")
    restrict_reads(
        "grades",
        "NOT EXISTS (SELECT FROM suites WHERE hidden_suite_id IS NOT NULL)"
        " OR EXISTS (SELECT FROM episodes WHERE episodes.id = episode_id)",
    )
