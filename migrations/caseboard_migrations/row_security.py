"""Row-level security, as migrations apply it. Released migrations depend on this exact behaviour."""

from alembic import op

# A setting that ended with its transaction reads as '', not as null.
CURRENT_TENANT = "nullif(current_setting('caseboard.tenant', true), '')::uuid"


def confine_to_tenant(table: str, column: str = "tenant_id", shared_when: str | None = None) -> None:
    """Let a tenant reach its own rows, and read and add (never change) the shared ones."""
    op.execute(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")
    op.execute(f"CREATE POLICY own_rows ON {table} USING ({column} = {CURRENT_TENANT})")
    if shared_when:
        op.execute(f"CREATE POLICY read_shared ON {table} FOR SELECT USING ({shared_when})")
        op.execute(f"CREATE POLICY add_shared ON {table} FOR INSERT WITH CHECK ({shared_when})")


def restrict_reads(table: str, condition: str) -> None:
    """Hide from a tenant those of its own rows that fail the condition."""
    op.execute(f"CREATE POLICY readable_rows ON {table} AS RESTRICTIVE FOR SELECT USING ({condition})")
