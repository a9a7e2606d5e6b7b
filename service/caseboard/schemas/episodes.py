from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal
from uuid import UUID

from msgspec import Meta, Struct, to_builtins

from caseboard.schemas.datasets import DatasetVersion
from caseboard.schemas.endpoints import Documents
from caseboard.tasks.contract import FieldCount, MarkedValue, TableCount
from caseboard.tasks.counts import Cause
from caseboard.tasks.habits import Habit
from caseboard.tasks.turns import Outcome

EpisodeStatus = Literal["pending", "running", "submitted", "graded", "errored", "cancelled"]
PromptStatus = Literal["verified", "unverified", "changed", "unavailable"]
"""Whether what is rebuilt from an episode's task today is what was asked then."""
FieldVerdict = Literal["right", "wrong", "missed", "invented", "blank", "ungraded", "error"]
"""An `error` is any of `wrong`, `missed` and `invented`."""
NO_DECISION = "none"
"""As a filter's `given`: the answer had no valid decision."""


class EpisodeFilter(Struct, kw_only=True, frozen=True, omit_defaults=True):
    evaluation: UUID | None = None
    model: str | None = None
    suite: str | None = None
    task: str | None = None
    status: EpisodeStatus | None = None
    outcome: Outcome | None = None
    solved: bool | None = None
    tag: str | None = None
    diagnosis: str | None = None
    harm: str | None = None
    grader_version: Annotated[int, Meta(ge=0, lt=2**15)] | None = None
    # These four must hold for one and the same applicant or claim line.
    item_tag: str | None = None
    item_correct: bool | None = None
    expected: str | None = None
    given: str | None = None
    habit: Habit | None = None
    field: str | None = None
    """An answer, a `table.column`, or a table, whose rows then count as its values."""
    verdict: FieldVerdict | None = None
    """What some value of that field, or of any field, was."""
    cause: Cause | None = None

    @property
    def field_verdict(self) -> FieldVerdict | None:
        """A field alone asks for its errors."""
        return self.verdict or (None if self.field is None else "error")

    def as_arguments(self) -> dict[str, Any]:
        """For the client's `episodes.list` and `exports.episodes`."""
        arguments: dict[str, Any] = to_builtins(self)
        return arguments


class Figure(Struct, kw_only=True):
    episodes: int
    filter: EpisodeFilter
    """The query of `/v1/episodes` that lists those episodes."""


class EpisodeError(Struct):
    code: str
    message: str


class EpisodeRow(Struct, kw_only=True):
    id: UUID
    evaluation_id: UUID | None
    """Null for practice, like `model` and `revision`."""
    case_id: str
    task_id: str
    seed: int | None
    repeat: int
    model: str | None
    revision: int | None
    status: EpisodeStatus
    outcome: Outcome | None
    score: float | None
    solved: bool | None
    cost_usd: float | None
    latency_ms: int | None
    error: EpisodeError | None
    self_reported: bool = False
    """An outside agent played it, so its cost and tokens are that agent's own word, and are not spend."""
    dataset: DatasetVersion | None = None
    """Set for an uploaded case."""
    rescored_from: UUID | None = None
    """Set if it made no call, and scores that episode's reply, from another data set or version."""


class CallUsage(Struct, kw_only=True):
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    reasoning_tokens: int


class Submission(Struct, kw_only=True):
    step: int
    reply: str | None
    action: Any
    tool_calls: list[dict[str, Any]]
    reasoning: str | None
    refusal: str | None
    finish_reason: str | None
    cleaned: bool
    """Whether something that cannot be stored, such as NUL, was replaced."""
    prompt_digest: str | None = None
    """Of the case and of what this step asked, whichever model was asked. Null from release 0.1.0."""
    served_by: str | None
    params: dict[str, Any] | None
    usage: CallUsage | None
    cost_usd: float | None
    latency_ms: int | None
    trace: Any = None
    """Whatever an outside agent sent along."""
    created_at: datetime


class FailedCall(Struct, kw_only=True):
    code: str
    message: str
    reply: str | None
    cost_usd: float | None
    unconfirmed: bool
    created_at: datetime


class GradedItem(Struct, kw_only=True):
    """The verdict on an applicant or a claim line."""

    id: str
    expected: str
    given: str | None
    correct: bool
    tags: list[str]


class EarlierGrade(Struct, kw_only=True):
    grader_version: int
    outcome: Outcome
    score: float
    solved: bool
    components: dict[str, float]


class EpisodeFile(Struct, kw_only=True):
    name: str | None
    """As it was uploaded. No model is sent it. Null for a data set from before names were kept."""
    pdf: str | None
    """The path of the file itself, if it is a PDF."""
    pages: list[str]
    """The path of an image of each page."""


class Episode(EpisodeRow, kw_only=True):
    """The right answer and the working are withheld until the episode is graded."""

    task_version: int
    """That of the task's prompts and generator. `dataset` has the data set's and the rulebook's."""
    grader_version: int | None
    observation: dict[str, Any]
    messages: list[dict[str, Any]]
    """The prompt of the latest step. It is rebuilt from the task, and empty if that can no longer be done."""
    prompt_status: PromptStatus = "unverified"
    """`verified` against the digest stored with the reply, or `unverified` for want of one. If the task has
    `changed` or is `unavailable`, nothing that comes from it is given."""
    prompt_note: str | None = None
    """In words, whatever a reader must know about that."""
    action: dict[str, Any] | None
    components: dict[str, float] | None
    items: list[GradedItem]
    tags: list[str]
    diagnoses: list[str]
    harm: dict[str, float]
    expected: dict[str, Any] | None
    values: list[MarkedValue] = []
    """Each single answer with its verdict, and each error in a table, beside the right value."""
    original_deleted: bool = False
    """Whether the episode that `rescored_from` names is gone."""
    withheld: dict[str, Any] = {}
    """The case's fields that no model is shown. Given once the episode is graded."""
    files: list[EpisodeFile] = []
    documents: Documents | None = None
    """The form in which the model is sent the files, which `messages` only name."""
    working: list[str]
    earlier_grades: list[EarlierGrade]
    """Those that a regrade has replaced, oldest first."""
    submissions: list[Submission]
    failed_calls: list[FailedCall]
    fields: Sequence[FieldCount] = ()
    """Empty if its grader counts no fields, like `tables`."""
    tables: Sequence[TableCount] = ()

    @property
    def marked_components(self) -> dict[str, float]:
        """Leaves out the answers that had nothing to be marked against, whose figures only mirror others."""
        unmarked = {each.field for each in self.values if each.verdict in ("blank", "ungraded")}
        return {name: share for name, share in (self.components or {}).items() if name not in unmarked}
