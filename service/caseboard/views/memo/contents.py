"""Everything that a memo says, before it is laid out."""

from datetime import datetime
from typing import Any
from uuid import UUID

from msgspec import Struct

from caseboard.formats import model_name
from caseboard.schemas.analysis import Comparison, Elsewhere, Report, RequirementResult
from caseboard.schemas.criteria import Verdict
from caseboard.schemas.datasets import AnswerKey
from caseboard.schemas.evaluations import Evaluation, ModelProgress
from caseboard.schemas.groups import GroupReport
from caseboard.schemas.leaderboards import Entry
from caseboard.schemas.memos import MemoAnswer
from caseboard.schemas.models import Model
from caseboard.schemas.probes import ProbeRun
from caseboard.schemas.reviews import Trail
from caseboard.schemas.setups import AutomationReport, Recommendation


class TestedDataset(Struct, kw_only=True):
    name: str
    version: int
    digest: str
    cases: int
    """Those on the same side of a holdout as the ones that were tested."""
    key: AnswerKey
    skipped_count: int
    skipped_causes: dict[str, int]
    created_at: datetime


class TestedRule(Struct, kw_only=True):
    id: str
    sentence: str
    condition: str
    outcome: str
    critical: bool

    @property
    def quoted(self) -> str:
        return f'"{self.sentence.rstrip(".")}"'


class TestedTask(Struct, kw_only=True):
    id: str
    name: str
    version: int
    cases: int
    is_rulebook: bool
    digest: str | None
    """None if its plug-in is gone."""
    dataset: TestedDataset | None
    prompt: str | None = None
    """What Caseboard sends before each case."""
    policy: str = ""
    rules: list[TestedRule] = []
    definitions: list[str] = []
    """How the values that the rules name are worked out."""
    reason_answers: set[str] = set()
    """The answers that list rules' ids."""
    amounts: set[str] = set()
    """The fields that hold dollars."""
    attachments: set[str] = set()


class JudgedRequirement(Struct):
    name: str
    test: str
    phrase: str | None
    """What the tasks call the figure that it names."""
    result: RequirementResult
    with_evaluation: bool


class JudgedBound(Struct):
    report: AutomationReport
    with_evaluation: bool


class Judged(Struct, kw_only=True):
    requirements: list[JudgedRequirement] = []
    bounds: list[JudgedBound] = []
    earlier: list[Verdict] = []
    """Those of the memos already stored on the evaluation."""


class PageOne(Struct):
    verdict: Verdict
    summary: list[MemoAnswer]


class WorkedFailure(Struct, kw_only=True):
    task_id: str
    case_id: str
    score: float
    causes: list[str]
    harms: list[str]
    inputs: dict[str, Any]
    answers: list[tuple[str, Any, Any]]
    """The name, what was given and what was right, for each part of the answer that differs."""
    more_answers: int
    working: list[str]
    reply: str
    """Its start, where no answer could be read from it."""


class MemoContents(Struct, kw_only=True):
    id: UUID
    title: str
    tenant: str
    as_of: datetime
    evaluation: Evaluation
    entries: list[Entry]
    lead: Entry
    """The model that the memo is about. The report, groups, automation, probes and failures are its own."""
    comparisons: list[Comparison]
    """Of the lead, as A, with the others."""
    report: Report
    groups: GroupReport
    automation: AutomationReport
    recommendation: Recommendation
    """Among all the evaluation's models."""
    probes: list[ProbeRun]
    failures: list[WorkedFailure] | None
    """None when case details are left out."""
    models: list[Model]
    tasks: dict[str, TestedTask]
    judged: Judged
    prompt_digests: dict[tuple[str, int], str] = {}
    earlier_results_from: datetime | None = None
    """When the lead first answered these cases, if that was before this evaluation."""
    elsewhere: list[Elsewhere] = []
    trails: list[Trail] = []
    statements: dict[str, str] = {}
    written_by: str = ""

    @property
    def lead_name(self) -> str:
        return model_name(self.lead.model, self.lead.revision)

    @property
    def run(self) -> ModelProgress:
        lead = self.lead.model, self.lead.revision
        return next(run for run in self.evaluation.models if (run.model, run.revision) == lead)

    @property
    def model(self) -> Model:
        lead = self.lead.model, self.lead.revision
        return next(model for model in self.models if (model.name, model.revision) == lead)

    @property
    def critical_errors(self) -> float | None:
        totals = [task.critical.total for task in self.report.tasks.values() if task.critical]
        return sum(totals) if totals else None

    @property
    def critical_tested(self) -> bool:
        return any(task.critical.tested for task in self.report.tasks.values() if task.critical)

    def is_own(self, results: Elsewhere) -> bool:
        return (results.model, results.revision) == (self.lead.model, self.lead.revision)

    @property
    def critical_elsewhere(self) -> int:
        """Counts the lead's own, and not those of its kin, which a new prompt may have mended."""
        return sum(each.critical for each in self.elsewhere if self.is_own(each))

    @property
    def reads_only(self) -> bool:
        """Whether nothing is decided or paid, so that the memo must not speak as if it were."""
        return all(task.reads_only for task in self.report.tasks.values())

    @property
    def candidates(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.source != "baseline"]
