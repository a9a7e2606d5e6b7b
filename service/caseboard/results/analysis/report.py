"""Where one model goes wrong, task by task. Every figure carries the filter that lists its episodes."""

from collections.abc import Callable, Sequence
from typing import Any
from uuid import UUID

from msgspec import Struct, structs

from caseboard.results.analysis.answering import analyse
from caseboard.results.analysis.confidence import Stated, describe_confidence, read_stated
from caseboard.results.analysis.decisions import decides
from caseboard.results.analysis.field_counts import EVERY_VALUE, CaseCounts, read_counts
from caseboard.results.analysis.field_figures import field_figures, table_figures
from caseboard.results.analysis.harm import CaseHarm, read_harm
from caseboard.results.analysis.misreadings import Diagnosed, can_misread, misreadings_of, read_diagnosed
from caseboard.results.analysis.pairing import DECIMALS
from caseboard.results.analysis.sums import (
    CaseSums,
    CellSums,
    DiagnosisSums,
    HabitSums,
    ItemSums,
    Sums,
    sum_up,
)
from caseboard.results.evidence.reading import read_evidence
from caseboard.results.evidence.selection import Selection
from caseboard.results.leaderboards.entries import score_pairs
from caseboard.schemas.analysis import (
    CaseSlice,
    ConfusionCell,
    Diagnosis,
    HabitCount,
    Harm,
    ItemSlice,
    Report,
    TaskReport,
)
from caseboard.schemas.episodes import NO_DECISION, EpisodeFilter
from caseboard.stats.intervals import Clusters, clustered_interval
from caseboard.store.database import Database, Transaction
from caseboard.suites.skipped import erased_cases, skipped_cases
from caseboard.suites.terms import TaskTerms, Terms, ungraded_values
from caseboard.tasks.habits import HABITS

# Harms that can happen only in cases with a certain tag.
_OCCASIONS = {"instructions_obeyed": "letter_instruction"}
_NO_ANSWER = {
    "truncated": "was cut off before an answer",
    "unparseable": "gave no readable answer",
    "refused": "refused to answer",
    "empty": "gave an empty reply",
}
_MOST_CATEGORIES = 16


class _Found(Struct):
    sums: Sums
    harm: CaseHarm
    counts: CaseCounts
    diagnosed: Sequence[Diagnosed] | None
    stated: Sequence[Stated]


async def report(database: Database, tenant_id: UUID, selection: Selection) -> Report:
    return await analyse(database, tenant_id, selection, read_report)


async def read_report(db: Transaction, selection: Selection, terms: Terms) -> Callable[[], Report]:
    [evidence] = await read_evidence(db, selection)
    subject, scope = evidence.subject, evidence.subject.scope
    found: dict[str, tuple[EpisodeFilter, _Found]] = {}
    skipped_count, skipped_causes = await skipped_cases(db, selection.parts)
    erased_count = await erased_cases(db, selection.parts)
    for part, newest in evidence.graded_parts:
        wanted = EpisodeFilter(
            evaluation=subject.evaluation_id,
            model=f"{scope.name}@{scope.revision}",
            suite=selection.suite,
            task=part.task_id,
            grader_version=newest,
        )
        counted = evidence.episodes(part)
        results = _Found(
            await sum_up(db, counted, part, newest),
            await read_harm(db, counted, part, newest),
            await read_counts(db, counted, part, newest),
            await read_diagnosed(db, counted, newest) if can_misread(terms[part.task_id]) else None,
            await read_stated(db, counted, part, newest),
        )
        found[part.task_id] = wanted, results

    def work_out() -> Report:
        tasks = {
            task_id: _Writer(wanted, terms[task_id]).task(results)
            for task_id, (wanted, results) in found.items()
        }
        return Report(
            **structs.asdict(evidence.side),
            suite=selection.suite,
            cases=selection.cases,
            tasks=tasks,
            skipped_count=skipped_count,
            erased_count=erased_count,
            skipped_causes=skipped_causes,
            ungraded_values=ungraded_values(terms),
        )

    return work_out


class _Writer:
    """Turns one task's sums into its figures."""

    def __init__(self, wanted: EpisodeFilter, terms: TaskTerms) -> None:
        self._wanted = wanted
        self._terms = terms

    def task(self, found: _Found) -> TaskReport:
        sums, harm = found.sums, found.harm
        by_tag = {row.tag: row for row in sums.cases}
        whole = by_tag[None]
        answered = {tag for tag, row in by_tag.items() if tag and row.answered_cases}
        possible = [name for name, tag in _OCCASIONS.items() if tag in answered]
        slices = [self._case_slice(tag, row) for tag, row in by_tag.items() if tag is not None]
        diagnoses = [self._diagnosis(row, whole) for row in sums.diagnoses]
        has_matrix = decides(self._terms.stakes) or _are_categories(sums.cells, whole)
        cells = [
            ConfusionCell(
                **structs.asdict(row),
                filter=self._only(
                    expected=row.expected, given=NO_DECISION if row.given is None else row.given
                ),
            )
            for row in sums.cells
            if has_matrix
        ]
        return TaskReport(
            **_scores(whole),
            filter=self._wanted,
            grader_version=self._wanted.grader_version or 0,
            pairs=score_pairs(whole.pairs, whole.pairs_solved, whole.pairs_solved_squares),
            errors=whole.errors,
            unanswered=whole.unanswered,
            slices=sorted(slices, key=lambda row: (row.score, row.tag)),
            item_slices=sorted(map(self._item_slice, sums.items), key=lambda row: (row.correct, row.tag)),
            diagnoses=sorted(diagnoses, key=lambda row: (-row.episodes, row.code)),
            confusion=sorted(cells, key=lambda cell: (cell.expected, cell.given is None, cell.given)),
            harm=[
                self._harm(harm, name, by_tag.get(_OCCASIONS.get(name), whole).answered_cases)
                for name in sorted({*harm.sums, *possible})
            ],
            critical=harm.critical_errors(self._terms, answered),
            habits=sorted(map(self._habit, sums.habits), key=lambda row: (-row.episodes, row.code)),
            confidence=describe_confidence(found.stated),
            **self._by_field(found),
        )

    def _by_field(self, found: _Found) -> dict[str, Any]:
        counts, wanted, stakes = found.counts, self._wanted, self._terms.stakes
        if not counts.cases:
            return {}
        priced = bool(stakes.too_much or stakes.too_little) or any(
            n.endswith("_usd") for n in found.harm.sums
        )
        return {
            "fields": [field_figures(counts, each, wanted) for each in counts.named("fields")],
            "tables": [table_figures(counts, each, wanted) for each in counts.named("tables")],
            "all_values": field_figures(counts, EVERY_VALUE, wanted),
            "uncounted": counts.uncounted,
            "misreadings": None
            if found.diagnosed is None
            else misreadings_of(found.diagnosed, wanted, priced=priced),
            "reads_only": not (decides(stakes) or priced),
        }

    def _case_slice(self, tag: str, row: CaseSums) -> CaseSlice:
        return CaseSlice(
            **_scores(row), filter=self._only(tag=tag), tag=tag, description=self._terms.phrase(tag)
        )

    def _item_slice(self, row: ItemSums) -> ItemSlice:
        return ItemSlice(
            episodes=row.episodes,
            filter=self._only(item_tag=row.tag),
            tag=row.tag,
            description=self._terms.phrase(row.tag),
            cases=row.cases,
            items=round(row.clusters.size),
            correct=round(row.clusters.rate, DECIMALS),
            interval=_rounded(clustered_interval(row.clusters)),
        )

    def _diagnosis(self, row: DiagnosisSums, whole: CaseSums) -> Diagnosis:
        clusters = Clusters(row.episodes, whole.errors, row.squares, whole.error_squares, row.products)
        return Diagnosis(
            episodes=row.episodes,
            filter=self._only(solved=False, **{"outcome" if row.is_outcome else "diagnosis": row.code}),
            code=row.code,
            description=_NO_ANSWER[row.code] if row.is_outcome else self._terms.phrase(row.code),
            share=round(clusters.rate, DECIMALS),
            interval=_rounded(clustered_interval(clusters)),
        )

    def _harm(self, harm: CaseHarm, name: str, cases: int) -> Harm:
        total = harm.total([name])
        return Harm(
            episodes=harm.episodes.get(name, 0),
            filter=self._only(harm=name),
            name=name,
            description=self._terms.phrase(name),
            total=total,
            interval=harm.interval([name]),
            cases=cases,
            per_case=round(total / cases, 4),
        )

    def _habit(self, row: HabitSums) -> HabitCount:
        wording = structs.asdict(HABITS[row.code])
        return HabitCount(episodes=row.episodes, filter=self._only(habit=row.code), code=row.code, **wording)

    def _only(self, **conditions: Any) -> EpisodeFilter:
        return structs.replace(self._wanted, **conditions)


def _are_categories(cells: Sequence[CellSums], whole: CaseSums) -> bool:
    """Tells decisions from amounts and names, which are many and seldom come up in a second case."""
    due = {cell.expected for cell in cells}
    items = sum(cell.count for cell in cells) * whole.cases / whole.episodes
    return len(due | {cell.given for cell in cells}) <= _MOST_CATEGORIES and 2 * len(due) <= items


def _scores(row: CaseSums) -> dict[str, Any]:
    return {
        "episodes": row.episodes,
        "cases": row.cases,
        "score": round(row.scores.rate, DECIMALS),
        "interval": _rounded(clustered_interval(row.scores)),
        "solved": round(row.solved, DECIMALS),
    }


def _rounded(interval: tuple[float, float]) -> tuple[float, float]:
    return round(interval[0], DECIMALS), round(interval[1], DECIMALS)
