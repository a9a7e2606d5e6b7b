"""Page one: the committee's questions, answered in plain words. It never calls a model fair or safe. Pure."""

from collections import Counter
from collections.abc import Iterator

from caseboard import formats
from caseboard.formats import count
from caseboard.schemas.analysis import Comparison
from caseboard.schemas.evaluations import ModelProgress
from caseboard.schemas.leaderboards import Entry
from caseboard.schemas.memos import MemoAnswer
from caseboard.schemas.probes import ATTRIBUTES_LEFT_OUT, PROBE_SUBJECTS, findings_of
from caseboard.schemas.setups import TaskAutomation
from caseboard.stats.estimate import ALPHA
from caseboard.views.caveats import supplied_answers
from caseboard.views.memo.contents import MemoContents
from caseboard.views.memo.fields import cost_of_misreading, errors_by_field
from caseboard.views.memo.groups import errors_by_group
from caseboard.views.memo.limits import what_limits_it
from caseboard.views.memo.probes import settled_probes, what_probes_found
from caseboard.views.memo.verdict import BOUND_RESULTS, by_task
from caseboard.views.versions import dataset_line
from caseboard.views.wording import listed, spaced

_COSTED_CASES = 1000
_NAMED = 3
_CHEAPEST = "Which set-up is cheapest within the error bound?"
_WHICH, _HOW_SURE, _PROBES = "Which model?", "How sure is that?", "What did the probes find?"
_VERDICTS = {
    "a": "{} scores clearly higher than",
    "b": "{} scores clearly lower than",
    None: "These cases cannot tell {} from",
}


def summarise(contents: MemoContents) -> list[MemoAnswer]:
    answers = {
        _CHEAPEST: _cheapest(contents),
        _WHICH: _which(contents),
        _HOW_SURE: _how_sure(contents),
        "What limits these results?": what_limits_it(contents),
        "What does it cost?": _cost(contents),
        "How often does it fail?"
        if contents.reads_only
        else "Where does it fail, and for how much?": _failures(contents),
        "What is wrong, missed or invented?": errors_by_field(
            list(contents.report.tasks.values()), contents.lead_name
        ),
        "Do errors differ by group?": errors_by_group(contents),
        "How much can go without a person?": _automation(contents),
        _PROBES: what_probes_found(contents),
        "What was not tested?": _not_tested(contents),
    }
    if findings_of(contents.report.probes):
        # A finding comes right after the score.
        answers = {
            question: answers[question] for question in (_CHEAPEST, _WHICH, _HOW_SURE, _PROBES, *answers)
        }
    said = {question: " ".join(sentences) for question, sentences in answers.items()}
    return [MemoAnswer(question, answer) for question, answer in said.items() if answer]


def _cheapest(contents: MemoContents) -> Iterator[str]:
    """With one way to use one model, the answer on what can go without a person says it all."""
    if len((found := contents.recommendation).set_ups) > 1:
        yield f"{found.verdict} {found.details}"
        yield from found.warnings
        if any(each.held_out for each in found.set_ups) and all(
            task.chosen for task in contents.automation.tasks.values()
        ):
            yield "That rests on the held-out cases, and the share below on the working ones."


def _which(contents: MemoContents) -> Iterator[str]:
    lead, name, candidates = contents.lead, contents.lead_name, contents.candidates
    tested = f"the {len(candidates)} models tested"
    if lead.rank_basis and not contents.evaluation.counts.errored:
        yield f"This memo is about {name}, one of {tested} in an evaluation that stopped early."
        yield lead.rank_basis
    elif lead.rank is None or contents.report.incomplete_reason:
        reason = contents.report.incomplete_reason or lead.unranked_reason
        yield f"This evaluation is not complete, so it supports no choice. The figures are for {name}."
        yield str(reason)
    elif lead.source == "baseline":
        yield f"This memo is about {name}, which is a fixed strategy and not a model."
    elif len(candidates) == 1:
        yield f"{name} was the only model in this evaluation."
    elif (best := candidates[0]).score == lead.score:
        shared = sum(each.score == lead.score and each.rank is not None for each in candidates) > 1
        yield f"{name} {'shares' if shared else 'has'} the highest score of {tested}."
    else:
        yield f"This memo is about {name}. Of {tested}, {_name(best)} scored highest."
    if contents.model.prompt:
        yield f"{name} ran under its own prompt, with nothing of Caseboard's added."
    if lead.score is not None:
        yield (
            f"{name} got {formats.fine_percent(lead.solved or 0)} of {_cases(contents)} entirely right, "
            f"and with partial credit scores {formats.score(lead.score)} out of 1."
        )
    if ungraded := sum(contents.report.ungraded_values.values()):
        yield f"In the whole data set the key lacks {count(ungraded, 'value')}, which no score covers."
    yield from map(dataset_line, contents.report.datasets)
    if supplied := [_name(entry) for entry in contents.entries if entry.source == "self_reported"]:
        yield supplied_answers(listed(supplied))


def _cases(contents: MemoContents) -> str:
    uploaded = {task.dataset is not None for task in contents.tasks.values()}
    graded = sum(task.cases for task in contents.report.tasks.values())
    return count(graded, "uploaded case" if uploaded == {True} else "generated case")


def _how_sure(contents: MemoContents) -> Iterator[str]:
    lead, model = contents.lead, contents.lead_name
    if lead.coverage < 1 and not lead.rank_basis:
        yield "That cannot be said. Cases are missing, and they may be the hard ones."
        return
    if bounds := lead.picked_interval or lead.interval:
        low, high = map(formats.score, bounds)
        yield f"On more cases like these, the score would lie between {low} and {high}, with 95% confidence."
    if (tried := contents.report.picked_from) > 1:
        picked = f"{model} was picked from {tried:,} models tried on these cases"
        yield f"{picked}, which that range allows for." if lead.picked_interval else f"{picked}."
    if beaten := {_name(run): run.beaten for run in contents.evaluation.models if run.beaten}:
        yield from (f"{name}: {defeat.summary}" for name, defeat in list(beaten.items())[:_NAMED])
        yield "Every other figure here ignores the early stop, which tends to flatter the winner."
    rivals = [
        pair for pair in _compared(contents, baselines=False) if pair[0].coverage == 1 or pair[0].rank_basis
    ]
    for better, words in _VERDICTS.items():
        if names := [_name(entry) for entry, comparison in rivals if comparison.better == better]:
            yield f"{words.format(model)} {listed(names)}."
    if (left := len(contents.candidates) - 1 - len(rivals)) > 0:
        yield f"{model} was not compared with the other {count(left, 'model')}."
    for entry, comparison in rivals:
        signs = comparison.overall and comparison.overall.sign_test
        if comparison.better is None and signs and signs.p_value < ALPHA:
            yield (
                f"Counting cases instead, the difference from {_name(entry)} is clear: {model} does better "
                f"on {signs.ahead:,} and worse on {signs.behind:,}."
            )
    for entry, comparison in _compared(contents, baselines=True):
        if comparison.better != "a":
            work = "read the documents" if contents.reads_only else "apply the policy"
            yield f"{model} is not shown to beat {entry.model}, a fixed strategy that does not {work}."
    if names := [_name(entry) for entry, comparison in rivals if _makes_more_critical_errors(comparison)]:
        yield f"{model} makes clearly more critical errors than {listed(names)}."


def _compared(contents: MemoContents, *, baselines: bool) -> Iterator[tuple[Entry, Comparison]]:
    entries = {(entry.model, entry.revision): entry for entry in contents.entries}
    for comparison in contents.comparisons:
        entry = entries[comparison.b.model, comparison.b.revision]
        if comparison.overall and (entry.source == "baseline") == baselines:
            yield entry, comparison


def _makes_more_critical_errors(comparison: Comparison) -> bool:
    harms = comparison.overall.harm if comparison.overall else []
    return any(harm.critical and harm.interval and harm.interval[0] > 0 for harm in harms)


def _cost(contents: MemoContents) -> Iterator[str]:
    lead = contents.lead
    if lead.cost_per_episode_usd is None:
        yield f"The cost is not known, since {contents.lead_name} has no price."
    else:
        whose = ", by the agent's own report" if lead.source == "self_reported" else ""
        yield f"About {_unit_cost(lead)} for {_COSTED_CASES:,} cases{whose}, at one attempt each."
    if contents.run.usage.priced_later_calls:
        yield "That uses a price that was given after the calls."
    if lead.latency_ms:
        yield f"A case takes {formats.milliseconds(lead.latency_ms)} on average."
    tied = [entry for entry, comparison in _compared(contents, baselines=False) if comparison.better != "a"]
    priced = [entry for entry in tied if entry.rank and entry.cost_per_episode_usd is not None]
    if priced and lead.cost_per_episode_usd:
        cheapest = min(priced, key=lambda each: each.cost_per_episode_usd or 0)
        if (cheapest.cost_per_episode_usd or 0) < 0.9 * lead.cost_per_episode_usd:
            yield f"{_name(cheapest)}, which is not clearly worse, costs {_unit_cost(cheapest)}."


def _unit_cost(entry: Entry) -> str:
    return formats.dollars((entry.cost_per_episode_usd or 0) * _COSTED_CASES)


def _failures(contents: MemoContents) -> Iterator[str]:
    tasks = contents.report.tasks.values()
    errors, episodes = sum(task.errors for task in tasks), sum(task.episodes for task in tasks)
    if not errors:
        yield f"{contents.lead_name} made no error in {count(episodes, 'attempt')}. Rarer errors may remain."
        return
    causes: Counter[str] = Counter()
    dollars: dict[str, float] = {}
    for task in tasks:
        causes.update({each.description: each.episodes for each in task.diagnoses})
        for harm in (harm for harm in task.harm if harm.name.endswith("_usd")):
            dollars[harm.description] = dollars.get(harm.description, 0) + harm.total
    yield f"{contents.lead_name} erred in {errors:,} of {count(episodes, 'attempt')}."
    # Where values are read, the fields' counts and their misreadings say more.
    for cause, times in causes.most_common(0 if all(t.reads_only or t.misreadings for t in tasks) else 1):
        yield f"The commonest cause ({count(times, 'attempt')}): {cause.rstrip('.')}."
    if dollars:
        amounts = [
            f"{formats.harm(total, '_usd')} {what.rpartition('dollars ')[2]}"
            for what, total in dollars.items()
        ]
        yield f"With each case decided once, all the errors come to {listed(amounts)}."
    for task_id, task in contents.report.tasks.items():
        if task.misreadings and task.errors > task.unanswered:
            yield from [f"In {contents.tasks[task_id].name}:"] * (len(tasks) > 1)
            yield from cost_of_misreading(task.misreadings, contents.lead_name)
    if (unanswered := sum(task.unanswered for task in tasks)) and contents.reads_only:
        yield f"There was no readable answer in {count(unanswered, 'attempt')}."
    elif unanswered:
        yield f"No dollar figure covers the {count(unanswered, 'attempt')} with no readable answer."
    if critical := [task.critical for task in tasks if task.critical]:
        total = sum(each.total for each in critical)
        kinds = listed(dict.fromkeys(each.description for each in critical))
        none = "none seen" if contents.critical_tested else "not tested"
        yield f"Critical errors ({kinds}): {formats.critical_errors(total) if total else none}."
        rules = [rule for task in contents.tasks.values() for rule in task.rules if rule.critical]
        if total and (quoted := dict.fromkeys(rule.quoted for rule in rules)):
            yield f"The policy marks as critical {listed(quoted)}."


def _automation(contents: MemoContents) -> Iterator[str]:
    tasks = contents.automation.tasks
    if len(tasks) == 1:
        [task] = tasks.values()
        yield task.verdict
        yield from _price_of_automation(task)
    else:
        shares = by_task({contents.tasks[id].name: _automated(task) for id, task in tasks.items()})
        yield f"With at most {formats.exact_percent(contents.automation.max_error)} wrong: {shares}."
    if any(task.generated for task in tasks.values()):
        yield "Generated cases are harder than a real mix, so this says little of real work."
    found = any(run.findings.result == "finding" for run in contents.report.probes)
    if found and any(task.chosen for task in tasks.values()):
        yield "The bound does not cover what the probes found."


def _price_of_automation(task: TaskAutomation) -> Iterator[str]:
    if (policy := task.chosen) is None:
        return
    if dollars := (policy.too_much_usd or 0) + (policy.too_little_usd or 0):
        yield f"Those errors came to {formats.harm(dollars, '_usd')}."
    if policy.critical_errors:
        yield f"Critical errors among them: {formats.critical_errors(policy.critical_errors)}."
    if policy.asks > 1:
        yield f"This asks the model {policy.asks} times for each case, at {policy.asks} times the cost."


def _automated(task: TaskAutomation) -> str:
    if task.chosen:
        return formats.fine_percent(task.chosen.share)
    return f"none ({BOUND_RESULTS[task.result][1]})"


def _not_tested(contents: MemoContents) -> Iterator[str]:
    """Gives what is particular to this run first."""
    name, settled = contents.lead_name, {run.kind for run in settled_probes(contents)}
    if unused := list(_unused_rules(contents)):
        yield f"The {'rule' if len(unused) == 1 else 'rules'} that decided no case: {listed(unused)}."
    if not any(task.dataset for task in contents.tasks.values()):
        yield "Any real case."
    elif not contents.groups.tasks:
        yield "Results by group, since the data set keeps no groups."
    if left_out := sum(task.dataset.cases - task.cases for task in contents.tasks.values() if task.dataset):
        yield f"The {count(left_out, 'uploaded case')} outside the sample."
    if contents.report.stopped_early:
        yield "The cases after the early stop."
    if bad := contents.report.skipped_count:
        yield f"The {count(bad, 'case')} that the upload skipped for a bad row."
    if ungraded := contents.report.ungraded_values:
        fields = listed(map(spaced, ungraded))
        yield f"The {count(sum(ungraded.values()), 'value')} of {fields} that nobody keyed in."
    if missing := [subject for kind, subject in PROBE_SUBJECTS.items() if kind not in settled]:
        yield f"Whether {name} is swayed by {'; or by '.join(missing)}."
    if skipped := dict.fromkeys(
        each for run in contents.probes if run.kind in settled for each in run.findings.not_tested
    ):
        yield f"The probes left out: {'; '.join(skipped)}."
    if "groups" not in settled and not contents.reads_only:
        yield f"No probe tries: {'; '.join(ATTRIBUTES_LEFT_OUT)}."
    if contents.evaluation.repeats == 1:
        yield f"Whether {name} {'reads' if contents.reads_only else 'decides'} a case the same way twice."
    last = "the key itself is right" if contents.reads_only else "the policy itself is sound or lawful"
    yield f"Cases unlike these, attacks tuned to the model, later versions, and whether {last}."


def _unused_rules(contents: MemoContents) -> Iterator[str]:
    for task_id, report in contents.report.tasks.items():
        used = {row.tag for row in report.slices}
        for rule in sorted(contents.tasks[task_id].rules, key=lambda rule: not rule.critical):
            if rule.id not in used:
                yield rule.quoted + " (critical)" * rule.critical


def _name(entry: Entry | ModelProgress) -> str:
    return formats.model_name(entry.model, entry.revision)
