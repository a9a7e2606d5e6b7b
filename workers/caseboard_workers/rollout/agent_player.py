"""Plays a lease's episodes through an HTTP agent, whose replies are read by the task and a path."""

import hashlib

from msgspec import Struct
from msgspec.structs import replace

from caseboard.concurrency.threads import run_slice
from caseboard.execution.kept_replies import KeptReply, find_kept_reply
from caseboard.execution.leases import Lease
from caseboard.models.answers import answer_map
from caseboard.services import Services
from caseboard.store.database import DatabaseUnavailable, Transaction
from caseboard.store.rows import ModelRow
from caseboard.tasks.placeholders import template_values
from caseboard.tasks.turns import Turn
from caseboard_workers.documents import SentDocuments
from caseboard_workers.providers import payloads
from caseboard_workers.providers.agent_replies import AgentReply, Found
from caseboard_workers.providers.bodies import MakeRoom
from caseboard_workers.providers.caller import Caller
from caseboard_workers.providers.calls import Failure, Prompt, Reply
from caseboard_workers.providers.failures import failure
from caseboard_workers.rollout.claimed_episodes import ActiveEpisode, PreparedCall
from caseboard_workers.rollout.players import ModelPlayer

# Until the agent has answered, its definition is their likely cause, and more calls would waste money.
_MISFITS = ("bad_template", "bad_answer_path", "request_refused", "bad_agent_url", "no_answer")
_KEPT = "The reply is kept. If the path is wrong, add the agent again with the right one, and resume."
_IF_RIGHT = (
    "If it is right, resume: this reply scores 0 once another case has an answer there. "
    "If you change the agent itself, add it under a new name."
)
_ANSWERED = (
    "SELECT FROM episodes WHERE status = 'graded' AND outcome = 'answered' AND revision_id = :revision_id"
)


class TrackRecord(Struct):
    """Whether the agent has given an answer at its path."""

    ever: bool
    in_this_run: bool


async def track_record(db: Transaction, lease: Lease) -> TrackRecord:
    return await db.one_as(
        TrackRecord,
        f"SELECT EXISTS ({_ANSWERED}) AS ever, EXISTS ({_ANSWERED} AND run_id = :run_id) AS in_this_run",
        revision_id=lease.revision_id,
        run_id=lease.run_id,
    )


class AgentPlayer(ModelPlayer):
    def __init__(self, services: Services, caller: Caller, model: ModelRow, record: TrackRecord) -> None:
        super().__init__(services, caller, model)
        assert self._endpoint.http is not None
        self._agent, self._database, self._record = self._endpoint.http, services.database, record
        self._answers = answer_map(model)

    def prepare(self, episode: ActiveEpisode, documents: SentDocuments) -> PreparedCall:
        call, handle, model = super().prepare(episode, documents), episode.handle, self._model
        prompt = call.content
        assert isinstance(prompt, Prompt) and episode.turns is not None
        named = self._messages(episode) if documents.parts else prompt.messages
        values = template_values(episode.id, handle.task, handle.case, episode.turns, named)
        call.content = replace(prompt, template_values=documents.in_values(values))
        form = [self.form] if documents.parts else []
        asked = (handle.task_id, handle.number, episode.repeat, call.prompt_digest, named, *form)
        request = payloads.encode((model.name, self._endpoint.base_url, self._agent.request, *asked))
        call.request_digest = hashlib.sha256(request).hexdigest()
        return call

    async def answer(self, episode: ActiveEpisode, make_room: MakeRoom) -> Reply | Failure:
        outcome = await self._read_kept(episode, make_room) or await self._call(episode, make_room)
        if isinstance(outcome, Failure) and outcome.code in _MISFITS and self._record.ever:
            return replace(outcome, remedy="fail")
        return outcome

    async def _call(self, episode: ActiveEpisode, make_room: MakeRoom) -> Reply | Failure:
        whole = await super().answer(episode, make_room)
        if isinstance(whole, Failure):
            return whole
        record = self._record
        outcome, _ = await self._read(
            episode, whole, trusts_path=record.in_this_run, doubts_path=not record.ever
        )
        return outcome

    async def _read_kept(self, episode: ActiveEpisode, make_room: MakeRoom) -> Reply | Failure | None:
        """None if the agent has to be called."""
        try:
            kept = await self._find_kept(episode)
        except DatabaseUnavailable as error:
            return replace(failure("unreachable"), message=str(error), was_sent=False)
        if kept is None:
            return None
        if room := make_room(len(kept.body)):
            await room
        whole = Reply(Turn(action=payloads.decode(kept.body)), read_from=kept)
        outcome, found = await self._read(episode, whole, trusts_path=False, doubts_path=True)
        is_own = kept.episode_id == episode.id
        # The path has since been shown to be right, so the text there was a bad answer.
        if found == "doubt" and is_own and self._record.ever:
            outcome, _ = await self._read(episode, whole, trusts_path=False, doubts_path=False)
        if isinstance(outcome, Reply):
            return outcome
        # The path is still wrong, unless the agent has since been changed to fit it.
        if is_own and found != "nothing" and not self._record.in_this_run:
            unsent = replace(outcome, was_sent=False, kept=None)
            # With no answer anywhere, only the other cases can show that the path is right, so they go on.
            if found == "doubt":
                return replace(unsent, remedy="fail")
            message = f"{outcome.message} If you changed the agent instead, start a new evaluation."
            return replace(unsent, message=message)
        return None

    async def _find_kept(self, episode: ActiveEpisode) -> KeptReply | None:
        assert episode.prepared and episode.prepared.request_digest
        tenant_id = self._model.tenant_id
        async with self._database.on_behalf_of(tenant_id) as db:
            return await find_kept_reply(db, tenant_id, episode.prepared.request_digest, episode.id)

    async def _read(
        self, episode: ActiveEpisode, whole: Reply, *, trusts_path: bool, doubts_path: bool
    ) -> tuple[Reply | Failure, Found]:
        """Reads the reply in a thread, and notes whether it shows the path to be right."""
        assert episode.prepared and isinstance(episode.prepared.content, Prompt)
        sent = episode.prepared.content.template_values
        redactor = self._caller.redactor(self._endpoint)

        def read(each: ActiveEpisode) -> tuple[Reply | Failure, Found]:
            task, case = each.handle.task, each.handle.case
            reply = AgentReply(whole, self._agent.answer_path, task, case, sent, redactor, self._answers)
            outcome = reply.read(trusts_path=trusts_path, doubts_path=doubts_path)
            return outcome, reply.found

        [result] = await run_slice(self._model.tenant_id, read, [episode])
        if isinstance(result, Exception):
            broken = failure("internal_error", f"({type(result).__name__})", maybe_billed=True)
            return replace(broken, usage=whole.usage, cost_microusd=whole.cost_microusd), "nothing"
        outcome, found = result
        if isinstance(outcome, Reply) and found == "answer":
            self._record = TrackRecord(ever=True, in_this_run=True)
        if isinstance(outcome, Failure) and outcome.kept:
            advice = f"{_KEPT} {_IF_RIGHT}" if found == "doubt" else _KEPT
            outcome = replace(outcome, message=f"{outcome.message} {advice}")
        return outcome, found
