from datetime import datetime
from uuid import UUID

from msgspec import Struct

from caseboard.schemas.analysis import SharedCases
from caseboard.schemas.datasets import DatasetVersion
from caseboard.schemas.evaluations import Status
from caseboard.schemas.leaderboards import Entry
from caseboard.schemas.served import ServedModel, drift_note


class HistoryPoint(Struct, kw_only=True):
    evaluation_id: UUID
    label: str | None
    status: Status
    created_at: datetime
    reused: int
    """Episodes that it took from earlier evaluations, which can show no change."""
    rescored: bool = False
    """Its replies are those of an evaluation of an earlier version of the data set."""
    grader_versions: dict[str, int]
    entry: Entry
    """The model's row in that evaluation. It has no rank."""
    changes: list[str]
    """What else differs from the evaluation before: the served model, the revision or the grader."""

    @property
    def notes(self) -> list[str]:
        """All that a reader of its figures should know."""
        reused = (
            f"It reused {self.reused:,} earlier episodes, which can show no change." if self.reused else None
        )
        if self.rescored:
            reused = "Its replies were rescored from an evaluation of an earlier version."
        others = [drift_note(self.entry.served), self.entry.unranked_reason, reused]
        return [*self.changes, *filter(None, others)]


class History(Struct, kw_only=True):
    model: str
    suite: str
    cases: int
    points: list[HistoryPoint]
    """Its latest evaluations on the suite that have a grade, oldest first."""
    has_earlier: bool
    """Whether there are older ones than these."""
    ungraded_values: dict[str, int] = {}
    """By field, the values that the data set's key lacks. No score covers them."""
    datasets: list[DatasetVersion] = []
    """The uploaded data sets that its cases come from."""
    shared_cases: list[SharedCases] = []
    """Where the cases are a sample: how many of them other samples have too."""
    served_since: ServedModel | None = None
    """Set if its provider has answered with another model since the last of these evaluations."""
