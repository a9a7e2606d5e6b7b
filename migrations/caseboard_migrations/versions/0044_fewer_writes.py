"""Keep a worker's claims and open calls on its lease's row, and keep in Postgres what each job is to do."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

from caseboard_migrations.row_security import confine_to_tenant

revision = "0044"
down_revision = "0043"


def upgrade() -> None:
    _move_holds_to_leases()
    op.drop_index("episodes_due_idx", "episodes")
    op.create_index(
        "episodes_running_idx",
        "episodes",
        ["due_at"],
        postgresql_where=sa.text("status = 'running' AND due_at IS NOT NULL"),
    )
    op.create_index(
        "episodes_submitted_idx",
        "episodes",
        ["tenant_id", "due_at"],
        postgresql_where=sa.text("status = 'submitted' AND due_at IS NOT NULL"),
    )

    op.create_table(
        "follow_ups",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("tenant_id", sa.Uuid(), nullable=False),
        sa.Column("evaluation_id", sa.Uuid(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("follow_ups_pkey")),
    )
    op.create_index(op.f("follow_ups_evaluation_id_idx"), "follow_ups", ["evaluation_id"])
    confine_to_tenant("follow_ups")
    # Their jobs may still be in Redis, in a form that is no longer read.
    op.execute(
        """
        INSERT INTO follow_ups (tenant_id, evaluation_id)
        SELECT tenant_id, id FROM evaluations WHERE status IN ('queued', 'running', 'paused')
        """
    )

    op.add_column("boards", sa.Column("held_until", sa.DateTime(timezone=True)))
    # Null now asks for a build.
    op.execute("UPDATE boards SET asked_at = read_at WHERE asked_at IS NULL")
    op.create_index(
        "boards_wanted_idx", "boards", ["tenant_id"], postgresql_where=sa.text("asked_at IS NULL")
    )


def _move_holds_to_leases() -> None:
    """A service that was killed has left leases behind. The sweep ends them, and charges their calls."""
    for name, kind in (("held_ids", sa.Uuid()), ("called_ids", sa.Uuid()), ("reservations", sa.BigInteger())):
        op.add_column("leases", sa.Column(name, ARRAY(kind), nullable=False, server_default="{}"))
    op.execute(
        """
        UPDATE leases SET
            held_ids = ARRAY(SELECT id FROM episodes WHERE holder_id = leases.id),
            called_ids = ARRAY(SELECT episode_id FROM open_calls WHERE lease_id = leases.id ORDER BY id),
            reservations = ARRAY(
                SELECT reserved_microusd FROM open_calls WHERE lease_id = leases.id ORDER BY id
            )
        """
    )
    op.execute(
        """
        UPDATE episodes SET status = 'pending', holder_id = NULL
        WHERE status = 'running' AND holder_id IN (SELECT id FROM leases)
        """
    )
    op.drop_table("open_calls")
