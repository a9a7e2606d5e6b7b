"""`caseboard leaderboard`."""

from contextlib import suppress
from typing import Annotated

from cyclopts import Parameter

from caseboard import formats
from caseboard.cli.options import Flag, connect
from caseboard.cli.references import find_evaluation, latest_suite
from caseboard.cli.terminal import err, print_hint, print_view, printed_json
from caseboard.client import Client, Forbidden, Invalid, Leaderboard
from caseboard.views.blocks import Blocks
from caseboard.views.board import board_view
from caseboard.views.links import reference
from caseboard.views.model_settings import settings_view
from caseboard.views.setups import can_lead, recommendation_lead


def leaderboard(
    *,
    suite: Annotated[str | None, Parameter(metavar="NAME")] = None,
    task: Annotated[str | None, Parameter(metavar="ID")] = None,
    evaluation: Annotated[str | None, Parameter(metavar="ID")] = None,
    latest: Flag = False,
) -> None:
    """Show the scores on a suite, from every evaluation that played its cases.

    Parameters
    ----------
    suite
        Default: the latest evaluation's.
    task
        Rank on one task of the suite.
    evaluation
        Show just this evaluation's results.
    latest
        Show just each model's newest evaluation on the suite.
    """
    if evaluation and suite:
        raise Invalid("Give --evaluation or --suite, not both.")
    if evaluation and latest:
        raise Invalid("Give --evaluation or --latest, not both.")
    with connect() as client:
        if evaluation:
            board = client.evaluations.leaderboard(find_evaluation(client, evaluation).id, task=task)
        else:
            board = client.leaderboard(suite or latest_suite(client), task=task, latest=latest)
        if printed_json(board):
            return
        if board.entries:
            is_led = not (evaluation or latest) and can_lead(board)
            print_leaderboard(client, board, _lead(client, board, task) if is_led else ())
        else:
            err.print(f"There are no results on the suite {board.suite} yet.")
            print_hint("Get some", "eval", "--suite", board.suite)


def _lead(client: Client, board: Leaderboard, task: str | None) -> Blocks:
    # A probe's suite and a hidden one have a board, but no recommendation.
    with suppress(Invalid, Forbidden):
        return recommendation_lead(client.recommend(board.suite, task=task), task)
    return ()


def print_leaderboard(client: Client, board: Leaderboard, lead: Blocks = ()) -> None:
    which = "" if board.latest is None else ", in each model's latest evaluation"
    called = [entry for entry in board.entries if entry.source == "endpoint"]
    models = [client.models.get(reference(entry)) for entry in called]
    title = f"Suite {board.suite}: {formats.count(board.cases, 'case')}{which}"
    print_view(title, [*lead, *board_view(board), *settings_view(models)])
