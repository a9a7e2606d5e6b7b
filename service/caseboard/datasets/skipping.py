"""Sorts a file's problems by the case that they spoil, so that `--skip-bad-rows` leaves out whole cases."""

import re
from collections import Counter
from typing import Any

from caseboard.datasets.drafts import MAX_CASES, Draft, Drafts
from caseboard.files.limits import too_large
from caseboard.files.problems import MAX_PROBLEMS
from caseboard.files.records import Source
from caseboard.schemas.datasets import SkippedCase

MAX_LISTED = 1000
MAX_CAUSES = 20

_OTHER_CAUSES = "Other causes"
_PARTICULARS = re.compile(
    r"""(?<!\w)(?:'[^']{56}\.\.\.|"[^"]{56}\.\.\.|'[^']*'|"[^"]*")|(?<=[Rr]ow )\d+|^-?[\d.]+"""
)

Problem = dict[str, Any]


class Skipping:
    """Call `blame` after each step that may have noted problems. A case's first problem is its cause."""

    def __init__(self, source: Source, drafts: Drafts, *, enabled: bool) -> None:
        self.count = 0
        self.causes: Counter[str] = Counter()
        self.listed: list[SkippedCase] = []
        self._source, self._drafts, self._enabled = source, drafts, enabled
        self.spoilt: set[str] = set()
        """The ids of the cases that are left out, in lower case."""
        self.nameless_rows: list[int] = []
        self._unplaced: list[Problem] = []
        self._blamed = 0
        self._in_step = False
        self._first: Problem | None = None
        if enabled:
            source.problems.divert = self._take

    def begin(self) -> None:
        """The problems from now until `blame` are of one case."""
        self._in_step, self._first, self._blamed = True, None, len(self._source.problems)

    def blame(self, draft: Draft | None) -> None:
        self._in_step = False
        if len(self._source.problems) > self._blamed:
            self._skip(draft.key if draft else None, self._first)

    def is_spoilt(self, draft: Draft) -> bool:
        if draft.reused_at and self._enabled:
            cause = f"The id is used again at row {draft.reused_at}."
            column = self._source.labels.get(self._source.id_column)
            self._skip(draft.key, {"row": draft.row, "column": column, "cause": cause})
        return draft.key.casefold() in self.spoilt

    def check(self) -> None:
        """A case that may be short of a line has no sure answer, so such a row still refuses the file."""
        for problem in self._unplaced if self._drafts.span_rows else ():
            cause = f"{problem['cause']} It is unclear which case this row is of, so it cannot be skipped."
            self._source.problems.add(problem["row"], problem["column"], cause, of_file=True)

    def refuse_all(self) -> None:
        for case in self.listed:
            cause = f"{case.cause} Every case has a bad row, so skipping them leaves none."
            self._source.problems.add(case.row, case.column, cause, of_file=True)

    def _take(self, problem: Problem) -> None:
        if self._in_step:
            self._first = self._first or problem
            return
        # The row never became a record. Its first cell cannot have shifted, so an id there still holds.
        id = self._source.first_cells.pop(problem["row"], {}).get(self._source.id_column)
        is_placed = isinstance(id, str) and id.strip()
        self._skip(str(id).strip()[:100] if is_placed else None, problem)

    def _skip(self, key: str | None, problem: Problem | None) -> None:
        if key is not None:
            if key.casefold() in self.spoilt:
                return
            self.spoilt.add(key.casefold())
        if problem is None:
            return
        if key is None:
            self.nameless_rows.append(problem["row"])
        if key is None and len(self._unplaced) < MAX_PROBLEMS:
            self._unplaced.append(problem)
        self.count += 1
        if self.count > MAX_CASES:
            raise too_large(f"The file holds more than {MAX_CASES:,} cases")
        row, column, cause = problem["row"], problem["column"], problem["cause"]
        if len(self.listed) < MAX_LISTED:
            self.listed.append(SkippedCase(row, key if key and key.isprintable() else None, column, cause))
        # A cause is shown on boards and in reports, so it quotes none of the file's values.
        kind = _PARTICULARS.sub("…", cause)[:200]
        kind = f"{column}: {kind}" if column else kind
        self.causes[kind if kind in self.causes or len(self.causes) < MAX_CAUSES else _OTHER_CAUSES] += 1
