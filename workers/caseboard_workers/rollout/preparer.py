"""Builds a lease's next prompts while its calls are in flight, outside any transaction."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice, takewhile

from caseboard.concurrency.threads import SLICE_SECONDS, run_on_loop, run_slice
from caseboard.episodes.errors import TASK_FAILED, Fault, fault_from
from caseboard.episodes.sizes import STATEMENT_BYTES, groups_within, submitted_bytes
from caseboard.episodes.submissions import load_turns
from caseboard.store.database import Database
from caseboard.suites.attachments import Attachments
from caseboard.tasks import Json
from caseboard_workers.documents import NO_DOCUMENTS, Unsendable, load_documents
from caseboard_workers.rollout.claimed_episodes import ActiveEpisode, ClaimedEpisodes, PreparedCall
from caseboard_workers.rollout.memory import Memory
from caseboard_workers.rollout.players import Player

_Built = list[tuple[ActiveEpisode, PreparedCall | Exception]]


class Preparer:
    def __init__(self, database: Database, claimed: ClaimedEpisodes, player: Player, memory: Memory) -> None:
        self._database, self._claimed, self._player, self._memory = database, claimed, player, memory
        self._lease = claimed.lease
        self._building: asyncio.Task[_Built] | None = None
        self.is_full = False
        """More could be prepared, but the worker's memory for prompts is used up."""

    async def prepare(self, count: int, *, idle: bool) -> list[Fault]:
        """Prepare the first ready episodes, and return those whose task failed.

        A slow task is not waited for, because the lease has replies to store. A later call collects it.
        A lease that is `idle` gets its first prompt even if memory is full.
        """
        claimed, faults = self._claimed, []
        deadline = asyncio.get_running_loop().time() + SLICE_SECONDS
        while building := self._building or self._begin(count, idle):
            await asyncio.wait([building], timeout=max(0, deadline - asyncio.get_running_loop().time()))
            if not building.done():
                break
            self._building = None
            for episode, result in building.result():
                if claimed.held.get(episode.id) is not episode:
                    continue
                if isinstance(result, Exception):
                    claimed.ready.remove(episode)
                    faults.append(_fault(episode, result))
                else:
                    episode.prepared = result
        return faults

    def close(self) -> None:
        if self._building and not self._building.cancel():
            self._building.exception()  # Nobody needs it now, and asyncio would log it as lost.
        self._memory.forget_prompts(self._lease.id)

    def _begin(self, count: int, idle: bool) -> asyncio.Task[_Built] | None:
        claimed = self._claimed
        wanted = [episode for episode in islice(claimed.ready, count) if episode.prepared is None]
        held_bytes = sum(episode.prepared.size for episode in claimed.held.values() if episode.prepared)
        room = self._memory.room_for_prompts(self._lease.id, held_bytes)
        self.is_full = bool(wanted) and room <= 0
        if self.is_full:
            wanted = wanted[:1] if idle and wanted[0] is claimed.ready[0] else []
        if wanted:
            self._building = asyncio.create_task(self._build(wanted, room))
        return self._building

    async def _build(self, episodes: Sequence[ActiveEpisode], room: int) -> _Built:
        """At least the first, and as many more as fit in the room and in one slice of time."""
        tenant_id = self._lease.tenant_id
        await self._load_turns([episode for episode in episodes if episode.turns is None], room)
        episodes = list(takewhile(lambda episode: episode.turns is not None, episodes))
        light = list(takewhile(lambda each: each.is_light and not each.handle.is_searched_for, episodes))
        results = await run_on_loop(tenant_id, self._plain, light)
        results = results or await run_slice(tenant_id, self._plain, episodes)
        built: _Built = []
        deadline = time.monotonic() + SLICE_SECONDS
        for episode, result in zip(episodes, results, strict=False):
            if isinstance(result, Mapping):
                # Pages take seconds to draw, and the calls that are ready should not wait for them.
                if built and (room <= 0 or time.monotonic() > deadline):
                    break
                result = await self._with_documents(episode, result)
            built.append((episode, result))
            room -= 0 if isinstance(result, Exception) else result.size
        return built

    async def _with_documents(
        self, episode: ActiveEpisode, named: Mapping[str, Json]
    ) -> PreparedCall | Exception:
        tenant_id = self._lease.tenant_id
        try:
            stored = Attachments(self._database, tenant_id, for_worker=True)
            documents = await load_documents(stored, named, self._player.form)
        except (Unsendable, OSError) as error:
            return error
        [result] = await run_slice(tenant_id, partial(self._player.prepare, documents=documents), [episode])
        return result

    def _plain(self, episode: ActiveEpisode) -> PreparedCall | Mapping[str, Json]:
        """The call, or else the attachments that must be loaded for it."""
        if episode.is_light:
            episode.handle = episode.handle.with_case()
        return self._player.attachments(episode) or self._player.prepare(episode, NO_DOCUMENTS)

    async def _load_turns(self, episodes: Sequence[ActiveEpisode], room: int) -> None:
        if not episodes:
            return
        async with self._database.on_behalf_of(self._lease.tenant_id) as db:
            sizes = await submitted_bytes(db, [episode.id for episode in episodes])
            in_order = {episode: sizes.get(episode.id, 0) for episode in episodes}
            first = next(groups_within(in_order, min(room, STATEMENT_BYTES)))
            turns = await load_turns(db, [episode.id for episode in first])
        for episode in first:
            episode.turns = turns[episode.id]


def _fault(episode: ActiveEpisode, error: Exception) -> Fault:
    if isinstance(error, Unsendable):
        return Fault(episode.id, error.code, error.message)
    return fault_from(episode.id, TASK_FAILED, error)
