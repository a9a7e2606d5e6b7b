"""Finding the cases that episodes refer to. A case is a number in a case set."""

import base64
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Protocol
from uuid import UUID

from msgspec import Struct

from caseboard.store.database import AnyRow, Transaction
from caseboard.tasks import Case, Task
from caseboard.tasks.registry import get_task


class HasCase(Protocol):
    @property
    def case_set_id(self) -> int: ...
    @property
    def case_number(self) -> int: ...


class CaseHandle(Struct, frozen=True):
    """`task` and `case` are worked out when first used, and raise if a plug-in is missing or broken."""

    task_id: str
    task_version: int
    number: int
    key: str | None = None
    stored: Case | None = None

    @property
    def task(self) -> Task:
        return get_task(self.task_id, self.task_version)

    @property
    def case(self) -> Case:
        return (
            self.stored
            if self.stored is not None
            else _generate(self.task_id, self.task_version, self.number)
        )

    @property
    def id(self) -> str:
        return self.key if self.key is not None else f"{self.task_id}:{self.number}"

    @property
    def seed(self) -> int | None:
        return self.number if self.key is None else None


class CaseLoader:
    """Remembers case sets, so that a long-lived loader finds seeded cases without a query."""

    def __init__(self) -> None:
        self._sets: dict[int, AnyRow] = {}

    async def load(self, db: Transaction, episodes: Sequence[HasCase]) -> list[CaseHandle]:
        """The case of each episode, in order."""
        if unknown := {episode.case_set_id for episode in episodes} - self._sets.keys():
            rows = await db.rows(
                """
                SELECT id, task_id, task_version, tenant_id IS NOT NULL AS stored
                FROM case_sets WHERE id = ANY(:ids)
                """,
                ids=list(unknown),
            )
            self._sets |= {row.id: row for row in rows}
        wanted = [(episode.case_set_id, episode.case_number) for episode in episodes]
        stored = await _stored_cases(db, {pair for pair in wanted if self._sets[pair[0]].stored})
        return [
            CaseHandle(
                self._sets[set_id].task_id,
                self._sets[set_id].task_version,
                number,
                *stored.get((set_id, number), (None, None)),
            )
            for set_id, number in wanted
        ]


async def seeded_case_set(db: Transaction, task: Task) -> int:
    """The id of the set whose numbers are a task version's public seeds."""
    which = {"task_id": task.id, "version": task.version}
    find = (
        "SELECT id FROM case_sets WHERE tenant_id IS NULL AND task_id = :task_id AND task_version = :version"
    )
    while (set_id := await db.value(find, **which)) is None:
        await db.execute(
            """
            INSERT INTO case_sets (task_id, task_version) VALUES (:task_id, :version)
            ON CONFLICT DO NOTHING
            """,
            **which,
        )
    return int(set_id)


async def photo_urls(db: Transaction, tenant_id: UUID, photo_ids: Iterable[str]) -> dict[str, str]:
    """Each photo as a data URL, which is how providers take them."""
    rows = await db.rows(
        "SELECT id, media_type, content FROM photos WHERE tenant_id = :tenant_id AND id = ANY(:ids)",
        tenant_id=tenant_id,
        ids=list(photo_ids),
    )
    return {row.id: f"data:{row.media_type};base64,{base64.b64encode(row.content).decode()}" for row in rows}


async def _stored_cases(
    db: Transaction, wanted: set[tuple[int, int]]
) -> dict[tuple[int, int], tuple[str, Case]]:
    if not wanted:
        return {}
    rows = await db.rows(
        """
        SELECT case_set_id, number, key, data
        FROM unnest(CAST(:sets AS int[]), CAST(:numbers AS bigint[])) AS wanted (case_set_id, number)
        JOIN cases USING (case_set_id, number)
        """,
        sets=[set_id for set_id, _ in wanted],
        numbers=[number for _, number in wanted],
    )
    return {(row.case_set_id, row.number): (row.key, row.data) for row in rows}


# Large enough that a case made for its prompt is usually still here for its grade.
@lru_cache(maxsize=2048)
def _generate(task_id: str, version: int, seed: int) -> Case:
    return get_task(task_id, version).generate(seed)
