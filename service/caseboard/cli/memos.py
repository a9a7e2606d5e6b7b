"""`caseboard memo`: the evidence on a model, as one file for a risk committee."""

from pathlib import Path
from typing import Annotated
from uuid import UUID

from cyclopts import App, Parameter

from caseboard import formats
from caseboard.cli.amounts import read_person_cost
from caseboard.cli.criteria_options import NO_CRITERIA, CriteriaOptions
from caseboard.cli.options import Flag, confirm, connect
from caseboard.cli.output import write_output
from caseboard.cli.references import find_evaluation
from caseboard.cli.terminal import (
    err,
    out,
    print_heading,
    print_hint,
    print_table,
    print_view,
    printed_json,
)
from caseboard.client import Client, Evaluation, Invalid, Memo, NotFound
from caseboard.views.memo.opening import verdict_view

app = App(name="memo", help="Write the evidence on a model as one file for a risk committee.")
File = Annotated[Path, Parameter(alias="-o", metavar="FILE", help="The HTML file to write.")]
InEvaluation = Annotated[str | None, Parameter(metavar="ID")]
Words = Annotated[str | None, Parameter(metavar="TEXT")]
DEFAULT_FILE = Path("memo.html")


@app.default
@app.command
def write(
    *,
    evaluation: InEvaluation = None,
    output: File = DEFAULT_FILE,
    model: Annotated[str | None, Parameter(alias="-m", metavar="NAME")] = None,
    title: Words = None,
    criteria: CriteriaOptions = NO_CRITERIA,
    person_cost: Annotated[str | None, Parameter(metavar="USD")] = None,
    intended_use: Words = None,
    owner: Words = None,
    population: Words = None,
    monitoring: Words = None,
    case_details: Annotated[bool, Parameter(negative="--no-case-details")] = True,
) -> None:
    """Write a memo on an evaluation, with the probes of its model. A copy is stored, and never changes.

    It opens with a verdict against the evaluation's acceptance criteria, and any that are added here.

    Parameters
    ----------
    evaluation
        Default: the latest that is not a probe.
    model
        The model that the memo is about. Default: the highest ranked that is not a baseline.
    title
        Default: the model and the policy.
    person_cost
        What it costs for a person to take one case, which decides the cheapest set-up. Default: 8.
    intended_use
        What the model is to be used for. This and the next three are printed as your own words.
    owner
        Who answers for the model.
    population
        Whose cases these are, and how they were sampled.
    monitoring
        How the model will be watched once it is at work.
    case_details
        Show a few failed cases, with their ids and facts.
    """
    added = criteria.as_request()
    check_suffix(output)
    with connect() as client:
        chosen = find_evaluation(client, evaluation) if evaluation else _latest_plain_evaluation(client)
        memo = client.memos.create(
            evaluation=chosen.id,
            model=model,
            title=title,
            person_cost_usd=None if person_cost is None else read_person_cost(person_cost),
            case_details=case_details,
            intended_use=intended_use,
            owner=owner,
            population=population,
            monitoring=monitoring,
            **added,
        )
        save_new(client, memo, output)


def save_new(client: Client, memo: Memo, output: Path) -> None:
    try:
        _save(client, memo, output)
    except Invalid:
        print_hint("The memo is stored. Save it elsewhere", "memo", "get", memo.id, "-o", "FILE")
        raise


@app.command(name="list")
def list_memos(*, evaluation: InEvaluation = None) -> None:
    """List the stored memos."""
    with connect() as client:
        memos = list(
            client.memos.list(evaluation=find_evaluation(client, evaluation).id if evaluation else None)
        )
    if not printed_json(memos):
        print_table(
            ["=Memo", "Written", "By", "Title", "Verdict", "Signed off by"],
            [
                [
                    str(m.id),
                    formats.moment(m.created_at),
                    m.written_by or formats.UNKNOWN,
                    m.title,
                    m.headline or formats.UNKNOWN,
                    m.signed_off_by or formats.UNKNOWN,
                ]
                for m in memos
            ],
        )


@app.command
def get(id: UUID, /, *, output: File = DEFAULT_FILE) -> None:
    """Save a stored memo again, exactly as it was written."""
    check_suffix(output)
    with connect() as client:
        _save(client, client.memos.get(id), output)


@app.command(name="sign-off")
def sign_off(id: UUID, /) -> None:
    """Put your key's name to a memo, for good. Only an admin can then delete it."""
    with connect() as client:
        memo = client.memos.sign_off(id)
    if not printed_json(memo):
        out.print(f"{memo.title} is signed off by {memo.signed_off_by}.")


@app.command
def delete(id: UUID, /, *, yes: Flag = False) -> None:
    """Delete a stored memo. One that is signed off needs an admin's key."""
    with connect() as client:
        confirm("delete", f"the memo {client.memos.get(id).title!r}", yes)
        client.memos.delete(id)
        err.print("Deleted.")


def check_suffix(output: Path) -> None:
    if output.suffix.lower() in (".pdf", ".doc", ".docx"):
        raise Invalid("A memo is an HTML file. Name a .html file, and for a PDF print it from a browser.")


def _latest_plain_evaluation(client: Client) -> Evaluation:
    for evaluation in client.evaluations.list():
        if not evaluation.probe:
            return evaluation
    raise NotFound("There is no evaluation to write a memo on. Start one with: caseboard eval")


def _save(client: Client, memo: Memo, output: Path) -> None:
    if not printed_json(memo):
        out.print(memo.title, style="bold")
        if memo.verdict:
            print_view("", verdict_view(memo.verdict))
        for each in memo.summary:
            print_heading(each.question)
            out.print(each.answer)
        out.print()
    write_output(client.memos.html(memo.id), output)
