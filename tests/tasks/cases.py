"""Cases and answers that the task tests build on."""

from functools import cache

from caseboard.tasks import play
from caseboard.tasks.registry import get_task
from caseboard.tasks.turns import Turn

UNDERWRITING = ("task_1_easy", "task_2_medium", "task_3_hard")


@cache
def seeded_cases(task_id):
    """Seeds 0-1,999, the range over which shares are promised."""
    return [get_task(task_id).generate(seed) for seed in range(2_000)]


def grade(task_id, case, action):
    return play.judge(get_task(task_id), case, Turn(action=action)).grade


def applicant(position=0, **changes):
    """The worked example: approved at 6.60 with no flags."""
    return {
        "applicant_id": f"APP-4821-{position:02}",
        "annual_income": 95_000,
        "monthly_debt": 1_200,
        "credit_score": 710,
        "loan_amount": 320_000,
        "property_value": 400_000,
        "employment_years": 4.5,
        "employment_type": "salaried",
        "prior_default": False,
        "fraud_flag": False,
        "income_verified": True,
    } | changes


def entry(position, decision, rate=None, flags=()):
    return {
        "applicant_id": f"APP-4821-{position:02}",
        "decision": decision,
        "interest_rate": rate,
        "risk_flags": list(flags),
    }


def claim_case(*lines, value=400_000, carried=240_000, deductible=1_000):
    """A fire claim, by default the worked example. A line is (type, estimate, condition, pre-existing)."""
    lines = lines or (
        ("roof", 20_000, "good", False),
        ("electronics", 6_000, "new", False),
        ("flooring", 3_000, "fair", True),
    )
    fields = ("id", "type", "estimate", "condition", "pre_existing")
    claim = {
        "peril": "fire",
        "deductible": deductible,
        "policy_limit": carried,
        "replacement_value": value,
        "insurance_carried": carried,
        "electronics_sublimit": 2_500,
        "loss_description": "A kitchen fire.",
        "line_items": [dict(zip(fields, (f"L{n}", *line), strict=True)) for n, line in enumerate(lines)],
    }
    return {"claim": claim}
