"""The episodes that a lease holds, and which of them may be played next."""

import heapq
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from uuid import UUID

from caseboard.execution.admission import Request
from caseboard.execution.leases import SUSPECT_CRASHES, Lease, claim_episodes, claim_suspects
from caseboard.store.database import Transaction
from caseboard.suites.cases import CaseHandle, CaseLoader
from caseboard.tasks.turns import Turn
from caseboard_workers.providers.calls import Prompt, Reply

CLAIM_AGAIN_SECONDS = 0.25
# So many episodes may wait for a retry without holding up the rest.
_SPARE_FOR_RETRIES = 32


@dataclass(slots=True)
class PreparedCall:
    request: Request
    content: Prompt | Reply
    """What a model is sent, or what a baseline answers."""
    prompt_digest: int
    size: int = 0
    """About how many bytes of memory it takes."""
    input_bound: int = 0
    is_last: bool | None = None
    """Whether its reply will end the episode, if that is known beforehand."""
    request_digest: str | None = None
    """For an HTTP agent: what a reply is kept under if it cannot be read."""


@dataclass(slots=True, eq=False)
class ActiveEpisode:
    id: UUID
    handle: CaseHandle
    turns: list[Turn] | None
    """None while they are only in Postgres. They may be large, so they are loaded for the next prompt."""
    attempts: int = 0
    is_suspect: bool = False
    repeat: int = 0
    is_light: bool = False
    throttled_since: float | None = None
    prepared: PreparedCall | None = None


@dataclass
class ClaimedEpisodes:
    lease: Lease
    held: dict[UUID, ActiveEpisode] = field(default_factory=dict)
    ready: deque[ActiveEpisode] = field(default_factory=deque)
    _delayed: list[tuple[float, UUID]] = field(default_factory=list)
    _cases: CaseLoader = field(default_factory=CaseLoader)
    _last_claimed: UUID | None = None
    _claim_at: float = 0

    async def claim(self, db: Transaction, slots: int, leaving: int) -> list[ActiveEpisode]:
        """Top up to twice the slots, so that a free slot never waits. `add` them after the commit."""
        staying = len(self.held) - leaving
        wanted = 2 * slots - staying + min(len(self._delayed), _SPARE_FOR_RETRIES)
        if staying and (2 * wanted < slots or time.monotonic() < self._claim_at or self._has_suspects()):
            return []
        # Those that are leaving are kept too, since one that failed is still `pending` at this point.
        rows = await claim_episodes(db, self.lease, self.held, wanted, after=self._last_claimed)
        if len(rows) == wanted:
            self._last_claimed = rows[-1].id
        else:
            self._last_claimed, self._claim_at = None, time.monotonic() + CLAIM_AGAIN_SECONDS
        if not rows and not staying:
            rows = await claim_suspects(db, self.lease, self.held)
        return [
            ActiveEpisode(
                row.id,
                handle,
                None if row.step else [],
                row.attempts,
                row.crashes >= SUSPECT_CRASHES,
                row.repeat,
                handle.is_light,
            )
            for row, handle in zip(rows, await self._cases.load(db, rows), strict=True)
        ]

    def add(self, episodes: Sequence[ActiveEpisode]) -> None:
        self.held.update((episode.id, episode) for episode in episodes)
        self.ready.extend(episodes)

    def next_requests(self, count: int) -> list[Request]:
        """Those of the first ready episodes, as far as they are prepared."""
        requests: list[Request] = []
        for episode in self.ready:
            if len(requests) >= count or episode.prepared is None:
                break
            requests.append(episode.prepared.request)
        return requests

    def play_again(self, episode: ActiveEpisode, after_seconds: float) -> None:
        heapq.heappush(self._delayed, (time.monotonic() + after_seconds, episode.id))

    def wake_due(self) -> None:
        """Episodes that were begun go before new ones."""
        while self._delayed and self._delayed[0][0] <= time.monotonic():
            self.ready.appendleft(self.held[heapq.heappop(self._delayed)[1]])

    def seconds_until_due(self) -> float:
        return self._delayed[0][0] - time.monotonic() if self._delayed else float("inf")

    def waiting(self) -> list[ActiveEpisode]:
        return [*self.ready, *(self.held[episode_id] for _, episode_id in self._delayed)]

    def drop_waiting(self) -> None:
        for episode in self.waiting():
            del self.held[episode.id]
        self.ready.clear()
        self._delayed.clear()

    def _has_suspects(self) -> bool:
        # Suspects are only ever claimed when nothing else is held.
        return next(iter(self.held.values())).is_suspect
