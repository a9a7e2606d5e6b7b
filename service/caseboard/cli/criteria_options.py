"""The options that set acceptance criteria, on an evaluation or on its memo."""

from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from caseboard.cli.amounts import read_percent
from caseboard.errors import Invalid
from caseboard.schemas.setups import Errors


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class CriteriaOptions:
    require: Annotated[list[str] | None, Parameter(metavar="LIMIT")] = None
    """An acceptance criterion, as a gate's requirement: 'critical_errors <= 0'. Repeat it for several."""
    max_error: Annotated[str | None, Parameter(metavar="PERCENT")] = None
    """An acceptance criterion: the share of automated cases that may be wrong, such as 1%."""
    errors: Annotated[Errors | None, Parameter(show_choices=True)] = None
    """What that bound counts: any error that reaches the customer, or only decisions and payments."""

    def as_request(self) -> dict[str, Any]:
        bound = None if self.max_error is None else round(read_percent("--max-error", self.max_error), 12)
        if bound is not None and not 0 < bound < 1:
            raise Invalid("--max-error must be above 0% and below 100%. Write it like 0.5% or 0.005.")
        given = {"require": self.require, "max_error": bound, "errors": self.errors}
        return {name: value for name, value in given.items() if value}


NO_CRITERIA = CriteriaOptions()
