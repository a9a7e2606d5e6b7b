"""Sums that were brought up to date must equal those made afresh."""

import random
from uuid import UUID

import msgspec
import pytest

from caseboard.results.evidence.scope import find_scopes
from caseboard.results.leaderboards import catching_up
from caseboard.results.leaderboards.catching_up import Sums, catch_up
from caseboard.suites.catalog import find_case_sets
from caseboard.suites.copies import with_copies
from caseboard.suites.parts import read_parts
from caseboard.suites.terms import terms_of
from tests.results.analysis.test_copies import upload_once_and_copied
from tests.support.answers import right_answers
from tests.support.fake_provider import Raw
from tests.support.gate import Gate
from tests.support.scripts import chat_reply
from tests.support.stock import assert_holds
from tests.support.tenant import until

PARTS = "SELECT parts FROM suites AS s JOIN evaluations AS e ON e.suite_id = s.id WHERE e.id = :id"


class Follower:
    """Keeps the sums of an evaluation's board, or of its suite's, and checks them at each step."""

    def __init__(self, shared, tenant, evaluation_id, monkeypatch, *, whole_suite=False):
        self._shared, self._tenant, self._id = shared, tenant, UUID(evaluation_id)
        self._whole_suite, self.sums, self.afresh, self._tallied = whole_suite, Sums(), [], []
        tally = catching_up.tally
        monkeypatch.setattr(
            catching_up, "tally", lambda *given: self._tallied.extend(given[1]) or tally(*given)
        )

    async def follow(self):
        """Returns how many episodes are graded. `afresh` names the rows that could not catch up."""
        parts = read_parts(await self._shared.value(PARTS, id=self._id), None)
        parts = await with_copies(self._shared.services.database, self._tenant.id, parts)
        async with self._shared.services.database.system(snapshot=True) as db:
            case_sets = await find_case_sets(db, [part.case_set_id for part in parts])
            terms = {part.task_id: terms_of(case_sets[part.case_set_id].task) for part in parts}
            scopes = await find_scopes(db, self._tenant.id, None if self._whole_suite else self._id)
            self._tallied.clear()
            self.sums = await catch_up(db, self.sums, scopes, parts, terms)
            self.afresh = [scope.name for scope in self._tallied]
            assert_holds(plainly(self.sums), plainly(await catch_up(db, Sums(), scopes, parts, terms)))
        return sum(each.cases * each.trials for row in self.sums.rows for each in row.tallies)


def plainly(sums):
    by_key = lambda each: msgspec.structs.astuple(each)[:4]  # noqa: E731
    rows = [[sorted(row.tallies, key=by_key), row.served] for row in sums.rows]
    return msgspec.json.decode(msgspec.json.encode(rows))


@pytest.mark.parametrize("whole_suite", [False, True])
async def test_new_grades_are_added_without_reading_the_rest(
    shared, tenant, provider, monkeypatch, whole_suite
):
    tasks, chance, allowed = ["task_1_easy", "claim_settlement", "loan_file"], random.Random(0), [0]
    answers = right_answers(6, *tasks[:2])

    async def respond(request):
        await until(lambda: request.number <= allowed[0])
        text = chance.choice([answers.get(request.prompt, "{}"), "{}", "No."])
        return Raw(chat_reply(text, served_by=chance.choice(["march", "june"])))

    provider.respond = respond
    for name in ("one", "other"):
        await tenant.add_model(provider, name, price={"input_per_million": 1, "output_per_million": 2})
    evaluation_id = await tenant.submit("one", "other", "baseline/naive", tasks=tasks, seeds=6, repeats=3)
    await tenant.wait(evaluation_id, lambda state: state["models"][2]["counts"]["graded"])
    follower, seen = Follower(shared, tenant, evaluation_id, monkeypatch, whole_suite=whole_suite), set()
    await follower.follow()

    async def step():
        allowed[0] += 11
        seen.add(await follower.follow())
        assert follower.afresh == []
        return 3 * 3 * 6 * 3 in seen

    await until(step)
    assert len(seen) > 2


async def test_twins_that_are_graded_apart_still_count_as_a_pair(shared, tenant, monkeypatch):
    first = await tenant.evaluate("baseline/naive", tasks=["loan_file"], seeds=4)
    follower = Follower(shared, tenant, first["id"], monkeypatch, whole_suite=True)
    assert await follower.follow() == 4

    # The last of these seeds is outside the board's suite.
    await tenant.evaluate("baseline/naive", tasks=["loan_file"], seeds=[1, 2, 4])
    assert (await follower.follow(), follower.afresh) == (6, [])


@pytest.mark.parametrize("probe", [None, "wording"])
async def test_copies_that_are_graded_apart_still_count_as_one(shared, tenant, provider, monkeypatch, probe):
    await upload_once_and_copied(tenant, provider, times=3)
    first = await tenant.evaluate("baseline/random", suite="copied", sample=40, probe=probe)
    follower = Follower(shared, tenant, first["id"], monkeypatch, whole_suite=True)
    graded = await follower.follow()
    await tenant.evaluate("baseline/random", suite="copied", sample=9, probe=probe)
    assert (await follower.follow(), follower.afresh) == (graded * 49 // 40, [])


async def test_a_row_is_tallied_afresh_when_its_notes_are_gone_or_results_are_deleted(
    shared, tenant, monkeypatch
):
    first = await tenant.evaluate("baseline/naive", "baseline/rules")
    follower = Follower(shared, tenant, first["id"], monkeypatch, whole_suite=True)
    await follower.follow()

    second = await tenant.evaluate("baseline/naive")
    await shared.rows("DELETE FROM new_grades WHERE tenant_id = :id", id=tenant.id)
    assert (await follower.follow(), follower.afresh) == (12, ["baseline/naive"])

    await tenant.delete(f"/v1/evaluations/{second['id']}")
    assert await follower.follow() == 8


async def test_reused_results_count_with_the_new_ones(shared, tenant, provider, monkeypatch):
    await tenant.add_model(provider)
    await tenant.evaluate("fake")
    provider.respond = gate = Gate()
    evaluation_id = await tenant.submit("fake", repeats=2, reuse=True)
    await tenant.wait(evaluation_id, lambda state: state["counts"]["reused"])
    follower = Follower(shared, tenant, evaluation_id, monkeypatch)
    assert await follower.follow() == 4

    gate.open()
    await tenant.wait(evaluation_id)
    assert (await follower.follow(), follower.afresh) == (8, [])
