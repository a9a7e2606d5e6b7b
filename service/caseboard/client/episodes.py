from collections.abc import AsyncGenerator
from uuid import UUID

from caseboard.client.api import segment
from caseboard.client.resource import Resource, Wire, call, stream
from caseboard.episodes.schemas import Episode, EpisodeRow, EpisodeStatus
from caseboard.pages import Page
from caseboard.tasks.turns import Outcome


class Episodes(Resource[Wire]):
    @call
    async def get(self, id: UUID | str) -> Episode:
        return await self._api.get(f"/v1/episodes/{segment(id)}", Episode)

    @stream
    def list(
        self,
        *,
        evaluation: UUID | str | None = None,
        model: str | None = None,
        suite: str | None = None,
        task: str | None = None,
        status: EpisodeStatus | None = None,
        outcome: Outcome | None = None,
        solved: bool | None = None,
        tag: str | None = None,
        diagnosis: str | None = None,
        limit: int | None = None,
    ) -> AsyncGenerator[EpisodeRow, None]:
        query = {
            "evaluation": evaluation,
            "model": model,
            "suite": suite,
            "task": task,
            "status": status,
            "outcome": outcome,
            "solved": solved,
            "tag": tag,
            "diagnosis": diagnosis,
        }
        return self._api.pages("/v1/episodes", Page[EpisodeRow], query, limit)
