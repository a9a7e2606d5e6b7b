"""Names the cheapest set-up that is shown to keep to an error bound. Pure."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict, replace

from caseboard import formats
from caseboard.formats import count, dollars, exact_percent, fine_percent
from caseboard.results.analysis.decisions import is_graded_whole
from caseboard.results.setups import wording
from caseboard.results.setups.plans import Asked, Series, of_one, of_two, plan_of
from caseboard.results.setups.testing import (
    BARRED,
    GRAVEST_FIRST,
    Ground,
    Played,
    Test,
    figures_of,
    run_series,
)
from caseboard.schemas.probes import findings_of
from caseboard.schemas.setups import (
    COSTED_CASES,
    DEFAULT_MAX_ERROR,
    DEFAULT_PERSON_COST_USD,
    Arrangement,
    Choice,
    Errors,
    SetUp,
)
from caseboard.views.caveats import FEW_CUT_OFF, supplied_answers
from caseboard.views.wording import listed

MOST_PROMISING = 3
_FAR_OFF = 20
"""A cheaper set-up that needs so many times the cases in hand is listed, but is not advised."""
_HOPEFUL = ("shown", "too_few_cases")


class Question(Struct, frozen=True):
    max_error: float = DEFAULT_MAX_ERROR
    person_cost_usd: float = DEFAULT_PERSON_COST_USD
    errors: Errors = "any"


class HeldOut(Struct, frozen=True):
    ground: Ground
    models_tried: int
    evaluations: int


def choose(
    grounds: Sequence[Ground],
    asked: Sequence[Asked],
    question: Question,
    tries: int = 1,
    held_out: HeldOut | None = None,
) -> Choice:
    """A set-up must pass on every ground, of which there is one for each task."""
    left_out, prices, caveats = {}, {}, dict[str, None]()
    for each in asked:
        tests = [Test(ground, of_one(each)[0][0], question.max_error, 1) for ground in grounds]
        if barred := next((test for test in tests if test.result in BARRED), None):
            left_out[each.model] = barred
            continue
        prices[each.model] = fmean(test.played.cost_usd / test.plan.asks for test in tests)
        caveats |= dict.fromkeys(said for test in tests for said in _caveats(test.played, question.errors))
    reasons = {model: wording.why_barred(test) for model, test in left_out.items()}
    if not (usable := [each for each in asked if each.model in prices]):
        return _without_models(left_out, reasons)
    usable.sort(key=lambda each: (np.nan_to_num(prices[each.model], nan=math.inf), each.model))
    plans = [*(series for each in usable for series in of_one(each)), *of_two(usable)]
    set_ups = [each for series in plans for each in _weigh(grounds, series, question, tries)]
    if confirmed := held_out and _confirm(set_ups, held_out, question):
        set_ups, tries = confirmed
    set_ups = sorted((_with_cost_of_more(each, prices) for each in set_ups), key=_cheapest_first)
    chosen = next((each for each in set_ups if each.result == "shown"), None)
    promising = _promising(set_ups, chosen)
    best = chosen or next(iter(promising), None) or min(set_ups, key=_nearest_first)
    verdict, *details = _verdict(
        best, promising, question, has_skipped=any(each.results.facts.skipped_cases for each in grounds)
    )
    return Choice(
        result=best.result,
        verdict=verdict,
        details=" ".join(details),
        chosen=chosen,
        promising=promising,
        set_ups=set_ups,
        tries=tries,
        every_flaw_counts=all(is_graded_whole(each.results.facts.stakes) for each in grounds),
        left_out=reasons,
        warnings=[
            *[wording.GENERATED] * (wording.GENERATED in caveats),
            *[wording.NARROWED] * (wording.NARROWED in caveats),
            *_warnings(set_ups, chosen, grounds, held_out),
        ],
        cut_off=list(_often_cut_off(list(prices), grounds)),
        caveats=[
            *(each for each in caveats if each not in (wording.GENERATED, wording.NARROWED)),
            *_allowance(set_ups, tries),
            *["A set-up must pass on each task. Its upper bound is that of its worst."] * (len(grounds) > 1),
            "Nothing here measures the errors of the people who take the other cases.",
        ],
    )


def _without_models(left_out: Mapping[str, Test], reasons: dict[str, str]) -> Choice:
    if not left_out:
        verdict = "No model has results on these cases, and baselines are not weighed. Evaluate one first."
        return Choice(result="no_results", verdict=verdict)
    verdict = "No set-up can be tested, since no model has a result on every case as it is served now."
    result = min((test.result for test in left_out.values()), key=GRAVEST_FIRST.index)
    return Choice(result=result, verdict=verdict, left_out=reasons)


def _weigh(
    grounds: Sequence[Ground], series: Series, question: Question, tries: int, *, held_out: bool = False
) -> Iterator[SetUp]:
    by_task = [run_series(ground, series, question.max_error, tries) for ground in grounds]
    for plan, *tests in zip(series, *by_task, strict=True):
        played = [test.played for test in tests]
        worst = min(tests, key=lambda test: (GRAVEST_FIRST.index(test.result), -test.bound))
        if not all(each.cases for each in played):
            continue
        figures, calls = figures_of(played, tries), COSTED_CASES * fmean(each.cost_usd for each in played)
        people = COSTED_CASES * (1 - figures["share"]) * question.person_cost_usd
        more = sum(test.cases_needed - test.played.cases for test in tests if test.cases_needed)
        yield SetUp(
            **asdict(plan),
            **figures,
            name=wording.name_of(plan),
            rule=wording.rule_of(plan, [each.facts.stakes for each in played], question.errors),
            result=worst.result,
            note=wording.what_stands_against(worst),
            held_out=held_out,
            cases=sum(each.cases for each in played),
            calls_usd=None if math.isnan(calls) else round(calls, 4),
            people_usd=round(people, 4),
            cost_usd=None if math.isnan(calls) else round(calls + people, 4),
            more_cases=max(1, more) if worst.result == "too_few_cases" else None,
        )


def _confirm(
    weighed: Sequence[SetUp], held_out: HeldOut, question: Question
) -> tuple[list[SetUp], int] | None:
    """Tests on the held-out cases those set-ups that the working cases single out, and lets no other pass.

    The working cases do the picking, so the bound need allow only for the few that they pick.
    """
    ground, finalists = held_out.ground, dict[str, Arrangement]()
    safest = math.inf
    for each in sorted(weighed, key=_cheapest_first):
        plan = plan_of(each)
        is_hopeful = each.result in _HOPEFUL and each.error_bound < safest
        if is_hopeful and Test(ground, plan, question.max_error, 1).result not in BARRED:
            finalists[each.name], safest = plan, each.error_bound
    if not finalists:
        return None
    others = held_out.models_tried - len({model for plan in finalists.values() for model in plan.models})
    tries = max(len(finalists) + others, held_out.evaluations)
    confirmed: list[SetUp] = []
    for each in weighed:
        if final := finalists.get(each.name):
            confirmed += _weigh([ground], [final], question, tries, held_out=True)
        else:
            is_hopeful = each.result in _HOPEFUL
            confirmed.append(replace(each, result="not_confirmed", more_cases=None) if is_hopeful else each)
    return confirmed, tries


def _cheapest_first(set_up: SetUp) -> tuple[float, ...]:
    """One with no price comes last, since it is not known to be cheap. Ties go to the more exact."""
    cost = set_up.people_usd if set_up.cost_usd is None else set_up.cost_usd
    return (
        set_up.cost_usd is None,
        cost,
        set_up.errors,
        set_up.other_flaws,
        len(set_up.models),
        set_up.asks,
        set_up.confidence or 0,
    )


def _nearest_first(set_up: SetUp) -> tuple[bool, bool, float]:
    return set_up.result in (*BARRED, "not_confirmed"), not set_up.held_out, set_up.error_bound


def _with_cost_of_more(set_up: SetUp, prices: Mapping[str, float]) -> SetUp:
    """An evaluation asks each of its models about every case, and all as often."""
    usd = (set_up.more_cases or math.nan) * set_up.asks * sum(prices[model] for model in set_up.models)
    return set_up if math.isnan(usd) else replace(set_up, more_cases_usd=round(usd, 4))


def _promising(cheapest_first: Sequence[SetUp], chosen: SetUp | None) -> list[SetUp]:
    """Lists the cheaper ones that more cases might prove, less any that a cheaper one would beat to it."""
    found: list[SetUp] = []
    for each in cheapest_first:
        if chosen and _cheapest_first(each)[:2] >= _cheapest_first(chosen)[:2]:
            break
        if each.more_cases and each.more_cases < (found[0].more_cases or 0 if found else math.inf):
            found.insert(0, each)
    return found if len(found) <= MOST_PROMISING else [*found[: MOST_PROMISING - 1], found[-1]]


def cost_in_words(set_up: SetUp) -> str:
    if set_up.cost_usd is None:
        return f"{dollars(set_up.people_usd)} for {COSTED_CASES:,} cases in people, and calls of unknown cost"
    return f"{dollars(set_up.cost_usd)} for {COSTED_CASES:,} cases"


def _verdict(
    best: SetUp, promising: Sequence[SetUp], question: Question, *, has_skipped: bool
) -> Iterator[str]:
    bound = f"an error bound of {exact_percent(question.max_error)}"
    cases = count(best.cases, "held-out case" if best.held_out else "case")
    cases += ", and counting those that the upload skipped" * has_skipped
    seen = f"In a test on {cases}, {fine_percent(best.share)} needed no person."
    seen += f" {wording.errors_seen(best)}" if best.automated else ""
    if best.result == "shown":
        yield f"The cheapest set-up that is shown to keep to {bound}, with 95% confidence: {best.name}."
        person = f"a person at {dollars(question.person_cost_usd)} a case"
        yield f"It costs {cost_in_words(best)}, with {person}. {seen}"
        if best.critical_errors:
            yield f"Critical errors among them: {formats.critical_errors(best.critical_errors)}."
        if (people := COSTED_CASES * question.person_cost_usd) < (best.cost_usd or 0):
            yield f"People alone would cost less: {dollars(people)}."
    else:
        yield f"No set-up is shown to keep to {bound}."
        yield f"The nearest is {best.name}. {seen}"
        yield from filter(None, [best.note])
    for each in promising[:1]:
        if each != best and (each.more_cases or 0) > _FAR_OFF * each.cases:
            break
        more = count(each.more_cases or 0, "more held-out case" if each.held_out else "more case")
        calls = "" if each.more_cases_usd is None else f", for about {dollars(each.more_cases_usd)} in calls"
        which = "it" if each == best else f"a cheaper one, at {cost_in_words(each)}"
        yield f"At these rates about {more} would prove {which}{calls}."
    if best.result == "too_many_errors" and not best.note:
        yield "At these rates more cases would not help."


def _caveats(played: Played, errors: Errors) -> Iterator[str]:
    yield from wording.caveats_of(played, errors)
    if played.most_trials > 1:
        yield wording.EVERY_RUN


def _allowance(set_ups: Sequence[SetUp], tries: int) -> Iterator[str]:
    if finalists := sum(each.held_out for each in set_ups):
        yield (
            f"The working cases picked {count(finalists, 'set-up')}, and only the held-out cases can prove "
            f"one. The bound allows for {'one try' if tries == 1 else f'{tries:,} tries'} on those."
        )
    else:
        yield from wording.allowance(tries)


def _warnings(
    set_ups: Sequence[SetUp], chosen: SetUp | None, grounds: Sequence[Ground], held_out: HeldOut | None
) -> Iterator[str]:
    for model in chosen.models if chosen else ():
        side = grounds[0].sides.get(model)
        if side and findings_of(side.probes):
            yield f"The bound does not cover what probes found in {model}."
        if side and side.supplied:
            yield supplied_answers(model)
    if chosen and chosen.other_flaws:
        yield (
            f"{formats.tally(chosen.other_flaws)} of the automated cases had a lesser flaw that counts as no "
            "error, such as a misread value that changed nothing else."
        )
    if chosen and held_out and not chosen.held_out:
        yield "This is not confirmed on the held-out cases. A prompt that was tuned on these will do worse."
    cheaper = set_ups[: set_ups.index(chosen)] if chosen else set_ups
    hopeful = {model for each in cheaper if each.result == "not_confirmed" for model in each.models}
    sides = held_out.ground.sides if held_out else {}
    if untried := [model for model, side in sides.items() if model in hopeful and side.coverage < 1]:
        which = "A cheaper set-up" if chosen else "Another set-up"
        yield f"{which} might pass. Evaluate {listed(untried)} on all the held-out cases to see."
    if unpriced := [each.models[0] for each in set_ups if each.kind == "single" and each.calls_usd is None]:
        yield (
            f"No price is known for {listed(unpriced)}. A set-up with such a model is chosen only if no "
            "other passes, though it may be cheaper. Give it a price, or each supplied answer a cost."
        )


def _often_cut_off(models: Sequence[str], grounds: Sequence[Ground]) -> Iterator[str]:
    for model in models:
        own = [ground.results.replies[model] for ground in grounds]
        cut_off, replies = sum(each.cut_off for each in own), sum(len(each.mark) for each in own)
        if cut_off > FEW_CUT_OFF * replies:
            yield (
                f"The output limit of {model} cut off {cut_off:,} of its {replies:,} replies, which settle "
                "no case. With a higher limit, a set-up with it may be cheaper than it looks here."
            )
