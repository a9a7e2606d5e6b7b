"""How a data set's key came about, and what a new version changes. Pure."""

from collections.abc import Collection, Iterator, Sequence

from caseboard import formats
from caseboard.formats import count, model_name
from caseboard.schemas.reviews import AppliedRuling, Holdout, KeyChange, KeySample, Trail, UpgradePreview
from caseboard.views.blocks import Block, Column, Note, Table, card, names
from caseboard.views.caveats import erased_cases_note
from caseboard.views.review import place_text, ruled_text
from caseboard.views.wording import day, in_dollars, listed, shortened

_ROWS_SHOWN = 20
_LONGEST_VALUE = 200
_CHANGES_ON_PAGE_ONE = 5
_MODELS_IN_A_LINE = 5


def trail_view(
    trail: Trail, *, most_rulings: int | None = None, amounts: Collection[str] = ()
) -> Iterator[Block]:
    if trail.holdout:
        yield Note(" ".join(holdout_sentences(trail.holdout)))
    if trail.sample:
        yield Note(
            sample_sentence(trail.sample), "info" if trail.sample.ruled >= trail.sample.drawn > 0 else "warn"
        )
    yield Note(erased_cases_note(trail.erased_count), "warn")
    if not trail.changes:
        yield Note("The key is as it was uploaded.", "quiet")
    yield Note(_later_sentence(trail), "warn")
    for change in reversed(trail.changes):
        own = [each for each in trail.rulings if each.version == change.version][:most_rulings]
        left_out = sum(change.changed_by.values()) + change.upheld - len(own) if own else 0
        yield card(
            f"From version {change.from_version} to {change.version}",
            Note(change_sentence(change)),
            scores_table(change),
            _rulings_table(own, amounts),
            Note(f"{count(left_out, 'more ruling')} not shown." if left_out else "", "quiet"),
        )


def key_sentences(trail: Trail, model: str, revision: int) -> Iterator[str]:
    """Says what a memo's first page must, with the scores of the model that it is about."""
    if trail.holdout:
        yield from holdout_sentences(trail.holdout)
    earlier, latest = trail.changes[:-_CHANGES_ON_PAGE_ONE], trail.changes[-_CHANGES_ON_PAGE_ONE:]
    if earlier:
        cases = sum(each.changed_cases for each in earlier)
        versions = count(len(earlier), "earlier version")
        yield f"{versions} of {trail.dataset} changed the key of {count(cases, 'case')}."
    for change in latest:
        yield f"{trail.dataset.rpartition('@')[0]}@{change.version}: {change_sentence(change)}"
        for own in (each for each in change.scores if (each.model, each.revision) == (model, revision)):
            where = " on the working cases" if trail.holdout else ""
            before = f"{model_name(model, revision)} scored {formats.score(own.before)}{where} before"
            yield f"{before}." if own.after is None else f"{before}, and {formats.score(own.after)} after."
    if trail.sample:
        yield sample_sentence(trail.sample)
    if later := _later_sentence(trail):
        yield later


def review_summary(change: KeyChange, sample: KeySample | None) -> str:
    """Says in a line what applied rulings did, for the audit log."""
    scores = [
        f"{model_name(each.model, each.revision)} {formats.score(each.before)} to "
        + ("not rescored" if each.after is None else formats.score(each.after))
        for each in change.scores[:_MODELS_IN_A_LINE]
    ]
    if others := len(change.scores) - len(scores):
        scores.append(count(others, "more model"))
    sentences = [
        change_sentence(change),
        f"Scores before and after: {listed(scores)}." if scores else "",
        sample_sentence(sample) if sample else "",
    ]
    return " ".join(filter(None, sentences))


def _later_sentence(trail: Trail) -> str:
    if not (cases := sum(each.changed_cases for each in trail.later_changes)):
        return ""
    return f"Versions after {trail.dataset} have changed the right answers of {count(cases, 'case')}."


def change_sentence(change: KeyChange) -> str:
    when, cases = day(change.created_at), count(change.changed_cases, "case")
    if change.cause == "rulings":
        who = (
            listed(f"{number:,} by {name}" for name, number in change.changed_by.items())
            if change.changed_by
            else ""
        )
        values = count(sum(change.changed_by.values()), "value")
        changed = f"changed {values} of the key, in {cases}: {who}" if who else "changed nothing in the key"
        return f"On {when}, a review {changed}. It upheld {count(change.upheld, 'value')}."
    moved = f"from {change.from_task_id} to {change.task_id}"
    if change.cause == "rulebook":
        said = f"On {when}, {change.by} moved the cases {moved}, which changed the right answers of {cases}."
    else:
        effects = [
            *[f"changes the key of {cases}, with no reason given"] * bool(change.changed_cases),
            *[f"leaves out or alters {count(change.removed_cases, 'case')}"] * bool(change.removed_cases),
            *[f"follows the erasure of {count(change.erased_cases, 'case')}"] * bool(change.erased_cases),
            *[f"moves the cases {moved}"] * (change.task_id != change.from_task_id),
        ]
        said = f"On {when}, after models had been graded, {change.by} uploaded a file that {listed(effects)}."
    return f"{said} That undid the corrections of {count(change.lapsed, 'case')}." if change.lapsed else said


def sample_sentence(sample: KeySample) -> str:
    if sample.interval is None:
        return (
            "No random sample of the key was checked, so its other errors are unknown. Ruling only where "
            "models disagree with a key tends to raise their scores."
        )
    low, high = formats.fine_percent(sample.interval[0]), formats.percent_at_most(sample.interval[1])
    said = (
        f"In a random sample of undisputed values, the key was wrong in {sample.wrong:,} of {sample.ruled:,} "
        f"(95% interval {low} to {high})."
    )
    if sample.ruled < sample.drawn:
        said += f" {sample.drawn:,} were drawn and the rest have no ruling, so that may be unfair."
    return said


def holdout_sentences(holdout: Holdout) -> Iterator[str]:
    yield (
        f"The {count(holdout.cases, 'case')} of {holdout.suite} were held out at upload, and have been "
        f"used in {count(holdout.evaluations, 'evaluation')}."
    )
    if holdout.unsealed_at:
        when = day(holdout.unsealed_at)
        yield f"They were unsealed on {when} by {holdout.unsealed_by}, so they may have been seen since."
    else:
        yield "They are sealed, so Caseboard has given only their totals."
    if holdout.seen_cases:
        yield f"{holdout.seen_cases:,} of them are not unseen: a model has answered them in an open data set."


def scores_table(change: KeyChange) -> Table:
    rows = change.scores
    return Table(
        [
            names("Model", [model_name(each.model, each.revision) for each in rows]),
            Column("Cases", [each.cases for each in rows]),
            Column("Score before", [formats.score(each.before) for each in rows]),
            Column(
                "Score after",
                ["not rescored" if each.after is None else formats.score(each.after) for each in rows],
            ),
            Column("Not solved before", [each.errors_before for each in rows]),
            Column(
                "Not solved after", ["" if each.errors_after is None else each.errors_after for each in rows]
            ),
        ],
        "dense",
        footnote="Over all of a model's results on the version before, and the same replies after, as "
        "graded then. Held-out cases are left out.",
    )


def upgrade_view(
    answers: UpgradePreview, *, most_rows: int | None = None, amounts: Collection[str] = ()
) -> Iterator[Block]:
    by_field = [f"{number:,}: {field}" for field, number in answers.changed_by_field.items()]
    yield Note(
        f"From {answers.from_task_id} to {answers.task_id}, the right answers of "
        f"{answers.changed_cases:,} of {count(answers.cases, 'case')} change.",
        details=by_field,
    )
    if answers.lapsed:
        yield Note(
            f"The corrections of {count(answers.lapsed, 'case')} lapse, since their rules have changed.",
            "warn",
        )
    rows = answers.changed[:most_rows]
    yield Table(
        [
            names("Case", [each.case_id for each in rows]),
            Column("Answer", [place_text(each.field, each.row) for each in rows], "words"),
            Column("Before", [_text(each.before, amounts, each.field) for each in rows], "words"),
            Column("After", [_text(each.after, amounts, each.field) for each in rows], "words"),
        ],
        "dense",
        footnote="The first are shown." if len(rows) < sum(answers.changed_by_field.values()) else "",
        shown=_ROWS_SHOWN,
    )
    if answers.to_rescore:
        yield Note(
            f"Rescored at no cost, since the prompt is the same: {listed(answers.to_rescore)}.", "good"
        )
    if answers.to_ask_again:
        yield Note(
            f"To be evaluated again, since the prompt differs: {listed(answers.to_ask_again)}.", "warn"
        )


def _text(value: object, amounts: Collection[str], field: str) -> str:
    return shortened(ruled_text(in_dollars(value, amounts, field)), _LONGEST_VALUE)


def _rulings_table(rows: Sequence[AppliedRuling], amounts: Collection[str]) -> Table:
    ruled = [_text(each.value, amounts, each.field) if each.changes_key else "upheld" for each in rows]
    return Table(
        [
            names("Case", [each.case_id for each in rows]),
            Column("Value", [place_text(each.field, each.row) for each in rows], "words"),
            Column("Was", [_text(each.before, amounts, each.field) for each in rows], "words"),
            Column("Ruled", ruled, "words"),
            Column("By", [each.by for each in rows], "words"),
            Column("Why", [each.reason for each in rows], "words"),
        ],
        "dense",
    )
