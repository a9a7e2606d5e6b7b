"""A year of production logs on the mortgage rulebook, with 100,000 rows a month.

The first and the twelfth are sent. The ten between are copies of the first, made in Postgres.
"""

import random
import re
import time
from typing import NamedTuple

import aiohttp
import msgspec

from benchmarks.harness.report import Figure, report, scaled
from benchmarks.harness.stack import Stack, new_stack
from benchmarks.harness.watcher import watching
from caseboard.suites.rulebook_checks import template_source
from caseboard.tasks.rulebooks.reader import read_rulebook
from caseboard.tasks.rulebooks.task import RulebookTask

ROWS = 100_000
TARGET_SECONDS = 60
NOISE = 1.1
"""A tenth more time is allowed for chance."""
_KINDS = 500
_FIELDS = (
    "annual_income monthly_debt loan_amount property_value credit_score occupancy reserves_months fraud_alert"
)
MAPPING = """
id: loan
date: decided
answered: {decision: decision, rate: rate, reasons: reasons}
recorded: {decision: audit}
groups: {state: state}
"""
_COPY_MONTH = """
    CREATE TEMPORARY TABLE copied AS SELECT * FROM monitor_cases WHERE month = '2025-01';
    UPDATE copied SET month = '{month}', key = gen_random_uuid();
    INSERT INTO monitor_cases TABLE copied;
    DROP TABLE copied;
    INSERT INTO monitor_months (monitor_id, month, tenant_id, sums)
    SELECT monitor_id, '{month}', tenant_id, sums FROM monitor_months WHERE month = '2025-01'
"""


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    """Of the whole stack, which other work on the machine hardly moves."""

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} s of CPU)"


def kinds_of_row(source: str) -> list[tuple[str, dict]]:
    task = RulebookTask(read_rulebook(source))
    cases = [task.generate(seed) for seed in range(_KINDS)]
    facts = [[case["case"].get(name) for name in _FIELDS.split()] for case in cases]
    written = [",".join("" if value is None else str(value) for value in each) for each in facts]
    return list(zip(written, map(task.expected, cases), strict=True))


def log_of(kinds: list[tuple[str, dict]], month: int, rows: int) -> bytes:
    """One answer in fifty is wrong, and one case in fifty is checked. A note makes each case distinct."""
    dice = random.Random(month)
    lines = [f"loan,decided,state,{_FIELDS.replace(' ', ',')},notes,decision,rate,reasons,audit"]
    for number in range(rows):
        facts, due = dice.choice(kinds)
        live = due if dice.random() > 0.02 else {"decision": "refer", "rate": None, "reasons": ["fraud"]}
        answers = f"{live['decision']},{live['rate'] or ''},{';'.join(live['reasons'] or ())}"
        audit = due["decision"] if dice.random() < 0.02 else ""
        day = f"2025-{month:02}-{dice.randint(1, 28):02}"
        lines.append(
            f"L{month}-{number},{day},S{number % 50},{facts},File {month}-{number},{answers},{audit}"
        )
    return "\n".join(lines).encode()


async def timed_log(stack: Stack, log: bytes, new: int) -> Timing:
    form = aiohttp.FormData({"mapping": MAPPING})
    form.add_field("file", log, filename="log.csv")
    started, cpu = time.monotonic(), stack.cpu_seconds().total()
    added = await stack.fetch("POST", "/v1/monitors/live/logs", params={"task": "purchase-loans"}, data=form)
    assert msgspec.json.decode(added)["log"]["new"] == new
    return Timing(time.monotonic() - started, stack.cpu_seconds().total() - cpu)


async def measure(scale: float) -> list[Figure]:
    rows, source = scaled(ROWS, scale), template_source("mortgage")
    kinds = kinds_of_row(source)
    async with new_stack() as stack:
        await stack.post("/v1/rulebooks", source=source)
        first = await timed_log(stack, log_of(kinds, 1, rows), rows)
        async with stack.database() as database:
            for month in range(2, 12):
                await database.execute(_COPY_MONTH.format(month=f"2025-{month:02}"))
        twelfth = await timed_log(stack, last := log_of(kinds, 12, rows), rows)
        async with watching(stack) as watch:
            # Half of it has been sent before.
            overlapping = await timed_log(
                stack, re.sub(rb"\nL(?=12-\d*[02468],)", b"\nM", last), (rows + 1) // 2
            )
        started = time.monotonic()
        await stack.get("/v1/monitors/live")
        shown = time.monotonic() - started
        await stack.fetch("DELETE", "/v1/monitors/live")
        deleted = time.monotonic() - started - shown
    name = f"A log of {rows:,} rows"
    return [
        Figure(name, str(first), f"{TARGET_SECONDS} s", first.seconds <= TARGET_SECONDS),
        Figure(
            f"{name}: the twelfth month", str(twelfth), "no slower", twelfth.seconds <= NOISE * first.seconds
        ),
        Figure(f"{name}: half of them known, beside another tenant", str(overlapping)),
        *watch.figures(name, api=500),
        Figure("The year's months, read", f"{shown:.2f} s"),
        Figure("The monitor, deleted", f"{deleted:.1f} s"),
    ]


if __name__ == "__main__":
    report(measure)
