"""Create the tables of leaderboards."""

import sqlalchemy as sa
from alembic import op

from caseboard_migrations.row_security import confine_to_tenant

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "boards",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("tenant_id", sa.Uuid(), nullable=False),
        sa.Column("suite_id", sa.Uuid(), nullable=False),
        sa.Column("evaluation_id", sa.Uuid(), nullable=True),
        sa.Column("task_id", sa.Text(), nullable=True),
        sa.Column("public", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=True),
        sa.Column("etag", sa.Text(), nullable=True),
        sa.Column("memo", sa.LargeBinary(), nullable=True),
        sa.Column("demands", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("built_for", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("version", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("built_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("asked_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("read_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(
            ["evaluation_id"], ["evaluations.id"], name=op.f("boards_evaluation_id_fkey"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["suite_id"], ["suites.id"], name=op.f("boards_suite_id_fkey"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("boards_tenant_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("boards_pkey")),
        sa.UniqueConstraint(
            "tenant_id",
            "suite_id",
            "evaluation_id",
            "task_id",
            "public",
            name=op.f("boards_tenant_id_suite_id_evaluation_id_task_id_public_key"),
            postgresql_nulls_not_distinct=True,
        ),
    )
    op.create_index(op.f("boards_evaluation_id_idx"), "boards", ["evaluation_id"])
    op.create_index(op.f("boards_read_at_idx"), "boards", ["read_at"])
    op.create_index(op.f("boards_suite_id_idx"), "boards", ["suite_id"])
    confine_to_tenant("boards")
