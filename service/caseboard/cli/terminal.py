"""All output. Text is only ever text here: never markup, and never a command to the terminal.

Results go to `out`. Progress, hints and errors go to `err`, so that `--json` can be piped.
"""

import json
import shlex
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from caseboard.cli import shared_options
from caseboard.views.blocks import Blocks
from caseboard.views.render.terminal import TerminalRenderer, grid
from caseboard.views.render.terminal import styled as styled

_STATUS_STYLES = {
    "completed": "green",
    "running": "cyan",
    "paused": "yellow",
    "incomplete": "red",
    "errored": "red",
    "cancelled": "dim",
}
_OPTION_OF_FAULT = {
    "no_price": "--price, or for an HTTP agent --max-call-cost",
    "no_output_limit": "--max-tokens",
    "truncated": "--max-tokens",
    "images_required": "--documents",
    "wrong_api": "--api responses",
    "reasoning_refused": "--answer-only",
    "bad_answer_path": "--answer-path",
}


def styled_status(status: str) -> Text:
    return styled(status, _STATUS_STYLES.get(status, ""))


class _LiteralConsole(Console):
    def render_str(self, text: str, **options: Any) -> Text:
        options.update(markup=False, emoji=False)
        return super().render_str(styled(text).plain, **options)

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


out = _LiteralConsole(highlight=False)
err = _LiteralConsole(highlight=False, stderr=True)


def printed_json(value: object) -> bool:
    """Prints a command's result if `--json` was given, and says whether it did."""
    if wanted := shared_options.wants_json.get():
        print(json.dumps(msgspec.to_builtins(value), indent=2))
    return wanted


def print_view(title: str, view: Blocks, console: Console = out) -> None:
    """Prints a view, and then the commands that it suggests."""
    terminal = TerminalRenderer(console.width)
    for index, each in enumerate([*filter(None, [styled(title, "bold")]), *terminal.lay_out(view)]):
        if index:
            console.print()
        console.print(each)
    if terminal.steps:
        err.print()
    for label, command in dict.fromkeys((step.label, tuple(step.command)) for step in terminal.steps):
        print_hint(label, *command)


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[RenderableType]], *, empty: str = "Nothing yet."
) -> None:
    """See `grid` for the marks that a header may start with."""
    table = grid(headers, rows)
    if table.row_count:
        out.print(table)
    else:
        err.print(empty)


def print_fields(fields: Mapping[str, RenderableType | None]) -> None:
    """Labels and values, without the empty ones."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, value in fields.items():
        if value:
            grid.add_row(label, value)
    out.print(grid)


def print_heading(title: str) -> None:
    out.print()
    out.print(title, style="bold")


def print_hint(purpose: str, *arguments: object) -> None:
    """Prints a `caseboard` command to copy, which is why it is never wrapped."""
    home = shared_options.home.get()
    command = shlex.join(map(str, [_program(), *arguments, *(["--home", home] if home else [])]))
    err.print(Text.assemble(styled(f"{purpose}: ", "dim"), styled(command, "cyan")), soft_wrap=True)


def print_option_for(code: str | None) -> None:
    """The service's messages name no option, because the dashboard shows them too."""
    if option := _OPTION_OF_FAULT.get(code or ""):
        err.print(Text.assemble(styled("The option for that: ", "dim"), styled(option, "cyan")))


def _program() -> str:
    """How to type this program's name. It is a path when it is not on PATH, as after `make demo`."""
    typed = sys.argv[0]
    return typed if Path(typed).name == "caseboard" and not shutil.which("caseboard") else "caseboard"
