"""Create the tables of sharing."""

import sqlalchemy as sa
from alembic import op

from caseboard_migrations.row_security import confine_to_tenant

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "public_suites",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("tenant_id", sa.Uuid(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("secret_encrypted", sa.LargeBinary(), nullable=True),
        sa.Column("daily_cap", sa.Integer(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("withdrawn_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["id"], ["suites.id"], name=op.f("public_suites_id_fkey"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("public_suites_tenant_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("public_suites_pkey")),
        sa.UniqueConstraint("name", name=op.f("public_suites_name_key")),
    )
    op.create_index(op.f("public_suites_tenant_id_idx"), "public_suites", ["tenant_id"])
    op.create_table(
        "attempts",
        sa.Column("public_suite_id", sa.Uuid(), nullable=False),
        sa.Column("tenant_id", sa.Uuid(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("evaluation_id", sa.Uuid(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(
            ["evaluation_id"],
            ["evaluations.id"],
            name=op.f("attempts_evaluation_id_fkey"),
            ondelete="SET NULL",
        ),
        sa.ForeignKeyConstraint(
            ["public_suite_id"],
            ["public_suites.id"],
            name=op.f("attempts_public_suite_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("attempts_tenant_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("public_suite_id", "tenant_id", "number", name=op.f("attempts_pkey")),
    )
    op.create_index(op.f("attempts_evaluation_id_idx"), "attempts", ["evaluation_id"])
    op.create_index(op.f("attempts_tenant_id_idx"), "attempts", ["tenant_id"])
    op.create_table(
        "approved_endpoints",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("base_url", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("approved_endpoints_pkey")),
        sa.UniqueConstraint(
            "base_url",
            "model",
            name=op.f("approved_endpoints_base_url_model_key"),
            postgresql_nulls_not_distinct=True,
        ),
    )
    confine_to_tenant("public_suites")
    confine_to_tenant("attempts")
