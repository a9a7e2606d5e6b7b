"""`caseboard monitor`: a live system's error rate, month by month."""

import re
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from caseboard import formats
from caseboard.cli.datasets import offer_draft
from caseboard.cli.exits import Exit
from caseboard.cli.memos import DEFAULT_FILE, File, Words, check_suffix, save_new
from caseboard.cli.options import Flag, Yes, confirm, connect
from caseboard.cli.references import find_evaluation
from caseboard.cli.review import Sitting
from caseboard.cli.terminal import err, out, print_hint, print_view, printed_json, styled
from caseboard.client import Client, Invalid, Monitor
from caseboard.schemas.monitors import MONTH_PATTERN, Checks
from caseboard.views.monitor import added_view, history, monitor_view, monitors_view, queue_view, standing

app = App(name="monitor", help="Watch a live system's error rate, month by month, from its logs.")
MonthOption = Annotated[str | None, Parameter(metavar="YYYY-MM")]
ReferenceOption = Annotated[
    str | None,
    Parameter(
        metavar="MONTH|EVALUATION[:MODEL]", help="What months are set against. At first: the first month."
    ),
]
_FIRST_ITEMS = 50


@app.default
@app.command(name="list")
def list_monitors() -> None:
    """List the monitors."""
    with connect() as client:
        found = list(client.monitors.list())
    if printed_json(found):
        return
    print_view("", monitors_view(found))
    if not found:
        err.print("No monitors yet. Start one with: caseboard monitor add NAME LOG --task TASK --map FILE")


@app.command
def add(
    name: str,
    log: Path,
    /,
    *more: Path,
    task: str | None = None,
    mapping: Annotated[Path | None, Parameter(name="--map")] = None,
    reference: ReferenceOption = None,
    checks: Checks | None = None,
    skip_bad_rows: Flag = False,
    replace: Flag = False,
) -> Exit:
    """Add a production log, or a file of late checks. Exits 6 while the latest month is in alarm.

    Parameters
    ----------
    log
        CSV, xlsx, JSON or JSON Lines. Each case has an id, a date, its inputs and the live answer.
    more
        Further tables. One that the mapping names is found beside LOG.
    task
        A rulebook or a task. Its version is remembered. Name it again to move to the newest.
    mapping
        A YAML file that names the columns: `id`, `date`, `fields`, `answered`, and `recorded` for a person's
        checks. It is remembered.
    checks
        Whether the checked cases were drawn at random. The first answer is remembered.
    skip_bad_rows
        Leave out each case that has a bad row, and count it in its month, instead of refusing the file.
    replace
        Let a known id's new row take the place of its first, as after a mistake in the mapping.
    """
    with connect() as client:
        try:
            with err.status("Reading the log"):
                added = client.monitors.add(
                    name,
                    [log, *more],
                    task=task,
                    mapping=mapping,
                    reference=_spelt_out(client, reference),
                    checks=checks,
                    skip_bad_rows=skip_bad_rows,
                    replace=replace,
                )
        except Invalid as error:
            if error.field == "task" and not task:
                error.message += " Add --task TASK."
            elif error.field == "mapping" and task and not mapping:
                error.message += offer_draft(client, [log, *more], task, for_log=True)
            elif error.code == "invalid_file" and error.errors and not (error.field or skip_bad_rows):
                error.message += (
                    "\nNothing was stored. --skip-bad-rows leaves such cases out, and counts them."
                )
            raise
    monitor = added.monitor
    if not printed_json(added):
        print_view(
            _title(monitor), [*added_view(added), *standing(monitor), *history(monitor, monitor.months)]
        )
        print_hint("See the causes", "monitor", "show", name)
    return _exit(monitor)


@app.command
def show(
    name: str,
    /,
    *,
    month: MonthOption = None,
    mapping: Annotated[Flag, Parameter(name="--map", help="Print its mapping alone.")] = False,
) -> Exit:
    """Show every month, and the causes of one. Exits 6 while the latest month is in alarm.

    Parameters
    ----------
    month
        The month whose causes to show. Default: the latest.
    """
    with connect() as client:
        monitor = client.monitors.get(name)
    if month and all(each.month != month for each in monitor.months):
        raise Invalid(f"{name} has no case in {month}. Its latest month is {monitor.latest_month}.")
    if mapping:
        print(styled(monitor.mapping or "").plain, end="")
        return Exit.OK
    if not printed_json(monitor):
        print_view(_title(monitor), monitor_view(monitor, month))
    return _exit(monitor)


@app.command(name="set")
def change(name: str, /, *, reference: ReferenceOption = None, checks: Checks | None = None) -> Exit:
    """Name another reference, or state how the checks were picked. The monitor goes on showing the change.

    Parameters
    ----------
    checks
        It holds for the checks of which nothing was stated, and for later ones.
    """
    if not (reference or checks):
        raise Invalid("Give --reference or --checks.")
    with connect() as client:
        monitor = client.monitors.change(name, reference=_spelt_out(client, reference), checks=checks)
    if not printed_json(monitor):
        print_view(_title(monitor), [*standing(monitor), *history(monitor, monitor.months)])
    return _exit(monitor)


@app.command
def memo(
    name: str,
    /,
    *,
    first: Annotated[MonthOption, Parameter(name="--from", help="Default: the first month.")] = None,
    last: Annotated[MonthOption, Parameter(name="--to", help="Default: the latest month.")] = None,
    title: Words = None,
    output: File = DEFAULT_FILE,
) -> None:
    """Write a memo on a period. A copy is stored, which `caseboard memo` lists and signs off."""
    check_suffix(output)
    if not all(re.fullmatch(MONTH_PATTERN, each) for each in (first, last) if each is not None):
        raise Invalid("Write --from and --to as months, such as 2026-09.")
    with connect() as client:
        save_new(client, client.monitors.memo(name, from_month=first, to_month=last, title=title), output)


@app.command
def review(
    name: str,
    /,
    *,
    only_list: Annotated[Flag, Parameter(name="--list", help="List the cases, and ask nothing.")] = False,
    reviewer: Annotated[
        str | None, Parameter(metavar="NAME", help="Your name, where people share a key.")
    ] = None,
) -> None:
    """Rule on the cases where the live answer and the rules differ. A ruling stands as the case's check."""
    with connect() as client:
        queue = client.monitors.review(name)
        if printed_json(queue):
            return
        is_listing = only_list or not sys.stdin.isatty()
        print_view(f"Review of {name}", queue_view(queue, _FIRST_ITEMS if is_listing else 0))
        if is_listing:
            return
        sitting, seen = Sitting(client, name, reviewer, client.monitors.rule), set[str]()
        try:
            while item := next(
                (each for each in queue.items if not each.ruling and each.id not in seen), None
            ):
                seen.add(item.id)
                sitting.take(client.monitors.item(name, item.id))
                queue = client.monitors.review(name)
        except (EOFError, KeyboardInterrupt):
            err.print("\nYour rulings are stored.")
    print_hint("See the months as they now stand", "monitor", "show", name)


@app.command
def erase(name: str, case_id: str, /, *, yes: Yes = False) -> None:
    """Erase one case. Its month then says so, and no later log brings it back."""
    with connect() as client:
        confirm("erase", f"the case {case_id}", yes)
        erasure = client.monitors.erase(name, case_id)
    if not printed_json(erasure):
        out.print(f"Erased {erasure.case_id}, of {erasure.month}.")


@app.command
def expire(name: str, /, *, days: int | None = None, never: Flag = False) -> None:
    """Have each month's cases deleted a set time after the month's end. Its figures stay. For admins.

    Parameters
    ----------
    days
        How long they are kept. Months that ended longer ago lose their cases within minutes.
    never
        Keep them until they are deleted.
    """
    if never == (days is not None):
        raise Invalid("Give either --days or --never.")
    with connect() as client:
        monitor = client.monitors.keep_for(name, days=days)
    if not printed_json(monitor):
        kept = (
            f"for {formats.count(days, 'day')} from their month's end" if days else "until they are deleted"
        )
        out.print(f"The cases of {name} are kept {kept}.")


@app.command
def delete(name: str, /, *, yes: Yes = False) -> None:
    """Delete a monitor, with its cases and memos."""
    with connect() as client:
        client.monitors.get(name)
        confirm("delete", f"the monitor {name} and its memos", yes)
        client.monitors.delete(name)
    out.print(f"Deleted {name}.")


def _title(monitor: Monitor) -> str:
    return f"{monitor.name} on {monitor.task_id}"


def _exit(monitor: Monitor) -> Exit:
    return Exit.WORSE if monitor.status == "alarm" else Exit.OK


def _spelt_out(client: Client, reference: str | None) -> str | None:
    if reference is None or re.fullmatch(MONTH_PATTERN, reference):
        return reference
    evaluation, colon, model = reference.partition(":")
    return f"{find_evaluation(client, evaluation).id}{colon}{model}"
