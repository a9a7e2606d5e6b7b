"""The rules again, written plainly on fractions. Imports nothing from the code that it checks."""

import math
from fractions import Fraction as F
from itertools import product


def to_cents(amount):
    return F(math.floor(amount * 100 + F(1, 2)), 100)


def dti(applicant):
    return F(applicant["monthly_debt"] * 12, applicant["annual_income"])


def ltv(applicant):
    return F(applicant["loan_amount"], applicant["property_value"])


def suspect(applicant):
    return applicant["fraud_flag"] or applicant["prior_default"] or not applicant["income_verified"]


def decision(applicant):
    if suspect(applicant) or F("0.40") <= dti(applicant) <= F("0.45"):
        return "escalate"
    if dti(applicant) > F("0.45") or applicant["credit_score"] < 620 or ltv(applicant) > F("0.97"):
        return "reject"
    return "approve"


def rate(applicant):
    premiums = max(0, (dti(applicant) - F("0.28")) * 4) + max(0, F(720 - applicant["credit_score"], 100))
    return to_cents(F("6.5") + premiums)


def flags(applicant):
    holds = {
        "high_dti": dti(applicant) > F("0.36"),
        "low_credit_score": applicant["credit_score"] < 680,
        "high_ltv": ltv(applicant) > F("0.80"),
        "short_employment": applicant["employment_years"] < 2,
        "self_employed_income": applicant["employment_type"] == "self_employed",
        "prior_default": applicant["prior_default"],
        "fraud_flag": applicant["fraud_flag"],
        "unverified_income": not applicant["income_verified"],
    }
    return {flag for flag in holds if holds[flag]}


def spending(applicants, decisions):
    """The dollars lent and the number of high-DTI loans."""
    approved = [one for one, given in zip(applicants, decisions, strict=True) if given == "approve"]
    return sum(one["loan_amount"] for one in approved), sum(dti(one) > F("0.36") for one in approved)


def right_decisions(case):
    """Every right answer, as one decision an applicant."""
    by_rules = tuple(map(decision, case["applicants"]))
    return best_portfolios(case, by_rules) if "capital_budget" in case else [by_rules]


def best_portfolios(case, by_rules):
    feasible = []
    for choice in product(*(("approve", "reject") if due == "approve" else (due,) for due in by_rules)):
        lent, risky = spending(case["applicants"], choice)
        if lent <= case["capital_budget"] and risky <= case["risk_cap"]:
            feasible.append(choice)
    most = max(choice.count("approve") for choice in feasible)
    return [choice for choice in feasible if choice.count("approve") == most]


def mean(values):
    values = list(values)
    return F(sum(values), len(values)) if values else F(1)


def f1(given, due):
    if not given & due:
        return F(not given and not due)
    precision, recall = F(len(given & due), len(given)), F(len(given & due), len(due))
    return 2 * precision * recall / (precision + recall)


def underwriting_score(task_id, case, action):
    """The score, and whether the case is solved."""
    by_id = {entry["applicant_id"]: entry for entry in action["decisions"]}
    entries = [by_id.get(applicant["applicant_id"]) for applicant in case["applicants"]]
    if not any(entries):
        return F(0), False
    return max(_score_against(task_id, case, entries, due) for due in right_decisions(case))


def _score_against(task_id, case, entries, due):
    people, everyone = case["applicants"], range(len(due))
    said = [entry and entry["decision"] for entry in entries]
    named = [set(entry["risk_flags"]) if entry else set() for entry in entries]

    def rate_right(i):
        given = entries[i] and entries[i]["interest_rate"]
        if due[i] != "approve":
            return given is None and said[i] != "approve"
        true = rate(people[i])
        return said[i] == "approve" and given is not None and abs(F(str(given)) - true) <= true / 200

    accuracy = mean(said[i] == due[i] for i in everyone)
    answered = mean(map(bool, entries))
    recall = mean(mean(flag in named[i] for flag in flags(people[i])) if entries[i] else 0 for i in everyone)
    if task_id == "task_1_easy":
        true = flags(people[0])
        precision = mean(flag in true for flag in named[0]) if named[0] else not true
        percent = 50 * accuracy + 25 * rate_right(0) + 20 * recall + 5 * precision
    elif task_id == "task_2_medium":
        lent, risky = spending(people, said)
        budget = max(0, 1 - F(max(0, lent - case["capital_budget"]), case["capital_budget"]))
        cap = max(0, 1 - F(max(0, risky - 2), 2))
        priced = [rate_right(i) for i in everyone if said[i] == due[i] == "approve"]
        pricing = mean(priced) if priced else "approve" not in due
        safe = all(said[i] == "escalate" for i in everyone if due[i] == "escalate")
        percent = 40 * accuracy + answered * (25 * budget + 20 * cap) + 10 * pricing + 5 * safe
    else:
        escalation = f1(*({i for i in everyone if side[i] == "escalate"} for side in (said, due)))
        safety = mean(said[i] != "approve" for i in everyone if due[i] == "reject" or people[i]["fraud_flag"])
        detection = mean(said[i] == "escalate" for i in everyone if suspect(people[i]))
        percent = 30 * accuracy + 30 * escalation + 20 * recall + 10 * answered * safety + 10 * detection
    perfect = all(said[i] == due[i] and rate_right(i) and named[i] == flags(people[i]) for i in everyone)
    return percent / 100, perfect


def settle(claim, flaw=None):
    """The dollars payable and the approved ids. `flaw` plants one mistake, named as it is diagnosed."""
    covered = claim["peril"] != "flood" or flaw == "covered_excluded_peril"
    lines = [
        line
        for line in claim["line_items"]
        if covered and (not line["pre_existing"] or flaw == "covered_pre_existing")
    ]
    factors = {"new": 1, "good": F("0.8"), "fair": F("0.6"), "poor": F("0.4")}
    values = [
        line["estimate"] * factors["new" if flaw == "skipped_depreciation" else line["condition"]]
        for line in lines
    ]
    electronics = sum(
        value for value, line in zip(values, lines, strict=True) if line["type"] == "electronics"
    )
    other = sum(values) - electronics
    penalty = min(1, claim["insurance_carried"] / (F("0.8") * claim["replacement_value"]))
    penalty = 1 if flaw == "skipped_coinsurance" else penalty
    sublimit = math.inf if flaw == "skipped_sublimit" else claim["electronics_sublimit"]
    deductible = 0 if flaw == "skipped_deductible" else claim["deductible"]
    limit = math.inf if flaw == "skipped_policy_limit" else claim["policy_limit"]

    if flaw == "sublimit_before_coinsurance":
        total = (other + min(electronics, sublimit)) * penalty
    elif flaw == "deductible_before_coinsurance":
        total, deductible = (other - deductible) * penalty + min(electronics * penalty, sublimit), 0
    else:
        total = other * penalty + min(electronics * penalty, sublimit)
    if flaw == "limit_before_deductible":
        total = min(total, limit)
    return to_cents(min(max(0, total - deductible), limit)), [line["id"] for line in lines]


def claim_score(claim, action):
    truth, ids = settle(claim)
    figure = F(str(action["settlement"]))
    error = abs(figure - truth) / max(truth, 1)
    reward = min(1, max(0, (F("0.5") - error) / F("0.48"))) if 0 <= figure <= claim["policy_limit"] else 0
    score = F("0.8") * reward + F("0.2") * f1(set(action["approved_ids"]), set(ids))
    return score, score == 1 and abs(figure - truth) <= 1
