from datetime import datetime
from typing import Annotated, Literal
from uuid import UUID

from msgspec import Meta, Struct

from caseboard import formats
from caseboard.schemas.criteria import AcceptanceCriteria, ErrorBound, Requirements
from caseboard.schemas.datasets import DatasetVersion
from caseboard.schemas.models import NewModel, Source
from caseboard.schemas.probes import ProbeForecast, ProbeKind
from caseboard.schemas.setups import Errors
from caseboard.schemas.suites import SampleSize, Seed, Seeds, TaskIds
from caseboard.schemas.tenants import Dollars, Spending

MAX_MODELS = 50
MAX_REPEATS = 100
MAX_EPISODES = 10_000_000
_ONE_LINE = r"^(?![\s\S]*[\x00-\x1f\x7f-\x9f])"

Label = Annotated[str, Meta(min_length=1, max_length=200, pattern=_ONE_LINE)]
Status = Literal["queued", "running", "paused", "completed", "incomplete", "cancelled"]
ACTIVE: tuple[Status, ...] = ("queued", "running")
OPEN: tuple[Status, ...] = (*ACTIVE, "paused")
ADDRESS_FAULTS = ("unreachable", "bad_url", "bad_certificate", "address_refused")
"""The causes of a pause that a model's address may be to blame for."""


class NewEvaluation(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Name a suite, or give tasks and seeds. With neither, the suite is `standard`."""

    models: Annotated[list[str], Meta(min_length=1, max_length=MAX_MODELS, examples=[["baseline/rules"]])]
    suite: Annotated[str, Meta(max_length=200, examples=["standard"])] | None = None
    tasks: TaskIds | None = None
    seeds: Seeds | None = None
    repeats: Annotated[int, Meta(ge=1, le=MAX_REPEATS)] = 1
    max_cost_usd: Dollars | None = None
    reuse: bool = False
    enter: Annotated[str, Meta(max_length=200)] | None = None
    """A public suite's name, in place of `suite`. The scores go on its board, whatever they are."""
    sample: SampleSize | None = None
    """Only this many cases of each of the suite's data sets, drawn at random."""
    sample_seed: Seed = 0
    probe: ProbeKind | None = None
    """Play each case several times, each with one change that should not matter."""
    label: Label | None = None
    """Your own name for it, such as a commit or a release."""
    stop_early: bool = False
    """Drop a model once another has clearly beaten it, and end when one is left."""
    require: Requirements = []
    """Acceptance criteria, as a gate's requirements. They never change, and every memo on it gives them."""
    max_error: ErrorBound | None = None
    """An acceptance criterion: the share of automated cases that may be wrong."""
    errors: Errors = "any"
    """What `max_error` counts."""

    @property
    def criteria(self) -> AcceptanceCriteria | None:
        criteria = AcceptanceCriteria(require=self.require, max_error=self.max_error, errors=self.errors)
        return criteria if criteria.lines else None


class NewEstimate(NewEvaluation, kw_only=True):
    """An evaluation to work out the calls and the cost of. Nothing is stored."""

    unsaved_models: Annotated[list[NewModel], Meta(max_length=MAX_MODELS, examples=[[]])] = []
    """For this estimate alone, each stands for its name in `models`, as if it had been added."""


class EvaluationChange(Struct, forbid_unknown_fields=True):
    max_cost_usd: Dollars | None


class Counts(Struct, kw_only=True):
    total: int
    pending: int
    graded: int
    errored: int
    cancelled: int
    reused: int
    """How many of the graded episodes come from earlier evaluations."""
    skipped: int = 0
    """Never played, because the evaluation stopped early or a scored file lacked their cases."""


class Beaten(Struct, kw_only=True):
    """Why an evaluation that stops early dropped a model."""

    by: list[str]
    """The models that had beaten it. The gap is the first one's lead."""
    cases: int
    gap: float
    """As seen at the stop, which tends to overstate it. An errored episode counts against the gap."""
    interval: tuple[float, float]
    """A 95% interval that allows for the stop, and for the number of models."""
    grader_versions: dict[str, int]

    @property
    def summary(self) -> str:
        low, high = map(formats.score, self.interval)
        return (
            f"Beaten by {self.by[0]} after {self.cases:,} cases, "
            f"by {low} to {high} (a 95% interval that allows for stopping early)."
        )


class ModelProgress(Struct, kw_only=True):
    model: str
    revision: int
    source: Source
    status: Status
    status_code: str | None
    """Why it is paused, as a stable code. Null if it only waits for another model that is paused."""
    status_reason: str | None
    """Why it is paused. While it runs, why its calls are being tried again, if none is being answered."""
    counts: Counts
    usage: Spending
    beaten: Beaten | None = None
    saved_usd: float | None = None
    """What its skipped episodes would have cost, at the rate of those that it played."""


class EvaluationWarning(Struct, kw_only=True):
    """Something that may not be what was meant. It stops nothing."""

    code: Literal["older_rulebook"] = "older_rulebook"
    message: str
    advice: str
    command: list[str]
    """The arguments with which `caseboard` follows that advice."""
    page: str
    """The path at which the dashboard does."""


class Evaluation(Struct, kw_only=True):
    id: UUID
    status: Status
    status_reason: str | None
    suite: str
    repeats: int
    reuse: bool
    scores_only: bool
    """Whether it is on another tenant's hidden suite, and so shows no episodes."""
    max_cost_usd: float | None
    models: list[ModelProgress]
    counts: Counts
    usage: Spending
    created_at: datetime
    finished_at: datetime | None
    probe: ProbeKind | None = None
    label: str | None = None
    stop_early: bool = False
    criteria: AcceptanceCriteria | None = None
    """Those that it was submitted with."""
    rescored_from: UUID | None = None
    """Set if it made no call, and scores that evaluation's replies on a later version of a data set."""
    datasets: list[DatasetVersion] = []
    """The uploaded data sets that its cases come from."""
    warnings: list[EvaluationWarning] = []
    original_deleted: bool = False
    """Whether the evaluation that `rescored_from` names is gone. Lists leave it false."""

    @property
    def saving(self) -> str | None:
        """What stopping early has saved, as a sentence."""
        if not (self.stop_early and self.counts.skipped):
            return None
        saved = sum(model.saved_usd or 0 for model in self.models)
        worth = f", which saved about {formats.dollars(saved)}" if saved else ""
        return f"Stopping early skipped {self.counts.skipped:,} of {self.counts.total:,} episodes{worth}."


class ErrorGroup(Struct, kw_only=True):
    """One model's errored episodes that share a cause."""

    model: str
    revision: int
    code: str
    message: str
    episodes: int


class Forecast(Struct, kw_only=True):
    episodes: int
    reused: int
    """How many of the episodes would come from earlier evaluations."""
    calls: int
    """Likely calls to providers. Exact for tasks of one step, retries aside."""
    max_calls: int
    """If every episode takes all its steps."""
    cost_usd: float | None
    """Likely. Null without a price."""
    worst_case_cost_usd: float | None
    """If all those calls fill their output limit. Null without a price or an output limit."""


class ModelForecast(Forecast, kw_only=True):
    model: str
    revision: int
    source: Source


class EvaluationEstimate(Forecast, kw_only=True):
    suite: str
    models: list[ModelForecast]
    probe: ProbeForecast | None = None
    datasets: list[DatasetVersion] = []
    """The uploaded data sets that its cases come from."""
    warnings: list[EvaluationWarning] = []
