"""The work that reads an uploaded file. A large file gets a process of its own, which runs this module."""

import pickle
import sys
from collections.abc import Callable
from typing import IO, Protocol

from msgspec import Struct

from caseboard.datasets.contents import Contents, Options, read_contents
from caseboard.datasets.mapping import Mapping
from caseboard.datasets.survey import survey_tables
from caseboard.errors import CaseboardError
from caseboard.files.problems import quote, unreadable
from caseboard.schemas.datasets import FileTable
from caseboard.suites.catalog import PinnedTask


class ReadCases(Struct, frozen=True):
    task: PinnedTask
    options: Options

    def run(self, file: IO[bytes], output: IO[bytes], decoding: Callable[[str], None]) -> Contents:
        return read_contents(file, self.task.load(), self.options, output, decoding)


class Survey(Struct, frozen=True):
    mapping: Mapping | None

    def run(self, file: IO[bytes], output: IO[bytes], decoding: Callable[[str], None]) -> list[FileTable]:
        return survey_tables(file, self.mapping)


class Work(Protocol):
    def run(self, file: IO[bytes], output: IO[bytes], decoding: Callable[[str], None]) -> object: ...


def main() -> None:
    """The arguments are three open files: the upload, the output, and one for the result or the refusal."""
    work: Work = pickle.load(sys.stdin.buffer)
    upload, output, reply = map(int, sys.argv[1:])
    with open(upload, "rb") as file, open(output, "wb") as written, open(reply, "wb") as result:

        def answer(outcome: object) -> None:
            result.seek(0)
            pickle.dump(outcome, result)
            result.flush()

        def decoding(name: str) -> None:
            answer(unreadable(f"{quote(name)} is damaged. Save it again, or leave it out."))

        try:
            answer(work.run(file, written, decoding))
        except CaseboardError as refusal:
            answer(refusal)


if __name__ == "__main__":
    main()
