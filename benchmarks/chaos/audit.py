"""Compares what was stored with what the provider was asked and what it answered."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from benchmarks.chaos.faults import LOSES_REPLIES
from benchmarks.chaos.provider import CALL_MICROUSD, CALM, STORMY, Script
from caseboard.money import to_microusd
from caseboard.store.database import Database
from tests.support.fake_provider import Request
from tests.support.tenant import Tenant

# Replies are stored within 100 ms. The rest allows for a machine that is busy with the campaign itself.
UNSTORED_SECONDS = 1


class Strike(NamedTuple):
    kind: str
    at: float
    recovery_seconds: float


@dataclass
class Findings:
    strikes: Sequence[Strike]
    figures: dict[str, object] = field(default_factory=dict)
    broken: list[str] = field(default_factory=list)

    def require_none(self, name: str, count: int) -> None:
        self.figures[name] = count
        if count:
            self.broken.append(f"{name}: {count}")


async def audit(
    database: Database,
    tenant: Tenant,
    script: Script,
    requests: Sequence[Request],
    calm: dict[str, Any],
    stormy: dict[str, Any],
    strikes: Sequence[Strike],
) -> Findings:
    findings = Findings(strikes, {"Episodes": stormy["counts"]["total"], "Calls": len(requests)})
    calm_scores = {row["case_id"]: row["score"] for row in await tenant.episodes(evaluation=calm["id"])}
    episodes = {row["case_id"]: row for row in await tenant.episodes(evaluation=stormy["id"])}
    async with database.system() as db:
        stored = {
            str(row.id): row
            for row in await db.rows(
                """
                SELECT id,
                    ARRAY(SELECT reply FROM submissions WHERE episode_id = e.id) AS replies,
                    (SELECT count(*) FROM grades WHERE episode_id = e.id) AS grades,
                    (SELECT count(*) FROM failed_calls WHERE episode_id = e.id AND cost_microusd > 0)
                        AS charged
                FROM episodes AS e
                """
            )
        }
    calls_of = defaultdict(list)
    for request in requests:
        calls_of[script.case_ids[request.prompt]].append(request)

    counts: Counter[str] = Counter()
    for case_id in script.case_ids.values():
        row = stored[episodes[case_id]["id"]] if case_id in episodes else None
        if row is None or (len(row.replies), row.grades) != (1, 1):
            counts["without one result"] += 1
            continue
        counts["score differs"] += episodes[case_id]["score"] != calm_scores[case_id]
        kept = int(re.findall(r"\(call (\d+)\)", row.replies[0])[-1])
        wasted = [call for call in calls_of[case_id] if call.status == 200 and call.number != kept]
        counts["repeated"] += len(wasted)
        counts["after stored"] += calls_of[case_id][-1].number != kept
        counts["unexplained"] += sum(not _caught_by_a_fault(call, strikes) for call in wasted)
        counts["uncharged"] += max(0, len(wasted) - row.charged)

    findings.require_none("Episodes without exactly one result", counts["without one result"])
    findings.require_none("Scores that differ from the calm run", counts["score differs"])
    findings.require_none("Calls made after the episode's reply was stored", counts["after stored"])
    findings.figures["Answered calls that were repeated"] = counts["repeated"]
    findings.require_none(
        "... of them not in flight when a worker was killed or frozen", counts["unexplained"]
    )
    findings.require_none("... of them not counted as spend", counts["uncharged"])
    _check_totals(findings, requests, stormy)
    boards = [(await tenant.board(run["id"]))[name] for run, name in ((calm, CALM), (stormy, STORMY))]
    if any(boards[0][figure] != boards[1][figure] for figure in ("score", "interval", "solved", "tasks")):
        findings.broken.append("The two leaderboards differ.")
    return findings


def _caught_by_a_fault(call: Request, strikes: Sequence[Strike]) -> bool:
    ended = call.ended_at or call.at
    return any(
        strike.kind in LOSES_REPLIES and call.at - UNSTORED_SECONDS <= strike.at <= ended + UNSTORED_SECONDS
        for strike in strikes
    )


def _check_totals(findings: Findings, requests: Sequence[Request], stormy: dict[str, Any]) -> None:
    if stormy["status"] != "completed":
        findings.broken.append(f"The evaluation ended {stormy['status']}: {stormy['status_reason']}")
    billed = CALL_MICROUSD * sum(request.status == 200 for request in requests)
    charged = to_microusd(stormy["usage"]["cost_usd"])
    confirmed = charged - to_microusd(stormy["usage"]["unconfirmed_cost_usd"])
    amounts = " / ".join(f"${amount / 1e6:.2f}" for amount in (confirmed, billed, charged))
    findings.figures["Spend: confirmed / billed by the provider / charged"] = amounts
    if not confirmed <= billed <= charged:
        findings.broken.append(f"The bill is not between the confirmed and the charged spend: {amounts}")
