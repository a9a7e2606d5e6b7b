"""A reply belongs to what was asked, whichever data set or rulebook version asks."""

import asyncio

from caseboard.episodes import requests
from caseboard.episodes.requests import note_requests
from caseboard.models.queries import find_revision
from caseboard.suites import stored_cases
from caseboard.suites.parts import read_parts
from caseboard.suites.queries import find_suite
from caseboard.tasks.requests import RequestForm
from tests.support.answer_keys import LABELLED, OWN_PROMPT, RULED, STRICTER, Lender, client_of, loans
from tests.support.rulebooks import add_rulebook
from tests.support.tenant import until


async def reused_in_estimate(lender, *models, **fields):
    estimate = await lender.client.evaluations.estimate(models=list(models), reuse=True, **fields)
    return [each.reused for each in estimate.models]


async def test_a_corrected_upload_buys_only_the_new_cases(lender):
    await lender.set_up(loans(20, L3={"decision": "approve"}), models=["a"])
    await lender.upload(loans(25)[::-1])

    assert await reused_in_estimate(lender, "a", suite="loans") == [20]
    again = await lender.tenant.evaluate("a", suite="loans", reuse=True)
    assert (again["status"], again["counts"]["reused"], lender.calls) == ("completed", 20, 25)
    assert await lender.solved("loans@1") == {"a": (19, 20)}
    assert await lender.solved("loans@2") == {"a": (25, 25)}


async def test_a_reply_counts_once_however_often_it_is_copied(lender):
    await lender.set_up(loans(10), models=["a"])
    for name in ("second", "third"):
        await lender.upload(loans(10), name)
        await lender.tenant.evaluate("a", suite=name, reuse=True)
    assert lender.calls == 10

    assert await reused_in_estimate(lender, "a", suite="third", repeats=3) == [10]
    await lender.tenant.evaluate("a", suite="third", reuse=True, repeats=3)
    assert (lender.calls, await lender.solved("third")) == (30, {"a": (30, 30)})
    await lender.tenant.evaluate("a", suite="loans", reuse=True, repeats=3)
    assert (lender.calls, await lender.solved("loans")) == (30, {"a": (30, 30)})


async def test_a_comment_in_the_rulebook_buys_nothing_and_a_new_policy_buys_everything(lender):
    await lender.set_up(loans(10), models=["a"])
    for rulebook, calls in ((f"# Reviewed.\n{LABELLED}", 10), (LABELLED.replace("Deny", "Decline"), 20)):
        await add_rulebook(lender.tenant, rulebook)
        await lender.upload(loans(10))
        await lender.tenant.evaluate("a", suite="loans", reuse=True)
        assert lender.calls == calls


async def test_generated_cases_reuse_across_versions_that_ask_the_same(lender):
    await lender.set_up(loans(1), RULED, models=[])
    await lender.tenant.add_model(lender.provider, "a")
    await lender.tenant.evaluate("a", tasks=["ruled"], seeds=6)
    await add_rulebook(lender.tenant, f"# Reviewed.\n{RULED}")

    again = await lender.tenant.evaluate("a", tasks=["ruled@2"], seeds=8, reuse=True)
    assert (again["counts"]["reused"], again["counts"]["graded"], lender.calls) == (6, 8, 8)


async def test_an_own_prompt_is_not_asked_again_under_a_stricter_policy(lender):
    await lender.set_up(loans(20), RULED, models=[])
    await lender.tenant.add_model(lender.provider, "own", prompt=OWN_PROMPT)
    await lender.tenant.evaluate("own", suite="loans")
    await add_rulebook(lender.tenant, STRICTER)
    await lender.upload(loans(20))

    await lender.tenant.evaluate("own", suite="loans", reuse=True)
    assert (lender.calls, await lender.solved("loans")) == (20, {"own": (15, 20)})


async def test_nothing_is_reused_across_a_known_change_of_served_model(lender):
    await lender.set_up(loans(10), models=["a"])
    lender.served_by = "second"
    await lender.upload(loans(2), "few")
    await lender.tenant.evaluate("a", suite="few")
    await lender.upload(loans(10), "again")

    assert await reused_in_estimate(lender, "a", suite="again") == [2]
    await lender.tenant.evaluate("a", suite="again", reuse=True)
    report = await lender.client.report("a", suite="again")
    assert (lender.calls, [each.name for each in report.served]) == (20, ["second"])


async def test_another_tenant_or_revision_reuses_nothing(lender, shared, provider):
    await lender.set_up(loans(5), models=["a"])
    await lender.tenant.add_model(provider, "a", params={"temperature": 0.5})
    await lender.upload(loans(5), "again")
    assert await reused_in_estimate(lender, "a", suite="again") == [0]

    async with client_of(other := await shared.tenant()) as client:
        neighbour = Lender(other, provider, client)
        await neighbour.set_up(loans(5), models=[])
        await other.add_model(provider, "a")
        assert (await other.evaluate("a", suite="loans", reuse=True))["counts"]["reused"] == 0


async def test_deleting_the_data_set_that_paid_leaves_the_others_results_whole(lender, shared):
    await lender.set_up(loans(10), models=["a"])
    await lender.upload(loans(4), "few")
    await lender.tenant.evaluate("a", suite="few", reuse=True)

    await lender.client.datasets.delete("loans")
    left = "SELECT count(*) = 4 FROM {} WHERE tenant_id = :id"
    for table in ("cases", "episodes", "submissions", "case_requests"):
        await until(lambda table=table: shared.value(left.format(table), id=lender.tenant.id))
    episode = await lender.client.episodes.get((await lender.tenant.episodes())[0]["id"])
    assert (episode.solved, episode.prompt_status) == (True, "verified")
    assert "limit" in episode.submissions[0].reply
    assert await lender.solved("few") == {"a": (4, 4)}


async def test_copies_of_a_case_each_take_a_reply_of_their_own(lender):
    rows = [row | {"case_id": f"{row['case_id']}-{copy}"} for row in loans(3) for copy in range(3)]
    await lender.set_up(rows[::3], models=["a"])
    await lender.upload(rows)

    again = await lender.tenant.evaluate("a", suite="loans", reuse=True)
    assert (again["counts"]["reused"], lender.calls) == (3, 9)


async def test_of_several_that_note_a_data_sets_requests_one_does_the_work(lender, shared, monkeypatch):
    await lender.set_up(loans(40), models=["a"])
    await lender.upload(loans(40)[::-1])
    database, made, request = shared.services.database, [], RequestForm.request
    async with database.tenant(lender.tenant.id) as db:
        model, parts = await find_revision(db, "a"), read_parts((await find_suite(db, "loans")).parts)
    monkeypatch.setattr(stored_cases, "_CASES_AT_ONCE", 2)
    monkeypatch.setattr(requests, "_FOLLOW_SECONDS", 1)
    monkeypatch.setattr(RequestForm, "request", lambda *given: made.append(None) or request(*given))

    await asyncio.gather(*(note_requests(database, lender.tenant.id, [model], parts) for _ in range(3)))

    # Each of the two versions has 40. Three working apart would make 240.
    assert 80 <= len(made) < 120
    assert await reused_in_estimate(lender, "a", suite="loans") == [40]
