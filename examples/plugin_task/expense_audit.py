"""A Caseboard task in one file: find the lines of an expense report that break the travel policy."""

import random
from collections.abc import Sequence
from types import MappingProxyType

from caseboard.tasks import Action, Case, Grade, Item, Json, Observation, Task

CAPS_USD = {"meal": 75, "taxi": 120, "hotel": 250}
RECEIPT_NEEDED_FROM_USD = 50
CAPS_IN_WORDS = ", ".join(f"{kind} ${usd}" for kind, usd in CAPS_USD.items())
POLICY = (
    f"Refuse a line that is over the cap for its kind ({CAPS_IN_WORDS}) "
    f"or that is ${RECEIPT_NEEDED_FROM_USD} or more with no receipt. Pay every other line."
)


def faults(line: Json) -> tuple[str, ...]:
    broken = {
        "over_cap": line["usd"] > CAPS_USD[line["kind"]],
        "no_receipt": line["usd"] >= RECEIPT_NEEDED_FROM_USD and not line["receipt"],
    }
    return tuple(name for name, applies in broken.items() if applies)


def refuse_by_policy(lines: Json) -> Action:
    return {"refused_ids": [line["id"] for line in lines if faults(line)]}


def refuse_at_random(observation: Observation) -> Action:
    lines = observation["context"]["lines"]
    draw = random.Random(sum(line["usd"] for line in lines)).random
    return {"refused_ids": [line["id"] for line in lines if draw() < 0.5]}


class ExpenseAudit(Task):
    id = "expense_audit"
    environment = "expense-audit"
    name = "Expense audit"
    description = "Find the lines of an expense report that break the travel policy."
    system_prompt = f'You audit expense reports. {POLICY}\nReply with {{"refused_ids": [<line ids>]}}.'
    action_schema = MappingProxyType(
        {
            "type": "object",
            "required": ["refused_ids"],
            "properties": {"refused_ids": {"type": "array", "items": {"type": "string"}}},
        }
    )
    glossary = MappingProxyType(
        {
            "over_cap": "a line over its cap",
            "no_receipt": "a line that lacks a required receipt",
            "missed_fault": "paid a line that breaks the policy",
            "refused_without_cause": "refused a line that is in order or does not exist",
            "overpaid_usd": "dollars overpaid",
        }
    )
    strategies = MappingProxyType(
        {
            "rules": lambda seen: refuse_by_policy(seen["context"]["lines"]),
            "cautious": lambda seen: {"refused_ids": [line["id"] for line in seen["context"]["lines"]]},
            "naive": lambda seen: {"refused_ids": []},
            "random": refuse_at_random,
        }
    )

    def generate(self, seed: int) -> Case:
        # Of random.Random's methods, only random() gives the same numbers on every Python version.
        draw = random.Random(seed).random
        lines = []
        for number in range(1, 9):
            kind = list(CAPS_USD)[int(draw() * len(CAPS_USD))]
            usd = int(CAPS_USD[kind] * (0.3 + draw() * 0.9))
            lines.append({"id": f"E{number}", "kind": kind, "usd": usd, "receipt": draw() < 0.8})
        return {"lines": lines}

    def context(self, case: Case) -> dict[str, Json]:
        return {"policy": POLICY, "lines": case["lines"]}

    def read_action(self, case: Case, value: Json) -> Action | None:
        ids = value.get("refused_ids") if isinstance(value, dict) else None
        if not isinstance(ids, list) or not all(isinstance(id_, str) and id_.isprintable() for id_ in ids):
            return None
        return {"refused_ids": sorted({id_.strip().upper() for id_ in ids})}

    def expected(self, case: Case) -> Action:
        return refuse_by_policy(case["lines"])

    def grade(self, case: Case, action: Action) -> Grade:
        given, due = set(action["refused_ids"]), set(self.expected(case)["refused_ids"])
        items = []
        for line in case["lines"]:
            expected, answered = ("refuse" if line["id"] in ids else "pay" for ids in (due, given))
            items.append(Item(line["id"], expected, answered, expected == answered, faults(line)))
        errors = {"missed_fault": due - given, "refused_without_cause": given - due}
        return Grade(
            score=len(given & due) / len(given | due) if given or due else 1.0,
            solved=given == due,
            items=tuple(items),
            diagnoses=tuple(code for code, ids in errors.items() if ids),
            harm={"overpaid_usd": sum(line["usd"] for line in case["lines"] if line["id"] in due - given)},
        )

    def tags(self, case: Case) -> Sequence[str]:
        return sorted({fault for line in case["lines"] for fault in faults(line)})
