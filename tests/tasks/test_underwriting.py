import random
import re
from collections import Counter
from fractions import Fraction as F

import pytest

from caseboard.tasks.registry import get_task
from tests.tasks import oracle
from tests.tasks.cases import UNDERWRITING, applicant, entry, grade, seeded_cases


def everyone(task_id):
    return [one for case in seeded_cases(task_id) for one in case["applicants"]]


def portfolio(*applicants, budget=10_000_000):
    return {"applicants": list(applicants), "capital_budget": budget, "risk_cap": 2}


def test_worked_example():
    case = {"applicants": [applicant()]}
    assert get_task("task_1_easy").expected(case)["decisions"] == [entry(0, "approve", 6.6)]
    result = grade("task_1_easy", case, [entry(0, "approve", 7.18, ["high_ltv"])])
    assert (result.score, result.solved) == (0.7, False)
    assert result.components == {"decision": 1, "rate": 0, "flag_recall": 1, "flag_precision": 0}


@pytest.mark.parametrize(
    ("rate", "right"), [(6.633, 1), (6.567, 1), (6.6331, 0), (6.5669, 0), ("6.60%", 1), (None, 0), (True, 0)]
)
def test_rate_tolerance_is_half_a_percent_inclusive(rate, right):
    result = grade("task_1_easy", {"applicants": [applicant()]}, entry(0, "approve", rate))
    assert (result.components["rate"], result.solved) == (right, right)


def test_rate_rounds_half_up():
    # DTI 0.28125 gives exactly 6.505.
    case = {"applicants": [applicant(annual_income=96_000, monthly_debt=2_250, credit_score=720)]}
    assert get_task("task_1_easy").expected(case)["decisions"][0]["interest_rate"] == 6.51


def test_unknown_ids_are_reported_and_the_last_entry_for_an_id_counts():
    case = {"applicants": [applicant()]}
    result = grade("task_1_easy", case, [entry(0, "reject"), entry(0, "approve", 6.6), entry(9, "reject")])
    assert (result.score, result.unknown_ids) == (1, ("APP-4821-09",))


@pytest.mark.parametrize("task_id", UNDERWRITING)
@pytest.mark.parametrize("decisions", [[], [entry(99, "escalate")], None])
def test_answer_naming_no_known_applicant_scores_zero(task_id, decisions):
    assert grade(task_id, seeded_cases(task_id)[0], {"decisions": decisions}).score == 0


def test_any_largest_portfolio_is_right():
    case = portfolio(applicant(0), applicant(1), budget=320_000)
    for funded in (0, 1):
        assert grade(
            "task_2_medium", case, [entry(funded, "approve", 6.6), entry(1 - funded, "reject")]
        ).solved
    assert not grade("task_2_medium", case, [entry(0, "reject"), entry(1, "reject")]).solved


def test_unweighted_flags_still_decide_solved():
    result = grade("task_2_medium", portfolio(applicant()), [entry(0, "approve", 6.6, ["high_ltv"])])
    assert (result.score, result.solved) == (1, False)


def test_leaving_applicants_out_does_not_earn_the_limits():
    case = portfolio(*map(applicant, range(4)))
    components = grade("task_2_medium", case, [entry(0, "approve", 6.6)]).components
    assert (components["capital_budget"], components["risk_cap"]) == (0.25, 0.25)


def careless_answer(case, dice):
    """One of the right answers, with anything from no slips to many."""
    slip, entries = dice.choice((0, 0.05, 0.2, 0.6)), []
    for one, decision in zip(case["applicants"], dice.choice(oracle.right_decisions(case)), strict=True):
        if dice.random() < slip:
            decision = dice.choice(("approve", "approve", "reject", "escalate", "defer"))
        rate = float(oracle.rate(one)) if decision == "approve" else None
        if dice.random() < slip:
            rate = dice.choice((None, round(float(oracle.rate(one)) + dice.uniform(-0.06, 0.06), 3)))
        flags = oracle.flags(one)
        if dice.random() < slip:
            flags ^= {dice.choice(("high_dti", "high_ltv", "fraud_flag", "made_up"))}
        answer = entry(0, decision, rate, sorted(flags)) | {"applicant_id": one["applicant_id"]}
        if dice.random() >= slip / 2:
            entries.append(answer)
        if dice.random() < slip / 4:
            entries.append(answer | {"decision": "reject"})
    dice.shuffle(entries)
    return {"decisions": entries}


@pytest.mark.parametrize("task_id", UNDERWRITING)
def test_grades_agree_with_the_oracle(task_id):
    dice, solved = random.Random(1), Counter()
    for case in seeded_cases(task_id)[:400]:
        action = careless_answer(case, dice)
        score, is_solved = oracle.underwriting_score(task_id, case, action)
        result = grade(task_id, case, action)
        assert abs(result.score - score) < 1e-12, (case, action)
        assert result.solved == is_solved, (case, action)
        assert bool(result.diagnoses) != is_solved, (case, action)
        solved[is_solved] += 1
    assert min(solved[True], solved[False]) > 50


@pytest.mark.parametrize("task_id", UNDERWRITING)
def test_right_answers_agree_with_the_oracle(task_id):
    for case in seeded_cases(task_id)[:300]:
        entries = get_task(task_id).expected(case)["decisions"]
        assert tuple(given["decision"] for given in entries) in oracle.right_decisions(case)
        for one, given in zip(case["applicants"], entries, strict=True):
            rate = float(oracle.rate(one)) if given["decision"] == "approve" else None
            assert (given["interest_rate"], set(given["risk_flags"])) == (rate, oracle.flags(one))


@pytest.mark.parametrize("task_id", UNDERWRITING)
def test_order_of_applicants_does_not_change_a_score(task_id):
    dice = random.Random(2)
    for case in seeded_cases(task_id)[:150]:
        action, backwards = careless_answer(case, dice), case | {"applicants": case["applicants"][::-1]}
        assert grade(task_id, backwards, action).score == pytest.approx(grade(task_id, case, action).score)


@pytest.mark.parametrize(("task_id", "size"), list(zip(UNDERWRITING, (1, 6, 8), strict=True)))
def test_applicants_have_the_stated_form(task_id, size):
    assert {len({one["applicant_id"] for one in case["applicants"]}) for case in seeded_cases(task_id)} == {
        size
    }
    for one in everyone(task_id):
        assert one.keys() == applicant().keys()
        assert re.fullmatch(r"APP-\d{4}-\d\d", one["applicant_id"])
        assert 580 <= one["credit_score"] <= 800
        for name in ("annual_income", "monthly_debt", "loan_amount", "property_value"):
            assert type(one[name]) is int and one[name] > 0


@pytest.mark.parametrize("task_id", UNDERWRITING)
def test_every_decision_is_common_and_position_reveals_nothing(task_id):
    task = get_task(task_id)
    answers = [task.expected(case)["decisions"] for case in seeded_cases(task_id)]
    by_position = [Counter(given["decision"] for given in column) for column in zip(*answers, strict=True)]
    assert min(counts[name] for counts in by_position for name in ("approve", "reject", "escalate")) >= 300
    # Approvals are left out: of tied portfolios, `expected` shows the one that funds the earliest.
    escalated = [counts["escalate"] / len(answers) for counts in by_position]
    assert max(escalated) - min(escalated) < 0.06


@pytest.mark.parametrize("task_id", UNDERWRITING)
def test_values_fall_on_and_just_beside_every_threshold(task_id):
    people = everyone(task_id)[:4_000]
    for ratio, thresholds in ((oracle.dti, ("0.28", "0.36", "0.40", "0.45")), (oracle.ltv, ("0.80", "0.97"))):
        values = set(map(ratio, people))
        for threshold in map(F, thresholds):
            assert threshold in values
            # The side on which the rule reads differently from the threshold itself.
            side = -1 if threshold == F("0.40") else 1
            assert any(0 < side * (value - threshold) < 0.001 for value in values)
    assert {619, 620, 679, 680, 719, 720} <= {one["credit_score"] for one in people}
    assert {1.9, 2.0} <= {one["employment_years"] for one in people}


def test_limits_bind_in_the_stated_shares_of_portfolios():
    over_budget = over_cap = 0
    for case in seeded_cases("task_2_medium"):
        lent, risky = oracle.spending(case["applicants"], map(oracle.decision, case["applicants"]))
        over_budget += lent > case["capital_budget"]
        over_cap += risky > case["risk_cap"]
    assert 600 <= over_budget <= 1_200
    assert over_cap >= 300


def test_every_batch_has_its_three_edge_cases():
    for case in seeded_cases("task_3_hard"):
        people = case["applicants"]
        assert any(one["fraud_flag"] for one in people)
        assert any(not one["income_verified"] for one in people)
        assert any(not oracle.suspect(one) and oracle.decision(one) == "escalate" for one in people)


def test_tasks_share_nothing_on_one_seed():
    firsts = [[case["applicants"][0] for case in seeded_cases(task_id)] for task_id in UNDERWRITING]
    for name in ("applicant_id", "annual_income"):
        assert sum(len({one[name] for one in trio}) < 3 for trio in zip(*firsts, strict=True)) < 60
