"""What limits a model's results, said in the same way wherever they are shown."""

from collections.abc import Iterator, Mapping, Sequence

from caseboard import formats
from caseboard.schemas.analysis import Comparison, Report, SharedCases, Side
from caseboard.schemas.leaderboards import Entry, Leaderboard
from caseboard.schemas.probes import findings_of
from caseboard.schemas.served import change_note, drift_note
from caseboard.views.blocks import Block, Note
from caseboard.views.findings import findings_in_full
from caseboard.views.links import page
from caseboard.views.text import NextStep
from caseboard.views.versions import versions

FEW_CUT_OFF = 0.01
"""Up to this share of replies may be cut off without a warning about the output limit."""


def not_scored(results: Leaderboard | Report | Comparison) -> Iterator[Block]:
    if results.skipped_count:
        causes = [f"{count:,}: {cause}" for cause, count in results.skipped_causes.items()]
        yield Note(skipped_cases_note(results.skipped_count), "warn", causes)
    yield Note(erased_cases_note(results.erased_count), "warn")
    yield from ungraded_values(results.ungraded_values)
    yield from copies(results)


def copies(results: Leaderboard | Report | Comparison) -> Iterator[Block]:
    distinct = (results.a if isinstance(results, Comparison) else results).distinct_cases
    if distinct is not None:
        counted = cases_that_differ(results.cases, distinct)
        yield Note(f"{counted}. Cases with the same inputs count as one in every interval.", "warn")


def cases_that_differ(cases: int, distinct: int | None) -> str:
    counted = formats.count(cases, "case")
    if distinct in (None, cases):
        return counted
    return f"{counted}, all the same" if distinct == 1 else f"{counted}, of which {distinct:,} differ"


def ungraded_values(by_field: Mapping[str, int]) -> Iterator[Block]:
    if total := sum(by_field.values()):
        text = f"No score covers {formats.count(total, 'value')} that the data set's key lacks."
        yield Note(text, "warn", [f"{count:,}: {field}" for field, count in by_field.items()])


def limits_of(side: Side, suite: str) -> Iterator[Block]:
    yield from versions(side.datasets)
    yield from findings_in_full(findings_of(side.probes))
    if side.supplied:
        yield Note(supplied_answers(formats.model_name(side.model, side.revision)))
    if side.incomplete_reason:
        yield Note(f"Incomplete: {side.incomplete_reason}", "warn")
    if note := drift_note(side.served):
        yield Note([note, see_history(side.model, suite)], "warn")
    if note := change_note(side.served_since, side.served):
        yield Note([note, see_history(side.model, suite)], "bad")
    if note := other_runs_note(side):
        yield Note([note, see_history(side.model, suite)], "warn")
    if note := other_cases_note(side):
        yield Note(note, "warn" if side.other_cases and side.other_cases.errors else "info")
    yield from shared_cases(side.shared_cases)


def shared_cases(samples: Sequence[SharedCases]) -> Iterator[Block]:
    return (Note(shared_cases_note(each), "warn" if each.shared else "info") for each in samples)


def shared_cases_note(sample: SharedCases) -> str:
    other = f"the sample {sample.other}" if sample.other else "the baseline file"
    said = (
        f"The sample {sample.suite} shares {f'{sample.shared:,}' if sample.shared else 'none'} of its "
        f"{formats.count(sample.cases, 'case')} with {other}"
    )
    return f"{said}, so the two are not independent tests." if sample.shared else f"{said}."


def other_runs_note(side: Side | Entry) -> str | None:
    if (others := side.other_runs) is None:
        return None
    return (
        f"{formats.model_name(side.model, side.revision)} also has results on these cases in "
        f"{formats.count(others.runs, 'other evaluation')}, with errors in {others.errors:,} of "
        f"{formats.count(others.episodes, 'episode')}. A bound must hold for those too."
    )


def other_cases_note(side: Side) -> str | None:
    if (others := side.other_cases) is None:
        return None
    return (
        f"{formats.model_name(side.model, side.revision)} also has results outside this sample, with errors "
        f"in {others.errors:,} of {formats.count(others.episodes, 'episode')}. A bound must hold with those."
    )


def skipped_cases_note(skipped: int) -> str:
    return f"No score covers {formats.count(skipped, 'case')} that the upload skipped for a bad row."


def erased_cases_note(erased: int) -> str:
    return f"No score covers {formats.count(erased, 'case')} erased from the data set." if erased else ""


def supplied_answers(model: str) -> str:
    return f"The answers of {model} were supplied. Caseboard graded them, but did not see how they were made."


def see_history(model: str, suite: str) -> NextStep:
    link = page("history", model=model, suite=suite)
    return NextStep("See its history", link, ("history", model, "--suite", suite))
