"""Turns an uploaded file into cases, or refuses it. Nothing here touches the database.

The cases and photos go to a file as they are made, so a large upload takes little memory.
"""

import hashlib
import pickle
import random
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from types import SimpleNamespace
from typing import IO

import msgspec
from msgspec import Struct

from caseboard.datasets.binding import RECORDED, Target
from caseboard.datasets.case_reader import CaseReader
from caseboard.datasets.entries import ReadCase
from caseboard.datasets.mapping import Mapping, read_mapping, refuse_log_keys
from caseboard.datasets.photo_collector import PhotoCollector
from caseboard.datasets.photos import Photo
from caseboard.datasets.row_lists import JoinedList, RowList, with_usual_lists
from caseboard.datasets.sides import EarlierSides, Sides
from caseboard.datasets.targets import choose_key, table_task, targets_of
from caseboard.errors import Invalid
from caseboard.files.bundles import Bundle
from caseboard.files.records import Source
from caseboard.files.spool import write_steadily
from caseboard.schemas.datasets import AnswerKey, CasePreview, Disagreement, SkippedCase
from caseboard.suites.copies import CopyFinder
from caseboard.suites.parts import Copies
from caseboard.suites.ungraded import added_up
from caseboard.tasks import Case, Task

MAX_DISAGREEMENTS_LISTED = 1000
CASES_PREVIEWED = 3

SAMPLED_CASES = 2000

_LARGEST_CASE_BYTES = 5000


class Options(Struct, frozen=True):
    mapping: str | None = None
    key: AnswerKey | None = None
    skip_bad_rows: bool = False
    share: float = 0
    """Of the cases, to hold out."""
    earlier_sides: EarlierSides | None = None


class StoredCase(Struct, gc=False):
    """Its texts, but for the key, are JSON."""

    key: str
    data: str
    without_photos: str | None
    groups: str | None
    recorded: str | None
    file_names: str | None
    held_out: bool


class Origin(Struct, gc=False):
    """What stands beside a case."""

    key: str
    row: int | None
    groups: dict[str, str | None]
    photos: dict[str, str]


class Contents(Struct, kw_only=True):
    """All that is known of a file but its cases and photos."""

    key: AnswerKey
    mapping: str | None
    groups: list[str]
    digest: str = ""
    """The same for the same cases, groups and records, in whatever format they came."""
    cases: int = 0
    distinct_cases: int = 0
    copies: Copies = ()
    has_ids: bool = False
    """Whether the file names its cases, which are otherwise numbered."""
    share: float = 0
    held_out: int = 0
    held_out_copies: Copies = ()
    erased: tuple[int, ...] = ()
    """The numbers that its cases leave out, so that each keeps the one that it had in an earlier version."""
    held_out_erased: tuple[int, ...] = ()
    uploaded_at: datetime | None = None
    """Set where the cases came with an earlier version."""
    photo_ids: dict[str, None] = {}
    recorded: int = 0
    differing_count: int = 0
    disagreement_count: int = 0
    disagreements: list[Disagreement] = []
    constant_score: float | None = None
    ignored_columns: list[str] = []
    skipped_count: int = 0
    skipped_causes: dict[str, int] = {}
    skipped: list[SkippedCase] = []
    ungraded_values: dict[str, int] = {}
    first_cases: list[CasePreview] = []
    notes: list[str] = []


def read_contents(
    file: bytes | IO[bytes],
    task: Task,
    options: Options,
    output: IO[bytes],
    decoding: Callable[[str], None] = lambda name: None,
) -> Contents:
    """Takes seconds for a large file, so keep it off the event loop. `written` reads the output back."""
    given, key, bundle = read_mapping(options.mapping), choose_key(task, options.key), Bundle(file)
    # Unlike `dumps`, this makes no copy of a large file.
    steady = SimpleNamespace(write=partial(write_steadily, output))
    collector = PhotoCollector(lambda photo: pickle.dump(photo, steady), decoding)
    task = table_task(task)
    refuse_log_keys(given)
    mapping = with_usual_lists(task, given, bundle)
    targets = targets_of(task, mapping, key)
    reader = CaseReader(bundle, task, mapping, targets, key, collector, skip_bad_rows=options.skip_bad_rows)
    reader.gather()

    source, skipping, names = reader.source, reader.skipping, reader.group_names
    contents = Contents(key=key, mapping=None if given == Mapping() else options.mapping, groups=names)
    contents.share, contents.has_ids = options.share, source.id_column in source.labels
    sides = Sides(task, options.share, options.earlier_sides or EarlierSides(), has_ids=contents.has_ids)
    writer = CaseWriter(contents, task, output)
    for draft, read in reader.cases(reader.entries.make_case):
        if read:
            origin = Origin(draft.key, draft.row, reader.groups_of(draft), draft.photos)
            writer.add(origin, read, held_out=sides.is_held_out(draft.key, read.case))
    reader.close(is_empty=not contents.cases + contents.held_out)
    if options.share and not (contents.cases and contents.held_out):
        side = "none" if contents.cases else "all"
        message = f"That share holds out {side} of the cases. Upload more cases, or choose another share."
        raise Invalid(message, field="holdout")

    writer.close()
    contents.ignored_columns, contents.notes = reader.describe()
    contents.notes += reader.entries.blanks.notes(_unsourced(targets, source, reader.lists))
    contents.skipped_count, contents.skipped_causes = skipping.count, dict(skipping.causes.most_common())
    contents.skipped = sorted(skipping.listed, key=lambda case: case.row)
    return contents


def _unsourced(targets: Sequence[Target], cases: Source, lists: dict[str, RowList]) -> list[Target]:
    """Lists the answers, and the columns of tables with rows, that nothing records."""
    sources = [cases, *(rows.source for rows in lists.values())]
    return [
        target
        for target in targets
        if target.column.name.startswith(RECORDED)
        and not any(source.has(target.column.name) for source in sources)
        and not isinstance(lists.get(target.column.name), JoinedList)
        and (target.within not in lists or lists[target.within].has_rows)
    ]


def written(output: IO[bytes]) -> Iterator[StoredCase | Photo]:
    """The cases in order, and the photos, of which only `Contents.photo_ids` belong to a case."""
    end = output.seek(0, 2)
    output.seek(0)
    while output.tell() < end:
        yield pickle.load(output)


class CaseWriter:
    """Writes each case out, and counts it in the contents."""

    def __init__(self, contents: Contents, task: Task, output: IO[bytes]) -> None:
        self._contents, self._task, self._output = contents, task, output
        self._digests = hashlib.sha256(), hashlib.sha256()
        self._finders = CopyFinder(task), CopyFinder(task)
        self._constant = ConstantReply(task)

    def add(self, origin: Origin, read: ReadCase, *, held_out: bool) -> None:
        contents, digest, groups = self._contents, self._digests[held_out], origin.groups
        stored = StoredCase(
            origin.key,
            _json(read.case) or "{}",
            _json(read.without_photos),
            _json(groups),
            _json(read.recorded),
            _json(origin.photos),
            held_out,
        )
        write_steadily(self._output, pickle.dumps(stored))
        digest.update(f"{stored.key}\n{stored.data}\n".encode())
        # A record that is part of its case is left out, so a version from any release keeps its digest.
        if stored.groups or (stored.recorded and "recorded" not in read.case):
            digest.update(f"{_json(sorted(groups.items()))}\n{stored.recorded}\n".encode())
        self._finders[held_out].add([read.case])
        if ungraded := self._task.ungraded(read.case):
            contents.ungraded_values = added_up([contents.ungraded_values, ungraded])
        contents.photo_ids |= dict.fromkeys(origin.photos)
        if held_out:
            contents.held_out += 1
            return
        self._constant.consider(read.case, len(stored.data))
        if contents.cases < CASES_PREVIEWED and origin.row is not None:
            prompt, expected = self._task.prompt(read.case), self._task.expected(read.case)
            contents.first_cases.append(
                CasePreview(origin.row, origin.key, prompt, expected, read.recorded, groups)
            )
        contents.cases += 1
        contents.recorded += bool(read.recorded)
        contents.differing_count += bool(read.disagreements)
        contents.disagreement_count += len(read.disagreements)
        contents.disagreements += read.disagreements[: MAX_DISAGREEMENTS_LISTED - len(contents.disagreements)]

    def close(self) -> None:
        contents, (digest, of_held_out) = self._contents, self._digests
        if contents.held_out:
            digest.update(of_held_out.digest())
        contents.digest = digest.hexdigest()
        contents.copies, contents.held_out_copies = (each.copies for each in self._finders)
        contents.distinct_cases = contents.cases - sum(len(same) - 1 for same in contents.copies)
        contents.constant_score = self._constant.best_score()


def _json(value: object) -> str | None:
    return msgspec.json.encode(value).decode() if value else None


class ConstantReply:
    """For tasks that have a `best_constant_score`, as rulebooks do. A large file is sampled."""

    def __init__(self, task: Task) -> None:
        self._score = getattr(task, "best_constant_score", None)
        self._sample: list[Case] = []
        self._most = SAMPLED_CASES
        self._seen = 0
        self._dice = random.Random(0)

    def consider(self, case: Case, size_bytes: int) -> None:
        if self._score is None:
            return
        # Large cases make the sample smaller, so that it stays within some ten megabytes.
        self._most = max(1, min(self._most, SAMPLED_CASES * _LARGEST_CASE_BYTES // size_bytes))
        while len(self._sample) > self._most:
            self._sample.pop(self._dice.randrange(len(self._sample)))
        self._seen += 1
        if len(self._sample) < self._most:
            self._sample.append(case)
        elif (place := self._dice.randrange(self._seen)) < self._most:
            self._sample[place] = case

    def best_score(self) -> float | None:
        return self._score(self._sample) if self._score else None
