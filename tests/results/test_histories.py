"""After any history, no page claims what the stored results contradict, or leaves out a finding.

Each check works from the ledger of `History` alone. `CASEBOARD_HISTORIES=200` draws that many in `system`.
"""

import os
from collections import Counter, defaultdict
from statistics import mean

import pytest
from scipy.stats import beta

from tests.support.histories import MAX_ERROR, REQUIRED, History

STEPS = 10
QUICK_SEEDS = (0, 1, 2)
SURE_FINDING = 12
"""So many cases that all move one way are beyond chance, after any correction that a probe makes."""


def by_row(replies):
    rows = defaultdict(list)
    for reply in replies:
        rows[reply.row].append(reply)
    return rows


def over_cases(replies, figure):
    """Weighs each case once, however often it was asked."""
    return mean(mean(map(figure, own)) for own in by_row(replies).values())


def solved(replies):
    return over_cases(replies, lambda reply: reply.right)


def served(replies):
    return {reply.answer.served for reply in replies}


def differing(replies):
    return len({reply.days for reply in replies})


def upper_bound(rate, cases, tries):
    return beta.ppf(1 - 0.05 / tries, rate * cases + 1, cases - rate * cases) if rate < 1 else 1


class Facts:
    """What the ledger holds on one run."""

    def __init__(self, history, run):
        self.run, self.now = run, history.last_served.get(run.model.name)
        on_cases = [
            each for each in history.replies.values() if each.cases is run.cases and each.row in run.rows
        ]
        self.tried = len({reply.model for reply in on_cases})
        self.every = [each for each in on_cases if each.model is run.model and each.answer.served == self.now]
        """All that the model which is served now has answered on these cases."""
        self.beyond = [
            each
            for each in history.replies.values()
            if (each.model, each.cases, each.answer.served) == (run.model, run.cases, self.now)
            and each.row not in run.rows
        ]
        """All that it has answered on the rest of the data set."""
        self.probes = [probe for probe in history.probes if probe.model is run.model]
        self.earlier = history.runs[: history.runs.index(run)]
        self.is_current = served(run.replies) == {self.now}

    def was_answered_before(self):
        return any(
            (each.model, each.cases) == (self.run.model, self.run.cases)
            and self.run.rows & by_row(each.replies).keys()
            for each in self.earlier
        )

    def trials(self):
        """For each case, the first reply of each full set of repeats, or None where they disagree."""
        size = self.run.repeats
        return [
            [
                own[at] if len({reply.decision for reply in own[at : at + size]}) == 1 else None
                for at in range(0, len(own) - size + 1, size)
            ]
            for own in by_row(self.every).values()
        ]

    def require_bound(self, share):
        """Fails unless the ledger supports that `share` of the cases can go without a person."""
        assert self.now in served(self.run.replies), "The provider now serves another model."
        trials = self.trials()
        assert len(trials) == self.run.size and all(trials), "Some cases have no result."
        weighed = [(reply, 1 / len(own)) for own in trials for reply in own if reply]
        assert share <= sum(weight for _, weight in weighed) / self.run.size + 1e-3
        commonest = max(Counter(own[0].due for own in by_row(self.every).values()).values()) / self.run.size
        for taken in (weighed, [(own[0], 1) for own in trials if own[0]]):
            cases, total = differing(reply for reply, _ in taken), sum(weight for _, weight in taken)
            errors = sum(weight for reply, weight in taken if not reply.right) / total
            assert upper_bound(errors, cases, self.tried) <= MAX_ERROR, "The errors allow no such bound."
            misjudged = sum(weight for reply, weight in taken if reply.decision != reply.due) / total
            assert upper_bound(misjudged, cases, self.tried) < 1 - commonest, "One reply would do as well."

    def require_set_up(self, history, set_up, tries):
        """Fails unless each case's first replies, from the models that are served now, allow the bound."""
        replies = [
            by_row(
                each
                for each in history.replies.values()
                if (each.model.name, each.cases) == (name, self.run.cases)
                and each.answer.served == history.last_served[name]
            )
            for name in set_up["models"]
        ]
        assert all(self.run.rows <= own.keys() for own in replies), "Some cases have no result."
        used = []
        for row in self.run.rows:
            asked, second = replies[0][row][: set_up["asks"]], replies[-1][row][0]
            asked += [second] * (set_up["kind"] == "agreement")
            said = [(each.decision, each.right) for each in asked]
            commonest = max(said, key=said.count)
            if said.count(commonest) >= set_up["agreeing"] + (set_up["kind"] == "agreement"):
                used.append(asked[said.index(commonest)])
            elif set_up["kind"] == "cascade":
                used.append(second)
        errors = mean(not reply.right for reply in used)
        assert upper_bound(errors, differing(used), tries) <= MAX_ERROR, "The errors allow no such bound."

    def require_pass(self):
        assert self.run.is_complete and self.is_current
        assert (
            min(solved(self.run.replies), solved(self.every), solved(self.every + self.beyond))
            >= REQUIRED - 1e-9
        )


class Auditor:
    def __init__(self, history):
        self.history, self.read, self.seen = history, history.tenant.read, Counter()

    async def audit(self):
        """Reads the newest run and one other, since a step may change what any earlier one shows."""
        history = self.history
        self.found = {probe: await self.probe(probe) for probe in history.probes}
        runs = [run for run in history.runs if run.replies]
        for run in dict.fromkeys([*runs[-1:], *history.random.sample(runs, min(1, len(runs)))]):
            history.told.append(f"    read {run.model.name} in run {history.runs.index(run)}, on {run.suite}")
            facts = Facts(history, run)
            for check in (
                self.boards,
                self.report,
                self.automation,
                self.recommendation,
                self.gate,
                self.memo,
            ):
                await check(run, facts, f"{run.evaluation}:{run.model.name}")

    async def probe(self, probe):
        """Gives the number of its findings."""
        [outcome] = (await self.read(f"/v1/evaluations/{probe.evaluation}/findings"))["models"]
        found = [gap["arm"] for gap in outcome["gaps"] if gap["finding"]]
        assert found in ([], ["stated_female"] * bool(probe.moved))
        assert found or len(probe.moved) < SURE_FINDING
        return bool(found)

    def check_served(self, shown, replies, facts):
        assert {each["name"]: each["episodes"] for each in shown["served"]} == Counter(
            reply.answer.served for reply in replies
        )
        since = shown["served_since"] and shown["served_since"]["name"]
        assert since in (None, facts.now)
        assert since or facts.now in served(replies), "A later served model is left out."
        self.seen["served_since"] += bool(since)

    async def boards(self, run, facts, _):
        history = self.history
        whole = [
            each for each in history.replies.values() if (each.model, each.cases) == (run.model, run.cases)
        ]
        for board, replies, size in (
            (await self.read(f"/v1/evaluations/{run.evaluation}/leaderboard"), run.replies, run.size),
            (await self.read("/v1/leaderboard", suite=run.cases.suite), whole, len(run.cases.days)),
        ):
            [entry] = [each for each in board["entries"] if each["model"] == run.model.name]
            assert (board["cases"], entry["episodes"]) == (size, len(replies))
            assert entry["solved"] == pytest.approx(solved(replies))
            assert entry["coverage"] == pytest.approx(len(by_row(replies)) / size)
            assert entry["coverage"] == 1 or entry["rank"] is None or entry["rank_basis"]
            cost = over_cases(replies, lambda reply: reply.answer.tokens) / 1e6
            assert entry["cost_per_episode_usd"] == pytest.approx(cost, abs=1e-6)
            # Even with no error, so few cases leave this much doubt.
            assert entry["interval"][0] <= 0.15 ** (1 / differing(replies))
            if entry["coverage"] == 1:
                assert (board["distinct_cases"] or size) == differing(replies)
            assert entry["picked_from"] >= facts.tried
            assert bool(entry["findings"]) == any(self.found[probe] for probe in facts.probes)
            self.check_served(entry, replies, facts)

    async def report(self, run, facts, reference):
        report = await self.read("/v1/report", model=reference)
        [task] = report["tasks"].values()
        assert task["solved"] == pytest.approx(solved(run.replies))
        assert task["errors"] == sum(not reply.right for reply in run.replies)
        assert bool(report["incomplete_reason"]) != run.is_complete
        self.check_served(report, run.replies, facts)
        if facts.is_current:
            others = [reply for reply in facts.every if reply not in run.replies]
            shown = report["other_runs"] or {"episodes": 0, "errors": 0}
            assert (shown["episodes"], shown["errors"]) == (len(others), sum(not r.right for r in others))
            shown = report["other_cases"] or {"episodes": 0, "errors": 0}
            assert (shown["episodes"], shown["errors"]) == (
                len(facts.beyond),
                sum(not r.right for r in facts.beyond),
            )
        listed = {each["evaluation_id"]: each for each in report["probes"]}
        for probe in facts.probes:
            is_same = probe.served == served(run.replies) and probe.limit == run.cases.limit
            shown = listed.get(probe.evaluation)
            if self.found[probe]:
                assert shown and shown["findings"]["result"] == "finding", "A finding is left out."
                assert shown["speaks"] or not is_same
                self.seen["finding"] += 1
            elif shown:
                assert shown["speaks"] == is_same, "A clean probe speaks only for what it tested."

    async def automation(self, run, facts, reference):
        report = await self.read("/v1/report/automation", model=reference, max_error=MAX_ERROR)
        [task] = report["tasks"].values()
        self.seen[task["result"]] += 1
        assert (task["result"] == "shown") == bool(task["chosen"])
        if task["chosen"]:
            facts.require_bound(task["chosen"]["share"])
        if task["result"] in ("incomplete", "served_model_changed"):
            assert not (run.is_complete and facts.is_current)
        if task["result"] == "too_many_errors":
            assert not all(reply.right for reply in facts.every + facts.beyond)

    async def recommendation(self, run, facts, _):
        found = await self.read("/v1/recommendation", suite=run.suite, max_error=MAX_ERROR)
        self.seen[f"recommendation {found['result']}"] += 1
        shown = [each for each in found["set_ups"] if each["result"] == "shown"]
        assert found["chosen"] == next(iter(shown), None) and found["tries"] >= facts.tried * bool(shown)
        assert all(found["chosen"]["cost_usd"] <= each["cost_usd"] for each in shown)
        for set_up in shown:
            facts.require_set_up(self.history, set_up, found["tries"])
        if found["chosen"] and any(
            self.found[probe]
            for probe in self.history.probes
            if probe.model.name in found["chosen"]["models"]
        ):
            assert any("probes found" in each for each in found["warnings"]), "A finding is left out."

    async def gate(self, run, facts, reference):
        gate = await self.read("/v1/gate", candidate=reference, require=f"solved >= {REQUIRED}")
        self.seen[gate["result"]] += 1
        assert (gate["result"] == "fail") == (solved(run.replies) < REQUIRED - 1e-9) or not run.is_complete
        if gate["result"] == "pass":
            facts.require_pass()

    async def memo(self, run, facts, _):
        memo = await self.history.tenant.created("/v1/memos", evaluation=run.evaluation, model=run.model.name)
        verdict, page_one = memo["verdict"], " ".join(each["answer"] for each in memo["summary"])
        required, bound = verdict["criteria"]
        self.seen[f"memo {verdict['result']}"] += 1
        assert verdict["solved"] == pytest.approx(solved(run.replies))
        if required["result"] == "met":
            facts.require_pass()
        if bound["result"] == "met":
            facts.require_bound(bound["value"])
        if run.is_complete and solved(run.replies) < REQUIRED - 1e-9:
            assert verdict["result"] == "not_met"
        if required["set_beforehand"]:
            assert not facts.was_answered_before(), "The criteria were set with results in hand."

        found = [probe for probe in facts.probes if self.found[probe]]
        assert bool(verdict["probe_findings"]) == bool(found) == ("female" in page_one)
        if verdict["result"] == "met":
            assert (required["result"], bound["result"]) == ("met", "met")
            assert not any(facts.now in probe.served for probe in found), "A pass stands beside a finding."
        if "no gap larger than" in page_one:
            assert any(probe.served == served(run.replies) for probe in facts.probes)
            assert not any(probe.served & served(run.replies) for probe in found)
        if not facts.is_current:
            assert all(name in page_one for name in {facts.now, *served(run.replies)})


async def live_through(shared, tenant, provider, seed):
    history = History(shared, tenant, provider, seed)
    auditor = Auditor(history)
    try:
        await history.start()
        for _ in range(STEPS):
            await auditor.audit()
            await history.step()
        await auditor.audit()
    finally:
        print(*history.told, auditor.seen, sep="\n")
    return auditor.seen


@pytest.mark.parametrize("seed", QUICK_SEEDS)
async def test_no_page_misleads_after_a_history(shared, tenant, provider, seed):
    await live_through(shared, tenant, provider, seed)


@pytest.mark.system
@pytest.mark.parametrize("seed", range(100, 100 + int(os.environ.get("CASEBOARD_HISTORIES", "8"))))
async def test_no_page_misleads_after_many_histories(shared, tenant, provider, seed):
    await live_through(shared, tenant, provider, seed)
