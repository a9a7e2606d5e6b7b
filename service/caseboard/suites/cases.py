"""Finding the cases that episodes refer to. A case is a number in a case set."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple, Protocol
from uuid import UUID

import msgspec
from msgspec import Struct, structs

from caseboard.errors import CaseboardError
from caseboard.store.database import Transaction
from caseboard.suites.catalog import CaseSet, PinnedTask, read_case_sets, with_tasks_prepared
from caseboard.suites.edits import TaskChanged, require_same_samples
from caseboard.tasks import Case, Task
from caseboard.tasks.digests import own_prompt_digest, prompt_digest
from caseboard.tasks.own_prompts import OwnPrompt
from caseboard.tasks.probes.twins import twin
from caseboard.tasks.registry import built_in_ids, get_task

_LIGHT_RULEBOOK_CHARACTERS = 32_000
_LIGHT_CASE_BYTES = 8_000


class HasCase(Protocol):
    @property
    def case_set_id(self) -> int: ...
    @property
    def case_number(self) -> int: ...


class CaseNumber(NamedTuple):
    case_set_id: int
    case_number: int


class CaseHandle(Struct, frozen=True):
    """`task` and `case` are worked out when first used, and raise if a plug-in is missing or broken."""

    pinned: PinnedTask
    number: int
    key: str | None = None
    stored: Case | None = None
    """For a probe's twin, `key` and `stored` are those of the original."""
    arms: int = 1
    sample_digests: Sequence[int | None] | None = None

    @property
    def task_id(self) -> str:
        return self.pinned.id

    @property
    def task_version(self) -> int:
        return self.pinned.version

    @property
    def task(self) -> Task:
        return self.pinned.load()

    @property
    def case(self) -> Case:
        if self.stored is None:
            assert self.key is None, "Only the case's key was loaded."
            generate = _generate_large if self.task.has_large_cases else _generate_small
            return generate(self.pinned.released(), self.number)
        return twin(self.stored, self.number) if self.pinned.probe else self.stored

    @property
    def original_id(self) -> str:
        return self.key if self.key is not None else f"{self.task_id}:{self.number // self.arms}"

    @property
    def id(self) -> str:
        """A twin's id does not name its arm, since an outside agent sees it."""
        return f"{self.original_id}/{self.number % self.arms}" if self.pinned.probe else self.original_id

    @property
    def seed(self) -> int | None:
        return self.number if self.key is None and not self.pinned.probe else None

    @property
    def is_light(self) -> bool:
        """Whether it is graded in a moment, and by Caseboard's own code, which cannot crash a worker."""
        if self.pinned.probe or len(msgspec.json.encode(self.stored)) > _LIGHT_CASE_BYTES:
            return False
        with suppress(CaseboardError):
            if rulebook := self.pinned.rulebook:
                return len(rulebook.source) <= _LIGHT_RULEBOOK_CHARACTERS and not self.task.has_large_cases
            return self.task_id in built_in_ids() and not self.task.tools
        return False

    @property
    def is_searched_for(self) -> bool:
        """Whether its case is made from a rulebook's seed, which takes up to a thousand draws."""
        return self.stored is None and self.pinned.rulebook is not None

    def with_case(self) -> "CaseHandle":
        """Makes a light case now and holds it, so that its grade need not make it again."""
        # Only a case that takes a search is worth keeping for the evaluation's other models.
        is_cheap = self.stored is None and not self.is_searched_for
        return structs.replace(self, stored=self.task.generate(self.number) if is_cheap else self.case)

    def require_unedited(self) -> None:
        """Before it is played: raises if its plug-in has been edited since this version was first used."""
        if self.sample_digests:
            require_same_samples(get_task(self.task_id, self.task_version), self.sample_digests)

    def require_same_opening(self, digest: int | None, episode_id: UUID, own: OwnPrompt | None) -> None:
        """Before a stored reply is graded: raises unless the first step would be asked as it was then."""
        if digest is None:
            self.require_unedited()
        elif digest != (
            own_prompt_digest(own, episode_id, self.task, self.case)
            if own
            else prompt_digest(self.task, self.case)
        ):
            raise TaskChanged.of(self.task_id, self.task_version)


class CaseLoader:
    """Remembers case sets, so that a long-lived loader finds seeded cases without a query."""

    def __init__(self) -> None:
        self._sets: dict[int, CaseSet] = {}

    async def load(
        self, db: Transaction, episodes: Sequence[HasCase], *, keys_only: bool = False
    ) -> list[CaseHandle]:
        """The case of each episode, in order. A list, which only names them, passes `keys_only`."""
        set_ids = {episode.case_set_id for episode in episodes}
        if unknown := set_ids - self._sets.keys():
            self._sets |= await read_case_sets(db, unknown)
        sets = {set_id: self._sets[set_id] for set_id in set_ids}
        if not keys_only:
            sets = await with_tasks_prepared(db, sets)
        wanted = [(sets[episode.case_set_id], episode.case_number) for episode in episodes]
        stored = await _stored_cases(
            db, {(of.source_id, number // of.arms) for of, number in wanted if of.stored}, keys_only
        )
        handles = []
        for of, number in wanted:
            key, case = stored.get((of.source_id, number // of.arms), (None, None))
            handles.append(CaseHandle(of.task, number, key, case, of.arms, of.sample_digests))
        return handles


async def _stored_cases(
    db: Transaction, wanted: set[tuple[int, int]], keys_only: bool
) -> dict[tuple[int, int], tuple[str, Case]]:
    if not wanted:
        return {}
    rows = await db.rows(
        f"""
        SELECT case_set_id, number, key, {"NULL" if keys_only else "data"} AS data
        FROM unnest(CAST(:sets AS int[]), CAST(:numbers AS bigint[])) AS wanted (case_set_id, number)
        JOIN cases USING (case_set_id, number)
        """,
        sets=[set_id for set_id, _ in wanted],
        numbers=[number for _, number in wanted],
    )
    return {(row.case_set_id, row.number): (row.key, row.data) for row in rows}


def _generate(task: PinnedTask, seed: int) -> Case:
    # The argument stays in the cache, and loading would have it hold its task.
    return task.released().load().generate(seed)


# Large enough that a case made for its prompt is usually still here for its grade.
_generate_small = lru_cache(maxsize=2048)(_generate)
# A loan file takes over 100 KB, so fewer are kept. These come to about 30 MB.
_generate_large = lru_cache(maxsize=256)(_generate)
