"""Ways to reach a wrong conclusion from right figures, by the choice of rows."""

import json
import re

import pytest

from tests.support.fake_provider import Raw
from tests.support.lenders import upload
from tests.support.rulebooks import add_rulebook
from tests.support.scripts import chat_reply
from tests.support.uploads import as_csv

CLAIMS = """
name: triage
fields:
  days: {type: integer}
steps:
  decision:
    values: [pay, deny]
    first:
      - {id: very_late, when: days >= 2000, then: deny}
      - {id: late, when: days >= 1000, then: deny}
      - {id: routine, then: pay}
answers:
  decision: {favourable: pay}
  reasons: {rules_of: decision}
"""


def right(days):
    return {"decision": "deny", "reasons": ["late"]} if days >= 1000 else {"decision": "pay", "reasons": []}


class Insurer:
    """A data set of claims, and a model that answers each by `script`."""

    def __init__(self, tenant, provider):
        self.tenant, self.provider, self.script, self.served = tenant, provider, right, "v1"
        provider.respond = self._respond

    def _respond(self, request):
        reply = self.script(int(re.search(r"days: (\d+)", request.prompt)[1]))
        return reply if isinstance(reply, Raw) else Raw(chat_reply(json.dumps(reply), served_by=self.served))

    async def load(self, payable, late):
        rows = [{"days": days} for days in (*range(payable), *range(1000, 1000 + late))]
        await upload(
            self.tenant, as_csv(*rows), await add_rulebook(self.tenant, CLAIMS), "fields: {days: days}"
        )
        await self.tenant.add_model(self.provider)

    async def run(self, model="fake", **options):
        return (await self.tenant.evaluate(model, **{"suite": "own", "reuse": False} | options))["id"]

    async def automation(self, evaluation, max_error=0.1, **query):
        found = await self.tenant.read(
            "/v1/report/automation", model=evaluation, max_error=max_error, **query
        )
        [task] = found["tasks"].values()
        return task

    async def gate(self, evaluation):
        return await self.tenant.read("/v1/gate", candidate=evaluation, require="solved >= 1")


@pytest.fixture
def insurer(tenant, provider):
    return Insurer(tenant, provider)


async def test_a_sound_model_is_shown_and_errors_are_given_for_each_right_decision(insurer):
    await insurer.load(30, 10)
    task = await insurer.automation(evaluation := await insurer.run())
    assert (task["result"], task["chosen"]["share"]) == ("shown", 1)
    assert task["chosen"]["by_decision"][0] == {"decision": "deny", "cases": 10, "automated": 10, "errors": 0}
    assert (await insurer.gate(evaluation))["result"] == "pass"


async def test_always_paying_is_no_better_than_a_constant_reply(insurer):
    await insurer.load(97, 3)
    insurer.script = lambda days: right(0)
    task = await insurer.automation(await insurer.run())
    assert (task["result"], task["chosen"]) == ("no_better_than_constant", None)
    assert task["constant"] == {"decision": "pay", "score": 0.97}
    assert "3 of the 3 where “deny” was right" in task["verdict"]


async def test_a_false_reason_is_an_error_unless_the_user_narrows_that(insurer):
    await insurer.load(30, 10)
    insurer.script = lambda days: right(days) | {"reasons": ["very_late"] * (days >= 1000)}
    evaluation = await insurer.run()
    task = await insurer.automation(evaluation)
    assert (task["result"], task["policies"][0]["errors"]) == ("too_many_errors", 10)
    narrowed = await insurer.automation(evaluation, errors="decisions")
    assert (narrowed["result"], narrowed["chosen"]["other_flaws"]) == ("shown", 10)
    assert any(caveat.startswith("As asked") for caveat in narrowed["caveats"])


async def test_cases_that_the_provider_refuses_count_against_the_share_and_bar_a_bound(insurer):
    await insurer.load(60, 20)
    too_long = Raw({"error": {"code": "context_length_exceeded", "message": "maximum context length"}}, 400)
    insurer.script = lambda days: too_long if days % 2 else right(days)
    task = await insurer.automation(await insurer.run())
    [policy] = task["policies"]
    assert (task["result"], task["chosen"], policy["passed"], policy["share"]) == (
        "incomplete",
        None,
        False,
        0.5,
    )


@pytest.mark.parametrize("lucky_first", [False, True])
async def test_every_run_counts_so_that_trying_again_buys_no_pass(insurer, lucky_first):
    await insurer.load(30, 10)

    async def run(is_lucky):
        insurer.script = lambda days: right(days if is_lucky or days > 5 else 1000)
        return await insurer.run()

    evaluations = {is_lucky: await run(is_lucky) for is_lucky in (lucky_first, not lucky_first)}
    task = await insurer.automation(evaluations[True])
    assert (task["chosen"], task["policies"][0]["errors"]) == (None, 3)
    others = (await insurer.tenant.read("/v1/report", model=evaluations[True]))["other_runs"]
    assert (others["runs"], others["episodes"], others["errors"]) == (1, 40, 6)
    gate = await insurer.gate(evaluations[True])
    assert (gate["result"], gate["requirements"][0]["met"]) == ("inconclusive", None)


async def test_lucky_runs_cannot_average_a_bad_first_one_away(insurer):
    await insurer.load(30, 10)
    insurer.script = lambda days: right(days if days else 1000)
    await insurer.run()
    insurer.script = right
    for _ in range(3):
        evaluation = await insurer.run()
    task = await insurer.automation(evaluation)
    assert (task["chosen"], task["policies"][0]["errors"]) == (None, 0.25)


async def test_old_replies_do_not_speak_for_the_model_that_is_served_now(insurer):
    await insurer.load(30, 10)
    old = await insurer.run()
    assert (await insurer.automation(old))["result"] == "shown"
    reusing = await insurer.run(reuse=True)
    insurer.served = "v2"
    await insurer.run(sample=1)
    for evaluation in (old, reusing):
        assert (await insurer.automation(evaluation))["result"] == "served_model_changed"
        assert (await insurer.gate(evaluation))["result"] == "inconclusive"
        [entry] = (await insurer.tenant.read(f"/v1/evaluations/{evaluation}/leaderboard"))["entries"]
        assert entry["served_since"]["name"] == "v2"
    assert (await insurer.automation("fake", suite="own"))["result"] == "served_model_changed"


async def test_a_new_served_model_is_not_held_to_the_errors_of_the_old(insurer):
    await insurer.load(30, 10)
    insurer.script = lambda days: right(0)
    await insurer.run()
    insurer.script, insurer.served = right, "v2"
    evaluation = await insurer.run()
    assert (await insurer.automation(evaluation))["result"] == "shown"
    assert (await insurer.gate(evaluation))["result"] == "pass"


async def test_the_bound_allows_for_the_models_that_were_tried(insurer, tenant, provider):
    await insurer.load(20, 10)
    evaluation = await insurer.run()
    assert (await insurer.automation(evaluation))["result"] == "shown"
    await tenant.add_model(provider, "rival")
    await insurer.run("rival")
    task = await insurer.automation(evaluation)
    assert (task["result"], task["tries"], task["cases_needed"]) == ("too_few_cases", 4, 42)
