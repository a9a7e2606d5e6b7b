"""Create the tables of monitors, and let a memo or a delivery belong to one."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

from caseboard_migrations.row_security import confine_to_tenant

revision = "0045"
down_revision = "0044"

_FLAGS = (
    "by_rules",
    "checked",
    "ruled_on",
    "graded",
    "wrong",
    "critical",
    "was_wrong",
    "changed",
    "changed_to_error",
    "skipped",
)


def upgrade() -> None:
    op.create_table(
        "monitors",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("tenant_id", sa.Uuid(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("tasks", sa.JSON(), nullable=False),
        sa.Column("terms", sa.JSON(), nullable=False),
        sa.Column("mapping", sa.Text()),
        sa.Column("checks", sa.Text()),
        sa.Column("reference", sa.JSON(), nullable=False),
        sa.Column("kept_days", sa.Integer()),
        sa.Column("logs", sa.JSON(), nullable=False),
        sa.Column("changes", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        _owned_by("monitors", "tenant"),
        sa.PrimaryKeyConstraint("id", name=op.f("monitors_pkey")),
        sa.UniqueConstraint("tenant_id", "name", name=op.f("monitors_tenant_id_name_key")),
    )
    op.create_table(
        "monitor_months",
        sa.Column("monitor_id", sa.Uuid(), nullable=False),
        sa.Column("month", sa.Text(), nullable=False),
        sa.Column("tenant_id", sa.Uuid(), nullable=False),
        sa.Column("sums", sa.JSON(), nullable=False),
        sa.Column("alarmed_at", sa.DateTime(timezone=True)),
        sa.Column("expired", sa.Boolean(), server_default="false", nullable=False),
        _owned_by("monitor_months", "monitor"),
        _owned_by("monitor_months", "tenant"),
        sa.PrimaryKeyConstraint("monitor_id", "month", name=op.f("monitor_months_pkey")),
    )
    op.create_index(op.f("monitor_months_tenant_id_idx"), "monitor_months", ["tenant_id"])
    op.create_table(
        "monitor_cases",
        sa.Column("monitor_id", sa.Uuid(), nullable=False),
        sa.Column("key", sa.Uuid(), nullable=False),
        sa.Column("tenant_id", sa.Uuid(), nullable=False),
        sa.Column("revision", sa.Uuid(), nullable=False),
        sa.Column("month", sa.Text(), nullable=False),
        sa.Column("case_id", sa.Text()),
        sa.Column("logged", sa.JSON()),
        sa.Column("rulings", sa.JSON(), nullable=False),
        sa.Column("dispute", sa.JSON()),
        sa.Column("drawn", sa.Text()),
        sa.Column("unit", sa.Uuid()),
        sa.Column("marks", ARRAY(sa.Text()), nullable=False),
        sa.Column("too_much", sa.Double(), nullable=False),
        sa.Column("too_little", sa.Double(), nullable=False),
        *(sa.Column(name, sa.Boolean(), server_default="false", nullable=False) for name in _FLAGS),
        _owned_by("monitor_cases", "monitor"),
        sa.PrimaryKeyConstraint("monitor_id", "key", name=op.f("monitor_cases_pkey")),
    )
    op.create_index(op.f("monitor_cases_monitor_id_month_idx"), "monitor_cases", ["monitor_id", "month"])
    op.create_index(
        "monitor_cases_reviewed_idx",
        "monitor_cases",
        ["monitor_id"],
        postgresql_where=sa.text("dispute IS NOT NULL OR ruled_on"),
    )
    for table in ("monitors", "monitor_months", "monitor_cases"):
        confine_to_tenant(table)

    for table in ("memos", "deliveries"):
        op.alter_column(table, "evaluation_id", nullable=True)
        op.add_column(table, sa.Column("monitor_id", sa.Uuid()))
        op.create_foreign_key(
            op.f(f"{table}_monitor_id_fkey"), table, "monitors", ["monitor_id"], ["id"], ondelete="CASCADE"
        )
        op.create_index(op.f(f"{table}_monitor_id_idx"), table, ["monitor_id"])


def _owned_by(table: str, owner: str) -> sa.ForeignKeyConstraint:
    name = op.f(f"{table}_{owner}_id_fkey")
    return sa.ForeignKeyConstraint([f"{owner}_id"], [f"{owner}s.id"], name=name, ondelete="CASCADE")
