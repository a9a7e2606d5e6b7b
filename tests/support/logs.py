"""Production logs for tests, on a rulebook small enough to grade by hand."""

from tests.support.uploads import as_csv

RULEBOOK = """
name: loans
title: Loans
fields:
  score: {type: integer, range: [500, 850]}
  amount: {type: money, range: [1000, 90000]}
  fraud: {type: yes_no}
steps:
  decision:
    values: [approve, refer, deny]
    first:
      - {id: fraud_alert, when: fraud, then: refer, critical: yes}
      - {id: low_score, when: score < 640, then: deny}
      - {id: eligible, then: approve}
  rate:
    value: 6 if score >= 740 else 7
answers:
  decision: {weight: 3, favourable: approve, refer: refer, at_stake: amount}
  rate: {weight: 1, only_if: decision == 'approve'}
"""
MAPPING = """
id: Loan
date: Decided
answered: {decision: Live, rate: Live rate}
recorded: {decision: QC}
groups: {channel: Channel}
"""


def loan(number, month="2026-01", *, wrong=False, **cells):
    """A loan that is due approval at 7%. A `wrong` one was denied. Each has an amount of its own."""
    row = {
        "Loan": f"L{number}",
        "Decided": f"{month}-15",
        "score": 700,
        "amount": 1000 + number,
        "fraud": "no",
    }
    live = {"Live": "deny", "Live rate": ""} if wrong else {"Live": "approve", "Live rate": 7}
    return row | live | {"QC": "", "Channel": ("branch", "broker")[number % 2]} | cells


def month_of_loans(month, errors, cases=300, **cells):
    first = 1000 * int(month[5:])
    return [loan(first + at, month, wrong=at < errors, **cells) for at in range(cases)]


async def send_log(tenant, log, name="live", mapping=None, **query):
    """`log` is a file's bytes, or rows."""
    files = {"file": log if isinstance(log, bytes) else as_csv(*log)} | (
        {"mapping": mapping} if mapping else {}
    )
    return await tenant.post(f"/v1/monitors/{name}/logs", params=query, files=files)


async def add_log(tenant, log, name="live", mapping=None, **query):
    response = await send_log(tenant, log, name, mapping, **query)
    assert response.is_success, response.text
    return response.json()


async def start_monitor(tenant, log, name="live", **query):
    assert (await tenant.post("/v1/rulebooks", json={"source": RULEBOOK})).is_success
    return await add_log(tenant, log, name, MAPPING, task="loans", **query)


def months_of(found):
    return {each["month"]: each for each in found.get("monitor", found)["months"]}


def tallies(month, kind, figure="errors"):
    return {each["name"]: each[figure] for each in month["tallies"] if each["kind"] == kind}
