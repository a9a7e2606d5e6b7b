from sqlalchemy import Column, Integer, Table, Text

from caseboard.store.tables.columns import counter, metadata

# Every provider call since the database was made, for /metrics.
call_totals = Table(
    "call_totals",
    metadata,
    # `reply`, or the code of a failure.
    Column("outcome", Text, primary_key=True),
    # The bound of the latency bucket.
    Column("within_ms", Integer, primary_key=True),
    counter("calls"),
    counter("latency_ms"),
    info={"tenant_column": None},
)
