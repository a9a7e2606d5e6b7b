"""Create the tables of totals."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "call_totals",
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("within_ms", sa.Integer(), nullable=False),
        sa.Column("calls", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("latency_ms", sa.BigInteger(), server_default="0", nullable=False),
        sa.PrimaryKeyConstraint("outcome", "within_ms", name=op.f("call_totals_pkey")),
    )
