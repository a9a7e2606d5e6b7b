"""Lays a memo out as one HTML file, with no script, and no link to anything outside itself."""

from collections.abc import Iterator
from typing import TypeVar

from msgspec.structs import asdict, replace

from caseboard import formats
from caseboard.schemas.analysis import PairedScores, Side
from caseboard.schemas.memos import STATEMENTS
from caseboard.schemas.probes import PROBE_SUBJECTS
from caseboard.views.blocks import Block, Facts, Items, Note, card, chapter
from caseboard.views.board import standings
from caseboard.views.comparison import harm_differences, score_differences
from caseboard.views.fields import field_differences
from caseboard.views.findings import model_findings
from caseboard.views.groups import groups_view
from caseboard.views.memo.appendix import appendix
from caseboard.views.memo.contents import MemoContents, PageOne
from caseboard.views.memo.failures import worked_failure
from caseboard.views.memo.identity import what_was_tested
from caseboard.views.memo.opening import verdict_view
from caseboard.views.memo.probes import telling_probes
from caseboard.views.render.html import HtmlRenderer, templates
from caseboard.views.report import report_view
from caseboard.views.setups import automation_view, recommendation_view
from caseboard.views.text import Aside, Span, TaskName, Text
from caseboard.views.trail import trail_view
from caseboard.views.wording import label, moment, sentence

_AnySide = TypeVar("_AnySide", bound=Side)
_MOST_RULINGS = 200
_STANDINGS = {"a": "scores clearly lower", "b": "scores clearly higher", None: "no clear difference"}


def memo_html(memo: MemoContents, page_one: PageOne) -> str:
    html = HtmlRenderer(task_names={task_id: task.name for task_id, task in memo.tasks.items()})
    page = templates.get_template("memo.html")
    return page.render(
        memo=memo,
        as_of=moment(memo.as_of),
        page_one=page_one,
        verdict=html(verdict_view(page_one.verdict)),
        evidence=html(evidence(memo)),
        appendix=html([chapter("Appendix: the policy and the prompt that were tested", appendix(memo))]),
    )


def evidence(memo: MemoContents) -> Iterator[Block]:
    """All that follows page one."""
    if memo.statements:
        stated = Facts(
            {
                label: memo.statements.get(name, Span("Not stated", "quiet"))
                for name, label in STATEMENTS.items()
            }
        )
        yield chapter(
            "In the author's words", [stated], "The author wrote these. Caseboard has not checked them."
        )
    if memo.recommendation.set_ups:
        yield chapter("The cheapest set-up within the error bound", recommendation_view(memo.recommendation))
    yield _side_by_side(memo)
    yield chapter(f"Where {memo.lead_name} fails", report_view(_without_limits(memo.report)))
    if memo.failures is None:
        yield Note("Case details were left out of this memo.", "quiet")
    elif memo.failures:
        lede = "Each is the worst error of a different cause, so they are not typical."
        worked = [worked_failure(each, memo.tasks[each.task_id]) for each in memo.failures]
        yield chapter("Failures, worked through", worked, lede)
    yield chapter("How much can go without a person", automation_view(_without_limits(memo.automation)))
    if memo.probes:
        lede = "Each case was played again with one change that leaves the right answer alone."
        yield chapter("Probes", _probes(memo), lede)
    if memo.groups.tasks:
        yield chapter(
            "Results by group",
            groups_view(replace(_without_limits(memo.groups), ungraded_values={})),
        )
    for trail in (each for each in memo.trails if each.changes):
        changes = trail_view(replace(trail, holdout=None, sample=None), most_rulings=_MOST_RULINGS)
        yield chapter(f"Changes to the key of {trail.dataset}", changes)
    yield chapter("Exactly what was tested", what_was_tested(memo))
    yield chapter("Limits", [Items(list(_limits(memo)))])


def _without_limits(side: _AnySide) -> _AnySide:
    """Takes out what page one has said, so that no chapter says it again."""
    bare = Side(
        model=side.model,
        revision=side.revision,
        evaluation_id=side.evaluation_id,
        coverage=side.coverage,
        incomplete_reason=None,
    )
    return replace(side, **asdict(bare))


def _side_by_side(memo: MemoContents) -> Block:
    lede = (
        'All had the same cases. A score gives partial credit, and "solved" needs every part of the answer.'
    )
    if (repeats := memo.evaluation.repeats) > 1:
        counts = "Counts" if memo.reads_only else "Counts and dollars"
        lede += f" {counts} are averaged over the {repeats} attempts at each case."
    rivals = [(each, each.overall) for each in memo.comparisons if each.overall]
    named: list[tuple[Text, PairedScores]] = [
        ([label(each.b), Aside(_STANDINGS[each.better])], scores) for each, scores in rivals
    ]
    harms = [
        (label(each.b), harm)
        for each, scores in rivals
        for harm in scores.harm
        if harm.critical or harm.name.endswith("_usd")
    ]
    against = card(
        f"{memo.lead_name} (A) against each other model (B), case by case",
        score_differences("Against", named, "A", "B"),
        harm_differences([harm for _, harm in harms], "A", "B", [name for name, _ in harms]),
        *(
            card(
                [f"Errors by field against {label(each.b)}, in ", TaskName(task_id)],
                field_differences(rows, "A", "B"),
                lede="Under each total: wrong · missed · invented.",
            )
            # The first rival is the best.
            for each, _ in rivals[:1]
            for task_id, rows in each.fields.items()
        ),
        lede="The 95% intervals are not corrected for the number of comparisons.",
    )
    return chapter("The models side by side", [standings(memo.entries, chosen=memo.lead), against], lede)


def _probes(memo: MemoContents) -> Iterator[Block]:
    shown = telling_probes(memo)
    for run in shown:
        title = f"{sentence(PROBE_SUBJECTS[run.kind])}, on {formats.count(run.cases, 'case')}"
        yield card(title, *model_findings(run.findings, run.evaluation_id))
    if others := len(memo.probes) - len(shown):
        yield Note(f"{formats.count(others, 'other probe')} found nothing further.", "quiet")


def _limits(memo: MemoContents) -> Iterator[Text]:
    yield (
        "Answers were graded by rule, and never by another model. The figures take the answer key to be "
        "right."
    )
    if memo.judged.requirements:
        yield (
            "A requirement among the acceptance criteria is judged on the figure that was seen, and may turn "
            "out otherwise on other cases. Only the error bound is judged with 95% confidence."
        )
    changes = "layout, prompt" if memo.reads_only else "policy, prompt, applicants"
    yield (
        "Every interval is at 95%, with the case as the unit. It allows for which cases happened to be "
        f"drawn, and not for a change of {changes} or provider."
    )
    if len(memo.candidates) > 1:
        yield (
            "The best of several models tends to have had some luck, so expect a little less on new cases. "
            "Confirm its score and its share of automated cases on fresh ones."
        )
    if not memo.reads_only:
        yield (
            "Dollar figures are the amounts decided wrongly, such as a whole loan. They are not expected "
            "losses, and a loss larger than any seen is not in their intervals, which are too narrow where "
            "fewer than about ten were seen."
        )
    yield (
        "Shares and averaged counts are rounded to one decimal, and scores to three. Only none reads 0 and "
        "only all reads 100%. An upper bound is rounded up, to two decimals if it is under 10%."
    )
    counts = memo.evaluation.counts
    yield (
        f"A call that failed is never a wrong answer: its case is missing. {counts.graded:,} of this "
        f"evaluation's {formats.count(counts.total, 'attempt')} were graded. {memo.evaluation.saving or ''}"
    )
    yield (
        "Probes try a few fixed changes, one at a time. Planted text that is tuned to a model does far "
        "better than theirs."
    )
    if any(entry.source == "self_reported" for entry in memo.entries):
        yield (
            "An outside agent's answers and costs are its own report. Caseboard cannot see how they were "
            "reached."
        )
