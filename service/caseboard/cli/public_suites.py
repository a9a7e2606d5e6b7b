from typing import Annotated

from cyclopts import App, Parameter

from caseboard import formats
from caseboard.cli.case_options import SeedCount, SeedList, Tasks, chosen_seeds
from caseboard.cli.options import Flag, Home, Json, connect
from caseboard.cli.terminal import err, out, print_hint, print_json, print_table
from caseboard.client import PublicEntry, PublicLeaderboard, PublicSuite

app = App(name="public-suites", help="Publish suites that any tenant may enter, and read their boards.")


@app.default
@app.command(name="list")
def list_public_suites(*, home: Home = None, json: Json = False) -> None:
    """List the public suites of every tenant. Needs no key."""
    with connect(home, public=True) as client:
        suites = list(client.public_suites.list())
    print_json(suites) if json else _print_suites(suites)


@app.command
def create(
    name: str,
    /,
    *,
    task: Tasks = None,
    seeds: SeedCount = None,
    seed: SeedList = None,
    hidden: Flag = False,
    daily_cap: Annotated[int | None, Parameter(metavar="N")] = None,
    home: Home = None,
    json: Json = False,
) -> None:
    """Make a suite that any tenant may enter, with a board that anyone may read.

    Parameters
    ----------
    hidden
        Draw the cases from a secret. Other tenants get scores only.
    daily_cap
        How many evaluations each other tenant may enter in a UTC day. Default: 3 if hidden, else any.
    """
    chosen = chosen_seeds(seeds, seed)
    with connect(home) as client:
        suite = client.public_suites.create(
            name=name, tasks=task, seeds=chosen, hidden=hidden, daily_cap=daily_cap
        )
    if json:
        print_json(suite)
        return
    _print_suites([suite])
    print_hint("Enter a model", home, "eval", "--enter", suite.name, "-m", "MODEL")


@app.command
def leaderboard(
    name: str,
    /,
    *,
    task: Annotated[str | None, Parameter(metavar="ID", help="Rank on one task of the suite.")] = None,
    home: Home = None,
    json: Json = False,
) -> None:
    """Show every tenant's entries. Needs no key."""
    with connect(home, public=True) as client:
        board = client.public_suites.leaderboard(name, task=task)
    if json:
        print_json(board)
    elif board.entries:
        _print_board(board)
    else:
        err.print(f"Nothing has been entered for {name} yet.")
        print_hint("Enter a model", home, "eval", "--enter", name, "-m", "MODEL")


@app.command
def withdraw(name: str, /, *, home: Home = None) -> None:
    """Take the board down and accept no more entries, for good."""
    with connect(home) as client:
        client.public_suites.withdraw(name)
    out.print(f"Withdrew {name}. Entrants keep their own results.")


def _print_suites(suites: list[PublicSuite]) -> None:
    print_table(
        ["Public suite", "Owner", ">Cases", "=Hidden", ">Daily cap", "Tasks"],
        [
            [
                suite.name,
                suite.owner,
                f"{suite.cases:,}",
                "yes" if suite.hidden else "no",
                str(suite.daily_cap or "none"),
                ", ".join(task.task_id for task in suite.tasks),
            ]
            for suite in suites
        ],
    )


def _print_board(board: PublicLeaderboard) -> None:
    out.print(f"Public suite {board.suite}: {formats.count(board.cases, 'case')}", style="bold", end="\n\n")
    print_table(
        [">Rank", "Tenant", "Model", ">Score", ">95% interval", ">Attempt", "=Source"],
        [
            [
                formats.rank(entry.rank, entry.rank_range),
                entry.tenant,
                formats.model_name(entry.model, entry.revision),
                formats.score(entry.score),
                formats.interval(entry.interval),
                f"{entry.attempt} of {entry.attempts}",
                _source(entry),
            ]
            for entry in board.entries
        ],
    )
    out.print("\nVerified: run on an endpoint that the operator has approved.", style="dim")
    for entry in board.entries:
        if entry.unranked_reason:
            name = formats.model_name(entry.model, entry.revision)
            out.print(f"{name} of {entry.tenant} has no rank. {entry.unranked_reason}", style="dim")


def _source(entry: PublicEntry) -> str:
    if entry.source == "endpoint":
        return "verified" if entry.verified else "unverified"
    return entry.source.replace("_", "-")
