"""The rows of the main tables, as code reads them. `Transaction.rows_as` makes them."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from msgspec import Struct

from caseboard.schemas.evaluations import Status
from caseboard.schemas.probes import ProbeKind


class ModelRow(Struct, frozen=True, kw_only=True):
    """A row of `model_revisions`. A baseline and an outside agent have no `base_url`."""

    id: UUID
    tenant_id: UUID
    name: str
    revision: int
    current: bool
    provider: Literal["openai", "anthropic", "http", "external", "baseline"]
    api: Literal["chat_completions", "responses"] | None
    preset: str | None
    model: str | None
    base_url: str | None
    params: dict[str, Any]
    system_prompt: str | None
    structured_output: bool
    images: bool
    documents: Literal["pdf", "images", "text"] | None
    """None for the server's usual form: see `models.documents`."""
    answer_only: bool
    http: dict[str, Any] | None
    prompt: dict[str, Any] | None
    answers: dict[str, Any]
    answers_fit: list[str]
    next_answers: dict[str, Any] | None
    answers_refusal: str | None
    reread_due_at: datetime | None
    reread_tries: int
    amendments: list[dict[str, Any]]
    definition_encrypted: bytes | None
    address_digest: bytes | None
    api_key_encrypted: bytes | None
    headers_encrypted: bytes | None
    header_names: list[str]
    identity: Literal["azure", "aws", "google"] | None
    endpoint_id: UUID | None
    max_concurrency: int
    requests_per_minute: int | None
    tokens_per_minute: int | None
    timeout_seconds: float
    stream: bool
    price: dict[str, Any] | None
    created_at: datetime
    archived_at: datetime | None


class SuiteRow(Struct, frozen=True, kw_only=True):
    id: UUID
    tenant_id: UUID
    name: str
    hidden_suite_id: UUID | None
    """Set when this stands for another tenant's hidden suite."""
    parts: list[dict[str, Any]]
    """`suites.parts.read_parts` reads them."""
    created_at: datetime
    archived_at: datetime | None


class EvaluationRow(Struct, frozen=True, kw_only=True):
    id: UUID
    tenant_id: UUID
    suite_id: UUID
    repeats: int
    reuse: bool
    stop_early: bool
    rescored_from: UUID | None
    label: str | None
    criteria: dict[str, Any] | None
    max_cost_microusd: int | None
    status: Status
    status_reason: str | None
    planned_cases: int | None
    created_at: datetime
    finished_at: datetime | None


class EvaluationWithSuite(EvaluationRow, frozen=True, kw_only=True):
    suite: str
    parts: list[dict[str, Any]]
    scores_only: bool
    probe: ProbeKind | None


class SpendColumns(Struct, frozen=True, kw_only=True):
    calls: int
    input_tokens: int
    output_tokens: int
    cost_microusd: int
    unconfirmed_calls: int
    unconfirmed_microusd: int
    unpriced_calls: int
    priced_later_calls: int


class RunRow(SpendColumns, frozen=True, kw_only=True):
    """A row of `runs`, with its model's `name`, `revision` and `provider`."""

    id: UUID
    tenant_id: UUID
    evaluation_id: UUID
    revision_id: UUID
    name: str
    revision: int
    provider: str
    total: int
    graded: int
    errored: int
    skipped: int
    remaining: int
    held_back: int
    beaten: dict[str, Any] | None
    is_quiet: bool
    """Nothing of it has moved for so long that it may be stalled."""
    is_unanswered: bool
    """It has had no reply lately, so its calls may be failing."""
    reused: int
    rescored_from: UUID | None
    changes: int
    pause_code: str | None
    pause_reason: str | None


class RegradeRow(Struct, frozen=True, kw_only=True):
    """A row of `regrades`, with its suite's `parts`."""

    id: UUID
    tenant_id: UUID
    parts: list[dict[str, Any]]
    grader_versions: dict[str, int]
    total: int
    regraded: int
    last_episode_id: UUID | None
    tries: int
