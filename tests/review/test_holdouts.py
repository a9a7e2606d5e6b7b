"""Held-out cases give totals and nothing else, until an admin unseals them."""

import re

import pytest

from caseboard.client import Conflict, Forbidden, Invalid
from tests.support.answer_keys import LABELLED, OWN_PROMPT, client_of, loans
from tests.support.rulebooks import add_rulebook
from tests.support.uploads import as_csv
from tests.support.visitor import text_of

HELD = "loans~holdout"


async def open_ids(lender, suite):
    await lender.tenant.evaluate("baseline/cautious", suite=suite)
    return {row["case_id"] for row in await lender.tenant.episodes(suite=suite)}


@pytest.fixture
async def sealed(lender):
    """Two models have answered the held-out cases, one of them always wrongly."""
    lender.slips["b"] = {row["income"]: {"limit": 1} for row in loans(100)}
    await lender.set_up(loans(100), models=["a", "b"], holdout=0.3)
    lender.hidden = {row["case_id"] for row in loans(100)} - await open_ids(lender, "loans")
    return await lender.tenant.evaluate("a", "b", suite=HELD)


async def test_a_case_stays_on_its_side_in_copies_and_later_versions(lender):
    await lender.set_up(loans(200), models=[], holdout=0.3)
    first = await open_ids(lender, "loans")
    assert 120 < len(first) < 160

    copies = [row | {"case_id": f"{row['case_id']}-copy", "limit": 5} for row in loans(200)]
    later = await lender.upload([*copies, *loans(200)[::-1]])
    assert later.held_out == 2 * (200 - len(first))
    assert await open_ids(lender, "loans") == first | {f"{each}-copy" for each in first}
    for share in (0, 0.2):
        with pytest.raises(Conflict, match="holds out 30%"):
            await lender.upload(loans(200), holdout=share)


@pytest.mark.parametrize("share", [-0.1, 1, 30, 1e-9])
async def test_a_share_that_leaves_a_side_empty_is_refused(lender, share):
    with pytest.raises(Invalid) as refusal:
        await lender.set_up(loans(20), models=[], holdout=share)
    assert refusal.value.field == "holdout"


async def test_no_route_shows_a_sealed_case(lender, sealed, shared):
    tenant, id_ = lender.tenant, sealed["id"]
    episode_id = await shared.value(
        "SELECT e.id FROM episodes e JOIN runs r ON r.id = run_id WHERE evaluation_id = :id LIMIT 1", id=id_
    )
    for path in (
        f"/v1/episodes/{episode_id}",
        f"/ui/episodes/{episode_id}",
        f"/v1/episodes?evaluation={id_}",
        f"/v1/episodes?suite={HELD}",
        f"/v1/exports/episodes?evaluation={id_}",
        f"/v1/exports/episodes?suite={HELD}",
    ):
        assert (await tenant.get(path)).status_code == 403, path
    await tenant.created("/v1/models", name="agent", provider="external")
    for fields in ({"sample": 5}, {"probe": "wording"}, {"models": ["agent"]}):
        response = await tenant.post("/v1/evaluations", json={"models": ["a"], "suite": HELD} | fields)
        assert response.json()["code"] == "sealed"

    memo = await tenant.created("/v1/memos", evaluation=id_, model="b")
    for path in (
        "/v1/episodes?limit=1000",
        "/v1/exports/episodes?inputs=true",
        "/v1/datasets/loans",
        "/v1/datasets/loans/review",
        f"/v1/comparison?a=a&b=b&suite={HELD}",
        f"/v1/report?model=b&suite={HELD}",
        f"/v1/report/automation?model=b&suite={HELD}",
        f"/v1/recommendation?suite={HELD}",
        f"/v1/gate?baseline=a&candidate=b&suite={HELD}",
        f"/v1/memos/{memo['id']}/html",
        f"/ui/evaluations/{id_}",
        f"/ui/report?model=b&suite={HELD}",
        f"/ui/compare?a=a&b=b&suite={HELD}",
    ):
        response = await tenant.get(path, follow_redirects=True)
        assert response.status_code == 200, path
        assert lender.hidden.isdisjoint(re.findall(r"\bL\d+\b", text_of(response))), path
    assert (await tenant.board(id_))["a"]["score"] == 1


async def test_a_sealed_case_takes_no_ruling_and_stays_sealed_in_the_next_version(lender, sealed):
    ruling = {"field": "limit", "ruling": 1, "reason": "Read."}
    with pytest.raises(Invalid, match="cannot be ruled on while they are sealed"):
        await lender.apply(as_csv({"case_id": min(lender.hidden)} | ruling))

    calls, seen = lender.calls, min(await open_ids(lender, "loans"))
    new = await lender.apply(as_csv({"case_id": seen} | ruling))
    board = await lender.tenant.board(new.evaluations[-2])
    assert (new.dataset.held_out, board["a"]["score"], lender.calls) == (len(lender.hidden), 1, calls)
    assert (await lender.tenant.get(f"/v1/episodes?suite={HELD}")).status_code == 403
    assert (await lender.client.datasets.trail("loans")).holdout.evaluations == 1


async def test_the_memo_counts_every_try_and_says_what_was_seen(lender, sealed, shared):
    again = await lender.tenant.evaluate("a", suite=HELD)
    await lender.client.evaluations.delete(sealed["id"])
    await lender.upload(loans(100), "leak")
    leak = await lender.tenant.evaluate("a", suite="leak", reuse=True)
    assert leak["counts"]["reused"] == 100 - len(lender.hidden)

    member = await lender.tenant.created("/v1/keys", name="member", role="member")
    async with client_of(shared.client(member["api_key"])) as client:
        with pytest.raises(Forbidden):
            await client.datasets.unseal("loans")
    await lender.client.datasets.unseal("loans")
    assert len(await lender.tenant.episodes(suite=HELD)) == len(lender.hidden)
    memo = await lender.tenant.created("/v1/memos", evaluation=again["id"])
    text = text_of(await lender.tenant.get(f"/v1/memos/{memo['id']}/html"))
    for said in (
        "used in 2 evaluations",
        "They were unsealed on",
        f"{len(lender.hidden)} of them are not unseen",
    ):
        assert said in text


async def test_a_new_field_moves_no_case_to_the_other_side_and_is_in_the_trail(lender, sealed):
    seen = min(await open_ids(lender, "loans"))
    await lender.apply(as_csv({"case_id": seen, "field": "limit", "ruling": 1, "reason": "Read."}))
    await add_rulebook(lender.tenant, LABELLED.replace("fields:", "fields:\n  debt: {type: money}"))
    wider = [row | {"debt": 5} for row in loans(100)]

    with pytest.raises(Conflict, match="cannot be told in this file"):
        await lender.upload([{name: row[name] for name in row if name != "case_id"} for row in wider])
    new = await lender.upload(wider)
    assert {row["case_id"] for row in wider} - await open_ids(lender, "loans") == lender.hidden
    assert "changes 1 case whose key had been corrected" in new.notes[-1]


async def test_a_file_with_no_ids_may_add_or_drop_cases_but_needs_ids_to_mend_them(lender):
    def without_ids(rows):
        return [{name: row[name] for name in row if name != "case_id"} for row in rows]

    await lender.set_up(without_ids(loans(80)), models=[], holdout=0.3)
    for rows in (loans(120), loans(100)[::-1]):
        await lender.upload(without_ids(rows))
    mended = [*loans(100)[:50], *(row | {"income": row["income"] + 1} for row in loans(100)[50:])]
    with pytest.raises(Conflict, match="with a column of ids"):
        await lender.upload(without_ids(mended))

    await lender.upload(loans(100))
    seen = await open_ids(lender, "loans")
    await lender.upload(mended)
    assert await open_ids(lender, "loans") == seen
    # Some now stand against the draw of their inputs.
    assert (await lender.upload(without_ids(mended))).cases == len(seen)


async def test_a_case_keeps_its_side_when_rows_are_renumbered_or_it_comes_back_mended(lender):
    await lender.set_up(loans(60), models=[], holdout=0.3)
    seen = await open_ids(lender, "loans")

    await lender.upload(loans(30))
    mended = [row | {"income": row["income"] + 1} for row in loans(60)]
    await lender.upload(mended)
    assert await open_ids(lender, "loans") == seen

    await lender.upload([row | {"case_id": f"L{n}"} for n, row in enumerate(mended[1:])])
    assert {f"L{int(each[1:]) + 1}" for each in await open_ids(lender, "loans")} == seen - {"L0"}


async def test_its_memo_tells_the_two_sides_apart_and_counts_a_rescored_reply_once(lender, sealed):
    await lender.tenant.evaluate("b", suite="loans", reuse=True)
    seen = min(await open_ids(lender, "loans"))
    new = await lender.apply(as_csv({"case_id": seen, "field": "limit", "ruling": 2, "reason": "Read."}))
    twins = [await lender.tenant.evaluation(each) for each in new.evaluations]

    async def memo_on(suite):
        twin = next(each for each in twins if each["suite"] == suite)
        memo = await lender.tenant.created("/v1/memos", evaluation=twin["id"], model="b")
        return text_of(await lender.tenant.get(f"/v1/memos/{memo['id']}/html"))

    held, working = len(lender.hidden), 100 - len(lender.hidden)
    text = await memo_on("loans@2~holdout")
    assert "outside the sample" not in text
    assert "on the working cases before" in text
    assert f"erred in {working} of {working} attempts on loans@2." in text
    assert f"erred in {held} of {held} attempts on loans@2~holdout." in await memo_on("loans@2")


async def test_a_reply_that_fits_no_answers_is_not_quoted_while_sealed_or_once_deleted(lender):
    tenant, models = lender.tenant, lender.client.models
    lender.slips["own"] = {row["income"]: {"note": "about a borrower"} for row in loans(100)}
    await lender.set_up(loans(100), models=[], holdout=0.3)
    astray = {"decision": "note", "limit": "note"}
    await tenant.add_model(lender.provider, "own", prompt=OWN_PROMPT, answers=astray)

    paused = await tenant.evaluate("own", suite=HELD)
    assert (paused["status"], "borrower" in str(paused)) == ("paused", False)
    await models.update("own", answers={"decision": "decision", "limit": "limit"})
    await tenant.wait(paused["id"], lambda now: now["status"] == "completed")
    with pytest.raises(Invalid, match="held-out cases are not quoted"):
        await models.update("own", answers=astray)

    await tenant.evaluate("own", suite="loans")
    with pytest.raises(Invalid, match="about a borrower"):
        await models.update("own", answers=astray)
    await lender.client.datasets.delete("loans")
    assert "borrower" not in (await tenant.get("/v1/models/own")).text
