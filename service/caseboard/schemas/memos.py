from datetime import datetime
from typing import Annotated
from uuid import UUID

from msgspec import Meta, Struct

from caseboard.schemas.criteria import ErrorBound, Requirements, Verdict
from caseboard.schemas.setups import MOST_PERSON_COST_USD, Errors

MAX_STATEMENT = 2000
Statement = Annotated[str, Meta(min_length=1, max_length=MAX_STATEMENT)]
STATEMENTS = {
    "intended_use": "Intended use",
    "owner": "Owner",
    "population": "Population, and how it was sampled",
    "monitoring": "Plan for monitoring",
}


class NewMemo(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    evaluation: UUID
    model: Annotated[str, Meta(max_length=200)] | None = None
    """The model that page one is about. Default: the highest ranked that is not a baseline."""
    title: Annotated[str, Meta(min_length=1, max_length=120)] | None = None
    require: Requirements = []
    """A gate's requirements, judged beside those that the evaluation was submitted with."""
    max_error: ErrorBound | None = None
    """The share of automated cases that may be wrong. Default: the evaluation's, or else 1%."""
    errors: Errors | None = None
    """What that bound counts. Default: as the evaluation has it, or else `any`."""
    person_cost_usd: Annotated[float, Meta(ge=0, le=MOST_PERSON_COST_USD)] | None = None
    """What it costs for a person to take one case, which decides the cheapest set-up. Default: $8."""
    case_details: bool = True
    """Whether it shows a few failed cases, with their ids and facts."""
    intended_use: Statement | None = None
    """This and the next three are printed as the author's own words."""
    owner: Statement | None = None
    population: Statement | None = None
    """Whose cases these are, and how they were sampled."""
    monitoring: Statement | None = None


class MemoAnswer(Struct):
    question: str
    answer: str


class Memo(Struct, kw_only=True):
    id: UUID
    evaluation_id: UUID | None
    monitor_id: UUID | None = None
    """Set in its place for a memo on a period of production."""
    title: str
    case_details: bool
    verdict: Verdict | None = None
    """Null for a memo on a monitor, and one that was written before memos had one, as `statements` is."""
    summary: list[MemoAnswer]
    """The rest of page one."""
    statements: dict[str, str] | None = None
    """The author's own words, by their field in the request."""
    sha256: str
    """Of the HTML file, which never changes."""
    created_at: datetime
    written_by: str | None = None
    """A person's name, or `key NAME`. Null for a memo that was written before memos had an author."""
    signed_off_by: str | None = None
    """Once it is set, only an admin can delete the memo."""
    signed_off_at: datetime | None = None

    @property
    def headline(self) -> str | None:
        if self.monitor_id:
            return self.summary[0].answer.removesuffix(".")
        return self.verdict.headline if self.verdict else None
