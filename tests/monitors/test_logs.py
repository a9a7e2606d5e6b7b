"""Reading logs: every format and kind of task, and bad input."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from caseboard.suites.rulebook_checks import template_source
from caseboard.tasks.registry import get_task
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
from tests.support.rulebooks import HOMEOWNERS, add_rulebook
from tests.support.uploads import CLAIM_LINE, as_csv, as_xlsx, as_zip

ROWS = [loan(1), loan(2, wrong=True), loan(3, **{"Live rate": 6}), loan(4, "2026-02", fraud="yes")]
WITHHELD = """
name: income
title: Income
fields: {document: {type: attachments}, loan: {type: money}, pay: {type: money, shown: no}}
steps:
  decision:
    values: [approve, deny]
    first: [{id: too_large, when: loan > 6 * pay, then: deny}, {id: affordable, then: approve}]
answers:
  decision: {favourable: approve, at_stake: loan}
  pay:
"""
APPLICANT = {
    "annual_income": 120000,
    "monthly_debt": 1000,
    "credit_score": 780,
    "loan_amount": 200000,
    "property_value": 400000,
    "employment_years": 6,
    "employment_type": "salaried",
    "prior_default": "no",
    "fraud_flag": "no",
    "income_verified": "yes",
}


def as_jsonl(*rows):
    return "\n".join(map(json.dumps, rows)).encode()


@pytest.mark.parametrize("write", [as_csv, as_xlsx, as_jsonl, lambda *rows: json.dumps(rows).encode()])
async def test_every_format_gives_the_same_months(tenant, write):
    january, february = months_of(await start_monitor(tenant, write(*ROWS))).values()

    assert (january["cases"], january["errors"], january["too_little_usd"]) == (3, 2, 1002)
    assert tallies(january, "field") == {"decision": 1, "rate": 2}
    assert tallies(january, "group") == {"channel: branch": 1, "channel: broker": 1}
    assert tallies(january, "answer", "cases") == {"decision: approve": 2, "decision: deny": 1}
    assert (february["critical"], february["too_much_usd"], february["alarms"]) == (1, 1004, ["critical"])
    assert tallies(february, "tag", "cases")["fraud_alert"] == 1


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"Decided": ""}, "row 3, column Decided: A value is required."),
        ({"Decided": "03/04/2026"}, "leaves which number is the month in doubt"),
        ({"Decided": "1900-01-01"}, "row 3, column Decided: 1900-01-01 is before 2000"),
        ({"Decided": f"{datetime.now(UTC) + timedelta(3):%Y-%m-%d}"}, "is in the future"),
        ({"Live": "perhaps"}, "row 3, column Live: 'perhaps'"),
        ({"Live": "", "Live rate": ""}, "row 3, column Live: The live answer is blank."),
        ({"QC": "fine"}, "row 3, column QC: 'fine'"),
        ({"Loan": ""}, "row 3, column Loan: A value is required."),
        ({"Loan": "l1"}, "already used at row 2"),
    ],
)
async def test_a_bad_row_refuses_the_log(tenant, cells, cause):
    await add_rulebook(tenant, RULEBOOK)
    refused = await send_log(tenant, [loan(1), loan(2, **cells)], mapping=MAPPING, task="loans")
    assert refused.status_code == 422 and cause in refused.json()["detail"]
    assert (await tenant.read("/v1/monitors"))["data"] == []


@pytest.mark.parametrize("column", ["Loan", "Decided", "Live", "Live rate", "score", "Channel"])
async def test_a_column_that_has_changed_its_name_refuses_the_log(tenant, column):
    await start_monitor(tenant, ROWS)
    renamed = {f"New {name}" if name == column else name: cell for name, cell in loan(9).items()}
    refused = await send_log(tenant, [renamed])
    assert refused.status_code == 422 and f"lacks the column '{column}'" in refused.json()["detail"]


async def test_a_log_with_no_column_of_checks_says_so(tenant):
    await start_monitor(tenant, ROWS)
    added = await add_log(
        tenant, [{"Audit" if name == "QC" else name: cell for name, cell in loan(9).items()}]
    )
    assert (added["notes"], added["ignored_columns"]) == (
        ["The log brings no checks, since it lacks 'QC'."],
        ["Audit"],
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("id: Loan", "", "lacks the column 'case_id'"),
        ("date: Decided", "", "lacks the column 'date'"),
        ("date: Decided", "date: {always: 2026-01-01}", "always"),
        ("answered: {decision: Live, rate: Live rate}", "", "needs `answered`"),
        ("decision: Live", "decison: Live", "Did you mean 'answered.decision'?"),
        ("decision: QC", "decision: {column: QC, if_missing: approve}", "nobody checked"),
        ("decision: QC", "decision: Live", "'Live' is read both as the live answer and as the right one"),
    ],
)
async def test_a_slip_in_the_mapping_is_named(tenant, old, new, cause):
    await add_rulebook(tenant, RULEBOOK)
    refused = await send_log(tenant, ROWS, mapping=MAPPING.replace(old, new), task="loans")
    assert refused.status_code == 422 and cause in refused.json()["detail"]


async def test_a_data_set_refuses_the_mapping_of_a_log(tenant):
    await add_rulebook(tenant, RULEBOOK)
    files = {"file": as_csv(*ROWS), "mapping": MAPPING}
    refused = await tenant.post("/v1/datasets?name=loans&task=loans", files=files)
    assert "`date` is for a production log" in refused.json()["detail"]


async def test_skipped_rows_count_in_their_month_until_they_are_mended(tenant):
    february = month_of_loans("2026-02", 6)
    await start_monitor(tenant, month_of_loans("2026-01", 6) + february)
    bad = [loan(1, Live="?"), loan(2, "2026-02", score="high"), loan(3, Decided="soon"), loan(4, Loan="")]

    for _ in range(2):
        months = months_of(await add_log(tenant, bad + february, skip_bad_rows=True))
        assert [each["skipped"] for each in months.values()] == [1, 3]
        assert (months["2026-02"]["status"], months["2026-02"]["doubts"]) == ("inconclusive", ["skipped"])

    months = months_of(await add_log(tenant, [loan(1), loan(2, "2026-02"), loan(3)]))
    assert [(each["cases"], each["skipped"]) for each in months.values()] == [(302, 0), (301, 1)]


async def test_an_answer_that_the_log_lacks_is_no_error_and_is_named(tenant):
    await add_rulebook(tenant, RULEBOOK)
    added = await add_log(tenant, ROWS[:3], mapping=MAPPING.replace(", rate: Live rate", ""), task="loans")
    [month] = added["monitor"]["months"]
    assert (month["errors"], tallies(month, "ungraded", "cases")) == (1, {"rate": 3})


async def test_a_stated_confidence_is_not_missed_in_a_log(tenant):
    await add_rulebook(tenant, f"{RULEBOOK}confidence: yes")
    [month] = months_of(await add_log(tenant, ROWS[:2], mapping=MAPPING, task="loans")).values()
    assert (month["errors"], tallies(month, "ungraded")) == (1, {})


async def test_a_check_of_the_decision_does_not_hide_a_wrong_rate(tenant):
    rows = [loan(1, QC="approve", **{"Live rate": 6}), loan(2, wrong=True, QC="deny"), loan(3, QC="deny")]
    [month] = months_of(await start_monitor(tenant, rows)).values()
    assert (month["errors"], month["cleared"], month["too_much_usd"]) == (2, 1, 1003)


async def test_a_built_in_task_reads_no_check_from_a_column_named_decision(tenant):
    rows = [
        APPLICANT
        | {"applicant_id": f"A{at}", "day": "2026-03-02", "decision": decision, "credit_score": 780 + at}
        for at, decision in enumerate(["approve", "declined"])
    ]
    mapping = "date: day\nanswered: {decision: decision}"
    [month] = months_of(await add_log(tenant, rows, mapping=mapping, task="task_1_easy")).values()
    assert (month["errors"], month["unstated_checks"], month["too_little_usd"]) == (1, 0, 200_000)

    checks = [{"applicant_id": "a1", "QC": "reject"}]
    added = await add_log(tenant, checks, mapping="recorded: {decision: QC}")
    assert (months_of(added)["2026-03"]["errors"], added["monitor"]["mapping"]) == (0, mapping)


async def test_claims_have_a_row_for_each_line_and_need_no_photos(tenant):
    mapping = "date: day\nanswered: {settlement: paid}\nrecorded: {settlement: audit}"
    line = CLAIM_LINE | {"day": "2026-03-02", "paid": 99_999, "photos": "absent.jpg"}
    rows = [
        line | {"claim_id": id_, "line_id": f"L{at}", "audit": audit}
        for id_, audit in (("C1", ""), ("C2", 99_999))
        for at in range(2)
    ]
    [month] = months_of(await add_log(tenant, rows, mapping=mapping, task="claim_settlement")).values()
    assert (month["cases"], month["errors"], month["cleared"], month["disputes"]) == (2, 1, 1, 1)


async def test_documents_are_graded_by_their_checks_without_the_files(tenant):
    await add_rulebook(tenant, template_source("documents"))
    mapping = """
        id: id
        date: day
        fields: {document: file}
        answered:
          gross_pay: read
          deductions: {file: read.csv, on: id, columns: {label: label, amount: amount}}
        recorded:
          gross_pay: keyed
          deductions: {file: keyed.csv, on: id, columns: {label: label, amount: amount}}
    """
    stubs = [
        {"id": f"S{at}", "day": "2026-03-02", "file": "gone.pdf", "read": 900, "keyed": keyed}
        for at, keyed in enumerate([900, 901, 900, ""])
    ]
    tax = [{"id": f"S{at}", "label": "Tax", "amount": 50} for at in range(4)]
    tables = {
        "stubs.csv": as_csv(*stubs),
        "read.csv": as_csv(*tax),
        "keyed.csv": as_csv(*tax[:2], tax[2] | {"amount": 5}),
    }

    [month] = months_of(
        await add_log(tenant, as_zip(tables), mapping=mapping, task="pay-stubs", checks="random")
    ).values()

    assert (month["cases"], month["graded"], month["units"], month["wrong_units"]) == (4, 3, 3, 2)
    assert tallies(month, "field") == {"gross_pay": 1, "deductions": 1, "deductions.amount": 1}


async def test_with_no_rules_only_random_checks_give_a_rate(tenant):
    source = (
        "name: sorting\ntitle: Sorting\npolicy: Sort it.\nfields: {text: {type: text}}\nanswers: "
        "{kind: {type: choice, values: [bill, other]}}"
    )
    await add_rulebook(tenant, source)

    def letters(numbers, check):
        return [
            {
                "case_id": f"N{n}",
                "date": "2026-03-02",
                "text": f"Letter {n}",
                "answered_kind": "bill",
                "recorded_kind": check,
            }
            for n in numbers
        ]

    [month] = months_of(
        await add_log(tenant, letters(range(10), "bill") + letters(range(10, 30), ""), task="sorting")
    ).values()
    assert (month["cases"], month["graded"], month["error_rate"], month["unstated_checks"]) == (
        30,
        10,
        None,
        10,
    )

    await tenant.patch("/v1/monitors/live", json={"checks": "random"})
    complaints = [{"case_id": f"N{n}", "recorded_kind": "other"} for n in (9, 10, 11)]
    [month] = months_of(await add_log(tenant, complaints, checks="chosen")).values()
    assert (month["errors"], month["wrong_units"], month["units"], month["chosen_checks"]) == (3, 1, 10, 2)


async def test_keyed_in_fields_grade_what_was_read_from_documents(tenant):
    await add_rulebook(tenant, WITHHELD)
    mapping = "id: id\ndate: day\nanswered: {decision: said, pay: read}"
    facts = {"day": "2026-03-02", "loan": 20_000, "pay": 4000}
    rows = [
        facts | {"id": at, "said": said, "read": read}
        for at, (said, read) in enumerate([("approve", 4000), ("approve", 4001), ("deny", 400)])
    ]

    [month] = months_of(await add_log(tenant, rows, mapping=mapping, task="income")).values()

    # A misreading that changes nothing does not reach the customer.
    assert (month["units"], month["errors"], tallies(month, "cause")) == (3, 1, {"misread:pay": 1})
    [item] = (await tenant.read("/v1/monitors/live/review"))["items"]
    assert "20000" in (await tenant.read(f"/v1/monitors/live/review/items/{item['id']}"))["prompt"]
    same = await send_log(tenant, rows, mapping=mapping.replace("pay: read", "pay: pay"))
    assert "is read both as the live answer and as the right one" in same.json()["detail"]


async def test_nested_json_with_lines(tenant):
    await add_rulebook(tenant, HOMEOWNERS)
    mapping = "id: id\ndate: at\nanswered: {settlement: {path: reply.pay}, covered: paid_for}\nline_id: line"
    line = {"kind": "structure", "estimate": 3000, "installed": "2020-01-01", "pre_existing": False}
    claim = {
        "at": "2026-03-31T23:10:00Z",
        "peril": "fire",
        "date_of_loss": "2026-03-01",
        "dwelling_limit": 300_000,
        "flat_deductible": 1000,
    }
    claim["lines"] = [line | {"line": "a"}, line | {"line": "b", "pre_existing": True}]
    replies = [{"pay": 2000, "lines": ["a"]}, {"pay": 5000, "lines": ["a", "b"]}, {"pay": 0, "lines": []}]
    log = as_jsonl(
        *(claim | {"id": at, "reply": reply, "paid_for": reply["lines"]} for at, reply in enumerate(replies))
    )

    month = months_of(await add_log(tenant, log, mapping=mapping, task="coastal-homeowners"))["2026-03"]

    assert (month["errors"], month["too_much_usd"], month["too_little_usd"]) == (2, 3000, 2000)
    assert tallies(month, "field") == {"settlement": 2, "covered": 2}


@pytest.mark.parametrize("task_id", ["task_1_easy", "task_2_medium", "task_3_hard"])
async def test_a_built_in_task_finds_only_the_rate_that_was_left_out(tenant, task_id):
    task, rows = get_task(task_id), []
    for seed in range(20):
        case = task.generate(seed)
        limits = {name: case[name] for name in ("capital_budget", "risk_cap") if name in case}
        for applicant, due in zip(case["applicants"], task.expected(case)["decisions"], strict=True):
            live = {
                "said": due["decision"],
                "priced": due["interest_rate"],
                "flags": ";".join(due["risk_flags"]),
            }
            rows.append(
                {"case_id": seed, "day": "2026-03-02"}
                | limits
                | applicant
                | live
                | {"QC": due["decision"] * (seed % 2), "QC rate": due["interest_rate"] if seed % 2 else ""}
            )
    mapping = (
        "date: day\nanswered: {decision: said, interest_rate: priced, risk_flags: flags}\nrecorded: "
        "{decision: QC, interest_rate: QC rate}"
    )
    next(row for row in rows if row["priced"])["priced"] = ""

    [month] = months_of(await add_log(tenant, rows, mapping=mapping, task=task_id)).values()

    assert (month["graded"], month["unstated_checks"], tallies(month, "cause")) == (20, 10, {"no_rate": 1})

    # A check that overrules one rate leaves the rest of its case to the rules.
    checked = [row for row in rows if row["QC rate"] and row["priced"]][-1]
    checked["QC rate"] += 1
    [month] = months_of(await add_log(tenant, rows)).values()
    assert tallies(month, "cause") == {"no_rate": 1, "differs_from_record": 1}
