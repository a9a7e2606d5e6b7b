"""After any history of logs, late checks, rulings and erasures, every figure is what a plain ledger gives.

The ledger grades by hand, and takes its statistics from SciPy. `CASEBOARD_HISTORIES=200` draws that many.
"""

import os
import random
from collections import Counter
from dataclasses import dataclass

import pytest
from scipy.stats import binomtest, fisher_exact

from tests.support.logs import add_log, loan, months_of, start_monitor, tallies
from tests.support.receiver import Receiver

MONTHS = ["2026-01", "2026-02", "2026-03", "2026-05"]
DECISIONS = ["approve", "refer", "deny"]
STEPS = 14
LIVE = "/v1/monitors/live"


@dataclass
class Case:
    row: dict
    """The first that came."""
    check: str | None = None
    drawn: str | None = None
    ruling: str | None = None
    was_wrong: bool = False
    changed: bool = False
    skipped: bool = False
    erased: bool = False

    @property
    def by_rules(self):
        return "refer" if self.row["fraud"] == "yes" else "deny" if self.row["score"] < 640 else "approve"

    @property
    def right(self):
        return self.check or self.ruling or self.by_rules

    @property
    def wrong(self):
        return self.row["Live"] != self.right

    @property
    def critical(self):
        return self.wrong and self.by_rules == "refer" != self.row["Live"]

    def dollars(self, *, too_much):
        granted, refused = (
            self.row["Live"] == "approve",
            (self.row["Live"], self.right) == ("deny", "approve"),
        )
        return self.row["amount"] * (self.wrong and (granted if too_much else refused))


class History:
    def __init__(self, tenant, seed):
        self.tenant, self.dice = tenant, random.Random(seed)
        self.cases, self.alarmed = {}, set()
        rates = {month: self.dice.choice([0.02, 0.02, 0.3]) for month in MONTHS} | {MONTHS[0]: 0.02}
        self.world = [self._draw(at, month := MONTHS[at // 120], rates[month]) for at in range(480)]

    def _draw(self, number, month, error_rate):
        dice = self.dice
        facts = {"score": dice.choice([600, 700]), "amount": 1000 * dice.randint(1, 400)}
        row = loan(number, month, fraud="yes" if dice.random() < 0.01 else "no", **facts)
        return self._answered(
            row, dice.choice(DECISIONS) if dice.random() < error_rate else Case(row).by_rules
        )

    def _answered(self, row, decision):
        return row | {"Live": decision, "Live rate": 7 if decision == "approve" else ""}

    def _note_check(self, case, check, drawn):
        if check and not case.erased:
            case.check, case.drawn = check, "random" if case.drawn == "random" else drawn

    async def start(self):
        await start_monitor(self.tenant, self.world[:100])
        self.cases = {row["Loan"]: Case(row) for row in self.world[:100]}

    async def send_log(self):
        dice, drawn = self.dice, self.dice.choice(["random", "chosen"])
        start, rows = dice.randrange(400), []
        for row in self.world[start : start + dice.randint(20, 250)]:
            known = self.cases.get(row["Loan"])
            if known and dice.random() < 0.02:
                rows.append(row | {"Live": "??"})
                known.skipped = True
                continue
            if dice.random() < 0.02:
                row = self._answered(row, dice.choice(DECISIONS))
            check = dice.choice([row["Live"]] * 9 + DECISIONS) if dice.random() < 0.1 else ""
            case = self.cases.setdefault(row["Loan"], Case(row))
            case.changed |= case.row != row
            case.skipped = False
            self._note_check(case, check, drawn)
            rows.append(row | {"QC": check})
        dice.shuffle(rows)
        await self._send(rows, checks=drawn, skip_bad_rows=True)

    async def send_checks(self):
        drawn, rows = self.dice.choice(["random", "chosen"]), []
        for id_ in self.dice.sample(sorted(self.cases), 15):
            rows.append(
                {"Loan": id_.lower(), "QC": self.dice.choice([self.cases[id_].by_rules] * 5 + DECISIONS)}
            )
            self._note_check(self.cases[id_], rows[-1]["QC"], drawn)
            self.cases[id_].skipped = False
        await self._send(rows, checks=drawn)

    async def _send(self, rows, **query):
        first = await add_log(self.tenant, rows, **query)
        assert (await add_log(self.tenant, rows, **query))["monitor"] == first["monitor"]

    async def rule(self):
        waiting = [each for each in (await self.tenant.read(f"{LIVE}/review"))["items"] if not each["ruling"]]
        due = {
            id_
            for id_, case in self.cases.items()
            if case.wrong and not (case.check or case.ruling or case.erased)
        }
        assert {each["case_id"] for each in waiting} == due
        dollars = [each["dollars"] or 0 for each in waiting]
        assert dollars == sorted(dollars, reverse=True)
        for item in waiting[:1]:
            self.cases[item["case_id"]].ruling = value = self.dice.choice(DECISIONS)
            ruled = await self.tenant.put(
                f"{LIVE}/review/items/{item['id']}/ruling", json={"value": value, "reason": "Read."}
            )
            assert ruled.is_success, ruled.text

    async def erase(self):
        id_ = self.dice.choice([id_ for id_, case in self.cases.items() if not case.erased])
        self.cases[id_].erased = True
        await self.tenant.created(f"{LIVE}/erasures", case_id=id_)

    def of_month(self, month):
        return [case for case in self.cases.values() if case.row["Decided"].startswith(month)]

    def counts(self, *months):
        kept = [case for month in months for case in self.of_month(month) if not case.erased]
        return sum(case.wrong for case in kept), len(kept)

    def p_value(self, *months):
        (errors, units), (before, of) = self.counts(*months), self.counts(MONTHS[0])
        return fisher_exact([[errors, units - errors], [before, of - before]], alternative="greater").pvalue

    async def audit(self):
        for case in self.cases.values():
            case.was_wrong |= case.wrong or case.row["Live"] != case.by_rules
        monitor = await self.tenant.read(LIVE)
        months = months_of(monitor)
        assert list(months) == [month for month in MONTHS if self.of_month(month)]
        for name, month in months.items():
            self._audit_sums(name, month)
            self._audit_tests(name, month, months)
        assert monitor["status"] == months[max(months)]["status"]

    def _audit_sums(self, name, month):
        kept = [case for case in self.of_month(name) if not case.erased]
        errors, units = self.counts(name)
        due = {
            "cases": len(kept),
            "graded": len(kept),
            "errors": sum(case.wrong for case in kept),
            "critical": sum(case.critical for case in self.of_month(name)),
            "too_much_usd": sum(case.dollars(too_much=True) for case in kept),
            "too_little_usd": sum(case.dollars(too_much=False) for case in kept),
            "units": units,
            "wrong_units": errors,
            "random_checks": sum(case.drawn == "random" for case in kept),
            "chosen_checks": sum(
                case.drawn == "chosen" if case.check else bool(case.ruling) for case in kept
            ),
            "checked_errors": sum(case.wrong and bool(case.check or case.ruling) for case in kept),
            "cleared": sum(case.was_wrong and not case.wrong for case in kept),
            "changed": sum(case.changed for case in kept),
            "skipped": sum(case.skipped for case in kept),
            "erased": len(self.of_month(name)) - len(kept),
            "disputes": sum(case.wrong and not (case.check or case.ruling) for case in kept),
        }
        assert {figure: month[figure] for figure in due} == due
        assert tallies(month, "answer", "cases") == Counter(f"decision: {case.row['Live']}" for case in kept)
        groups = Counter(f"channel: {case.row['Channel']}" for case in kept if case.wrong)
        assert +Counter(tallies(month, "group")) == groups
        assert tallies(month, "field").get("decision", 0) == due["errors"]
        assert month["interval"] == pytest.approx(list(binomtest(errors, units).proportion_ci()), abs=1e-9)

    def _audit_tests(self, name, month, months):
        alarms = ["critical"] * bool(month["critical"])
        if name != MONTHS[0]:
            assert month["p_value"] == pytest.approx(self.p_value(name))
            latest = [each for each in list(months)[1:] if 0 <= int(name[5:]) - int(each[5:]) < 3]
            alarms += ["month"] * bool(self.p_value(name) <= 0.05 / 24)
            alarms += ["pooled"] * bool(len(latest) > 1 and self.p_value(*latest) <= 0.05 / 24)
        assert month["alarms"] == alarms and (month["status"] == "alarm") == bool(alarms)
        self.alarmed |= {name} if alarms else set()
        assert bool(month["alarmed_at"]) == (name in self.alarmed)
        if month["status"] == "no_rise":
            assert name != MONTHS[0] and not month["skipped"] and month["p_value"] > 0.05


@pytest.mark.parametrize("seed", range(int(os.environ.get("CASEBOARD_HISTORIES", "4"))))
async def test_every_figure_follows_the_ledger(tenant, seed):
    history = History(tenant, seed)
    async with Receiver() as receiver:
        hook = await tenant.created("/v1/webhooks", url=receiver.url)
        await history.start()
        for _ in range(STEPS):
            await history.audit()
            steps = [history.send_log, history.send_checks, history.rule, history.erase]
            await history.dice.choices(steps, [4, 2, 2, 1])[0]()
        await history.audit()

        assert len((await tenant.read(f"/v1/webhooks/{hook['id']}/deliveries"))["data"]) == len(
            history.alarmed
        )
        if history.alarmed:
            await receiver.request(len(history.alarmed))
        assert {
            each.verified(hook["secret"])["data"]["month"]["month"] for each in receiver.received
        } == history.alarmed
