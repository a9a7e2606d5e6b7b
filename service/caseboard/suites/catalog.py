"""The tasks that a tenant can use. A name is resolved once, and from then on a case set says which task."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from uuid import UUID

from msgspec import Struct, structs
from sqlalchemy import insert, select

from caseboard.errors import CaseboardError, Invalid
from caseboard.store.database import Database, TenantTransaction, Transaction
from caseboard.store.tables.suites import case_sets
from caseboard.suites import rulebooks
from caseboard.suites.parts import SuitePart
from caseboard.suites.stored_rulebooks import StoredRulebook, StoredRulebookTask, prepare
from caseboard.tasks import Task
from caseboard.tasks.probes.arms import ProbeKind
from caseboard.tasks.probes.twins import twins_of
from caseboard.tasks.registry import all_tasks, get_task, no_such_task


class PinnedTask(Struct, frozen=True):
    """One version of a task. Equal ones give equal cases, so it can key a cache."""

    id: str
    version: int
    probe: ProbeKind | None = None
    rulebook: StoredRulebook | None = None

    @classmethod
    def of(cls, task: Task) -> "PinnedTask":
        return cls(
            task.id, task.version, rulebook=task.stored if isinstance(task, StoredRulebookTask) else None
        )

    def load(self) -> Task:
        """Raises if its plug-in is gone or broken, which its stored results outlive."""
        task = self.rulebook.load() if self.rulebook else get_task(self.id, self.version)
        return twins_of(task, self.probe) if self.probe else task

    def released(self) -> "PinnedTask":
        """Makes an equal one that keeps no rulebook's task in memory."""
        return structs.replace(self, rulebook=self.rulebook.released()) if self.rulebook else self


class CaseSet(Struct, frozen=True):
    task: PinnedTask
    stored: bool
    """Whether its cases are kept in Postgres, rather than made from seeds."""
    source_id: int
    """The set that holds its cases: its own id, or for a probe that of the originals."""
    arms: int
    sample_digests: Sequence[int | None] | None
    """What its task asked when that version was first evaluated. Only a plug-in has them."""


async def find_task(db: TenantTransaction, task_id: str) -> Task:
    """The latest version of what this tenant means by the id. An installed task comes before a rulebook."""
    with suppress(CaseboardError):
        return get_task(task_id)
    if (row := await rulebooks.find_rulebook(db, task_id)) is None:
        raise no_such_task(task_id, await rulebooks.known_references(db, task_id))
    if row.archived_at:
        message = f"The rulebook {task_id!r} is archived. Restore it in the dashboard, or add it again."
        raise Invalid(message, code="archived", field="tasks")
    await prepare(db, [stored := rulebooks.stored_rulebook(row)])
    return stored.load()


async def find_own_task(database: Database, tenant_id: UUID, task_id: str) -> Task:
    """The same from outside a transaction, which an installed task does without."""
    with suppress(CaseboardError):
        return get_task(task_id)
    async with database.tenant(tenant_id, by_key=True) as db:
        return await find_task(db, task_id)


async def usable_tasks(db: TenantTransaction) -> list[Task]:
    """The installed tasks, then the newest version of each of the tenant's rulebooks."""
    own = await rulebooks.newest_in_use(db)
    await prepare(db, own)
    return [*all_tasks(), *(each.load() for each in own)]


async def rulebook_task_ids(db: TenantTransaction) -> list[str]:
    """Of every rulebook that the tenant may have episodes of, published ones included."""
    return await db.values(select(case_sets.c.task_id).where(case_sets.c.rulebook_seeds).distinct())


async def find_case_sets(db: Transaction, set_ids: Collection[int]) -> dict[int, CaseSet]:
    """Finds them with their tasks ready to load."""
    return await with_tasks_prepared(db, await read_case_sets(db, set_ids))


async def with_tasks_prepared(db: Transaction, sets: Mapping[int, CaseSet]) -> dict[int, CaseSet]:
    """Makes copies that hold their rulebooks' tasks. The sets that it is given can be kept at little cost."""
    copies = {set_id: structs.replace(each, task=each.task.released()) for set_id, each in sets.items()}
    await prepare(db, [each.task.rulebook for each in copies.values() if each.task.rulebook])
    return copies


async def read_case_sets(db: Transaction, set_ids: Collection[int]) -> dict[int, CaseSet]:
    """Reads only their rows, which is enough to name their tasks and cases."""
    rows = await db.rows(
        """
        SELECT own.id, own.probe, own.arms, s.id AS source_id,
            s.task_id, s.task_version, s.rulebook_id, r.source AS rulebook_source, r.tenant_id,
            s.tenant_id IS NOT NULL AND NOT s.rulebook_seeds AS stored,
            (
                SELECT sample_digests FROM case_sets
                WHERE tenant_id IS NULL AND rulebook_id IS NULL
                    AND task_id = s.task_id AND task_version = s.task_version
            ) AS sample_digests
        FROM case_sets AS own JOIN case_sets AS s ON s.id = coalesce(own.source_id, own.id)
        LEFT JOIN rulebooks AS r ON r.id = s.rulebook_id
        WHERE own.id = ANY(:ids)
        """,
        ids=list(set_ids),
    )
    found = {}
    for row in rows:
        rulebook = None
        if row.rulebook_id:
            rulebook = StoredRulebook(
                row.rulebook_id, row.task_id, row.task_version, row.rulebook_source, row.tenant_id
            )
        task = PinnedTask(row.task_id, row.task_version, row.probe, rulebook)
        found[row.id] = CaseSet(task, row.stored, row.source_id, row.arms, row.sample_digests)
    return found


async def tasks_of_parts(db: Transaction, parts: Sequence[SuitePart]) -> dict[str, PinnedTask]:
    """By task id. The parts of another tenant's hidden suite have tasks too."""
    async with db.unconfined():
        sets = await find_case_sets(db, [part.case_set_id for part in parts])
    return {part.task_id: sets[part.case_set_id].task for part in parts}


async def seeded_case_set(db: Transaction, task: Task) -> int:
    """The id of the set whose numbers are a task version's seeds. Only a rulebook's are not public."""
    if isinstance(task, StoredRulebookTask):
        task.require_seeds()
        seeds = (case_sets.c.rulebook_id == task.stored.id) & case_sets.c.rulebook_seeds
        return int((await db.one(select(case_sets.c.id).where(seeds))).id)
    which = {"task_id": task.id, "version": task.version}
    find = """
        SELECT id FROM case_sets
        WHERE tenant_id IS NULL AND rulebook_id IS NULL AND task_id = :task_id AND task_version = :version
    """
    while (set_id := await db.value(find, **which)) is None:
        await db.execute(
            """
            INSERT INTO case_sets (task_id, task_version) VALUES (:task_id, :version)
            ON CONFLICT DO NOTHING
            """,
            **which,
        )
    return int(set_id)


async def stored_case_set(db: TenantTransaction, task: Task, dataset_id: UUID | None = None) -> int:
    """The id of a new set, for cases of the tenant's own."""
    new = insert(case_sets).values(
        tenant_id=db.tenant_id,
        dataset_id=dataset_id,
        task_id=task.id,
        task_version=task.version,
        rulebook_id=task.stored.id if isinstance(task, StoredRulebookTask) else None,
    )
    return int(await db.value(new.returning(case_sets.c.id)))
