"""Builds a board's snapshot, in a worker. Of two builds that overlap, the later start wins."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from uuid import UUID

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from caseboard.concurrency.threads import in_thread
from caseboard.errors import CaseboardError
from caseboard.execution.holding import holding
from caseboard.results.evidence.probes import read_probes
from caseboard.results.evidence.reading import other_runs
from caseboard.results.evidence.scope import (
    ResultScope,
    count_tried,
    find_scopes,
    latest_scopes,
    scopes_of_models,
)
from caseboard.results.evidence.served import served_since
from caseboard.results.leaderboards.catching_up import Sums, catch_up
from caseboard.results.leaderboards.entries import describe_entry, rank_entries
from caseboard.results.leaderboards.public import find_entrants, publish_board
from caseboard.results.leaderboards.ranges import Contenders, Ranges, read_ranges, work_out_ranges
from caseboard.results.leaderboards.stops import Stops, find_stops
from caseboard.results.leaderboards.tallies import Tally, newest_graders, versions_by_task
from caseboard.results.probes.outcomes import renew_outcomes
from caseboard.schemas.leaderboards import Leaderboard, OtherRuns
from caseboard.schemas.probes import findings_of
from caseboard.schemas.sharing import PublicLeaderboard
from caseboard.store.boards import CURRENT_VERSION, hold_board, release_board
from caseboard.store.database import AnyRow, Database, Transaction
from caseboard.store.statuses import OPEN_SQL
from caseboard.store.tables.models import model_revisions
from caseboard.suites.catalog import CaseSet, find_case_sets
from caseboard.suites.copies import with_copies, with_known_copies
from caseboard.suites.dataset_versions import datasets_of
from caseboard.suites.parts import SuitePart, distinct_cases, parts_to_score, read_parts
from caseboard.suites.skipped import erased_cases, skipped_cases
from caseboard.suites.terms import terms_of
from caseboard.suites.ungraded import added_up, ungraded_of_parts

_BOARD = f"""
    SELECT b.*, s.name AS suite, s.parts, now() AS now, {CURRENT_VERSION} AS current_version,
        EXISTS (SELECT FROM evaluations WHERE id = b.evaluation_id AND status IN {OPEN_SQL}) AS live
    FROM boards AS b JOIN suites AS s ON s.id = b.suite_id WHERE b.id = :id
"""


class _Others(Struct, frozen=True):
    """A row's other runs. They stand until its run or its revision changes."""

    run: ResultScope
    revision: ResultScope
    found: OtherRuns | None


class BuildCache(Struct):
    """What the last build found."""

    sums: Sums = Sums()
    field: Contenders = Contenders()
    others: list[_Others] = []


async def build_board(database: Database, board_id: UUID, tenant_id: UUID) -> bool:
    """Builds a board that this worker has claimed. Returns whether its ranges are due for `renew_ranges`."""
    async with holding(database, tenant_id, partial(hold_board, board_id=board_id)):
        ranges_due = await _build(database, board_id, tenant_id)
    async with database.for_boards_of(tenant_id) as db:
        await release_board(db, board_id)
    return ranges_due


async def _build(database: Database, board_id: UUID, tenant_id: UUID) -> bool:
    async with database.for_boards_of(tenant_id) as db:
        board = await db.first(_BOARD, id=board_id)
        if board is None or (board.built_for, board.version) == (board.demands, board.current_version):
            return False
        parts = await with_known_copies(db, parts_to_score(board.parts, board.task_id))
        case_sets = await find_case_sets(db, [part.case_set_id for part in parts])
        skipped_count, skipped_causes = await skipped_cases(db, parts)
        datasets = await datasets_of(db, read_parts(board.parts, board.task_id))
        erased_count = await erased_cases(db, parts)
        own = [] if board.public else await find_scopes(db, board.tenant_id, board.evaluation_id)
        revision_ids = [scope.revision_id for scope in own]

    parts = await with_copies(database, board.tenant_id, parts)
    ungraded = await ungraded_of_parts(database, board.tenant_id, parts)
    # A hidden suite gives its entrants scores only, and so does a public board.
    is_open = not (board.public or any(part.scores_only for part in read_parts(board.parts, board.task_id)))
    described = [part for part in parts if is_open and part.case_set_id in case_sets]
    terms = await in_thread(
        lambda: {part.task_id: terms_of(case_sets[part.case_set_id].task) for part in described}
    )
    await renew_outcomes(database, board.tenant_id, revision_ids)
    async with database.for_boards_of(board.tenant_id, snapshot=True) as db:
        entrants = await find_entrants(db, board.suite_id) if board.public else {}
        latest = await latest_scopes(db, board.tenant_id, board.suite_id) if board.latest else {}
        scopes = [*entrants, *latest]
        if not (board.public or board.latest):
            scopes = await find_scopes(db, board.tenant_id, board.evaluation_id)
        known = _read_cache(board.build_cache)
        sums = await catch_up(db, known.sums, scopes, parts, terms)
        since = {row.scope: await served_since(db, row.scope, row.served) for row in sums.rows if is_open}
        # A tenant's probes are its own, and the served models of a hidden suite are not compared with them.
        served = {row.scope: row.served if is_open else [] for row in sums.rows if not board.public}
        probes = await read_probes(db, served, parts)
        tried = await count_tried(db, board.tenant_id, parts) if is_open else len(scopes)
        # Counting them reads every case, which a board that is built twice a second must not.
        is_settled = is_open and board.evaluation_id and not board.live
        others = await _other_runs(db, board.tenant_id, known.others, sums, parts) if is_settled else []
        # A contest says nothing of one task among several.
        is_contest = board.evaluation_id and len(parts) == len(board.parts)
        stops = await find_stops(db, board.evaluation_id) if is_contest else Stops()

    shown = sorted(
        (row for row in sums.rows if row.tallies or row.scope.run_id), key=lambda row: row.scope.revision_id
    )
    graders = newest_graders([row.tallies for row in shown])
    entries = await in_thread(
        lambda: [describe_entry(row.scope, row.tallies, parts, graders, tried) for row in shown]
    )
    other_runs_of = {each.run: each.found for each in others}
    for row, entry in zip(shown, entries, strict=True):
        # An entrant's own server chooses these names, and could spell a hidden case in them.
        entry.served = row.served if is_open else []
        entry.served_since, entry.other_runs = since.get(row.scope), other_runs_of.get(row.scope)
        entry.findings = findings_of(probes.get(row.scope, []))
    stops.explain_unranked(entries)
    complete = [row.scope for row, entry in zip(shown, entries, strict=True) if not entry.unranked_reason]
    field = Contenders(complete, graders, stops.test) if complete else Contenders()
    if (ranges := await _ranges_for(database, board, field, parts)) is None:
        return False

    versions = versions_by_task(parts, graders)
    leaderboard = Leaderboard(
        suite=board.suite,
        as_of=board.now,
        cases=sum(part.original_count for part in parts),
        distinct_cases=distinct_cases(parts),
        probe=parts[0].probe,
        grader_versions=versions,
        skipped_count=skipped_count,
        erased_count=erased_count,
        skipped_causes=skipped_causes,
        ungraded_values=added_up(ungraded.values()),
        entries=rank_entries(entries, ranges.bounds, stops, versions),
        evaluation_id=board.evaluation_id,
        live=board.live,
        datasets=datasets,
        latest={f"{scope.name}@{scope.revision}": of for scope, of in latest.items()}
        if board.latest
        else None,
        regrade_due=await in_thread(
            _regrade_due, parts, case_sets, [each for row in shown for each in row.tallies]
        ),
    )
    reply: Leaderboard | PublicLeaderboard = leaderboard
    if board.public:
        entered = [(entry, entrants[row.scope]) for row, entry in zip(shown, entries, strict=True)]
        reply = publish_board(leaderboard, entered)
    ranges_lag = ranges.field != field
    await _store(database, board, reply, BuildCache(sums, field, others), ranges_lag)
    return ranges_lag and board.ranges_due_at < board.now


async def _other_runs(
    db: Transaction, tenant_id: UUID, known: Sequence[_Others], sums: Sums, parts: Sequence[SuitePart]
) -> list[_Others]:
    rows = {row.scope.revision_id: row for row in sums.rows if row.tallies}
    standing, others = {(each.run, each.revision): each for each in known}, []
    for revision in await scopes_of_models(db, tenant_id, model_revisions.c.id.in_(rows)):
        row = rows[revision.revision_id]
        others.append(
            standing.get((row.scope, revision))
            or _Others(row.scope, revision, await other_runs(db, row.scope, revision, row.served, parts))
        )
    return others


async def _ranges_for(
    database: Database, board: AnyRow, field: Contenders, parts: Sequence[SuitePart]
) -> Ranges | None:
    """Older ones will do while only the scores move, and no reader is waiting for an exact board."""
    known = read_ranges(board.ranges)
    if known.field == field or (board.built_for == board.demands and known.field.has_same_rows(field)):
        return known
    return await work_out_ranges(database, board.id, board.tenant_id, field, parts)


async def _store(
    database: Database,
    board: AnyRow,
    reply: Leaderboard | PublicLeaderboard,
    build_cache: BuildCache,
    ranges_lag: bool,
) -> None:
    # The ETag leaves the time out, so that a build which changed nothing keeps it.
    content = msgspec.json.encode(replace(reply, as_of=None))
    async with database.for_boards_of(board.tenant_id) as db:
        await db.execute(
            """
            UPDATE boards SET
                body = :body, etag = :etag, build_cache = :build_cache, built_for = :demands,
                version = :version, built_at = :now
            WHERE id = :id AND (built_at IS NULL OR built_at < :now)
            """,
            id=board.id,
            body=msgspec.json.encode(reply),
            etag=hashlib.sha256(content).hexdigest()[:32],
            build_cache=msgspec.msgpack.encode(build_cache),
            demands=board.demands,
            # While its ranges lag, the board must go on looking behind.
            version=-1 if ranges_lag else board.current_version,
            now=board.now,
        )


def _regrade_due(
    parts: Sequence[SuitePart], case_sets: Mapping[int, CaseSet], tallies: Sequence[Tally]
) -> list[str]:
    due = []
    # An entrant's scores outlive a hidden suite's cases.
    for part in (part for part in parts if part.case_set_id in case_sets):
        versions = [each.grader_version for each in tallies if each.case_set_id == part.case_set_id]
        # Grades outlive the plug-in that made them.
        with suppress(CaseboardError):
            if versions and min(versions) < case_sets[part.case_set_id].task.load().grader_version:
                due.append(part.task_id)
    return due


def _read_cache(stored: bytes | None) -> BuildCache:
    try:
        return msgspec.msgpack.decode(stored or b"", type=BuildCache)
    except msgspec.DecodeError:
        return BuildCache()
