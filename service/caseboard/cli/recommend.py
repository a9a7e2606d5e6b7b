"""`caseboard recommend`."""

from typing import Annotated

from cyclopts import Parameter

from caseboard import formats
from caseboard.cli.amounts import read_percent, read_person_cost
from caseboard.cli.options import Flag, connect
from caseboard.cli.references import InEvaluation, OnTask, find_evaluation, latest_suite
from caseboard.cli.terminal import print_view, printed_json
from caseboard.schemas.setups import DEFAULT_MAX_ERROR, DEFAULT_PERSON_COST_USD, Errors
from caseboard.views.setups import recommendation_view


def recommend(
    *,
    suite: Annotated[str | None, Parameter(metavar="NAME")] = None,
    max_error: Annotated[str | None, Parameter(metavar="PERCENT")] = None,
    person_cost: Annotated[str | None, Parameter(metavar="USD")] = None,
    errors: Errors = "any",
    model: Annotated[list[str] | None, Parameter(alias="-m", metavar="NAME")] = None,
    evaluation: InEvaluation = None,
    task: OnTask = None,
    all: Flag = False,
) -> None:
    """Name the cheapest set-up that keeps to an error bound. It reads stored replies, and calls no model.

    Parameters
    ----------
    suite
        Default: the latest evaluation's.
    max_error
        The share of automated cases that may be wrong, as 0.5% or 0.005. Default: 1%.
    person_cost
        What it costs for a person to take one case. Default: 8.
    errors
        What the bound counts: any error that reaches the customer, or only decisions and payments.
    model
        Weigh only this model. Repeat it for several. Default: all that have results.
    evaluation
        Weigh only this evaluation's models.
    all
        List every set-up.
    """
    bound = DEFAULT_MAX_ERROR if max_error is None else read_percent("--max-error", max_error)
    person = DEFAULT_PERSON_COST_USD if person_cost is None else read_person_cost(person_cost)
    with connect() as client:
        found = client.recommend(
            suite or (None if evaluation else latest_suite(client)),
            max_error=bound,
            person_cost_usd=person,
            errors=errors,
            models=model or (),
            evaluation=find_evaluation(client, evaluation).id if evaluation else None,
            task=task,
        )
    if not printed_json(found):
        title = f"Suite {found.suite}: {formats.count(found.cases, 'case')}"
        print_view(title, recommendation_view(found, everything=all))
