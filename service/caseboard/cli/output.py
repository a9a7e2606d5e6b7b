"""Writes a download to a file, or to standard output."""

import os
import sys
from codecs import iterdecode
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from caseboard.cli.terminal import err, out
from caseboard.client import Invalid

Output = Annotated[Path | None, Parameter(alias="-o", metavar="FILE", help="Default: standard output.")]


def write_output(chunks: Iterable[bytes], output: Path | None) -> None:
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
    """A download that breaks off leaves the file as it was."""
    partial = file.with_name(f".{file.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as stream:
            stream.writelines(chunks)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
