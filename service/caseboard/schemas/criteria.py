"""Acceptance criteria, which an evaluation may be submitted with, and a memo's verdict against them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from caseboard.schemas.setups import Errors

Requirements = Annotated[list[Annotated[str, Meta(max_length=1000)]], Meta(max_length=50, examples=[[]])]
ErrorBound = Annotated[float, Meta(gt=0, lt=1)]
CriterionResult = Literal["met", "not_met", "not_shown"]
VerdictResult = Literal["met", "not_met", "not_shown", "needs_review", "no_criteria"]


class AcceptanceCriteria(Struct, kw_only=True):
    require: list[str] = []
    """Requirements as a gate takes them, such as `critical_errors <= 0`."""
    max_error: float | None = None
    """The share of automated cases that may be wrong."""
    errors: Errors = "any"
    """What `max_error` counts."""

    @property
    def lines(self) -> list[str]:
        """Lists them as they were given."""
        if self.max_error is None:
            return self.require
        narrowed = ", counting only decisions and payments" * (self.errors == "decisions")
        return [*self.require, f"an error bound of {100 * self.max_error:g}%{narrowed}"]


class Criterion(Struct, kw_only=True):
    description: str
    requirement: str | None = None
    """As it was typed. Null for an error bound."""
    max_error: float | None = None
    errors: Errors | None = None
    result: CriterionResult
    value: float | None = None
    """A requirement's figure, or for the error bound of one task the share that can go without a person."""
    found: str
    note: str | None = None
    set_beforehand: bool
    """Whether the evaluation was submitted with it, before the model had any result on these cases."""


class Verdict(Struct, kw_only=True):
    result: VerdictResult
    """`needs_review` stands for `met` beside a critical error, a probe's finding or a gap between groups."""
    headline: str
    reason: str
    criteria: list[Criterion]
    notes: list[str]
    """On criteria that came after results were in, and on evidence that no criterion covers."""
    score: float | None
    solved: float | None
    critical_errors: float | None
    """Null if the tasks name none."""
    critical_tested: bool = True
    """False if no answered case gave the occasion for one."""
    critical_elsewhere: int = 0
    """The revision's attempts with one in other runs, samples, versions or probes of these tasks."""
    probe_findings: int | None
    """Null if no probe settled anything."""
