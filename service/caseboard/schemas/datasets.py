from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

Format = Literal["csv", "xlsx", "jsonl", "json"]
AnswerKey = Literal["rules", "recorded", "recorded_or_rules"]
"""What is right. The last is for built-in tasks: the record where there is one, and elsewhere the rules."""
KEY_PHRASES: dict[AnswerKey, str] = {
    "rules": "the rules",
    "recorded": "the recorded answers",
    "recorded_or_rules": "the recorded answers, and elsewhere the rules",
}


class DatasetVersion(Struct, frozen=True, kw_only=True):
    """What uploaded cases are, and what they are graded against. Only `corrected_in` ever changes."""

    name: str
    version: int
    cases: Literal["all", "working", "held_out"]
    """Where some are held out, the others are its working cases."""
    rulebook: str | None
    """Null for a built-in task or a plug-in, like `rulebook_version`."""
    rulebook_version: int | None
    key: AnswerKey
    corrected: bool
    """Whether rulings in a review have changed that key."""
    corrected_in: int | None = None
    """The latest later version in which rulings have changed it."""


class OlderRulebook(Struct, frozen=True):
    dataset: DatasetVersion
    newest_rulebook_version: int
    newest_version: int
    """Of the data set."""
    is_upgraded: bool
    """Whether that version is under the newest rulebook."""


class Disagreement(Struct, frozen=True):
    """A recorded result that the rules do not give."""

    row: int | None
    """Null for one that a later rulebook or a ruling gave rise to."""
    id: str
    """The case's or the applicant's."""
    field: str
    recorded: Any
    rules: Any


class SkippedCase(Struct, frozen=True):
    """A case that was left out, with its first problem."""

    row: int
    id: str | None
    column: str | None
    cause: str


class Dataset(Struct, kw_only=True):
    """One version of a data set."""

    name: str
    version: int
    task_id: str
    suite: str
    suite_without_photos: str | None
    """The same cases for models that take no images. Null where there are no photos."""
    holdout_suite: str | None = None
    cases: int
    """Those that are held out are not among them, nor in any count but `photos` and `ungraded_values`."""
    held_out: int = 0
    distinct_cases: int | None = None
    """How many differ in their inputs. A list gives null for one that an earlier release stored."""
    recorded: int
    """How many of the cases carry a recorded result."""
    photos: int
    """PDFs included."""
    disagreement_count: int
    created_at: datetime
    uploaded_at: datetime | None = None
    """When its cases came, which for a corrected version is with an earlier one."""
    kept_days: int | None = None
    expires_at: datetime | None = None
    erased_count: int = 0
    """How many cases have been erased from it. No other count includes them."""
    key: AnswerKey = "recorded_or_rules"
    differing_count: int | None = None
    """How many cases have a disagreement. Null for a version that release 0.1.0 stored."""
    skipped_count: int = 0
    """How many cases were left out for a bad row."""
    skipped_causes: dict[str, int] = {}
    ungraded_values: dict[str, int] | None = None
    """By field, the values that its key lacks. A list gives null for one that has yet to be counted."""
    groups: list[str] = []
    constant_score: float | None = None
    """What the best reply that ignores the case scores, on up to 2,000 cases. For rulebooks."""


class DatasetDetail(Dataset, kw_only=True):
    disagreements: list[Disagreement]
    """The first 1,000."""
    ignored_columns: list[str]
    skipped: list[SkippedCase] = []
    """The first 1,000."""
    mapping: str | None = None
    """As YAML. The next upload under this name uses it, unless it brings its own."""
    notes: list[str] = []
    """How the file was read: a mapping that was reused, rows and sheets left out, the encoding."""


class CasePreview(Struct, frozen=True):
    row: int
    id: str
    prompt: str
    """What a model would read, below the task's system prompt."""
    expected: dict[str, Any]
    recorded: dict[str, Any] | None
    groups: dict[str, str | None]


class DatasetPreview(Struct, kw_only=True):
    """What an upload would store."""

    task_id: str
    key: AnswerKey
    cases: int
    recorded: int
    photos: int
    differing_count: int
    disagreement_count: int
    disagreements: list[Disagreement]
    constant_score: float | None
    groups: list[str]
    ignored_columns: list[str]
    skipped_count: int
    skipped_causes: dict[str, int]
    skipped: list[SkippedCase]
    first_cases: list[CasePreview]
    held_out: int = 0
    distinct_cases: int | None = None
    ungraded_values: dict[str, int] = {}
    notes: list[str] = []


class FileColumn(Struct, frozen=True):
    name: str
    examples: list[str]
    values: dict[str, int]
    """Each value with its count of rows, if they are few. Among many numbers, only the other values."""
    has_no_others: bool


class FileTable(Struct, frozen=True):
    """A table or a list of objects in a file. Where it stands is given as in a mapping."""

    columns: list[FileColumn]
    """In JSON, a nested value is named by its path."""
    file: str | None = None
    sheet: str | None = None
    records: str | None = None
    path: str | None = None
    """Set for a list that stands within each of the records."""


class MappingDraft(Struct, kw_only=True):
    mapping: str
    """YAML with the likely matches, to check and complete."""
    columns: list[FileColumn]
    """Those of the table that seems to hold the cases."""
    tables: list[FileTable] = []
