"""What analysis needs from a suite's tasks. Loading a task runs its code, so it is done beforehand."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias
from uuid import UUID

from msgspec import Struct
from msgspec.structs import replace

from caseboard.concurrency.threads import in_thread
from caseboard.errors import CaseboardError
from caseboard.store.database import Database
from caseboard.suites.catalog import PinnedTask, tasks_of_parts
from caseboard.suites.copies import with_copies
from caseboard.suites.parts import SuitePart
from caseboard.suites.ungraded import added_up, ungraded_of_parts
from caseboard.tasks.contract import Stakes


class TaskTerms(Struct, frozen=True):
    stakes: Stakes = Stakes()
    glossary: Mapping[str, str] = {}
    ungraded: Mapping[str, int] = {}
    """By field, the values that the key of its data set lacks."""
    asks_confidence: bool = False

    def phrase(self, code: str) -> str:
        return self.glossary.get(code) or code.replace("_", " ")


Terms: TypeAlias = Mapping[str, TaskTerms]
"""By the `task_id` of a suite's part."""


async def load_terms(database: Database, tenant_id: UUID, parts: Sequence[SuitePart]) -> Terms:
    """Call it outside any transaction. A task's version never changes, so they suit any later snapshot."""
    async with database.tenant(tenant_id) as db:
        pinned = await tasks_of_parts(db, parts)
    # A selection that is made after this has the copies of an older data set too.
    await with_copies(database, tenant_id, parts)
    ungraded = await ungraded_of_parts(database, tenant_id, parts)
    terms = await in_thread(lambda: {task_id: terms_of(task) for task_id, task in pinned.items()})
    return {task_id: replace(each, ungraded=ungraded.get(task_id, {})) for task_id, each in terms.items()}


def ungraded_values(terms: Terms) -> dict[str, int]:
    return added_up(each.ungraded for each in terms.values())


def terms_of(pinned: PinnedTask) -> TaskTerms:
    try:
        task = pinned.load()
    except CaseboardError:
        return TaskTerms()  # Grades outlive the plug-in that made them.
    return TaskTerms(task.stakes, task.glossary, asks_confidence=task.asks_confidence)
