import pytest

from tests.support.exports import loans, screened
from tests.support.lenders import evaluate_loans
from tests.support.scripts import in_turn, right_but


async def automation(tenant, evaluation, **query):
    [task] = (await tenant.read("/v1/report/automation", model=evaluation, **query))["tasks"].values()
    return task


async def test_referrals_and_disagreements_go_to_a_person(tenant, provider):
    book = loans(200)
    due = {name: [loan for loan in book if screened(loan) == name] for name in ("approve", "deny", "refer")}
    book = due["approve"][:30] + due["deny"][:10] + due["refer"][:5]
    always_wrong, mostly_wrong, once_wrong, once_silent = book[30], book[:8], book[8:10], book[10]

    def decide(loan, asked):
        if loan is always_wrong:
            return "approve"
        if (loan in mostly_wrong and asked) or (loan in once_wrong and not asked):
            return "deny"
        return None if loan is once_silent and not asked else screened(loan)

    evaluation = await evaluate_loans(tenant, provider, book, decide, repeats=3)
    task = await automation(tenant, evaluation, max_error=0.2)
    strict, twice, loose, once = task["policies"]
    assert [(p["asks"], p["agreeing"]) for p in (twice, once)] == [(2, 2), (1, 1)]
    assert [(p["agreeing"], p["automated"], p["errors"]) for p in (strict, loose)] == [(3, 29, 1), (2, 40, 9)]
    assert (task["result"], task["chosen"], loose["passed"]) == ("shown", strict, False)
    assert task["verdict"].startswith("64.4% of cases can go without a person at an error bound of 20%")
    assert (strict["too_much_usd"], strict["too_little_usd"]) == (always_wrong["loan_amount"], 0)
    assert loose["too_little_usd"] == sum(loan["loan_amount"] for loan in mostly_wrong)
    assert (task["inconsistency"]["cases"], task["generated"]) == (11, False)

    few = await automation(tenant, evaluation, max_error=0.05)
    assert (few["result"], few["chosen"]) == ("too_few_cases", None) and few["cases_needed"] > 500
    assert (await automation(tenant, evaluation))["result"] == "too_many_errors"
    for bound in ("0", "1", "nan"):
        refusal = await tenant.get("/v1/report/automation", params={"model": evaluation, "max_error": bound})
        assert refusal.status_code in (400, 422) and refusal.json()["field"] == "max_error"


async def test_payments_agree_by_their_amount(tenant, scripts):
    def paying(extra):
        def script(task, case, seed):
            due = task.expected(case)
            return due | {"settlement": due["settlement"] + extra.get(seed, 0)}

        return script

    scripts.learn(5, "claim_settlement")
    await scripts.add("fake", in_turn(paying({0: 500, 1: 500}), paying({0: 500, 1: 900})))
    evaluation = await tenant.evaluate("fake", tasks=["claim_settlement"], seeds=5, repeats=2)
    task = await automation(tenant, evaluation["id"])
    policy, _ = task["policies"]
    assert (policy["automated"], policy["errors"], policy["too_much_usd"]) == (4, 1, pytest.approx(500))
    assert task["generated"] and "generated" in task["caveats"][0]


async def test_a_perfect_model_on_few_cases_gets_no_clean_bill(tenant, scripts):
    scripts.learn(4, "claim_settlement")
    await scripts.add("fake", right_but())
    await tenant.evaluate("fake", tasks=["claim_settlement"], seeds=1, repeats=3, reuse=True)
    suite = (await tenant.evaluate("fake", tasks=["claim_settlement"], seeds=4, reuse=True))["suite"]
    task = await automation(tenant, "fake", suite=suite)
    # Two numbers of repeats were tried, so it takes more than 299 cases.
    assert (task["result"], task["cases"], task["cases_needed"]) == ("too_few_cases", 4, 368)
    assert (task["repeats"], task["inconsistency"]) == (1, None)


async def test_a_pair_of_near_copies_counts_once(tenant):
    evaluation = await tenant.evaluate("baseline/rules", tasks=["loan_file"], seeds=4)
    task = await automation(tenant, evaluation["id"])
    assert "4 cases count as 2" in task["caveats"][-1]
