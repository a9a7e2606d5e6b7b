"""Set-ups, and what was seen of them, in words."""

from collections.abc import Iterator, Sequence

from caseboard import formats
from caseboard.formats import count, exact_percent, fine_percent
from caseboard.results.analysis.decisions import decides, is_graded_whole
from caseboard.results.setups.testing import Played, Test, figures_of
from caseboard.schemas.served import change_note, drift_note
from caseboard.schemas.setups import Arrangement, Automated, Errors
from caseboard.tasks.contract import Stakes
from caseboard.views.caveats import erased_cases_note
from caseboard.views.wording import listed

GENERATED = (
    "These cases are generated, and hard ones are commoner in them than in real work. The share "
    "and the bound hold only for cases drawn like these: measure both on a sample of your own."
)
NARROWED = "As asked, only a wrong decision, a wrong payment or a critical error counts as an error."
EVERY_RUN = (
    "Every run of a revision on these cases counts, so the figures are averages. The bound must "
    "hold for them all, and for the first alone. If a model has changed, add it under a new name."
)


def name_of(plan: Arrangement) -> str:
    first, second = plan.models[0], plan.models[-1]
    if plan.kind == "agreement":
        return f"{first} and {second} must agree"
    if plan.confidence is not None:
        first = f"{first} if {exact_percent(plan.confidence)} sure"
    elif plan.asks > 1:
        first = f"{first} if {plan.agreeing} of {plan.asks} answers agree"
    if plan.kind == "cascade":
        return f"{first}, else {second}" if first != plan.models[0] else f"{first}, backed by {second}"
    return f"{first} alone" if plan.kind == "single" else first


def rule_of(plan: Arrangement, stakes: Sequence[Stakes], errors: Errors) -> list[str]:
    """Gives the steps that an engineer would program."""
    referrals = dict.fromkeys(f"“{each.refer}”" for each in stakes if each.refer)
    usable = f"can be read and is not {listed(referrals, 'or')}" if referrals else "can be read"
    if errors == "any" or all(map(is_graded_whole, stakes)):
        same = "give the same value for every answer, to within the task's tolerance"
    else:
        compared = ["decision"] * any(map(decides, stakes)) + ["payment"] * any(each.pays for each in stakes)
        same = f"give the same {listed(compared)}"
    first, second = plan.models[0], plan.models[-1]
    if plan.kind == "agreement":
        steps = [
            f"Ask {first} and {second}, each once.",
            f"If both {same}, use {first}'s answer if it {usable}.",
        ]
    elif plan.asks > 1:
        agreeing = "all" if plan.agreeing == plan.asks else f"at least {plan.agreeing}"
        steps = [
            f"Ask {first} {plan.asks} times, in separate calls.",
            f"If {agreeing} of the replies {same}, use the first such answer if it {usable}.",
        ]
    else:
        sure = "" if plan.confidence is None else f", and its confidence is at least {plan.confidence:g}"
        steps = [f"Ask {first}.", f"Use its answer if it {usable}{sure}."]
    if plan.kind == "cascade":
        steps.append(f"Otherwise ask {second}, and use its answer if it {usable}.")
    return [*steps, "Send every other case to a person."]


def errors_seen(figures: Automated) -> str:
    """Names the decision that fares worst, since a low rate overall can hide it."""
    seen = (
        f"{formats.tally(figures.errors)} of those {formats.tally(figures.automated)} "
        f"{'was' if figures.errors == 1 else 'were'} wrong "
        f"(upper bound {formats.percent_at_most(figures.error_bound)})"
    )
    erring = [each for each in figures.by_decision if each.errors]
    if not erring or len(figures.by_decision) < 2:
        return f"{seen}."
    worst = max(erring, key=lambda each: each.errors / each.automated)
    errors, cases = formats.tally(worst.errors), formats.tally(worst.automated)
    return f"{seen}: {errors} of the {cases} where “{worst.decision}” was right."


def why_barred(test: Test) -> str:
    """Says what rules out any bound, however few the errors."""
    sides = [test.ground.sides[model] for model in test.plan.models]
    cases, answered = test.played.facts.part.count, test.played.cases
    for side in sides:
        if note := change_note(side.served_since, side.served):
            return f"No bound is shown. {note} Evaluate again, without reuse."
    for side in sides:
        if note := drift_note(side.served):
            lacks = f"The last of them has answered only {answered:,} of {count(cases, 'case')}."
            return f"No bound is shown. {note} {lacks} Evaluate again, without reuse."
    return (
        f"No bound is shown on part of a run: {cases - answered:,} of {count(cases, 'case')} "
        f"{'has' if cases - answered == 1 else 'have'} no result, and may be the hard ones."
    )


def what_contradicts(test: Test) -> str:
    if test.contrary is None:
        return ""
    which, other = test.contrary
    figures, cases = Automated(**figures_of([other], test.tries)), count(other.cases, "case")
    where = f"all the {cases} that were answered" if which == "wider" else f"the {cases} across the holdout"
    settled = f"{formats.tally(figures.automated)} would need no person"
    return (
        f"The bound must also hold with {where}, and is not shown to. There {settled}. {errors_seen(figures)}"
    )


def constant_reply(played: Played) -> str:
    assert played.constant
    decision, score = played.constant.decision, played.constant.score
    if decision:
        return f"Always giving “{decision}” would be right in {fine_percent(score)} of cases"
    return f"Giving one reply to every case would score {formats.score(score)}"


def caveats_of(played: Played, errors: Errors) -> Iterator[str]:
    """Gives what limits any bound on these cases."""
    facts = played.facts
    drawn = "The bound holds only for cases drawn like these, and takes the answer key to be right."
    yield drawn if facts.part.stored else GENERATED
    if errors == "decisions" and not is_graded_whole(facts.stakes):
        yield NARROWED
    if facts.skipped_cases:
        skipped = count(facts.skipped_cases, "case")
        yield f"The upload skipped {skipped} for a bad row. Such cases count as left to a person."
    if facts.erased_cases:
        yield erased_cases_note(facts.erased_cases)
    if facts.ungraded_values:
        ungraded = count(facts.ungraded_values, "value")
        yield f"The data set's key lacks {ungraded}. The bound does not cover errors in those."
    if played.units < played.cases:
        yield f"Copies and near copies count as one, so {played.cases:,} cases count as {played.units:,}."
