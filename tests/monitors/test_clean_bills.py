"""Ways to get "no rise found" from a month that does not show it."""

import io

import xlsxwriter

from tests.support.logs import (
    MAPPING,
    RULEBOOK,
    add_log,
    loan,
    month_of_loans,
    months_of,
    send_log,
    start_monitor,
)

REFERENCE = month_of_loans("2026-01", 6)
NO_RATE = MAPPING.replace(", rate: Live rate", "")


def february(added):
    return months_of(added)["2026-02"]


async def test_a_month_that_lacks_an_answer_is_inconclusive_until_it_comes(tenant):
    await start_monitor(tenant, REFERENCE)
    overcharged = [row | {"Live rate": 9} for row in month_of_loans("2026-02", 0)]
    month = february(await add_log(tenant, overcharged, mapping=NO_RATE))
    assert (month["status"], month["doubts"], month["errors"]) == ("inconclusive", ["fewer_answers"], 0)
    month = february(await add_log(tenant, overcharged, mapping=MAPPING))
    assert (month["status"], month["errors"]) == ("alarm", 300)


async def test_checks_of_fewer_answers_than_the_references_are_inconclusive(tenant):
    book = "name: mail\nfields: {words: {type: integer}}\n"
    book += "answers: {urgent: {type: yes_no}, spam: {type: yes_no}}"
    await tenant.created("/v1/rulebooks", source=book)

    def log(month):
        live = {"date": f"{month}-02", "answered_urgent": "no", "answered_spam": "no"}
        return [{"case_id": f"{month}/{at}", "words": at} | live for at in range(400)]

    first = [
        row | {"recorded_urgent": "no", "recorded_spam": at < 20} for at, row in enumerate(log("2026-01"))
    ]
    await add_log(tenant, first, task="mail", checks="random")
    await add_log(tenant, log("2026-02"))
    checks = [
        {"case_id": row["case_id"], "recorded_urgent": at < 20} for at, row in enumerate(log("2026-02"))
    ]
    month = february(await add_log(tenant, checks))
    assert (month["errors"], month["doubts"]) == (20, ["fewer_answers"])


async def test_customers_with_the_same_inputs_each_count(tenant):
    await start_monitor(tenant, REFERENCE)
    alike = [loan(9000 + at, "2026-02", wrong=True, amount=500) for at in range(100)]
    month = february(await add_log(tenant, month_of_loans("2026-02", 6) + alike))
    assert (month["status"], month["wrong_units"], month["units"], month["copies"]) == ("alarm", 106, 400, 99)


async def test_rows_whose_ids_an_earlier_month_took_count_against_their_own(tenant):
    await start_monitor(tenant, REFERENCE)
    reused = [loan(1100 + at, "2026-02", wrong=True) for at in range(100)]
    for _ in range(2):
        month = february(await add_log(tenant, month_of_loans("2026-02", 0) + reused))
        assert (month["doubts"], month["changed_to_error"], month["cases"]) == (["set_aside"], 100, 300)
    month = february(await add_log(tenant, reused, replace=True))
    assert (month["status"], month["changed_to_error"], month["errors"]) == ("alarm", 0, 100)


async def test_a_rise_in_the_random_checks_alone_is_no_clean_bill(tenant):
    checked = [
        row | {"QC": "approve" * (10 < at <= 110)}
        for at, row in enumerate(month_of_loans("2026-01", 10, 900))
    ]
    await start_monitor(tenant, checked, checks="random")
    log = month_of_loans("2026-02", 0, 900)
    month = february(await add_log(tenant, [row | {"QC": "deny" * (at < 8)} for at, row in enumerate(log)]))
    assert month["doubts"] == ["higher_in_checks"]


async def test_erasing_a_critical_case_ends_no_alarm(tenant):
    await start_monitor(tenant, REFERENCE)
    await add_log(tenant, [*month_of_loans("2026-02", 0), loan(7, "2026-02", fraud="yes")])
    await tenant.created("/v1/monitors/live/erasures", case_id="L7")
    assert february(await tenant.read("/v1/monitors/live"))["alarms"] == ["critical"]


async def test_a_log_with_hidden_rows_is_refused(tenant):
    await start_monitor(tenant, REFERENCE)
    rows = month_of_loans("2026-02", 3, 10)
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for at, cells in enumerate([rows[0], *(row.values() for row in rows)]):
            sheet.write_row(at, 0, list(cells))
        sheet.set_row(2, options={"hidden": True})
    refusal = await send_log(tenant, file.getvalue(), skip_bad_rows=True)
    assert refusal.status_code == 422 and "hidden" in refusal.text


async def test_a_denied_claim_is_not_priced_twice(tenant):
    book = RULEBOOK.replace("6 if score >= 740 else 7", "amount - 500").replace(
        "rate: {", "rate: {type: money, "
    )
    await tenant.created("/v1/rulebooks", source=book)
    added = await add_log(tenant, [loan(4000, wrong=True)], mapping=MAPPING, task="loans")
    assert months_of(added)["2026-01"]["too_little_usd"] == 5000
