"""Plays a set-up over stored replies, to see which cases it would have settled, and how. Pure."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, TypeAlias

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from caseboard.schemas.setups import Arrangement
from caseboard.suites.parts import SuitePart
from caseboard.tasks.contract import Stakes

Array: TypeAlias = NDArray[Any]
UNKNOWN_DECISION = -1


class Marks(Struct, frozen=True):
    """Columns with a row for each way in which replies were graded. Most replies share theirs with many."""

    settled: Array
    """Whether it decides the whole case: it can be read, and refers nobody."""
    wrong: Array
    wrong_decision: Array
    solved: Array
    score: Array
    due: Array
    """The right decision's place in `Results.decisions`."""
    critical: Array
    too_much: Array
    too_little: Array
    confidence: Array
    """NaN where none was stated."""
    outcome: Array
    """The same number for the same decisions and payment."""
    answer: Array
    """The same number for replies that agree in all that counts as an error."""


class Replies(Struct, frozen=True):
    """Columns with a row for each of one model's replies, by case and then oldest first."""

    case_number: Array
    mark: Array
    cost_usd: Array
    """NaN where it is not known."""
    cut_off: int = 0
    """How many of them met the output limit before their answer."""


class Trials(Struct, frozen=True):
    """Columns with a row for each time that a case went through a set-up, by case."""

    case: Array
    """Its place in `Results.numbers`."""
    mark: Array
    """That of the reply that is used."""
    taken: Array
    """Whether no person is needed."""
    cost_usd: Array


class TaskFacts(Struct, frozen=True, kw_only=True):
    part: SuitePart
    stakes: Stakes = Stakes()
    skipped_cases: int = 0
    erased_cases: int = 0
    uploaded_cases: int = 1
    constant_score: float | None = None
    ungraded_values: int = 0


class Results:
    """What some models replied to the cases of one task."""

    def __init__(
        self, facts: TaskFacts, marks: Marks, decisions: Sequence[str], replies: Mapping[str, Replies]
    ) -> None:
        self.facts, self.marks, self.decisions, self.replies = facts, marks, decisions, replies
        self.numbers = np.unique(np.concatenate([each.case_number for each in replies.values()]))
        # Many set-ups begin with the same asking.
        self._votes: Callable[..., tuple[Trials, Array]] = cache(self._count_votes)

    @cached_property
    def units(self) -> Array:
        """Labels each case with its set of copies, which is one piece of evidence."""
        clusters = self.facts.part.clusters(self.numbers.tolist())
        return np.unique(clusters, return_inverse=True)[1] if clusters else np.arange(len(self.numbers))

    def states_confidence(self, model: str) -> bool:
        return bool(np.isfinite(self.marks.confidence[self.replies[model].mark]).any())

    def play(self, plan: Arrangement) -> Trials:
        first, votes = self._votes(plan.models[0], plan.asks)
        is_sure = votes >= plan.agreeing
        if plan.confidence is not None:
            is_sure &= self.marks.confidence[first.mark] >= plan.confidence
        first = replace(first, taken=first.taken & is_sure)
        if len(plan.models) == 1:
            return first
        one, other = self._side_by_side(first, self._votes(plan.models[1], 1)[0])
        if plan.kind == "agreement":
            agree = self.marks.answer[one.mark] == self.marks.answer[other.mark]
            return replace(one, taken=one.taken & other.taken & agree, cost_usd=one.cost_usd + other.cost_usd)
        return Trials(
            one.case,
            np.where(one.taken, one.mark, other.mark),
            one.taken | other.taken,
            one.cost_usd + np.where(one.taken, 0, other.cost_usd),
        )

    def changed_outcomes(self, model: str, asks: int) -> Array:
        """For each trial of so many asks, whether they differ in a decision or a payment."""
        changed: Array = self._votes(model, asks, by_outcome=True)[1] < asks
        return changed

    def _count_votes(self, model: str, asks: int, *, by_outcome: bool = False) -> tuple[Trials, Array]:
        """Deals each case's replies into trials, and finds the commonest answer of each.

        Where they do not come out even, a trial begins at each reply and wraps round, so none is left out.
        """
        replies = self.replies[model]
        cases = np.searchsorted(self.numbers, replies.case_number)
        counts = np.bincount(cases, minlength=len(self.numbers))
        step = np.where(counts % asks, 1, asks)
        case, trial = _each_time(counts // step * (counts >= asks))
        places = (trial * step[case])[:, None] + np.arange(asks)
        asked = _starts(counts)[case, None] + places % counts[case, None]
        answers = (self.marks.outcome if by_outcome else self.marks.answer)[replies.mark[asked]]
        votes = np.stack([(answers == answers[:, [each]]).sum(axis=1) for each in range(asks)], axis=1)
        mark = replies.mark[asked[np.arange(len(case)), votes.argmax(axis=1)]]
        cost_usd = replies.cost_usd[asked].sum(axis=1)
        return Trials(case, mark, self.marks.settled[mark], cost_usd), votes.max(axis=1)

    def _side_by_side(self, one: Trials, other: Trials) -> tuple[Trials, Trials]:
        """Every run of either counts, so the one with fewer trials of a case begins again."""
        counts = [np.bincount(each.case, minlength=len(self.numbers)) for each in (one, other)]
        if np.array_equal(counts[0], counts[1]):
            return one, other
        case, trial = _each_time(np.maximum(counts[0], counts[1]) * (counts[0] * counts[1] > 0))
        first, second = (
            Trials(case, trials.mark[at], trials.taken[at], trials.cost_usd[at])
            for trials, own in zip((one, other), counts, strict=True)
            for at in [_starts(own)[case] + trial % own[case]]
        )
        return first, second


def _starts(counts: Array) -> Array:
    starts: Array = np.cumsum(counts) - counts
    return starts


def _each_time(counts: Array) -> tuple[Array, Array]:
    """Lists each case as often as its count says, beside the number of the time, from 0."""
    case = np.repeat(np.arange(len(counts)), counts)
    return case, np.arange(len(case)) - _starts(counts)[case]
