from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Computed,
    Identity,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    Uuid,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from caseboard.store.tables.columns import (
    counter,
    created_at,
    flag,
    id_column,
    metadata,
    moment,
    one_of,
    owned_by,
    spend_counters,
    tenant_column,
)

evaluations = Table(
    "evaluations",
    metadata,
    id_column(),
    tenant_column(),
    owned_by("suite_id", "suites.id", index=True),
    Column("repeats", Integer, nullable=False),
    flag("reuse"),
    flag("stop_early"),
    # Set if it only scores replies again: the evaluation that first asked for them. That may be deleted.
    Column("rescored_from", Uuid),
    Column("label", Text),
    # A `schemas.criteria.AcceptanceCriteria`, which is never updated.
    Column("criteria", JSON(none_as_null=True)),
    Column("max_cost_microusd", BigInteger),
    Column("status", Text, nullable=False, server_default="queued"),
    Column("status_reason", Text),
    # How many cases of each task have their episodes. Null once all do.
    Column("planned_cases", Integer, server_default="0"),
    created_at(),
    moment("finished_at"),
    # Its rows are being removed: see `admin.deletion`.
    flag("deleted"),
    one_of("evaluations", "status", "queued", "running", "paused", "completed", "incomplete", "cancelled"),
    Index(None, "tenant_id", "id"),
    Index(
        "evaluations_open_idx", "status", postgresql_where=text("status IN ('queued', 'running', 'paused')")
    ),
    info={"readable_when": "NOT deleted"},
)

runs = Table(
    "runs",
    metadata,
    id_column(),
    tenant_column(index=True),
    owned_by("evaluation_id", "evaluations.id", index=True),
    owned_by("revision_id", "model_revisions.id", index=True),
    Column("position", Integer, nullable=False),
    Column("total", BigInteger, nullable=False),
    counter("graded"),
    counter("errored"),
    # Never written, because the evaluation stopped early or a scored file lacked their cases.
    counter("skipped"),
    # Of the remaining, those that an evaluation which may stop early has yet to write.
    counter("held_back"),
    # A `schemas.evaluations.Beaten`, once it has been dropped.
    Column("beaten", JSON(none_as_null=True)),
    # The one definition of "done": a run is done when this is 0.
    Column(
        "remaining",
        BigInteger,
        Computed("total - graded - errored - skipped", persisted=True),
        nullable=False,
    ),
    counter("reused"),
    # The run on an earlier version of a data set whose replies it takes. It makes no call.
    Column("rescored_from", Uuid),
    *spend_counters(),
    # Goes up with every change to the run's scores, which tells a board that it is behind.
    counter("changes"),
    Column("price", JSONB(none_as_null=True)),
    Column("pause_code", Text),
    Column("pause_reason", Text),
    moment("paused_at"),
    moment("last_reply_at"),
    # When any of its episodes was last planned, played or graded.
    created_at("moved_at"),
    # Set once a call has cost more than its prompt and max_tokens allow.
    counter("least_reservation_microusd"),
    # The same as its evaluation's, which a tenant can no longer read.
    flag("deleted"),
    CheckConstraint("graded + errored <= total", name="runs_progress_check"),
    Index("runs_deleted_idx", "tenant_id", postgresql_where=text("deleted")),
)

# Runs whose stored calls are to be priced again: see `execution.repricing`.
repricings = Table(
    "repricings",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("tenant_id", Uuid, nullable=False),
    owned_by("run_id", "runs.id", index=True),
    Column("after_episode_id", Uuid, nullable=False),
)

# See `store.follow_ups`. A note may outlast its evaluation, until a worker takes it.
follow_ups = Table(
    "follow_ups",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("tenant_id", Uuid, nullable=False),
    Column("evaluation_id", Uuid, nullable=False, index=True),
)

# The row lasts while an evaluation may still stop early: see `execution.contests`.
contests = Table(
    "contests",
    metadata,
    owned_by("evaluation_id", "evaluations.id", primary_key=True),
    Column("tenant_id", Uuid, nullable=False),
    # How many have been judged.
    counter("rounds"),
    # How many cases of each task may have their episodes written.
    Column("released_cases", Integer, nullable=False),
    # The array of `stats.contest.judge_rounds`, as little-endian doubles.
    Column("winnings", LargeBinary),
    Column("grader_versions", JSON, nullable=False, server_default="{}"),
)

workers = Table(
    "workers",
    metadata,
    id_column(),
    Column("slots", Integer, nullable=False),
    moment("expires_at", nullable=False),
    # Why its transactions have lately been failing.
    Column("fault", Text),
    info={"tenant_column": None},
)

# It has a row once a hosted service has used the database.
hosted_mark = Table(
    "hosted_mark",
    metadata,
    Column("hosted", Boolean, primary_key=True, server_default="true"),
    info={"tenant_column": None},
)

# A worker's lease on part of a run. The row lasts as long as the lease, and its id marks the attempt.
leases = Table(
    "leases",
    metadata,
    id_column(),
    tenant_column(),
    owned_by("run_id", "runs.id"),
    Column("worker_id", Uuid, nullable=False),
    Column("endpoint_id", Uuid),
    Column("limits", JSONB, nullable=False),
    # How many calls it may have in flight. At 0 it finishes those it has, and ends.
    Column("slots", Integer, nullable=False),
    counter("in_flight"),
    counter("reserved_microusd"),
    # The episodes that it has claimed. They stay `pending`, and some may have ended since.
    Column("held_ids", ARRAY(Uuid), nullable=False, server_default="{}"),
    # The episodes of its open calls, and what is reserved for each. Committed before a call is sent.
    Column("called_ids", ARRAY(Uuid), nullable=False, server_default="{}"),
    Column("reservations", ARRAY(BigInteger), nullable=False, server_default="{}"),
    flag("started"),
    # Its model's own price when it started, which it bills every call at.
    Column("price", JSONB(none_as_null=True)),
    # Since when the endpoint's limits have refused it every call, which puts it first in line.
    moment("waiting_since"),
    moment("expires_at", nullable=False),
)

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

# A row is never updated. It goes with its evaluation, because it may quote that evaluation's cases.
memos = Table(
    "memos",
    metadata,
    id_column(),
    tenant_column(),
    # It is on one of these two.
    owned_by("evaluation_id", "evaluations.id", nullable=True, index=True),
    owned_by("monitor_id", "monitors.id", nullable=True, index=True),
    Column("title", Text, nullable=False),
    Column("case_details", Boolean, nullable=False),
    # A list of `schemas.memos.MemoAnswer`.
    Column("summary", JSON, nullable=False),
    # A `schemas.criteria.Verdict`.
    Column("verdict", JSON),
    Column("statements", JSON),
    Column("html", Text, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("written_by", Text),
    Column("signed_off_by", Text),
    moment("signed_off_at"),
    created_at(),
    Index(None, "tenant_id", "id"),
)

# What a run of a probe found: see `results.probes.outcomes`.
probe_outcomes = Table(
    "probe_outcomes",
    metadata,
    owned_by("run_id", "runs.id", primary_key=True),
    Column("tenant_id", Uuid, nullable=False),
    # The release and the run's counts that it was worked out from.
    Column("state", Text, nullable=False),
    Column("outcome", LargeBinary, nullable=False),
)
