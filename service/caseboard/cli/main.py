"""The entry point. A command's module is imported only when it is called, so that `--help` stays quick."""

import os
import sys
from collections.abc import Sequence
from contextvars import copy_context
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, CycloptsError, Group, Parameter, UnusedCliTokensError

from caseboard import __version__
from caseboard.cli import shared_options
from caseboard.cli.exits import Exit
from caseboard.errors import CaseboardError

_Words = Annotated[str, Parameter(show=False, allow_leading_hyphen=True)]
_Home = Annotated[
    Path | None,
    Parameter(help="The folder of the local stack. Default: CASEBOARD_HOME, else your user's data folder."),
]
_Json = Annotated[bool, Parameter(help="Print JSON, if the command shows a result.", show_default=False)]

# Each command's name, where it is under caseboard.cli, and its line in the help.
COMMANDS = {
    "Evaluate": [
        ("eval", "evaluate:evaluate", "Evaluate models, and print their leaderboard."),
        ("probe", "evaluate:probe", "Test whether a person's group, the wording or a note sways a model."),
        ("leaderboard", "leaderboard:leaderboard", "Show the scores on a suite."),
        ("evaluations", "evaluations:app", "List, watch, pause, resume, cancel, cap and delete evaluations."),
        ("episodes", "episodes:app", "Read what a model was asked, and what it answered."),
        ("score", "answers:score", "Grade a file of answers that already exist, by your own case ids."),
        ("cases", "answers:cases", "Download the cases that wait for your agent's answers."),
        ("submit", "answers:submit", "Upload a file of answers."),
        ("mcp", "answers:mcp", "Serve an evaluation to an MCP client, on standard input and output."),
        ("usage", "usage:usage", "Show calls, tokens and cost by month."),
    ],
    "Analyse": [
        ("recommend", "recommend:recommend", "Name the cheapest set-up that keeps to an error bound."),
        ("compare", "compare:compare", "Say whether one model is better than another."),
        ("report", "report:report", "Show where a model goes wrong, and why."),
        ("history", "history:history", "Show a model's scores on a suite over time."),
        ("findings", "findings:findings", "Show what a probe found."),
        ("monitor", "monitors:app", "Watch a live system's error rate, month by month, from its logs."),
        ("gate", "gate:gate", "Fail a CI job if a model breaks a limit, or is worse than a baseline."),
        ("review", "review:review", "Rule on the values of a data set's key that are in doubt."),
        ("memo", "memos:app", "Write the evidence on a model as one file for a risk committee."),
        ("regrade", "regrade:regrade", "Score stored answers with a new grader."),
        ("export", "export:app", "Write episodes or a leaderboard to a file."),
    ],
    "Set up": [
        ("models", "models:app", "List, add, change and check models."),
        ("tasks", "tasks:app", "List, read and check tasks."),
        ("rulebooks", "rulebooks:app", "Turn your own policy into a task, with no Python."),
        ("suites", "suites:app", "List, create and archive suites of cases."),
        ("datasets", "datasets:app", "Upload, correct, upgrade, show and delete your own cases."),
        ("tenants", "tenants:app", "List, create and delete tenants, and set their limits."),
        ("keys", "keys:app", "List, create, expire and revoke API keys."),
        ("sign-on", "sign_on:app", "Give the groups of single sign-on their tenants and roles."),
        ("audit", "keys:audit", "Show who changed, read and exported what."),
    ],
    "Share": [
        ("public-suites", "public_suites:app", "Publish suites for others to enter, and read their boards."),
        ("approved-endpoints", "approved_endpoints:app", "The endpoints whose entries are verified."),
        ("webhooks", "webhooks:app", "Be called when an evaluation ends or pauses, or on an alarm."),
    ],
    "Run the service": [
        ("up", "operating:up", "Run the whole service on this machine."),
        ("serve", "operating:serve", "Run the API alone."),
        ("worker", "operating:worker", "Run workers alone."),
        ("migrate", "operating:migrate", "Bring the database to this release's schema."),
        ("doctor", "maintenance:doctor", "Check the service, and say how to mend what is wrong."),
        ("reencrypt", "maintenance:reencrypt", "Move stored secrets to the current encryption key."),
        ("allow-local", "maintenance:allow_local", "Let local mode use a database that was hosted."),
    ],
}


def run(arguments: Sequence[str]) -> int:
    """A command returns an `Exit`, or None for success."""
    # Markdown reflows the longer texts of commands, but takes a while to import.
    app = command_tree("markdown" if len(arguments) > 1 else "plaintext")
    try:
        return copy_context().run(app.meta, arguments, exit_on_error=False, print_error=False) or Exit.OK
    except CycloptsError as error:
        unused = error.unused_tokens if isinstance(error, UnusedCliTokensError) else None
        message = f"{unused[0]!r} is not a subcommand or an argument here." if unused else str(error)
        _complain(message, f"See: caseboard {' '.join([*(error.command_chain or ()), '--help'])}")
        return Exit.USAGE
    except CaseboardError as error:
        _complain(error.message, *_file_problems(error), code=error.code)
        return Exit.FAILED
    except KeyboardInterrupt:
        return Exit.INTERRUPTED


def main() -> None:
    # Windows would write to a file or a pipe in its old code page, and JSON must be UTF-8.
    encoding = "utf-8" if sys.platform == "win32" else None
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]
    try:
        code = run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again as it exits.
        code = Exit.PIPE_CLOSED
    sys.exit(code)


def command_tree(help_format: Literal["markdown", "plaintext"]) -> App:
    app = App(
        name="caseboard",
        help="Evaluate LLMs and agents on rule-governed case work. Start with: caseboard eval",
        help_format=help_format,
        version=__version__,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for position, (title, commands) in enumerate(COMMANDS.items()):
        group = Group(title, sort_key=position)
        for place, (name, target, summary) in enumerate(commands):
            app.command(f"caseboard.cli.{target}", name=name, help=summary, group=group, sort_key=place)
    app.meta.group_parameters = options = Group("Options", sort_key=len(COMMANDS))
    app["--help"].group = app["--version"].group = options

    @app.meta.default
    def with_shared_options(*words: _Words, home: _Home = None, json: _Json = False) -> Any:
        shared_options.home.set(home)
        shared_options.wants_json.set(json)
        return app(words, exit_on_error=False, print_error=False)

    return app


def _file_problems(error: CaseboardError) -> list[str]:
    """The message names a refused file's first problem alone."""
    if len(error.errors) < 2:
        return []
    if error.code in ("invalid_mapping", "invalid_rulebook"):
        return [f"  line {found['line']}: {found['cause']}" for found in error.errors]
    if error.code != "invalid_file":
        return []
    return [
        f"  row {found['row']}{', ' + found['column'] if found['column'] else ''}: {found['cause']}"
        for found in error.errors
    ]


def _complain(message: str, *details: str, code: str | None = None) -> None:
    from caseboard.cli.terminal import err, print_option_for, styled

    err.print(styled("Error: ", "bold red") + styled(message), soft_wrap=True)
    for detail in details:
        err.print(detail, soft_wrap=True)
    print_option_for(code)
