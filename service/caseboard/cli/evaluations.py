from typing import Annotated

from cyclopts import App, Parameter

from caseboard import formats
from caseboard.cli import shared_options
from caseboard.cli.amounts import read_dollars
from caseboard.cli.exits import Exit
from caseboard.cli.following import explain_stop, follow, holdups
from caseboard.cli.options import Limit, Yes, confirm, connect
from caseboard.cli.references import LATEST, EvaluationReference, find_evaluation, short_id
from caseboard.cli.terminal import (
    out,
    print_fields,
    print_hint,
    print_table,
    print_view,
    printed_json,
    styled_status,
)
from caseboard.client import Evaluation
from caseboard.client.location import stops_with_its_users
from caseboard.schemas.evaluations import ACTIVE
from caseboard.schemas.tenants import Spending
from caseboard.views.versions import dataset_line, evaluation_versions

app = App(name="evaluations", help="List, watch, pause, resume, cancel, cap and delete evaluations.")
_NAMED_MODELS = 2


@app.default
@app.command(name="list")
def list_evaluations(*, limit: Limit = 20) -> None:
    """List evaluations, newest first."""
    with connect() as client:
        evaluations = list(client.evaluations.list(limit=limit))
    if printed_json(evaluations):
        return
    print_table(
        ["=Id", "=Started", "=Status", ">Graded", ">Cost", "Models"],
        [
            [
                short_id(each),
                f"{each.created_at.astimezone():%b %d %H:%M}",
                styled_status(each.status),
                f"{each.counts.graded}/{each.counts.total}",
                formats.spend(each.usage),
                _models(each) + (f" ({each.label})" if each.label else "") + _cases(each),
            ]
            for each in evaluations
        ],
        empty="There are no evaluations yet. Start one with: caseboard eval",
    )


@app.command
def show(id: EvaluationReference = LATEST, /) -> None:
    """Show an evaluation's progress, cost and errors."""
    with connect() as client:
        evaluation = find_evaluation(client, id)
        if printed_json(evaluation):
            return
        _print(evaluation)
        if evaluation.status in ("paused", "incomplete"):
            explain_stop(client, evaluation)


@app.command
def watch(id: EvaluationReference = LATEST, /) -> Exit:
    """Follow an evaluation until it stops, and print its leaderboard."""
    with connect() as client:
        return follow(client, find_evaluation(client, id), owner=False)


@app.command
def pause(id: EvaluationReference, /) -> None:
    """Start no more calls. Those in flight are kept."""
    with connect() as client:
        evaluation = client.evaluations.pause(find_evaluation(client, id).id)
    _confirm(evaluation, "Paused.")
    print_hint("Carry on", "evaluations", "resume", short_id(evaluation))


@app.command
def resume(id: EvaluationReference, /) -> Exit:
    """Carry on after a pause, or run errored episodes again, and watch."""
    with connect() as client:
        evaluation = client.evaluations.resume(find_evaluation(client, id).id)
        return follow(client, evaluation, owner=True)


@app.command
def cancel(id: EvaluationReference, /) -> None:
    """End an evaluation for good. What was answered is kept."""
    with connect() as client:
        evaluation = client.evaluations.cancel(find_evaluation(client, id).id)
    _confirm(evaluation, "Cancelled.")


@app.command
def cap(
    id: EvaluationReference,
    usd: Annotated[str, Parameter(help="The most it may cost in all, or `none`.")],
    /,
) -> Exit:
    """Change the cap on cost. An evaluation that paused at its cap carries on."""
    amount = read_dollars("The cap", usd)
    with connect() as client:
        evaluation = client.evaluations.update(find_evaluation(client, id).id, max_cost_usd=amount)
        _confirm(evaluation, f"The cap is {'off' if amount is None else formats.dollars(amount)}.")
        if evaluation.status in ACTIVE:
            # Leaving now would stop the stack, and the evaluation with it.
            if stops_with_its_users(shared_options.home.get()) and not shared_options.wants_json.get():
                return follow(client, evaluation, owner=True)
            print_hint("Follow it", "evaluations", "watch", short_id(evaluation))
    return Exit.OK


@app.command
def delete(id: EvaluationReference, /, *, yes: Yes = False) -> None:
    """Remove an evaluation and its results for good."""
    with connect() as client:
        evaluation = find_evaluation(client, id)
        graded = formats.count(evaluation.counts.graded, "graded episode")
        confirm("delete", f"{short_id(evaluation)} ({_models(evaluation)}, {graded})", yes)
        client.evaluations.delete(evaluation.id)
    out.print(f"Deleted {short_id(evaluation)}.")


def _confirm(evaluation: Evaluation, done: str) -> None:
    if not printed_json(evaluation):
        out.print(f"{done} {evaluation.counts.graded:,} of {evaluation.counts.total:,} episodes are graded.")


def _cases(evaluation: Evaluation) -> str:
    rescored = "\nRescored." if evaluation.rescored_from else ""
    return "".join(f"\n{dataset_line(each)}" for each in evaluation.datasets) + rescored


def _models(evaluation: Evaluation) -> str:
    names = [formats.model_name(run.model, run.revision) for run in evaluation.models]
    return ", ".join(names) if len(names) <= _NAMED_MODELS else f"{names[0]} +{len(names) - 1}"


def _print(evaluation: Evaluation) -> None:
    usage, cap_usd = evaluation.usage, evaluation.max_cost_usd
    tokens = f"{usage.input_tokens:,} tokens in and {usage.output_tokens:,} out"
    print_fields(
        {
            "Evaluation": str(evaluation.id),
            "Label": evaluation.label,
            "Status": styled_status(evaluation.status),
            "Held up": " ".join(holdups(evaluation)) or None,
            "Suite": evaluation.suite,
            "Repeats": str(evaluation.repeats) if evaluation.repeats > 1 else None,
            "Started": formats.moment(evaluation.created_at),
            "Ended": formats.moment(evaluation.finished_at) if evaluation.finished_at else None,
            "Calls": f"{usage.calls:,}, with {tokens}" if usage.input_tokens else None,
            "Cost": _cost(usage),
            "Cap": None if cap_usd is None else formats.dollars(cap_usd),
            "Criteria": "; ".join(evaluation.criteria.lines) if evaluation.criteria else None,
            "Stop early": evaluation.saving or ("Nothing skipped." if evaluation.stop_early else None),
        }
    )
    print_view("", evaluation_versions(evaluation))
    out.print()
    print_table(
        ["Model", "=Status", ">Graded", ">Reused", ">Errored", ">Cost"],
        [
            [
                formats.model_name(run.model, run.revision),
                styled_status(run.status),
                f"{run.counts.graded}/{run.counts.total}",
                str(run.counts.reused),
                str(run.counts.errored),
                formats.spend(run.usage),
            ]
            for run in evaluation.models
        ],
    )


def _cost(usage: Spending) -> str:
    total = formats.spend(usage)
    if usage.priced_later_calls:
        total += f", {formats.count(usage.priced_later_calls, 'call')} priced later"
    if not usage.unconfirmed_calls:
        return total
    bound = "" if usage.unconfirmed_cost_usd is None else f" ({formats.dollars(usage.unconfirmed_cost_usd)})"
    return f"{total}, with {formats.count(usage.unconfirmed_calls, 'unconfirmed call')}{bound}"
