import os
import sys
from codecs import iterdecode
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from caseboard.cli.filters import NO_FLAGS, EpisodeFlags, Id, Name
from caseboard.cli.options import Home, connect
from caseboard.cli.references import find_evaluation, latest_suite
from caseboard.cli.terminal import err, out
from caseboard.client import Invalid
from caseboard.exports.schemas import SUFFIXES, ExportFormat

app = App(name="export", help="Write episodes or a leaderboard as JSON Lines, CSV or Markdown.")
Output = Annotated[Path | None, Parameter(alias="-o", metavar="FILE", help="Default: standard output.")]
Format = Annotated[ExportFormat | None, Parameter(help="Default: by the file's suffix, or else jsonl.")]


@app.default
@app.command
def episodes(
    *, flags: EpisodeFlags = NO_FLAGS, output: Output = None, format: Format = None, home: Home = None
) -> None:
    """Export episodes, with their replies and grades."""
    with connect(home) as client:
        _, filters = flags.resolve(client)
        _write(client.exports.episodes(format=format or _format_of(output), **filters), output)


@app.command
def leaderboard(
    *,
    suite: Name = None,
    task: Id = None,
    evaluation: Id = None,
    output: Output = None,
    format: Format = None,
    home: Home = None,
) -> None:
    """Export a leaderboard.

    Parameters
    ----------
    suite
        Default: the latest evaluation's.
    task
        Rank on one task of the suite.
    evaluation
        Just this evaluation's results.
    """
    with connect(home) as client:
        chunks = client.exports.leaderboard(
            format=format or _format_of(output),
            evaluation=find_evaluation(client, evaluation).id if evaluation else None,
            suite=suite or (None if evaluation else latest_suite(client)),
            task=task,
        )
        _write(chunks, output)


def _format_of(output: Path | None) -> ExportFormat:
    suffix = output.suffix.lower() if output else ""
    if suffix in (".xlsx", ".xls"):
        raise Invalid(f"Caseboard does not write {suffix} files. Name a .csv file, which spreadsheets open.")
    return next((format for format, known in SUFFIXES.items() if known == suffix), "jsonl")


def _write(chunks: Iterable[bytes], output: Path | None) -> None:
    if output is None:
        _print(chunks)
        return
    try:
        if output.exists() and not output.is_file():
            with output.open("wb") as pipe:
                pipe.writelines(chunks)
        else:
            _replace(output.resolve(), chunks)
    except OSError as error:
        raise Invalid(f"Cannot write {output}: {error.strerror}.") from None
    err.print(f"Wrote {output}.")


def _print(chunks: Iterable[bytes]) -> None:
    if not sys.stdout.isatty():
        sys.stdout.buffer.writelines(chunks)
        return
    # A reply could hold commands for the terminal.
    for text in iterdecode(chunks, "utf-8"):
        out.print(text, end="", soft_wrap=True)


def _replace(file: Path, chunks: Iterable[bytes]) -> None:
    """An export that breaks off leaves the file as it was."""
    partial = file.with_name(f".{file.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as stream:
            stream.writelines(chunks)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
