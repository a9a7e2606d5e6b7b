from sqlalchemy import JSON, Column, Double, Index, Integer, Table, Text, UniqueConstraint, Uuid, text
from sqlalchemy.dialects.postgresql import ARRAY

from caseboard.store.tables.columns import (
    created_at,
    flag,
    id_column,
    metadata,
    moment,
    owned_by,
    tenant_column,
)

# `monitors.rows` has a struct for each of these tables, which says what the columns mean.
monitors = Table(
    "monitors",
    metadata,
    id_column(),
    tenant_column(),
    Column("name", Text, nullable=False),
    Column("tasks", JSON, nullable=False),
    Column("terms", JSON, nullable=False),
    Column("mapping", Text),
    Column("checks", Text),
    Column("reference", JSON, nullable=False),
    Column("kept_days", Integer),
    Column("logs", JSON, nullable=False),
    Column("changes", JSON, nullable=False),
    created_at(),
    UniqueConstraint("tenant_id", "name"),
)

monitor_months = Table(
    "monitor_months",
    metadata,
    owned_by("monitor_id", "monitors.id", primary_key=True),
    Column("month", Text, primary_key=True),
    tenant_column(index=True),
    Column("sums", JSON, nullable=False),
    moment("alarmed_at"),
    flag("expired"),
)

monitor_cases = Table(
    "monitor_cases",
    metadata,
    owned_by("monitor_id", "monitors.id", primary_key=True),
    Column("key", Uuid, primary_key=True),
    # A tenant's monitors take their cases along, so this needs no key or index of its own.
    Column("tenant_id", Uuid, nullable=False),
    Column("revision", Uuid, nullable=False),
    Column("month", Text, nullable=False),
    Column("case_id", Text),
    Column("logged", JSON),
    Column("rulings", JSON, nullable=False),
    Column("dispute", JSON),
    Column("drawn", Text),
    Column("unit", Uuid),
    Column("marks", ARRAY(Text), nullable=False),
    Column("too_much", Double, nullable=False),
    Column("too_little", Double, nullable=False),
    *map(flag, ("by_rules", "checked", "ruled_on", "graded", "wrong", "critical", "was_wrong")),
    *map(flag, ("changed", "changed_to_error", "skipped")),
    Index(None, "monitor_id", "month"),
    Index(
        "monitor_cases_reviewed_idx", "monitor_id", postgresql_where=text("dispute IS NOT NULL OR ruled_on")
    ),
)
