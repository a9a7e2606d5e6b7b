"""Create the tables of regrades."""

import sqlalchemy as sa
from alembic import op

from caseboard_migrations.row_security import confine_to_tenant

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "regrades",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("tenant_id", sa.Uuid(), nullable=False),
        sa.Column("suite_id", sa.Uuid(), nullable=False),
        sa.Column("grader_versions", sa.JSON(), nullable=False),
        sa.Column("status", sa.Text(), server_default="running", nullable=False),
        sa.Column("status_reason", sa.Text(), nullable=True),
        sa.Column("total", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("regraded", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("changed", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("last_episode_id", sa.Uuid(), nullable=True),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("tries", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("moves", sa.JSON(), server_default="[]", nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.CheckConstraint("status IN ('running', 'completed', 'failed')", name="regrades_status_check"),
        sa.ForeignKeyConstraint(
            ["suite_id"], ["suites.id"], name=op.f("regrades_suite_id_fkey"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("regrades_tenant_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("regrades_pkey")),
    )
    op.create_index(
        "regrades_due_idx", "regrades", ["due_at"], postgresql_where=sa.text("status = 'running'")
    )
    op.create_index(op.f("regrades_suite_id_idx"), "regrades", ["suite_id"])
    op.create_index(op.f("regrades_tenant_id_id_idx"), "regrades", ["tenant_id", "id"])
    confine_to_tenant("regrades")
