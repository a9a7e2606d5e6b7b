from sqlalchemy import Column, ForeignKey, Integer, LargeBinary, Table, Text, UniqueConstraint, Uuid

from caseboard.store.tables.columns import created_at, id_column, metadata, moment, owned_by, tenant_column

public_suites = Table(
    "public_suites",
    metadata,
    # The owner's suite.
    owned_by("id", "suites.id", primary_key=True),
    tenant_column(index=True),
    Column("name", Text, nullable=False, unique=True),
    # What a hidden suite's cases derive from. Null for a suite on public seeds.
    Column("secret_encrypted", LargeBinary),
    Column("daily_cap", Integer),
    created_at(),
    moment("withdrawn_at"),
)

# One for each entered evaluation. It outlives the evaluation, so that deleting one lowers no count.
attempts = Table(
    "attempts",
    metadata,
    owned_by("public_suite_id", "public_suites.id", primary_key=True),
    tenant_column(primary_key=True, index=True),
    Column("number", Integer, primary_key=True),
    Column("evaluation_id", Uuid, ForeignKey("evaluations.id", ondelete="SET NULL"), index=True),
    created_at(),
)

approved_endpoints = Table(
    "approved_endpoints",
    metadata,
    id_column(),
    Column("base_url", Text, nullable=False),
    # Null for every model at that address.
    Column("model", Text),
    created_at(),
    UniqueConstraint("base_url", "model", postgresql_nulls_not_distinct=True),
    info={"tenant_column": None},
)
