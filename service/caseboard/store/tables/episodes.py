from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Double,
    Index,
    Integer,
    SmallInteger,
    Table,
    Text,
    Uuid,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY

from caseboard.store.tables.columns import (
    counter,
    created_at,
    flag,
    id_column,
    metadata,
    moment,
    one_of,
    owned_by,
    tenant_column,
)

# The first test is made once for a query, and spares the second to all who never entered a hidden suite.
_OF_A_READABLE_EPISODE = {
    "readable_when": "NOT EXISTS (SELECT FROM suites WHERE hidden_suite_id IS NOT NULL)"
    " OR EXISTS (SELECT FROM episodes WHERE episodes.id = episode_id)"
}

# An outside agent's handle on a run. The episode that it is playing has its id as `holder_id`.
sessions = Table(
    "sessions",
    metadata,
    id_column(),
    Column("tenant_id", Uuid, nullable=False),
    owned_by("run_id", "runs.id", index=True),
    created_at(),
)

# How a practice episode is found by a caller who does not send its id.
practice_episodes = Table(
    "practice_episodes",
    metadata,
    owned_by("episode_id", "episodes.id", primary_key=True),
    Column("tenant_id", Uuid, nullable=False),
    # The key that began it, or a digest of a keyless caller's address.
    Column("player_id", Uuid, nullable=False),
    # What its applicants' ids start with.
    Column("file_number", Text),
    # The id that an OpenEnv client chose for it.
    Column("label", Text),
    Index(None, "player_id", "episode_id"),
    Index(None, "player_id", "file_number", "episode_id"),
    Index(None, "player_id", "label", postgresql_where=text("label IS NOT NULL")),
)

regrades = Table(
    "regrades",
    metadata,
    id_column(),
    tenant_column(),
    owned_by("suite_id", "suites.id", index=True),
    # The version to reach, for each task.
    Column("grader_versions", JSON, nullable=False),
    Column("status", Text, nullable=False, server_default="running"),
    Column("status_reason", Text),
    counter("total"),
    counter("regraded"),
    counter("changed"),
    # Episodes are taken in the order of their ids.
    Column("last_episode_id", Uuid),
    # When a worker should pick it up, and how many have since it last moved.
    moment("due_at"),
    counter("tries"),
    # A list of `regrades.schemas.Move`.
    Column("moves", JSON, nullable=False, server_default="[]"),
    created_at(),
    moment("finished_at"),
    one_of("regrades", "status", "running", "completed", "failed"),
    Index(None, "tenant_id", "id"),
    Index("regrades_due_idx", "due_at", postgresql_where=text("status = 'running'")),
)


def _priced_from() -> list[Column[int]]:
    """What a call's cost is worked out from: its `models.usage.Usage`, or else its `Bill.input_bound`."""
    return [
        Column("input_tokens", Integer),
        Column("output_tokens", Integer),
        Column("cache_read_tokens", Integer),
        Column("cache_write_tokens", Integer),
        Column("reasoning_tokens", Integer),
        Column("input_bound", Integer),
    ]


# These tables take a row for every episode, so they have only the foreign keys that deletion needs.
episodes = Table(
    "episodes",
    metadata,
    id_column(),
    tenant_column(),
    # Both are null for practice.
    owned_by("run_id", "runs.id", nullable=True),
    Column("revision_id", Uuid),
    Column("case_number", BigInteger, nullable=False),
    Column("case_set_id", Integer, nullable=False),
    Column("repeat", SmallInteger, nullable=False, server_default="0"),
    # Its case is in another tenant's hidden suite.
    flag("scores_only"),
    # How many submissions it has.
    Column("step", SmallInteger, nullable=False, server_default="0"),
    Column("status", Text, nullable=False, server_default="pending"),
    # The session or the practice player that has it. A worker's hold is on its lease's row.
    Column("holder_id", Uuid),
    # When a worker may take it up for grading, or when its outside agent counts as silent.
    moment("due_at"),
    # When an outside agent was shown its present step, which its latency is measured from.
    moment("shown_at"),
    # Failed calls at its present step, as of when a lease last gave it back.
    Column("attempts", SmallInteger, nullable=False, server_default="0"),
    # How many workers died while they had it.
    Column("crashes", SmallInteger, nullable=False, server_default="0"),
    Column("error_code", Text),
    Column("error_message", Text),
    # The newest grade and the totals of the submissions, which is all that a board reads.
    Column("grader_version", SmallInteger),
    Column("outcome", Text),
    Column("score", Double),
    Column("solved", Boolean),
    Column("cost_microusd", BigInteger),
    Column("latency_ms", Integer),
    # The model that its provider last said had answered, and when.
    Column("served_by", Text),
    moment("served_at"),
    # Set if its reply is a copy: the episode that paid for it, on another case set. That may be deleted.
    Column("origin_id", Uuid),
    one_of("episodes", "status", "pending", "running", "submitted", "graded", "errored"),
    CheckConstraint("(status = 'graded') = (score IS NOT NULL)", name="episodes_graded_check"),
    Index(None, "tenant_id", "id"),
    Index(None, "run_id", "id"),
    Index("episodes_pending_idx", "run_id", "id", postgresql_where=text("status = 'pending'")),
    Index(None, "case_set_id", "case_number"),
    Index("episodes_errored_idx", "tenant_id", "id", postgresql_where=text("status = 'errored'")),
    Index("episodes_held_idx", "holder_id", postgresql_where=text("holder_id IS NOT NULL")),
    Index("episodes_unread_idx", "run_id", postgresql_where=text("status = 'submitted' AND due_at IS NULL")),
    # These name `due_at`, or a statement that finds episodes by id and checks their status might read all.
    Index(
        "episodes_running_idx", "due_at", postgresql_where=text("status = 'running' AND due_at IS NOT NULL")
    ),
    Index(
        "episodes_submitted_idx",
        "tenant_id",
        "due_at",
        postgresql_where=text("status = 'submitted' AND due_at IS NOT NULL"),
    ),
    Index(
        "episodes_graded_idx",
        "revision_id",
        "case_set_id",
        "case_number",
        postgresql_where=text("status = 'graded'"),
    ),
    info={"readable_when": "NOT scores_only"},
)

# Earlier episodes that a run counts in place of running them again.
reused_episodes = Table(
    "reused_episodes",
    metadata,
    owned_by("run_id", "runs.id", primary_key=True),
    owned_by("episode_id", "episodes.id", primary_key=True, index=True),
    Column("tenant_id", Uuid, nullable=False),
    # The repeat that it stands for in this run, whichever it was in its own.
    Column("repeat", SmallInteger, nullable=False, server_default="0"),
)

submissions = Table(
    "submissions",
    metadata,
    owned_by("episode_id", "episodes.id", primary_key=True),
    Column("step", SmallInteger, primary_key=True),
    Column("tenant_id", Uuid, nullable=False),
    Column("reply", Text),
    Column("action", JSON),
    Column("tool_calls", JSON),
    Column("finish_reason", Text),
    Column("refusal", Text),
    Column("provider_state", JSON),
    Column("reasoning", Text),
    # Something that Postgres cannot store was replaced.
    flag("cleaned"),
    # Of what this step asked: see `tasks.digests`. Null where release 0.1.0 stored it.
    Column("prompt_digest", BigInteger),
    Column("served_by", Text),
    Column("params", JSON),
    *_priced_from(),
    Column("latency_ms", Integer),
    Column("cost_microusd", BigInteger),
    # Whatever an outside agent sent along with its answer.
    Column("trace", JSON),
    created_at(),
    info=_OF_A_READABLE_EPISODE,
)

# Calls that gave no submission: failures, calls of unknown fate, and replies that came too late.
failed_calls = Table(
    "failed_calls",
    metadata,
    id_column(),
    Column("tenant_id", Uuid, nullable=False),
    # Null for a call that was in flight when its evaluation was deleted, until its cost is known.
    owned_by("episode_id", "episodes.id", nullable=True, index=True),
    Column("code", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("reply", Text),
    # Set while `reply` is an HTTP agent's whole reply, which is yet to be read at a mended path.
    Column("request_digest", Text),
    Column("cost_microusd", BigInteger),
    flag("unconfirmed"),
    *_priced_from(),
    Column("latency_ms", Integer),
    created_at(),
    Index("failed_calls_kept_idx", "request_digest", postgresql_where=text("request_digest IS NOT NULL")),
    info=_OF_A_READABLE_EPISODE,
)

grades = Table(
    "grades",
    metadata,
    owned_by("episode_id", "episodes.id", primary_key=True),
    Column("grader_version", SmallInteger, primary_key=True),
    Column("tenant_id", Uuid, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("score", Double, nullable=False),
    Column("solved", Boolean, nullable=False),
    Column("components", JSON, nullable=False),
    Column("tags", ARRAY(Text), nullable=False),
    Column("diagnoses", ARRAY(Text), nullable=False),
    # An `episodes.findings.Findings`. As JSONB it would take a third more room.
    Column("findings", JSON, nullable=False),
    # See `episodes.search_keys`.
    Column("search_keys", ARRAY(SmallInteger), nullable=False),
    # Every search reads the index's list of new entries from end to end, so it is kept short (kB).
    Index(None, "search_keys", postgresql_using="gin", postgresql_with={"gin_pending_list_limit": 512}),
    CheckConstraint("score BETWEEN 0 AND 1", name="grades_score_check"),
    info=_OF_A_READABLE_EPISODE,
)

# Grades by a model's `next_answers`, until all are put in force: see `results.regrades.rereading`.
reread_grades = Table(
    "reread_grades",
    metadata,
    owned_by("episode_id", "episodes.id", primary_key=True),
    Column("tenant_id", Uuid, nullable=False),
    Column("revision_id", Uuid, nullable=False, index=True),
    Column("task_id", Text, nullable=False),
    Column("misfit", Text),
    # A `tasks.answer_maps.Fit`.
    Column("fit", JSON),
    # An `episodes.grades.NewGrade`.
    Column("grade", JSON, nullable=False),
)
