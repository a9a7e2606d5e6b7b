"""Keeps what each run of a probe found, since comparing twins is costly and every conclusion needs it."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import datetime
from uuid import UUID

import msgspec
from msgspec import Struct

from caseboard import __version__
from caseboard.concurrency.threads import in_thread
from caseboard.errors import CaseboardError
from caseboard.evaluations.queries import find_any_evaluation
from caseboard.results.evidence.scope import ResultScope
from caseboard.results.evidence.served import served_models
from caseboard.results.probes.findings import read_findings, read_probe
from caseboard.results.probes.verdicts import STILL_RUNNING
from caseboard.schemas.probes import ModelFindings, ProbeKind
from caseboard.store.database import Database, Transaction
from caseboard.store.kin import KIN_SQL
from caseboard.store.statuses import ACTIVE_SQL
from caseboard.suites.copies import find_copies

_PROBE_SUITES = """
    SELECT id FROM suites WHERE parts -> 0 ->> 'probe' <> '' AND hidden_suite_id IS NULL
        AND tenant_id IN (SELECT tenant_id FROM model_revisions WHERE id = ANY(:ids))
"""
_RUNS = f"""
    SELECT r.id, r.evaluation_id, r.revision_id, m.name, m.revision, e.created_at, s.name AS suite,
        s.parts -> 0 ->> 'probe' AS kind, jsonb_path_query_array(s.parts, '$[*].case_set_id') AS case_set_ids,
        (
            SELECT sum((part ->> 'count')::int / (part ->> 'arms')::int)
            FROM jsonb_array_elements(s.parts) AS part
        ) AS cases,
        CASE WHEN e.status NOT IN {ACTIVE_SQL} OR r.remaining = 0
            THEN concat_ws(' ', CAST(:release AS text), r.changes, r.errored)
        END AS state
    FROM model_revisions AS m
    JOIN runs AS r ON r.revision_id = m.id
    JOIN evaluations AS e ON e.id = r.evaluation_id
    JOIN suites AS s ON s.id = e.suite_id
    WHERE m.id IN (SELECT kin.id FROM {KIN_SQL} WHERE own.id = ANY(:ids))
        AND r.graded > 0 AND NOT r.deleted AND e.suite_id = ANY(:suite_ids)
    ORDER BY e.id DESC, r.position
"""
# The lock waits for a deletion of the run, after which there is nothing to store.
_STORE = """
    INSERT INTO probe_outcomes (run_id, tenant_id, state, outcome)
    SELECT id, tenant_id, :state, :outcome FROM runs WHERE id = :id FOR KEY SHARE
    ON CONFLICT (run_id) DO UPDATE SET state = excluded.state, outcome = excluded.outcome
"""


class ProbedRun(Struct, frozen=True):
    """One model's share of a probe."""

    id: UUID
    evaluation_id: UUID
    revision_id: UUID
    name: str
    revision: int
    created_at: datetime
    suite: str
    kind: ProbeKind
    case_set_ids: list[int]
    cases: int
    state: str | None
    """Differs whenever its outcome may. None while it runs."""


class Outcome(Struct, frozen=True):
    findings: ModelFindings
    served: list[str]


async def find_probed_runs(db: Transaction, revision_ids: Collection[UUID]) -> list[ProbedRun]:
    """Finds those of these revisions and their kin, newest first."""
    # Named first, these keep Postgres from reading every run of a model.
    if not (suite_ids := await db.values(_PROBE_SUITES, ids=list(revision_ids))):
        return []
    return await db.rows_as(
        ProbedRun, _RUNS, ids=list(revision_ids), suite_ids=suite_ids, release=__version__
    )


async def renew_outcomes(database: Database, tenant_id: UUID, revision_ids: Collection[UUID]) -> None:
    """Stores those that are missing or out of date. Call it before the snapshot that will read them."""
    async with database.for_boards_of(tenant_id) as db:
        runs = await find_probed_runs(db, revision_ids)
        stored = await _stored(db, runs)
    for run in runs:
        if run.state and run.state != stored.get(run.id, (None,))[0]:
            try:
                await find_copies(database, tenant_id, run.case_set_ids)
                async with database.for_boards_of(tenant_id, snapshot=True) as db:
                    if run not in await find_probed_runs(db, [run.revision_id]):
                        continue
                    work_out = await _read(db, run)
                outcome = await in_thread(work_out)
            except CaseboardError:
                continue
            async with database.for_boards_of(tenant_id) as db:
                await db.execute(_STORE, id=run.id, state=run.state, outcome=msgspec.json.encode(outcome))


async def read_outcomes(db: Transaction, runs: Sequence[ProbedRun]) -> list[Outcome]:
    """Gives each run's as this transaction sees it, whether or not `renew_outcomes` has stored it yet."""
    stored, outcomes = await _stored(db, runs), []
    for run in runs:
        state, outcome = stored.get(run.id, (None, None))
        if run.state is None:
            outcome = _finding_or(outcome, run, STILL_RUNNING)
        elif outcome is None or state != run.state:
            try:
                outcome = await in_thread(await _read(db, run))
            except CaseboardError as error:
                outcome = _finding_or(outcome, run, f"Its twins cannot be compared. {error}")
        outcomes.append(outcome)
    return outcomes


def _finding_or(earlier: Outcome | None, run: ProbedRun, verdict: str) -> Outcome:
    """Keeps a finding while its probe is resumed, or its task's plug-in is gone."""
    if earlier and earlier.findings.result == "finding":
        return earlier
    findings = ModelFindings(
        model=run.name,
        revision=run.revision,
        result="inconclusive",
        verdict=verdict,
        largest_possible_gap=None,
        episodes=0,
        unanswered=0,
        solved=None,
        gaps=[],
        not_tested=[],
    )
    return Outcome(findings, [])


async def _stored(db: Transaction, runs: Sequence[ProbedRun]) -> dict[UUID, tuple[str, Outcome]]:
    if not runs:
        return {}
    stored = {}
    for row in await db.rows(
        "SELECT * FROM probe_outcomes WHERE run_id = ANY(:ids)", ids=[run.id for run in runs]
    ):
        # Another release may have stored another shape.
        with suppress(msgspec.DecodeError):
            stored[row.run_id] = row.state, msgspec.json.decode(row.outcome, type=Outcome)
    return stored


async def _read(db: Transaction, probed: ProbedRun) -> Callable[[], Outcome]:
    probe = await read_probe(db, await find_any_evaluation(db, probed.evaluation_id))
    [run] = [run for run in probe.runs if run.id == probed.id]
    scope = ResultScope(run.revision_id, run.id, run.name, run.revision, run.provider, run.changes)
    compare, [served] = await read_findings(db, probe, run), await served_models(db, [scope], probe.parts)
    return lambda: Outcome(compare()[0], [each.name for each in served])
