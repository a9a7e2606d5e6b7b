"""Adds a log to a monitor: it is read, set against the stored cases, and committed whole with its alarms."""

from contextlib import suppress
from datetime import UTC, datetime
from uuid import UUID

from msgspec import Struct

from caseboard.concurrency.threads import in_thread
from caseboard.datasets.intake import Received
from caseboard.datasets.skipping import MAX_LISTED
from caseboard.datasets.targets import table_task
from caseboard.datasets.uploading import file_task
from caseboard.datasets.versions import check_dataset_name
from caseboard.errors import Conflict, Invalid
from caseboard.files.problems import Problems
from caseboard.files.spool import ObjectSpool
from caseboard.monitors import queries
from caseboard.monitors.grading import Grader
from caseboard.monitors.merging import LogOptions, Merger, key_of_arrival, key_of_trace
from caseboard.monitors.queries import Overtaken
from caseboard.monitors.reading import Arrival, LogContents, ReadLog, arrivals
from caseboard.monitors.references import read_reference, same_task
from caseboard.monitors.rows import CaseRow, MonitorRow, Pin
from caseboard.monitors.settings import note_change, take_checks, take_reference
from caseboard.schemas.monitors import AddedLog, LogCounts, MonitorTerms, Reference
from caseboard.store.database import Database, to_json
from caseboard.store.ids import new_id
from caseboard.store.locks import Lock
from caseboard.suites.catalog import PinnedTask
from caseboard.tasks import TableTask

TRIES = 10


class LogPlan(Struct, frozen=True):
    """What is known of a log before its file arrives."""

    tenant_id: UUID
    name: str
    by: str
    options: LogOptions
    task: TableTask
    earlier: MonitorRow | None
    reference: Reference | None

    @property
    def earlier_mapping(self) -> str | None:
        return self.earlier.mapping if self.earlier else None


async def plan_log(database: Database, tenant_id: UUID, name: str, options: LogOptions, by: str) -> LogPlan:
    """Refuses a bad name, task or reference, so that nobody waits for a file to be read in vain."""
    check_dataset_name(name)
    async with database.tenant(tenant_id) as db:
        earlier = await queries.monitor_named(db, name)
        if options.task:
            pinned = PinnedTask.of(await file_task(db, options.task))
        elif earlier:
            pinned = await queries.pinned_task(db, earlier.tasks[-1])
        else:
            raise Invalid(f"There is no monitor {name!r} yet. To start one, name its task.", field="task")
    task = table_task(await in_thread(pinned.load))
    _require_same_task(earlier, task)
    reference = (
        await read_reference(database, tenant_id, options.reference, task.id) if options.reference else None
    )
    return LogPlan(tenant_id, name, by, options, task, earlier, reference)


async def add_log(database: Database, plan: LogPlan, file: Received, mapping: str | None) -> AddedLog:
    """Call it outside any transaction. It is safe to repeat, and to run beside another."""
    kept = plan.earlier_mapping
    work = ReadLog(
        PinnedTask.of(plan.task),
        mapping or kept,
        is_first=plan.earlier is None,
        skip_bad_rows=plan.options.skip_bad_rows,
        today=queries.today(),
        file_id=file.digest.hex()[:8],
    )
    try:
        contents: LogContents = await file.run(work)
    except Invalid as error:
        if kept and not mapping and error.field == "mapping":
            error.message += " The mapping is the one that this monitor remembers."
        raise
    # Cases are merged before the lock is taken, since grading them runs the task's code.
    for _ in range(TRIES):
        with suppress(Overtaken):
            return await _store(database, plan, file, contents, None if contents.only_checks else mapping)
    raise Overtaken


async def _store(
    database: Database, plan: LogPlan, file: Received, contents: LogContents, mapping: str | None
) -> AddedLog:
    seen, merger = await _prepare(database, plan, contents)
    chunks, written = arrivals(file.output), ObjectSpool[str]()

    def merge(chunk: list[Arrival], stored: dict[UUID, CaseRow]) -> None:
        if rows := merger.merge(chunk, stored):
            written.add(to_json(rows))

    while chunk := await in_thread(lambda: next(chunks, None)):
        async with database.tenant(plan.tenant_id) as db:
            stored = await queries.find_cases(db, seen.id, list(map(key_of_arrival, chunk))) if seen else {}
            if seen and (traces := [key for each in chunk if (key := key_of_trace(each, stored))]):
                stored |= await queries.find_cases(db, seen.id, traces)
        await in_thread(merge, chunk, stored)
    merger.problems.raise_if_any()

    async with database.tenant(plan.tenant_id) as db:
        await db.lock(Lock.MONITOR, db.tenant_id, plan.name)
        row = await queries.monitor_named(db, plan.name)
        expired = (
            {each.month for each in await queries.months_of(db, row.id) if each.expired} if row else set()
        )
        if (row and row.id) != (seen and seen.id) or expired != merger.expired_months:
            raise Overtaken
        row = row or _new_monitor(plan, contents, mapping)
        before = len(row.changes)
        _take_settings(row, plan, mapping)
        if seen is None:
            await queries.save_monitor(db, row)
        for rows in written:
            await queries.write_cases(db, row.id, rows)
        if plan.options.checks and not row.checks:
            take_checks(row, plan.options.checks, plan.by if seen else None)
        if plan.reference:
            await take_reference(db, row, plan.reference, plan.by if seen else None)
        notes = [each.text for each in row.changes[before:]]
        row.logs += [merger.counts] * bool(merger.months)
        await queries.save_monitor(db, row)
        monitor, new_alarms = await queries.settle(db, row, merger.months)
        db.noted |= {"monitor": row.name, "task": plan.task.id, "rows": merger.counts.rows}
    return AddedLog(
        log=merger.counts,
        new_alarms=new_alarms,
        skipped=(contents.skipped + merger.skipped)[:MAX_LISTED],
        ignored_columns=contents.ignored_columns,
        notes=notes + contents.notes,
        monitor=monitor,
    )


async def _prepare(
    database: Database, plan: LogPlan, contents: LogContents
) -> tuple[MonitorRow | None, Merger]:
    async with database.tenant(plan.tenant_id) as db:
        row = await queries.monitor_named(db, plan.name)
        if row is None and plan.earlier:
            raise Conflict(f"The monitor {plan.name!r} has just been deleted.", code="monitor_deleted")
        _require_same_task(row, plan.task)
        months = await queries.months_of(db, row.id) if row else []
        pinned = {pin: await queries.pinned_task(db, pin) for pin in (row.tasks if row else ())}
    pinned[Pin(plan.task.id, plan.task.version)] = PinnedTask.of(plan.task)
    return row, Merger(
        graders=await in_thread(
            lambda: {pin: Grader(table_task(each.load())) for pin, each in pinned.items()}
        ),
        options=plan.options,
        usual_checks=row.checks if row else None,
        last_month=max(contents.months or [each.month for each in months]),
        expired_months={each.month for each in months if each.expired},
        counts=LogCounts(at=datetime.now(UTC), by=plan.by),
        problems=Problems(),
    )


def _require_same_task(row: MonitorRow | None, task: TableTask) -> None:
    if row and not same_task(row.tasks[-1].id, task.id):
        message = f"The monitor {row.name!r} is on {row.tasks[-1].id}. For {task.id}, give another name."
        raise Conflict(message, code="other_task", field="task")


def _new_monitor(plan: LogPlan, contents: LogContents, mapping: str | None) -> MonitorRow:
    return MonitorRow(
        id=new_id(),
        name=plan.name,
        tasks=[Pin(plan.task.id, plan.task.version)],
        terms=_terms(plan.task),
        mapping=mapping,
        reference=Reference(month=min(contents.months)),
        created_at=datetime.now(UTC),
    )


def _take_settings(row: MonitorRow, plan: LogPlan, mapping: str | None) -> None:
    pin = Pin(plan.task.id, plan.task.version)
    if plan.options.task and pin != row.tasks[-1]:
        names = [each.id if "@" in each.id else f"version {each.version}" for each in (pin, row.tasks[-1])]
        note_change(row, plan.by, "New cases are graded by {}, and no longer by {}.".format(*names))
        row.tasks = [*(each for each in row.tasks if each != pin), pin]
        earlier, row.terms = row.terms, _terms(plan.task)
        for code, said in earlier.phrases.items():
            now = row.terms.phrases.get(code, said)
            row.terms.phrases[code] = said if now in said else f"{said} (in {plan.task.id}: {now})"
    if mapping and mapping.split() != (row.mapping or "").split():
        note_change(row, plan.by, "The mapping was changed. Earlier cases stay as they were read.")
        row.mapping = mapping


def _terms(task: TableTask) -> MonitorTerms:
    stakes, declared = task.stakes, task.columns
    return MonitorTerms(
        has_rules=declared.has_rules,
        without_rule=[each.name for each in declared.answers if each.has_no_rule],
        has_dollars=bool(stakes.too_much or stakes.too_little),
        has_critical=bool(stakes.critical),
        phrases=dict(task.glossary),
    )
