"""`caseboard report`."""

from typing import Annotated

from cyclopts import Parameter

from caseboard.cli.amounts import read_percent
from caseboard.cli.options import Flag, connect
from caseboard.cli.references import InEvaluation, OnSuite, OnTask, find_results
from caseboard.cli.terminal import print_view, printed_json
from caseboard.client import AutomationReport, GroupReport, Invalid, Report
from caseboard.schemas.setups import DEFAULT_MAX_ERROR, Errors
from caseboard.views.groups import groups_view
from caseboard.views.report import report_view
from caseboard.views.setups import automation_view
from caseboard.views.wording import label


def report(
    model: str,
    /,
    *,
    evaluation: InEvaluation = None,
    suite: OnSuite = None,
    task: OnTask = None,
    all: Flag = False,
    groups: Flag = False,
    column: Annotated[str | None, Parameter(metavar="NAME")] = None,
    automation: Flag = False,
    max_error: Annotated[str | None, Parameter(metavar="PERCENT")] = None,
    errors: Errors | None = None,
) -> None:
    """Show where a model goes wrong, why, and what that would cost.

    Parameters
    ----------
    model
        A model, an evaluation of one model, or EVALUATION:MODEL.
    all
        Show every diagnosis and tag, not just the five worst.
    groups
        Slice the results by the data set's kept columns, such as sex or state.
    column
        Slice by this column only, and list more of its values.
    automation
        Show the share of cases that can go without a person.
    max_error
        The error bound for automation, as 0.5% or 0.005. Default: 1%.
    errors
        What that bound counts: any error that reaches the customer, or only decisions and payments.
    """
    groups, automation = groups or column is not None, automation or (max_error, errors) != (None, None)
    if groups and automation:
        raise Invalid("Ask for --groups or for --automation, not both.")
    bound = DEFAULT_MAX_ERROR if max_error is None else read_percent("--max-error", max_error)
    found: Report | GroupReport | AutomationReport
    with connect() as client:
        [model], scope = find_results(client, [model], evaluation, suite, task)
        if groups:
            view = groups_view(found := client.groups(model, column=column, **scope), column)
        elif automation:
            view = automation_view(
                found := client.automation(model, max_error=bound, errors=errors or "any", **scope)
            )
        else:
            view = report_view(found := client.report(model, **scope), everything=all)
    if not printed_json(found):
        print_view(f"{label(found)} on the suite {found.suite}", view)
