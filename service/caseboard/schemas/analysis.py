from datetime import datetime
from typing import Literal
from uuid import UUID

from msgspec import Struct, field

from caseboard import formats
from caseboard.schemas.datasets import DatasetVersion
from caseboard.schemas.episodes import Figure
from caseboard.schemas.fields import FieldDifference, FieldFigures, Misreadings, TableFigures
from caseboard.schemas.leaderboards import OtherRuns, PairScore
from caseboard.schemas.probes import Finding, ProbeKind, ProbeRun
from caseboard.schemas.served import ServedModel

DEFAULT_MARGIN = 0.02
GateResult = Literal["pass", "worse", "inconclusive", "fail"]


class SharedCases(Struct, frozen=True, kw_only=True):
    """Two samples of one data set, and how many cases are in both."""

    suite: str
    cases: int
    """In `suite`."""
    other: str | None
    """Null for a gate's baseline file."""
    shared: int


class Side(Struct, kw_only=True):
    model: str
    revision: int
    evaluation_id: UUID | None
    """Null for all the model's results."""
    coverage: float
    incomplete_reason: str | None
    served: list[ServedModel] = []
    """The models that its provider said had answered, oldest first. Several mean that it changed."""
    stopped_early: bool = False
    """Whether its evaluation skipped some of its cases on account of the scores."""
    supplied: bool = False
    """Whether its answers came from a file or an outside agent, and Caseboard did not call the model."""
    served_since: ServedModel | None = None
    """Set if its provider has answered with another model since the last of these results."""
    other_runs: OtherRuns | None = None
    other_cases: OtherRuns | None = None
    """Likewise on the rest of the data set or the seeds, where these cases are a sample."""
    picked_from: int = 1
    """How many models and revisions have results on these cases. A bound on one of them allows for that."""
    distinct_cases: int | None = None
    """Set if some cases have the same inputs: how many differ. Copies are one unit in every interval."""
    answered_from: datetime | None = None
    """When the oldest of these replies was asked for. A reused reply keeps its date."""
    probes: list[ProbeRun] = []
    """Every probe of this revision on these tasks, and any other of the model that has a finding."""
    datasets: list[DatasetVersion] = []
    """The uploaded data sets that its cases come from."""
    shared_cases: list[SharedCases] = []
    """Where the cases are a sample: how many of them other samples have too."""


class Elsewhere(Struct, kw_only=True):
    """What one revision did on one set of cases, besides the results in hand."""

    model: str
    revision: int
    cases: str
    probe: ProbeKind | None
    is_same_set: bool
    episodes: int
    errors: int
    critical: int
    """The episodes with a critical error."""


class HarmDifference(Struct, kw_only=True):
    """Totals for one pass over the cases that both sides answered. `difference` is A minus B."""

    name: str
    description: str
    critical: bool
    total_a: float
    total_b: float
    difference: float
    interval: tuple[float, float] | None
    """Null for dollars that neither side lost on these cases, since nothing then shows their size."""
    cases: int


class SignTest(Struct, kw_only=True):
    """Is A ahead on more cases than chance allows, however small the gaps? Paired cases count as one."""

    ahead: int
    behind: int
    p_value: float


class PairedSolved(Struct, kw_only=True):
    """The share of cases solved. `difference` is A minus B."""

    solved_a: float
    solved_b: float
    difference: float
    interval: tuple[float, float]
    p_value: float


class PairedScores(Struct, kw_only=True):
    """On the cases that both have. `difference` is A minus B, and wins and losses are A's."""

    score_a: float
    score_b: float
    difference: float
    interval: tuple[float, float]
    p_value: float
    wins: int
    ties: int
    losses: int
    cases: int
    more_seeds: int | None
    """Further seeds per task that would probably settle it. 0 when settled, null when there is no gap."""
    sign_test: SignTest | None = None
    solved: PairedSolved | None = None
    harm: list[HarmDifference] = []
    """The critical ones, even where neither side made any, and then the others that either did."""


class CaseDifference(Struct, kw_only=True):
    case_id: str
    task_id: str
    seed: int | None
    score_a: float
    score_b: float
    difference: float
    episode_a: UUID
    """With repeats, the episode nearest to the case's mean."""
    episode_b: UUID


class Comparison(Struct, kw_only=True):
    verdict: str
    better: Literal["a", "b"] | None
    suite: str
    cases: int
    """In the suite, or in its chosen task."""
    grader_versions: dict[str, int]
    a: Side
    b: Side
    shared_episodes: int
    """Episodes that count for both sides, as when one evaluation reused the other's."""
    overall: PairedScores | None
    """Null when they have no case in common. Such tasks are left out of it, and of `tasks`."""
    tasks: dict[str, PairedScores]
    largest_differences: list[CaseDifference]
    drift: list[str] = []
    """A sentence for each place where results of different served models meet."""
    erased_count: int = 0
    """How many cases have been erased from its data sets."""
    skipped_count: int = 0
    """Cases of the uploaded file that were left out for a bad row. No score covers them."""
    skipped_causes: dict[str, int] = {}
    ungraded_values: dict[str, int] = {}
    """By field, the values that the data set's key lacks. No score covers them."""
    fields: dict[str, list[FieldDifference]] = {}
    """For each task whose grades count fields."""


class RequirementResult(Struct, kw_only=True):
    requirement: str
    met: bool | None
    """Null if it cannot be judged, which is never a pass."""
    unit: Literal["share", "usd", "count"]
    value: float | None
    """The candidate's."""
    baseline: float | None
    limit: float | None
    note: str | None

    def text(self, figure: float | None) -> str:
        """With enough digits to tell a figure from a limit that it only just misses."""
        if figure is None:
            return formats.UNKNOWN
        if self.unit == "usd" and figure >= 1:
            return formats.dollars(figure)
        return ("$" if self.unit == "usd" else "") + f"{figure:,.6f}".rstrip("0").rstrip(".")


class Gate(Struct, kw_only=True):
    result: GateResult
    """`fail` is for a requirement, and `worse` for the score against the margin."""
    reason: str
    margin: float
    comparison: Comparison | None
    """The candidate is A, and the baseline B. Null only if no baseline was given."""
    requirements: list[RequirementResult] = []
    drift: list[str] = []
    findings: list[Finding] = []
    """What probes of the candidate have found. They do not change the result."""
    markdown: str
    erased_count: int = 0
    """How many cases have been erased from its data sets."""
    skipped_count: int = 0
    """Cases of the uploaded file that were left out for a bad row. No requirement covers them."""
    ungraded_values: dict[str, int] = {}
    """By field, the values that the data set's key lacks. No score covers them."""
    datasets: list[DatasetVersion] = []
    """The uploaded data sets that its cases come from."""
    shared_cases: list[SharedCases] = []
    """Where the cases are a sample: how many of them other samples have too."""


class CaseSlice(Figure, kw_only=True):
    tag: str
    description: str
    cases: int
    score: float
    interval: tuple[float, float]
    solved: float


class ItemSlice(Figure, kw_only=True):
    """The applicants or claim lines with a tag. Add `item_correct=false` to the filter for the wrong ones."""

    tag: str
    description: str
    cases: int
    items: int
    """Each counts once, however many repeats its case had."""
    correct: float
    interval: tuple[float, float]


class Diagnosis(Figure, kw_only=True):
    code: str
    description: str
    share: float
    """Of the task's errors. An error can have several diagnoses."""
    interval: tuple[float, float]


class ConfusionCell(Figure, kw_only=True):
    expected: str
    given: str | None
    """Null when the answer gave no valid decision."""
    count: int
    """Decisions, in every repeat."""


class Harm(Figure, kw_only=True):
    name: str
    """Dollars if it ends in `_usd`, and otherwise a count."""
    description: str
    total: float
    """For one pass over the cases: repeats are averaged."""
    cases: int
    """The answered cases in which it could happen."""
    per_case: float
    interval: tuple[float, float] | None = None
    """For `total`, on as many cases like these."""


class CriticalErrors(Struct, kw_only=True):
    """The sum of the harms that must never happen."""

    names: list[str]
    description: str
    total: float
    interval: tuple[float, float] | None
    cases: int
    tested: bool = True
    """False if no answered case gave the occasion for one, so that a total of 0 shows nothing."""


class HabitCount(Figure, kw_only=True):
    """Episodes with a way of replying that the score does not show."""

    code: str
    description: str
    advice: str
    """What to change on the model or its server."""


class ConfidenceBand(Struct, kw_only=True):
    at_least: float
    """It reaches up to the band before it."""
    cases: int
    errors: int
    stated: float
    """The mean confidence."""
    solved_interval: tuple[float, float]


class StatedConfidence(Struct, kw_only=True):
    result: Literal["informative", "not_shown", "too_few_cases"]
    """Whether wrong answers are shown to come with a lower confidence than right ones."""
    bands: list[ConfidenceBand]
    """The surest first."""
    separation: float | None = None
    """The chance that a wrong answer states less than a right one. 0.5 means nothing, and 1 is perfect."""
    p_value: float | None = None


class TaskReport(Figure, kw_only=True):
    grader_version: int
    cases: int
    score: float
    interval: tuple[float, float]
    solved: float
    pairs: PairScore | None = None
    errors: int
    """Episodes that were not solved."""
    unanswered: int
    """Errors with no readable answer. They have no items or harm, and their outcome is their diagnosis."""
    slices: list[CaseSlice]
    """Worst first, like `item_slices`."""
    item_slices: list[ItemSlice]
    diagnoses: list[Diagnosis]
    """Commonest first."""
    confusion: list[ConfusionCell]
    """Empty where the items hold free-form values, such as amounts or names."""
    harm: list[Harm]
    critical: CriticalErrors | None = None
    """Given even when there were none. Null if the task names no such harm, or no case was answered."""
    habits: list[HabitCount] = field(default_factory=list)
    fields: list[FieldFigures] = field(default_factory=list)
    """In the task's own order, like `tables`."""
    tables: list[TableFigures] = field(default_factory=list)
    all_values: FieldFigures | None = None
    """The fields together, with the cells of missed and invented rows. Null if no grade has counts."""
    uncounted: int = 0
    """Episodes whose grade has no counts, where others have."""
    misreadings: Misreadings | None = None
    """For a task that tells a misreading from a misapplied rule."""
    reads_only: bool = False
    """Whether the task only has values read, and nothing decided or paid."""
    confidence: StatedConfidence | None = None
    """Null if no reply stated one."""


class Report(Side, kw_only=True):
    suite: str
    cases: int
    tasks: dict[str, TaskReport]
    """Those with a graded case."""
    erased_count: int = 0
    """How many cases have been erased from its data sets."""
    skipped_count: int = 0
    """Cases of the uploaded file that were left out for a bad row. No score covers them."""
    skipped_causes: dict[str, int] = {}
    ungraded_values: dict[str, int] = {}
    """By field, the values that the data set's key lacks. No score covers them."""
