"""The cheapest set-up within an error bound, worked out by hand beside what the service says."""

import pytest
from scipy.stats import beta

from caseboard.client import AsyncClient
from tests.support.fake_provider import Answer, Error
from tests.support.rulebooks import add_rulebook
from tests.support.shop import CLAIMS, Shop, by_name, right, wrong, wrong_on
from tests.support.tenant import until
from tests.support.uploads import as_csv

HELD = "claims~holdout"
REFER = {"decision": "refer", "reasons": []}


@pytest.fixture
def shop(tenant, provider):
    return Shop(tenant, provider)


def counts(set_up):
    return set_up["automated"], set_up["errors"]


async def test_the_cheapest_set_up_that_passes_is_chosen_with_no_call(shop):
    await shop.load(150)
    await shop.add("cheap", wrong_on(range(30)), 0.003)
    await shop.add("other", wrong_on(range(28, 58)), 0.006)
    await shop.add("strong", wrong_on([]), 1.2)
    await shop.run("cheap", "other", "strong", "baseline/rules")
    calls = len(shop.provider.requests)
    found = await shop.recommend(max_error=0.1, person_cost_usd=2)
    chosen, set_ups = found["chosen"], by_name(found)
    assert (len(set_ups), found["tries"], len(shop.provider.requests)) == (9, 9, calls)
    assert (chosen["kind"], chosen["models"], counts(chosen)) == ("agreement", ["cheap", "other"], (94, 2))
    assert chosen["error_bound"] == pytest.approx(beta.ppf(1 - 0.05 / 9, 3, 92))
    assert chosen["cost_usd"] == pytest.approx(9 + 1000 * 56 / 150 * 2, abs=0.01)
    assert (chosen["too_much_usd"], chosen["too_little_usd"]) == (0, 200)
    assert "Ask cheap and other" in chosen["rule"][0] and "is not “refer”" in chosen["rule"][1]
    assert set_ups["cheap alone"]["result"] == "too_many_errors"
    assert "cheap and other must agree" in found["verdict"] and "$755.67" in found["details"]

    # Dearer people make the strong model the cheaper way.
    assert (await shop.recommend(person_cost_usd=8))["chosen"]["name"] == "strong alone"
    assert "People alone would cost less" in (await shop.recommend(person_cost_usd=0.001))["details"]
    # Naming the winners afterwards does not shrink the allowance for picking them.
    alone = await shop.recommend(model="strong")
    assert alone["tries"] == 9 and "1 of the 3 models" in alone["warnings"][0]
    report = await shop.tenant.read("/v1/report/automation", model="strong", suite="claims", max_error=0.1)
    assert [task["chosen"]["error_bound"] for task in report["tasks"].values()] == [
        alone["chosen"]["error_bound"]
    ]


async def test_too_few_cases_give_no_choice_but_the_number_that_would(shop):
    await shop.load(60)
    await shop.add("strong", wrong_on([]), 0.012)
    await shop.run("strong")
    found = await shop.recommend(max_error=0.01)
    [hope] = found["promising"]
    assert (found["result"], found["chosen"], hope["more_cases"]) == ("too_few_cases", None, 299 - 60)
    assert hope["more_cases_usd"] == pytest.approx(239 * 0.012)
    assert "about 239 more cases would prove it, for about $2.87" in found["details"]


async def test_a_cheaper_set_up_that_more_cases_might_prove_is_named(shop):
    await shop.load(120)
    await shop.add("cheap", wrong_on(range(8)), 0.0012)
    await shop.add("strong", wrong_on([]), 0.12)
    await shop.run("cheap", "strong")
    found = await shop.recommend()
    assert (found["chosen"]["name"], [each["name"] for each in found["promising"]]) == (
        "strong alone",
        ["cheap alone"],
    )
    needed = 120 + found["promising"][0]["more_cases"]
    bounds = [beta.ppf(1 - 0.05 / 4, size / 15 + 1, size - size / 15) for size in (needed - 1, needed)]
    assert bounds[0] > 0.1 >= bounds[1]


async def test_a_strong_model_backs_a_cheap_one_that_says_when_it_is_unsure(shop):
    def cheap(number, asked):
        if number < 20:
            return wrong(number) | {"confidence": "60%"}
        return (
            REFER | {"confidence": 1}
            if number < 25
            else right(number) | {"confidence": 0.8 if number < 50 else 97}
        )

    await shop.load(150, CLAIMS + "confidence: true")
    await shop.add("cheap", cheap, 0.0012)
    await shop.add("strong", lambda number, asked: REFER if number == 0 else right(number), 0.12)
    await shop.run("cheap", "strong")
    assert '"confidence": a number from 0 to 1' in shop.provider.requests[0].messages[0]["content"]
    found = await shop.recommend()
    chosen, set_ups = found["chosen"], by_name(found)
    assert (chosen["name"], counts(chosen)) == ("cheap if 80% sure, else strong", (149, 0))
    assert chosen["calls_usd"] == pytest.approx(1.2 + 120 * 25 / 150)
    assert counts(set_ups["cheap if 95% sure"]) == (100, 0)
    assert counts(set_ups["cheap, backed by strong"]) == (150, 20)
    assert set_ups["cheap if 99% sure"]["result"] == "nothing_to_automate"
    assert "strong if 80% sure" not in set_ups

    [report] = (await shop.tenant.read("/v1/report", model="cheap", suite="claims"))["tasks"].values()
    assert report["solved"] == pytest.approx(125 / 150) and report["confidence"]["result"] == "informative"
    bands = [(band["at_least"], band["cases"], band["errors"]) for band in report["confidence"]["bands"]]
    assert bands == [(0.99, 5, 5), (0.95, 100, 0), (0.8, 25, 0), (0, 20, 20)]
    [silent] = (await shop.tenant.read("/v1/report", model="strong", suite="claims"))["tasks"].values()
    assert (silent["confidence"], silent["habits"][0]["code"]) == (None, "no_confidence")
    alone = await shop.tenant.read("/v1/report/automation", model="cheap", suite="claims", max_error=0.1)
    [task] = alone["tasks"].values()
    assert (task["chosen"]["confidence"], counts(task["chosen"]), task["tries"]) == (0.8, (125, 0), 16)


async def test_an_own_prompt_names_the_path_of_a_confidence_that_means_nothing(shop):
    def reply(number, asked):
        return {"out": wrong_on(range(40))(number, asked), "meta": {"sure": ("HIGH", "LOW")[number % 2]}}

    answers = {name: f"out.{name}" for name in ("decision", "reasons")}
    answers["confidence"] = {"path": "meta.sure", "codes": {"HIGH": 0.95, "LOW": 0.5}}
    prompt = {"messages": [{"role": "user", "content": "Decide on days {{case.days}}."}]}
    await shop.load(100)
    await shop.add("own", reply, 0, prompt=prompt, answers=answers)
    await shop.run("own")
    [task] = (await shop.tenant.read("/v1/report", model="own", suite="claims"))["tasks"].values()
    assert (task["solved"], task["confidence"]["result"], task["confidence"]["separation"]) == (
        0.6,
        "not_shown",
        0.5,
    )
    found = await shop.recommend()
    assert (counts(by_name(found)["own if 95% sure"]), found["tries"]) == ((50, 20), 5)


async def test_answers_agree_only_in_all_that_counts_as_an_error(shop):
    def forgetful(number, asked):
        return right(number) | ({"reasons": []} if number < 30 and asked == 0 else {})

    await shop.load(90)
    await shop.add("fake", forgetful, 0.012)
    await shop.run("fake", repeats=3)
    set_ups = by_name(await shop.recommend())
    assert counts(set_ups["fake if 3 of 3 answers agree"]) == (80, 0)
    assert counts(set_ups["fake if 2 of 3 answers agree"]) == (90, 0)
    assert set_ups["fake alone"]["errors"] == pytest.approx(10 / 3, abs=1e-3)
    assert [set_ups[f"fake if 2 of {asks} answers agree"]["calls_usd"] for asks in (2, 3)] == [24, 36]
    narrowed = await shop.recommend(errors="decisions")
    assert counts(by_name(narrowed)["fake if 3 of 3 answers agree"]) == (90, 0)
    assert "only a wrong decision" in narrowed["warnings"][0]


async def test_a_model_with_cases_missing_or_another_served_model_is_left_out(shop):
    await shop.load(90)
    await shop.add("gaps", lambda number, asked: Error(400) if number == 7 else right(number), 0)
    await shop.add("moved", wrong_on([]), 0)
    await shop.add("dear", wrong_on([]), 0.12)
    await shop.run("gaps", "moved", "dear")
    assert (await shop.recommend())["chosen"]["name"] == "moved alone"
    shop.served["moved"] = "newer"
    await shop.run("moved", sample=3)
    found = await shop.recommend()
    assert (list(by_name(found)), found["chosen"]["name"], found["tries"]) == (
        ["dear alone"],
        "dear alone",
        9,
    )
    assert (
        "1 of 90 cases has no result" in found["left_out"]["gaps"] and "newer" in found["left_out"]["moved"]
    )
    assert (await shop.recommend(model="gaps"))["result"] == "incomplete"


async def test_a_second_run_buys_no_pass_for_a_pair(shop):
    await shop.load(90)
    await shop.add("a", lambda number, asked: wrong_on(range(9) if asked == 0 else [])(number, asked), 0)
    await shop.add("b", wrong_on(range(9)), 0)
    await shop.run("a", "b")
    for _ in range(2):
        latest = await shop.run("a")
    found = await shop.recommend()
    assert (found["chosen"], counts(by_name(found)["a and b must agree"])) == (None, (84, 3))
    assert (await shop.recommend(evaluation=latest))["chosen"] is None


async def test_a_model_with_no_price_is_not_taken_to_be_free(shop):
    await shop.load(90)
    await shop.add("unpriced", wrong_on([]))
    await shop.run("unpriced")
    found = await shop.recommend()
    assert (found["chosen"]["cost_usd"], "calls of unknown cost" in found["details"]) == (None, True)
    await shop.add("priced", wrong_on([]), 0.12)
    await shop.run("priced")
    found = await shop.recommend()
    assert (
        found["chosen"]["name"] == "priced alone" and "No price is known for unpriced" in found["warnings"][0]
    )


async def test_held_out_cases_overrule_a_prompt_that_was_tuned_on_the_others(shop):
    await shop.load(240, holdout=0.4)
    await shop.add("tuned", wrong_on([]), 0.0012)
    await shop.add("strong", wrong_on([]), 0.12)
    await shop.run("tuned", "strong")
    found = await shop.recommend()
    assert (found["chosen"]["name"], found["chosen"]["held_out"]) == ("tuned alone", False)
    assert "not confirmed on the held-out cases" in found["warnings"][0]

    await shop.run("strong", suite=found["holdout_suite"])
    found = await shop.recommend()
    chosen = found["chosen"]
    assert (chosen["name"], chosen["held_out"], found["tries"]) == ("strong alone", True, 1)
    assert (
        chosen["cases"] == 240 - found["cases"]
        and "Evaluate tuned on all the held-out" in found["warnings"][0]
    )

    shop.scripts["tuned"] = wrong_on(range(0, 240, 4))
    await shop.run("tuned", suite=HELD)
    found = await shop.recommend()
    assert (by_name(found)["tuned alone"]["result"], found["chosen"]["name"]) == (
        "too_many_errors",
        "strong alone",
    )
    alone = await shop.tenant.read("/v1/report/automation", model="tuned", suite="claims", max_error=0.1)
    [task] = alone["tasks"].values()
    assert task["result"] == "too_many_errors" and "across the holdout" in task["verdict"]


async def test_held_out_results_of_an_earlier_served_model_confirm_nothing(shop):
    await shop.load(200, holdout=0.4)
    await shop.add("fake", wrong_on([]), 0)
    await shop.run("fake", suite=HELD)
    shop.served["fake"] = "newer"
    await shop.run("fake")
    assert (await shop.recommend())["chosen"]["held_out"] is False


async def test_a_set_up_must_pass_on_every_task_of_a_suite(tenant, scripts):
    tasks = ["claim_settlement", "task_1_easy"]
    scripts.learn(40, *tasks)
    await scripts.add("fake", lambda task, case, seed: task.expected(case) if task.id == tasks[0] else "No.")
    suite = (await tenant.evaluate("fake", tasks=tasks, seeds=40))["suite"]
    whole = await tenant.read("/v1/recommendation", suite=suite, max_error=0.2)
    assert (whole["result"], whole["set_ups"][0]["share"]) == ("nothing_to_automate", 0.5)
    one = await tenant.read("/v1/recommendation", suite=suite, max_error=0.2, task=tasks[0])
    assert one["result"] == "shown" and "generated" in one["warnings"][0]


async def test_the_memo_leads_with_the_recommendation(shop):
    await shop.load(90)
    await shop.add("cheap", wrong_on([1]), 0.0012)
    await shop.add("strong", wrong_on([]), 0.12)
    evaluation = await shop.run("cheap", "strong")
    memo = await shop.tenant.created("/v1/memos", evaluation=evaluation, max_error=0.1, person_cost_usd=3)
    found = await shop.recommend(person_cost_usd=3)
    assert memo["summary"][0]["answer"] == f"{found['verdict']} {found['details']}"
    assert "cheap alone" in memo["summary"][0]["answer"]


@pytest.mark.parametrize(
    ("field", "value"),
    [("max_error", 0), ("max_error", "nan"), ("person_cost_usd", -1), ("person_cost_usd", "inf")],
)
async def test_a_bad_question_is_refused_by_name(tenant, field, value):
    refusal = await tenant.get("/v1/recommendation", params={field: value})
    assert refusal.status_code in (400, 422) and refusal.json()["field"] == field


async def test_no_results_give_no_choice(tenant):
    evaluation = await tenant.evaluate("baseline/rules", tasks=["task_1_easy"], seeds=3)
    found = await tenant.read("/v1/recommendation", suite=evaluation["suite"])
    assert (found["result"], found["chosen"], found["set_ups"]) == ("no_results", None, [])


@pytest.mark.parametrize("way", ["rerun", "drop the failed cases", "leave the holdout out"])
async def test_a_new_version_buries_no_failure(shop, way):
    holdout = {"holdout": 0.4} if way == "leave the holdout out" else {}
    await shop.load(200, **holdout)
    await shop.add("fake", wrong_on([] if holdout else range(16)), 0)
    await shop.run("fake")
    if holdout:
        shop.scripts["fake"] = wrong_on(range(0, 200, 3))
        await shop.run("fake", suite=HELD)
    assert (await shop.recommend())["chosen"] is None
    shop.scripts["fake"] = wrong_on([])
    await shop.load(203, without=range(16) if way == "drop the failed cases" else ())
    evaluation = await shop.run("fake", reuse=way != "rerun")
    found = await shop.recommend()
    assert (found["chosen"], found["set_ups"][0]["errors"]) == (None, 0) and "of claims@1" in found["details"]
    memo = await shop.tenant.created("/v1/memos", evaluation=evaluation, max_error=0.1)
    assert memo["verdict"]["result"] in ("not_met", "not_shown")


async def test_errors_that_a_corrected_key_has_cleared_do_not_count(shop):
    await shop.load(90)
    await shop.add("fake", wrong_on([number for number in range(45) if number % 3 == 0]), 0)
    await shop.run("fake")
    assert (await shop.recommend(errors="decisions"))["chosen"] is None
    rulings = [
        {"case_id": f"C{n}", "field": "decision", "ruling": "pay", "reason": "Waived"}
        for n in range(0, 45, 3)
    ]
    async with AsyncClient(shop.tenant.url, shop.tenant.key) as client:
        await client.reviews.apply("claims", as_csv(*rulings))
    await until(lambda: shop.is_shown(errors="decisions"))


async def test_a_third_repeat_counts_against_two_that_agree(shop):
    await shop.load(90)
    await shop.add("fake", lambda number, asked: wrong_on(range(30) if asked else [])(number, asked), 0)
    await shop.run("fake", repeats=3)
    assert counts(by_name(await shop.recommend())["fake if 2 of 2 answers agree"]) == (70, 10)


async def test_the_rule_names_the_revision_that_was_tested(shop):
    await shop.load(60)
    await shop.add("fake", wrong_on([]), 0)
    await shop.run("fake")
    await shop.add("fake", wrong_on([]), 0, params={"temperature": 0.5})
    assert (await shop.recommend())["chosen"]["rule"][0] == "Ask fake@1."


async def test_readers_agree_only_on_the_same_wrong_values(shop):
    def reader(wrong_values):
        return lambda number, asked: {"total": number, "payer": "Acme"} | wrong_values.get(number, {})

    book = (
        "name: reads\nfields: {days: {type: integer}}\nanswers: {total: {type: money}, payer: {type: text}}"
    )
    rows = [{"days": number, "total": number, "payer": "Acme"} for number in range(30)]
    async with AsyncClient(shop.tenant.url, shop.tenant.key) as client:
        await client.datasets.upload(as_csv(*rows), name="claims", task=await add_rulebook(shop.tenant, book))
    await shop.add(
        "a", reader({1: {"total": 5.1}, 2: {"total": 7}, 3: {"payer": "Apex"}, 4: {"payer": "Apex"}}), 0
    )
    await shop.add(
        "b", reader({1: {"total": 5.3}, 2: {"total": "7.00"}, 3: {"payer": "APEX"}, 4: {"payer": "Ajax"}}), 0
    )
    await shop.run("a", "b")
    assert counts(by_name(await shop.recommend())["a and b must agree"]) == (28, 2)


async def test_a_memo_gives_no_range_or_comparison_with_cases_missing(shop):
    await shop.load(60)
    await shop.add("gaps", lambda number, asked: Error(400) if number < 9 else right(number), 0)
    await shop.add("poor", wrong_on(range(40)), 0)
    evaluation = await shop.run("gaps", "poor")
    for model in ("gaps", "poor"):
        memo = await shop.tenant.created("/v1/memos", evaluation=evaluation, model=model)
        [said] = [each["answer"] for each in memo["summary"] if each["question"] == "How sure is that?"]
        assert "clearly" not in said and ("would lie between" in said) == (model == "poor")


async def test_a_model_that_loses_by_its_output_limit_is_pointed_out(shop):
    cut_off = Answer('{"deci', finish_reason="length")
    await shop.load(60)
    await shop.add("cheap", lambda number, asked: cut_off if number < 20 else right(number), 0.001)
    await shop.add("strong", wrong_on([]), 0.1)
    await shop.run("cheap", "strong")
    found = await shop.recommend()
    assert found["chosen"]["name"] == "cheap, backed by strong"
    assert ["cheap cut off 20 of its 60 replies" in each for each in found["cut_off"]] == [True]
