"""Alarms, references, changes, the review queue, and forgetting."""

import asyncio
import json
from datetime import UTC, datetime

import pytest

from caseboard.admin.deletion.expiry import delete_expired
from caseboard.store.locks import Lock
from tests.support.agents import with_role
from tests.support.logs import (
    MAPPING,
    RULEBOOK,
    add_log,
    loan,
    month_of_loans,
    months_of,
    send_log,
    start_monitor,
    tallies,
)
from tests.support.receiver import Receiver
from tests.support.rulebooks import add_rulebook
from tests.support.tenant import until
from tests.support.uploads import as_csv

LIVE = "/v1/monitors/live"
JANUARY = month_of_loans("2026-01", 6)


async def rule(tenant, item, value, **more):
    ruling = {"value": value, "reason": "Read the file."} | more
    return await tenant.put(f"{LIVE}/review/items/{item['id']}/ruling", json=ruling)


async def test_a_webhook_fires_once_for_each_month_in_alarm(tenant):
    async with Receiver() as receiver:
        hook = await tenant.created("/v1/webhooks", url=receiver.url, events=["monitor.alarm"])
        other = await tenant.created("/v1/webhooks", url=receiver.url, events=["evaluation.completed"])
        february, may = month_of_loans("2026-02", 40), month_of_loans("2026-05", 6)
        assert (await start_monitor(tenant, JANUARY + february + may))["new_alarms"] == ["2026-02"]
        assert (await add_log(tenant, [*february, loan(1, "2026-02", wrong=True)]))["new_alarms"] == []

        # Late checks end February's alarm, bring it back, and raise one in May.
        cleared = await add_log(tenant, [{"Loan": row["Loan"], "QC": row["Live"]} for row in february])
        assert cleared["log"]["cleared"] == 40 and months_of(cleared)["2026-02"]["alarms"] == []
        late = await add_log(
            tenant, [{"Loan": row["Loan"], "QC": "refer"} for row in february[:40] + may[:40]]
        )
        assert (late["new_alarms"], late["monitor"]["alarm_months"]) == (["2026-05"], ["2026-02", "2026-05"])

        await receiver.request(2)
        events = [each.verified(hook["secret"]) for each in receiver.received]
        assert [(each["type"], each["data"]["month"]["month"]) for each in events] == [
            ("monitor.alarm", "2026-02"),
            ("monitor.alarm", "2026-05"),
        ]
        for webhook, sent in ((hook, 2), (other, 0)):
            assert len((await tenant.read(f"/v1/webhooks/{webhook['id']}/deliveries"))["data"]) == sent


async def test_three_months_together_show_what_none_does_alone(tenant):
    later = [row for month in ("2026-03", "2026-04", "2026-05") for row in month_of_loans(month, 12)]
    months = months_of(await start_monitor(tenant, month_of_loans("2026-01", 12, 999) + later))
    assert [each["alarms"] for each in months.values()] == [[], [], ["pooled"], ["pooled"]]
    assert (months["2026-03"]["status"], months["2026-03"]["doubts"]) == ("inconclusive", ["higher"])


async def test_too_few_cases_give_no_clean_bill(tenant):
    months = months_of(await start_monitor(tenant, JANUARY + month_of_loans("2026-02", 0, 20)))
    assert [each["status"] for each in months.values()] == ["reference", "inconclusive"]
    assert months["2026-02"]["doubts"] == ["too_few"] and months["2026-02"]["detectable_rate"] > 0.2


async def test_a_month_that_is_not_over_needs_stronger_evidence(tenant):
    now = [loan(at, Decided=f"{datetime.now(UTC):%Y-%m-%d}", wrong=at < 23) for at in range(300)]
    *_, past, present = months_of(
        await start_monitor(tenant, JANUARY + month_of_loans("2026-02", 23) + now)
    ).values()
    assert (past["status"], past["p_value"]) == ("alarm", present["p_value"])
    assert (present["status"], present["is_over"]) == ("inconclusive", False)


async def test_an_evaluation_is_a_reference_that_outlasts_its_deletion(tenant):
    await start_monitor(tenant, JANUARY)
    await tenant.post(
        "/v1/datasets?name=past&task=loans",
        content=as_csv(*[loan(n % 40, score=600 + 4 * (n % 40), Loan=n) for n in range(50)]),
    )
    done = await tenant.evaluate("baseline/rules", "baseline/naive", suite="past", repeats=2)
    episodes = await tenant.episodes(evaluation=done["id"], model="baseline/naive")
    wrong = {(int(each["case_id"]) - 2) % 40 for each in episodes if not each["solved"]}

    changed = await tenant.patch(LIVE, json={"reference": f"{done['id']}:baseline/naive"})

    reference = changed.json()["reference"]
    assert (reference["units"], reference["wrong_units"]) == (40, len(wrong)) and wrong
    assert "from 2026-01 to baseline/naive" in changed.json()["changes"][0]["text"]
    assert (await tenant.delete(f"/v1/evaluations/{done['id']}")).is_success
    assert (await tenant.delete("/v1/rulebooks/loans")).is_success
    added = await add_log(tenant, [loan(1, wrong=True)])
    assert (added["monitor"]["reference"], months_of(added)["2026-01"]["errors"]) == (reference, 7)


async def test_unreadable_replies_do_not_raise_the_reference(tenant, provider):
    await start_monitor(tenant, JANUARY)
    await tenant.post("/v1/datasets?name=past&task=loans", content=as_csv(*map(loan, range(20))))
    approved = '{"decision": "approve", "rate": 7}'
    provider.respond = lambda request: approved if request.number % 4 else "Who knows?"
    await tenant.add_model(provider)
    done = await tenant.evaluate("fake", suite="past")

    reference = (await tenant.patch(LIVE, json={"reference": done["id"]})).json()["reference"]

    assert (reference["units"], reference["wrong_units"]) == (15, 0)
    assert "in 5 cases" in reference["notes"][0]


async def test_an_unfit_reference_is_refused(tenant):
    await start_monitor(tenant, JANUARY)
    await tenant.created("/v1/models", name="outside", provider="external")
    unfit = {
        (await tenant.evaluate("baseline/rules"))["id"]: "That evaluation is on task_1_easy",
        (await tenant.evaluate("baseline/rules", seeds=1, probe="wording"))["id"]: "A probe's cases",
        await tenant.submit("outside", tasks=["loans"]): "incomplete",
        "2025-12": "no case in 2025-12",
        "last year": "A reference is a month",
    }
    for reference, cause in unfit.items():
        refused = await send_log(tenant, [loan(1)], reference=reference)
        assert refused.status_code == 422 and cause in refused.json()["detail"]
    assert months_of(await tenant.read(LIVE))["2026-01"]["cases"] == len(JANUARY)


async def test_a_later_row_cannot_quietly_erase_an_error(tenant):
    await start_monitor(tenant, [loan(1, wrong=True), loan(2), loan(3, wrong=True)])
    later = [loan(1), loan(2, wrong=True), loan(3, "2026-02", wrong=True)]

    months = months_of(await add_log(tenant, later)).values()
    assert [(each["errors"], each["changed"], each["changed_to_error"]) for each in months] == [
        (2, 3, 1),
        (0, 1, 1),
    ]

    replaced = await add_log(tenant, later, replace=True)
    assert (replaced["log"]["replaced"], replaced["log"]["cleared"]) == (3, 1)
    assert [(each["errors"], each["cleared"]) for each in months_of(replaced).values()] == [(1, 1), (1, 0)]


async def test_each_case_keeps_the_version_that_graded_it(tenant):
    await start_monitor(tenant, [loan(1, score=650)])
    await add_rulebook(tenant, RULEBOOK.replace("640", "660"))
    assert months_of(await add_log(tenant, [loan(2, score=650)]))["2026-01"]["errors"] == 0

    added = await add_log(tenant, [loan(1, score=650, QC="approve"), loan(3, score=650)], task="loans")

    assert added["notes"] == ["New cases are graded by loans@2, and no longer by loans@1."]
    [month] = added["monitor"]["months"]
    assert tallies(month, "task") == {"loans@1, grader 2": 0, "loans@2, grader 2": 1} and not month["cleared"]
    assert (await send_log(tenant, [loan(4)], task="task_1_easy")).json()["code"] == "other_task"


async def test_logs_that_are_added_at_once_count_each_case_once(tenant):
    await add_rulebook(tenant, RULEBOOK)
    logs = [
        [row | {"QC": "approve" * (at % 4 == part)} for at, row in enumerate(JANUARY)] for part in range(4)
    ]

    added = await asyncio.gather(*(add_log(tenant, log, mapping=MAPPING, task="loans") for log in logs))

    [month] = (await tenant.read(LIVE))["months"]
    assert sum(each["log"]["new"] for each in added) == month["cases"] == month["unstated_checks"] == 300


async def test_two_logs_that_read_a_case_before_either_writes_it_lose_nothing(shared, tenant):
    await start_monitor(tenant, [loan(1)])
    waiting = """
        SELECT count(*) >= 2 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted
            AND (classid::bigint << 32 | objid::bigint) = hashtextextended(:name, 0)
    """
    async with shared.services.database.system() as db:
        await db.lock(Lock.MONITOR, tenant.id, "live")
        adding = asyncio.gather(add_log(tenant, [loan(1, QC="deny")]), add_log(tenant, [loan(1, score=701)]))
        await until(lambda: db.value(waiting, name=f"MONITOR:{tenant.id}:live"))
    await adding

    [month] = (await tenant.read(LIVE))["months"]
    assert (month["errors"], month["changed"]) == (1, 1)


async def test_what_one_log_says_of_its_checks_is_not_said_of_earlier_ones(tenant):
    await start_monitor(tenant, [loan(1, QC="approve")])
    await add_log(tenant, [loan(2, QC="approve")], checks="random")
    [month] = months_of(await add_log(tenant, [loan(1, QC="approve"), loan(3, QC="approve")])).values()
    assert (month["unstated_checks"], month["random_checks"]) == (1, 2)


async def test_a_check_of_an_unknown_case_is_refused_or_counted(tenant):
    await start_monitor(tenant, [loan(1)])
    checks = [{"Loan": "L1", "QC": "deny"}, {"Loan": "L7", "QC": "deny"}]
    assert "row 3: 'L7': No log has had this case." in (await send_log(tenant, checks)).json()["detail"]
    [month] = months_of(await add_log(tenant, checks, skip_bad_rows=True)).values()
    assert (month["errors"], month["skipped"]) == (1, 1)


async def test_a_ruling_stands_as_a_chosen_check(tenant):
    rows = [
        loan(1, wrong=True),
        loan(2, wrong=True),
        loan(3, wrong=True, QC="approve"),
        loan(4, **{"Live rate": 6}),
        loan(5),
    ]
    await start_monitor(tenant, rows, checks="random")
    second, first, rate = (await tenant.read(f"{LIVE}/review"))["items"]
    assert [(each["case_id"], each["dollars"]) for each in (second, first, rate)] == [
        ("L2", 1002),
        ("L1", 1001),
        ("L4", None),
    ]
    assert "1002" in (await tenant.read(f"{LIVE}/review/items/{second['id']}"))["prompt"]

    assert (await rule(tenant, first, "deny", reason=" ")).status_code == 422
    ruling = (await rule(tenant, first, "deny")).json()["ruling"]
    assert (await rule(tenant, first, "approve")).json()["code"] == "already_ruled"
    assert (await rule(tenant, second, "approve")).is_success and (await rule(tenant, rate, "6")).is_success

    [month] = months_of(await add_log(tenant, rows)).values()
    assert (month["errors"], month["cleared"], month["disputes"]) == (2, 2, 0)
    assert (month["random_checks"], month["chosen_checks"]) == (1, 3)
    await tenant.delete(f"{LIVE}/review/items/{first['id']}/ruling", params={"ruling": ruling["id"]})
    assert (await tenant.read(f"{LIVE}/review"))["waiting"] == 1


async def test_an_erased_case_leaves_no_trace_and_does_not_come_back(shared, tenant):
    rows = [loan(1, Loan="MUNOZ-77", amount=43210, Channel="kiosk", wrong=True), loan(2)]
    await start_monitor(tenant, rows)
    mapped = {"file": as_csv(*rows), "mapping": "id: Loan"}
    await tenant.post("/v1/datasets?name=past&task=loans", files=mapped)
    assert (await tenant.created("/v1/datasets/past/erasures", case_id="MUNOZ-77"))["monitors"] == ["live"]

    await tenant.created(f"{LIVE}/erasures", case_id="munoz-77")
    added = await add_log(tenant, rows)

    [month] = added["monitor"]["months"]
    assert (added["log"]["not_kept"], month["cases"], month["erased"], month["erased_errors"]) == (1, 1, 1, 1)
    for table in ("monitors", "monitor_months", "monitor_cases"):
        stored = await shared.value(
            f"SELECT string_agg(t::text, ' ') FROM {table} AS t WHERE tenant_id = :id", id=tenant.id
        )
        assert not any(word in stored for word in ("MUNOZ", ":43210", "kiosk"))


async def test_an_expired_month_loses_its_cases_and_keeps_its_figures(shared, tenant):
    await start_monitor(tenant, [*JANUARY, loan(1, Decided=f"{datetime.now(UTC):%Y-%m-%d}")])
    before = months_of(await tenant.read(LIVE))["2026-01"]
    await tenant.put(f"{LIVE}/retention", json={"kept_days": 1})

    await delete_expired(shared.services.database)

    added = await add_log(tenant, [*JANUARY[:10], loan(2, wrong=True)])
    assert (added["log"]["not_kept"], months_of(added)["2026-01"]) == (11, before | {"expired": True})
    assert await shared.value("SELECT count(*) FROM monitor_cases WHERE tenant_id = :id", id=tenant.id) == 1


async def test_a_signed_memo_keeps_a_member_from_deleting_its_monitor(shared, tenant):
    await start_monitor(tenant, JANUARY)
    memo = await tenant.created(f"{LIVE}/memos")
    await tenant.created(f"/v1/memos/{memo['id']}/sign-off")
    assert (await (await with_role(shared, tenant, "member")).delete(LIVE)).json()["code"] == "signed_off"


@pytest.mark.parametrize(
    ("period", "finding"),
    [
        ({}, "In alarm: 2026-02."),
        ({"to_month": "2026-01"}, "This is the reference month, so nothing is said of a rise."),
        ({"from_month": "2026-05"}, "No month is in alarm, but 1 of 2 months cannot rule out a rise."),
        ({"from_month": "2026-06"}, "No rise in the error rate was found in 1 month."),
    ],
)
async def test_a_memo_claims_no_more_than_its_months_show(tenant, period, finding):
    await start_monitor(tenant, JANUARY + month_of_loans("2026-02", 40) + month_of_loans("2026-06", 6))
    memo = await tenant.created(f"{LIVE}/memos", **period)
    assert memo["summary"][0]["answer"] == finding and "13.3% (40 of 300)" in json.dumps(memo["summary"])


async def test_a_deleted_tenant_leaves_no_case(shared):
    tenant = await shared.tenant()
    await start_monitor(tenant, JANUARY)
    await shared.operator().delete(f"/v1/tenants/{tenant.id}")
    await until(
        lambda: shared.value("SELECT count(*) = 0 FROM monitor_cases WHERE tenant_id = :id", id=tenant.id)
    )
