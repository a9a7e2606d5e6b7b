"""The case of one model: the largest share of cases that it can settle within the bound. Pure."""

from collections.abc import Iterator

from caseboard import formats
from caseboard.formats import count, fine_percent
from caseboard.results.analysis.decisions import is_graded_whole
from caseboard.results.setups import wording
from caseboard.results.setups.plans import Asked, of_one
from caseboard.results.setups.testing import BARRED, Ground, Test, figures_of, rate_of, run_series
from caseboard.schemas.setups import AutomationPolicy, Errors, Inconsistency, TaskAutomation
from caseboard.stats.intervals import clustered_interval
from caseboard.views.wording import listed


def judge_automation(
    ground: Ground, asked: Asked, max_error: float, errors: Errors = "any", tries: int = 1
) -> TaskAutomation:
    tests = [test for series in of_one(asked) for test in run_series(ground, series, max_error, tries)]
    # Cases that lack a repeat bar the model, even where its first answers alone are complete.
    first = tests[0]
    if first.result in BARRED:
        for test in tests:
            test.result = first.result
    policies = {test: _describe(test) for test in tests}
    passed = [test for test in tests if test.result == "shown"]
    hopeful = [test for test in tests if test.result == "too_few_cases" and not test.waits_for]
    nearest = min(hopeful, key=lambda test: test.cases_needed or 0, default=first)
    best = max(passed, key=lambda test: (test.played.automated, -test.plan.asks), default=nearest)
    return TaskAutomation(
        verdict=_verdict(best, policies[best]),
        result=best.result,
        cases=first.played.cases,
        repeats=asked.repeats,
        chosen=policies[best] if passed else None,
        policies=list(policies.values()) if first.played.cases else [],
        cases_needed=best.cases_needed if best.result == "too_few_cases" else None,
        inconsistency=_inconsistency(first) if asked.repeats > 1 and first.played.cases else None,
        generated=not first.played.facts.part.stored,
        caveats=list(_caveats(first, asked, errors)),
        every_flaw_counts=is_graded_whole(first.played.facts.stakes),
        tries=tries,
        constant=first.played.constant,
    )


def _describe(test: Test) -> AutomationPolicy:
    return AutomationPolicy(
        **figures_of([test.played], test.tries),
        asks=test.plan.asks,
        agreeing=test.plan.agreeing,
        confidence=test.plan.confidence,
        description=_in_words(test),
        passed=test.result == "shown",
    )


def _in_words(test: Test) -> str:
    plan = test.plan
    if plan.asks == 1:
        reads = is_graded_whole(test.played.facts.stakes)
        sure = f" and is at least {formats.exact_percent(plan.confidence)} sure" if plan.confidence else ""
        return f"the model {'gives an answer' if reads else 'decides the case itself'}{sure}"
    if plan.agreeing == plan.asks:
        return f"{'both' if plan.asks == 2 else f'all {plan.asks}'} repeats agree"
    return f"at least {plan.agreeing} of {plan.asks} repeats agree"


def _inconsistency(test: Test) -> Inconsistency:
    changed = test.played.clusters(test.ground.results.changed_outcomes(test.plan.models[0], test.plan.asks))
    return Inconsistency(
        cases=round(changed.hits), share=float(changed.rate), interval=clustered_interval(changed)
    )


def _verdict(test: Test, policy: AutomationPolicy) -> str:
    played, bound, stakes = test.played, formats.exact_percent(test.max_error), test.played.facts.stakes
    where = policy.description + " on an answer other than a referral" * bool(
        stakes.refer and test.plan.asks > 1
    )
    seen = f"In {fine_percent(policy.share)} of cases {where}."
    seen += f" {wording.errors_seen(policy)}" if policy.automated else ""
    if test.contrary:
        return f"{seen} {wording.what_stands_against(test)}"
    match test.result:
        case "shown":
            return (
                f"{fine_percent(policy.share)} of cases can go without a person at an error bound of "
                f"{bound}, with 95% confidence: those where {where}. {wording.errors_seen(policy)}"
            )
        case "incomplete" if played.cases:
            return f"No bound is shown on part of a run: {wording.why_barred(test)} {seen}"
        case "nothing_to_automate":
            failings = ["made a referral"] * (not is_graded_whole(stakes))
            failings += ["disagreed with itself"] * (test.plan.asks > 1)
            failings.append("gave no readable answer" if is_graded_whole(stakes) else "gave no decision")
            return (
                f"No share can go without a person: in each of {count(played.cases, 'case')} the model "
                f"{listed(failings, 'or')}."
            )
        case "no_better_than_constant":
            alike = wording.constant_reply(played)
            return f"No share is shown. {alike}, and the model is not shown to do better. {seen}"
        case "too_many_errors":
            if (policy.error_rate or 0) < test.max_error < (rate := rate_of(played.seen)):
                seen += f" When each case was first asked, {fine_percent(rate)} were."
            return f"The errors seen are too many for a bound of {bound}. {seen}"
        case "too_few_cases":
            cases = "different cases" if played.units < played.cases else "cases"
            return (
                f"There are too few {cases} to show an error bound of {bound}. "
                f"{seen} At these rates it would take about {count(test.cases_needed or 0, 'case')} in all."
            )
    return f"No bound is shown. {wording.why_barred(test)}"


def _caveats(test: Test, asked: Asked, errors: Errors) -> Iterator[str]:
    general, *particular = wording.caveats_of(test.played, errors)
    yield general
    if test.played.most_trials > 1:
        yield wording.EVERY_RUN
    elif asked.repeats == 1:
        yield (
            "Each case was played once. With repeats, a person could also take the cases on which the "
            "model disagrees with itself."
        )
    yield from wording.allowance(test.tries)
    yield from particular
