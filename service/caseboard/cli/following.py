"""Stays with an evaluation and shows its progress, then says how it went and what to do next."""

import time
from collections.abc import Iterable

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Column

from caseboard import formats
from caseboard.cli import shared_options
from caseboard.cli.exits import Exit
from caseboard.cli.findings import show_findings
from caseboard.cli.leaderboard import print_leaderboard
from caseboard.cli.references import short_id
from caseboard.cli.terminal import err, print_hint, print_option_for, printed_json, styled
from caseboard.client import Client, Conflict, Evaluation
from caseboard.client.location import stops_with_its_users
from caseboard.schemas.evaluations import ACTIVE, ADDRESS_FAULTS, ModelProgress
from caseboard.schemas.suites import PUBLIC_PREFIX

EXITS = {
    "completed": Exit.OK,
    "incomplete": Exit.INCOMPLETE,
    "paused": Exit.PAUSED,
    "cancelled": Exit.CANCELLED,
}
_SHOWN_ERRORS = 10

_LOG_SECONDS = 10


def follow(client: Client, evaluation: Evaluation, *, owner: bool, answered: bool = False) -> Exit:
    """`owner`: this command set the evaluation going. `answered`: it has sent the last answers."""
    try:
        err.print(f"Evaluation {evaluation.id}", style="dim")
        for run in evaluation.models:
            if run.source == "self_reported" and run.counts.pending and not answered:
                err.print(f"Waiting for the answers of {run.model}, an external agent.")
        evaluation = show_progress(evaluation, client.evaluations.watch(evaluation.id))
    except KeyboardInterrupt:
        _leave(client, evaluation, pause=owner and stops_with_its_users(shared_options.home.get()))
        return Exit.INTERRUPTED
    if evaluation.probe:
        found = show_findings(client, evaluation)
        if evaluation.status != "completed":
            explain_stop(client, evaluation)
        return found or EXITS[evaluation.status]
    board = client.evaluations.leaderboard(evaluation.id)
    if not printed_json(board) and evaluation.counts.graded:
        err.print()
        print_leaderboard(client, board)
    if evaluation.saving:
        err.print(f"\n{evaluation.saving}")
    if evaluation.status != "completed":
        explain_stop(client, evaluation)
    elif not shared_options.wants_json.get():
        err.print()
        _suggest_reading(evaluation)
    return EXITS[evaluation.status]


def explain_stop(client: Client, evaluation: Evaluation) -> None:
    """Why an evaluation is paused, incomplete or cancelled, and the way on."""
    counts, reference = evaluation.counts, short_id(evaluation)
    err.print()
    err.print(
        f"The evaluation is {evaluation.status}, with {counts.graded:,} of {counts.total:,} episodes graded.",
        style="bold yellow",
    )
    paused = [run for run in evaluation.models if run.status_code]
    for run in paused:
        err.print(f"{formats.model_name(run.model, run.revision)}: {run.status_reason}")
        print_option_for(run.status_code)
    for group in client.evaluations.errors(evaluation.id)[:_SHOWN_ERRORS] if counts.errored else ():
        name = formats.model_name(group.model, group.revision)
        err.print(f"{name}: {formats.count(group.episodes, 'episode')} errored: {group.message}")
    if evaluation.status == "incomplete" and not counts.errored:
        err.print(evaluation.status_reason)
    elif evaluation.status == "incomplete":
        print_hint("Run just the errored episodes", "evaluations", "resume", reference)
    elif evaluation.status == "paused":
        codes = {run.status_code for run in paused}
        for run in paused:
            if run.status_code == "bad_key":
                print_hint(
                    "Change the key",
                    "models",
                    "update",
                    _to_change(client, run),
                    "--api-key-env",
                    "VARIABLE",
                )
            elif run.status_code == "bad_answers":
                print_hint("Mend them", "models", "update", _to_change(client, run), "--prompt", "FILE")
            elif run.status_code in ADDRESS_FAULTS:
                print_hint(
                    "Change the address",
                    "models",
                    "update",
                    _to_change(client, run),
                    "--base-url",
                    "URL",
                )
        if "cost_cap" in codes:
            print_hint("Raise the cap", "evaluations", "cap", reference, "USD")
        elif codes != {"bad_answers"}:
            print_hint("Carry on", "evaluations", "resume", reference)
        print_hint("Give up", "evaluations", "cancel", reference)


def _to_change(client: Client, run: ModelProgress) -> str:
    """A bare name would miss a revision that is no longer the current one."""
    is_current = client.models.get(run.model).revision == run.revision
    return run.model if is_current else f"{run.model}@{run.revision}"


def _suggest_reading(evaluation: Evaluation) -> None:
    if evaluation.suite.startswith(PUBLIC_PREFIX):
        name = evaluation.suite.removeprefix(PUBLIC_PREFIX)
        print_hint("See every entry", "public-suites", "leaderboard", name)
    if not evaluation.scores_only and all(each.cases != "held_out" for each in evaluation.datasets):
        print_hint("Read the mistakes", "episodes", "--evaluation", short_id(evaluation), "--no-solved")


def _leave(client: Client, evaluation: Evaluation, *, pause: bool) -> None:
    reference = short_id(evaluation)
    if not pause:
        err.print("\nStopped watching. The evaluation carries on, and nothing is lost.")
        print_hint("Re-attach", "evaluations", "watch", reference)
    else:
        # Left running, it would start spending again under the next command, whichever that is.
        try:
            client.evaluations.pause(evaluation.id)
        except Conflict:
            print_hint("\nIt had just ended. See the result", "evaluations", "watch", reference)
            return
        err.print("\nPaused. The calls in flight are being stored, and nothing is lost.")
        print_hint("Re-attach and carry on", "evaluations", "resume", reference)
    print_hint("Cancel", "evaluations", "cancel", reference)


def show_progress(evaluation: Evaluation, updates: Iterable[Evaluation]) -> Evaluation:
    """Returns the last update."""
    bars = Progress(
        TextColumn("{task.description}", markup=False, table_column=Column(max_width=28, no_wrap=True)),
        BarColumn(bar_width=None),
        MofNCompleteColumn(),
        TimeRemainingColumn(compact=True),
        TextColumn("{task.fields[note]}", markup=False),
        console=err,
        expand=True,
        transient=True,
        redirect_stdout=False,
        disable=not err.is_interactive,
    )
    rows = [
        bars.add_task(styled(_name(run)).plain, total=run.counts.total, note="") for run in evaluation.models
    ]
    told: set[str] = set()
    logged = time.monotonic()
    with bars:
        for evaluation in updates:
            for row, run in zip(rows, evaluation.models, strict=True):
                counts = run.counts
                total, ended = counts.total - counts.skipped, counts.graded + counts.errored
                bars.update(row, total=total, completed=ended, note=_note(run))
                if evaluation.status in ACTIVE and run.status == "paused" and _name(run) not in told:
                    told.add(_name(run))
                    err.print(f"{_name(run)} has paused, and the others go on.", style="yellow")
            for reason in holdups(evaluation):
                if reason not in told:
                    told.add(reason)
                    err.print(reason, style="yellow")
            if bars.disable and time.monotonic() - logged > _LOG_SECONDS:
                logged = time.monotonic()
                err.print(f"{evaluation.counts.graded:,} of {evaluation.counts.total:,} episodes graded")
    return evaluation


def holdups(evaluation: Evaluation) -> list[str]:
    """Why an evaluation that is running gets nowhere, as a whole or with some of its models."""
    if evaluation.status not in ACTIVE:
        return []
    retrying = [run for run in evaluation.models if run.status in ACTIVE and run.status_reason]
    reasons = [evaluation.status_reason, *(f"{_name(run)}: {run.status_reason}" for run in retrying)]
    return [reason for reason in reasons if reason]


def _name(run: ModelProgress) -> str:
    return formats.model_name(run.model, run.revision)


def _note(run: ModelProgress) -> str:
    notes = [
        formats.spend(run.usage) if run.usage.cost_usd else "",
        f"{run.counts.errored:,} errored" if run.counts.errored else "",
        "beaten" if run.beaten else "",
        "paused" if run.status == "paused" else "",
    ]
    return ", ".join(filter(None, notes))
