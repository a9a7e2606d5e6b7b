"""Tests one set-up against an error bound. Pure."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from caseboard.results.analysis.decisions import decides
from caseboard.results.setups.trials import UNKNOWN_DECISION, Array, Results
from caseboard.schemas.analysis import Side
from caseboard.schemas.served import change_note, drift_note
from caseboard.schemas.setups import Arrangement, AutomationResult, ConstantReply, DecisionErrors
from caseboard.stats.error_bounds import cases_to_pass, error_bound, exact_interval
from caseboard.stats.intervals import Clusters, mean_interval

GRAVEST_FIRST: tuple[AutomationResult, ...] = (
    "served_model_changed",
    "incomplete",
    "too_many_errors",
    "no_better_than_constant",
    "nothing_to_automate",
    "too_few_cases",
    "shown",
)
BARRED: tuple[AutomationResult, ...] = ("incomplete", "served_model_changed")


class Ground(Struct, frozen=True):
    """The results that a bound is to be shown on, and the others that it must hold with."""

    results: Results
    sides: Mapping[str, Side] = {}
    wider: Results | None = None
    """Where the cases are a sample: with the rest that the models have answered."""
    apart: Results | None = None
    """Those on the other side of a holdout."""
    versions: Mapping[str, Results] = {}
    """By suite, those on other versions of the data set, with only the errors that this one lacks."""


class Seen(NamedTuple):
    """Errors among so many independent cases. Both may be fractions."""

    errors: float
    cases: float


class _Other(NamedTuple):
    where: str
    played: "Played"
    is_over: bool
    """Whether they rule a pass out by themselves."""
    must_pass: list[Seen]


class Played:
    """A set-up's trials, added up so that each case counts once, and each set of copies as one."""

    def __init__(self, results: Results, plan: Arrangement) -> None:
        self.results, self.facts, self.trials = results, results.facts, results.play(plan)
        case = self.trials.case
        times = np.bincount(case)
        self.cases, self.most_trials = int(np.count_nonzero(times)), int(times.max(initial=0))
        self._weight, self._unit = 1 / times[case], results.units[case]
        self._is_first = np.diff(case, prepend=-1) > 0
        # A sample stands for its share of the rows that the upload skipped.
        self.all_cases = self.facts.part.count * (1 + self.facts.skipped_cases / self.facts.uploaded_cases)
        self.automated = self.total(self.trials.taken)
        self.seen = self._seen(results.marks.wrong)

    @property
    def units(self) -> int:
        return len(np.unique(self._unit))

    @property
    def effective_cases(self) -> float:
        return self._effective(self._weight, np.zeros(len(self._weight), bool)).cases

    @property
    def cost_usd(self) -> float:
        """Of the calls for one case. NaN if a model has no price."""
        return _dot(self.trials.cost_usd, self._weight) / self.cases if self.cases else math.nan

    def total(self, amounts: Array) -> float:
        return round(_dot(amounts, self._weight), 4)

    def automated_total(self, by_mark: Array) -> float:
        return self.total(self.trials.taken * by_mark[self.trials.mark])

    def clusters(self, hits: Array, missing: float = 0) -> Clusters:
        """`missing` cases have no hit, and each stands alone."""
        found, sizes = (np.bincount(self._unit, each * self._weight) for each in (hits, 1))
        sums = (
            found.sum(),
            sizes.sum() + missing,
            _dot(found, found),
            _dot(sizes, sizes) + missing,
            _dot(found, sizes),
        )
        return Clusters(*map(float, sums))

    @cached_property
    def misjudged(self) -> list[Seen]:
        return self._seen(self.results.marks.wrong_decision)

    @cached_property
    def by_decision(self) -> list[DecisionErrors]:
        marks, trials, names = self.results.marks, self.trials, self.results.decisions
        # A reply that cannot be read may not show which decision was right, where another does.
        due = np.full(len(self.results.numbers), UNKNOWN_DECISION)
        known = marks.due[trials.mark] != UNKNOWN_DECISION
        due[trials.case[known]] = marks.due[trials.mark[known]]
        cases, automated, errors = (
            np.bincount(due[trials.case] + 1, self._weight * each, len(names) + 1)[1:].round(4).tolist()
            for each in (1, trials.taken, trials.taken & marks.wrong[trials.mark])
        )
        rows = [
            DecisionErrors(decision=name, cases=round(cases[at]), automated=automated[at], errors=errors[at])
            for at, name in enumerate(names)
            if cases[at]
        ]
        return sorted(rows, key=lambda row: (row.cases, row.decision))

    @cached_property
    def constant(self) -> ConstantReply | None:
        stakes, score = self.facts.stakes, self.facts.constant_score
        if not decides(stakes):
            return None if score is None else ConstantReply(decision=None, score=score)
        # To refer every case would automate none.
        if not (
            counts := [(row.cases, row.decision) for row in self.by_decision if row.decision != stakes.refer]
        ):
            return None
        cases, decision = max(counts)
        known = sum(row.cases for row in self.by_decision) if stakes.decision_item else self.cases
        return ConstantReply(decision=decision, score=cases / known)

    def beats_constant(self, tries: int) -> bool:
        if self.constant is None:
            return True
        if self.constant.decision is None:
            scores = self.clusters(self.results.marks.score[self.trials.mark]).moments
            return mean_interval([scores], tries)[0] > self.constant.score
        return bound_of(self.misjudged, tries) < 1 - self.constant.score

    def seems_to_beat_constant(self) -> bool:
        if self.constant is None or self.constant.decision is None or not (rate := rate_of(self.misjudged)):
            return True
        return round(rate + self.constant.score, 9) < 1

    def _seen(self, by_mark: Array) -> list[Seen]:
        """Counts over all the trials and over the first alone, so that no later one can buy a pass."""
        wrong = by_mark[self.trials.mark]
        weights = (self._weight, self._is_first) if self.most_trials > 1 else (self._weight,)
        seen = [self._effective(self.trials.taken * each, wrong) for each in weights]
        return [seen[0], seen[-1]]

    def _effective(self, weight: Array, wrong: Array) -> Seen:
        if not (total := float(weight.sum())):
            return Seen(0, 0)
        # This is Kish's count of the independent cases that these are worth.
        sizes = np.bincount(self._unit, weight)
        cases = min(total**2 / _dot(sizes, sizes), total)
        return Seen(float(weight[wrong].sum()) / total * cases, cases)


def _dot(one: Array, other: Array) -> float:
    """NumPy's own starts threads for a long array, which on busy cores takes ten times the CPU."""
    return float((one * other).sum())


def bound_of(seen: Sequence[Seen], tries: int) -> float:
    return max(error_bound(*each, tries) for each in seen)


def rate_of(seen: Sequence[Seen]) -> float:
    return max((each.errors / each.cases for each in seen if each.cases), default=0)


class Test:
    """Whether a set-up is shown to keep to the bound on one task, if so many were tried."""

    __test__ = False

    def __init__(self, ground: Ground, plan: Arrangement, max_error: float, tries: int) -> None:
        self.ground, self.plan, self.max_error, self.tries = ground, plan, max_error, tries
        self.played = Played(ground.results, plan)
        self.bound = bound_of(self.played.seen, tries)
        self.cases_needed: int | None = None
        """With too few cases: about how many in all would do, if the rates seen hold."""
        self.contrary: tuple[str, Played] | None = None
        """Other results that keep a set-up from passing, and where they are."""
        self.waits_for: Test | None = None
        """The stricter set-up that had to pass first, and did not."""
        self.result = self._barred() or self._judge()

    def fail_with(self, stricter: "Test") -> None:
        """Stopping at the first of a series that fails lets the whole series count as one try."""
        if stricter.result != "shown" and self.result in ("shown", "too_few_cases"):
            needed = stricter.cases_needed and max(stricter.cases_needed, self.cases_needed or 0)
            self.result, self.cases_needed, self.waits_for = (
                stricter.result,
                needed,
                stricter.waits_for or stricter,
            )

    def _barred(self) -> AutomationResult | None:
        sides = [side for model, side in self.ground.sides.items() if model in self.plan.models]
        if any(change_note(side.served_since, side.served) for side in sides):
            return "served_model_changed"
        if self.played.cases < self.played.facts.part.count:
            return "served_model_changed" if any(drift_note(side.served) for side in sides) else "incomplete"
        return None

    def _judge(self) -> AutomationResult:
        played = self.played
        if not played.automated:
            return "nothing_to_automate"
        if self.bound <= self.max_error:
            return (
                self._with_other_results() if played.beats_constant(self.tries) else "no_better_than_constant"
            )
        if (result := self._short_of(played.seen)) == "too_many_errors":
            return result
        # More cases cannot help a set-up that misjudges as many as the constant reply does.
        if not played.seems_to_beat_constant():
            self.cases_needed = None
            return "no_better_than_constant"
        return self._with_other_results() if any(each.is_over for each in self._others) else result

    def _with_other_results(self) -> AutomationResult:
        """Another sample cannot buy a pass, and nor can another version or the other side of a holdout."""
        for other in sorted(self._others, key=lambda each: not each.is_over):
            if other.is_over or bound_of(other.must_pass, self.tries) > self.max_error:
                self.contrary, self.cases_needed = (other.where, other.played), None
                return "too_many_errors" if other.is_over else self._short_of(other.must_pass)
        return "shown"

    @cached_property
    def _others(self) -> list[_Other]:
        ground, own, others = self.ground, self.played.seen, []
        if ground.wider:
            wider = Played(ground.wider, self.plan)
            others.append(
                _Other("that were answered in all", wider, rate_of(wider.seen) >= self.max_error, wider.seen)
            )
        if ground.apart:
            apart = Played(ground.apart, self.plan)
            both = [
                Seen(a.errors + b.errors, a.cases + b.cases) for a, b in zip(own, apart.seen, strict=True)
            ]
            others.append(_Other("across the holdout", apart, rate_of(apart.seen) >= self.max_error, both))
        for suite, results in ground.versions.items():
            # A small first version need not have passed, so its errors are also taken over the cases in hand.
            other = Played(results, self.plan)
            is_over = any(each.errors and exact_interval(*each)[0] > self.max_error for each in other.seen)
            spread = [Seen(b.errors, max(a.cases, b.cases)) for a, b in zip(own, other.seen, strict=True)]
            others.append(_Other(f"of {suite}", other, is_over, spread))
        return [each for each in others if each.played.cases]

    def _short_of(self, seen: Sequence[Seen]) -> AutomationResult:
        if (needed := cases_to_pass(rate_of(seen), self.max_error, self.tries)) is None:
            return "too_many_errors"
        own = self.played
        self.cases_needed = max(own.cases + 1, math.ceil(round(needed * own.cases / own.seen[0].cases, 6)))
        return "too_few_cases"


def run_series(ground: Ground, series: Sequence[Arrangement], max_error: float, tries: int) -> list[Test]:
    """Tests them in order, the strictest first."""
    tests = [Test(ground, plan, max_error, tries) for plan in series]
    for stricter, looser in pairwise(tests):
        looser.fail_with(stricter)
    return tests


def figures_of(played: Sequence[Played], tries: int) -> dict[str, Any]:
    """Gives the fields of `Automated`. Tasks weigh equally in the share, and the bound is the worst one's."""
    automated = sum(each.automated for each in played)
    errors = _added(played, "wrong")
    shares = [each.clusters(each.trials.taken, each.all_cases - each.cases).moments for each in played]
    stakes = [each.facts.stakes for each in played]
    lesser = (each.automated_total(~each.results.marks.wrong & ~each.results.marks.solved) for each in played)
    return {
        "automated": automated,
        "share": sum(each.automated / each.all_cases for each in played) / len(played),
        "share_interval": mean_interval(shares),
        "errors": errors,
        "error_rate": errors / automated if automated else None,
        "error_bound": max(bound_of(each.seen, tries) for each in played),
        "other_flaws": sum(lesser),
        "critical_errors": _added(played, "critical") if any(s.critical for s in stakes) else None,
        "too_much_usd": round(_added(played, "too_much"), 2) if any(s.too_much for s in stakes) else None,
        "too_little_usd": round(_added(played, "too_little"), 2)
        if any(s.too_little for s in stakes)
        else None,
        "by_decision": played[0].by_decision if len(played) == 1 else [],
    }


def _added(played: Sequence[Played], column: str) -> float:
    return sum(each.automated_total(getattr(each.results.marks, column)) for each in played)
