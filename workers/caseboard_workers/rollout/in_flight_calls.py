"""A lease's calls, from their grant until their result is ready to store."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from uuid import UUID

from caseboard.cleaning import clean_text
from caseboard.concurrency.threads import run_on_loop, run_slice
from caseboard.episodes.errors import TASK_FAILED, Fault, fault_from
from caseboard.episodes.sizes import groups_within
from caseboard.episodes.submissions import NewSubmission, clean_turn
from caseboard.execution.admission import Overrun
from caseboard.execution.calls import EndedCall
from caseboard.execution.grading import Replier, judge_reply
from caseboard.execution.unread_replies import ReadGrade
from caseboard.models.secrets import shown_json
from caseboard.pacing.grants import CallResult
from caseboard.store.database import to_json
from caseboard.tasks.play import ends_episode
from caseboard.tasks.turns import Turn
from caseboard_workers.providers.calls import Failure, Reply
from caseboard_workers.rollout.claimed_episodes import ActiveEpisode
from caseboard_workers.rollout.memory import SMALL_REPLY_BYTES, Memory, ReplyHold
from caseboard_workers.rollout.players import Player
from caseboard_workers.rollout.retries import Retries

LIGHT_REPLY_CHARACTERS = 16_000


@dataclass(slots=True)
class FinishedCall:
    """A call's result, and what becomes of its episode once that is stored."""

    episode: ActiveEpisode
    call: EndedCall
    pace: CallResult
    reserved_microusd: int | None
    size: int
    again_after_seconds: float | None = None
    fault: Fault | None = None
    to_judge: bool = False
    """Its reply ends its episode, is light enough to be graded before it is stored, and has yet to be."""
    grade: ReadGrade | None = None

    @property
    def overrun(self) -> Overrun | None:
        if self.call.read_from:
            return None
        cost, reserved = self.call.bill.cost_microusd, self.reserved_microusd
        return Overrun(cost, reserved) if cost and reserved is not None and cost > reserved else None


class InFlightCalls:
    def __init__(
        self, tenant_id: UUID, player: Player, retries: Retries, memory: Memory, on_end: Callable[[], None]
    ) -> None:
        self.finished: list[FinishedCall] = []
        """Those that have ended and are not yet stored, oldest first."""
        self.in_flight: dict[UUID, asyncio.Task[None]] = {}
        """By episode, since each has one call at a time."""
        self._open: dict[UUID, tuple[int | None, ReplyHold]] = {}
        self._tenant_id, self._memory = tenant_id, memory
        self._player = player
        self._retries = retries
        self._on_end = on_end
        self._changed = asyncio.Event()
        self._enough = 1

    def start(self, episode: ActiveEpisode, reserved: int | None, granted_at: float) -> None:
        self._open[episode.id] = reserved, ReplyHold(self._tenant_id)
        call = self._call(episode, reserved, granted_at)
        task = self.in_flight[episode.id] = asyncio.create_task(call)
        task.add_done_callback(lambda _: self._on_end())

    async def judge(self, model: Replier) -> None:
        """Grades the light replies that have arrived. Any that this leaves or fails on are the job's."""

        def grade(each: FinishedCall) -> None:
            reply, each.to_judge = each.call.submission, False
            assert reply is not None
            _, each.grade = judge_reply(
                reply.episode_id, each.episode.handle, reply.turn, model, reasoning=reply.reasoning
            )

        # More arrive meanwhile, but no more than there are calls in flight.
        while waiting := [each for each in self.finished if each.to_judge]:
            if len(await run_on_loop(self._tenant_id, grade, waiting)) < len(waiting):
                return

    def next_to_store(self) -> list[FinishedCall]:
        """As many of the oldest as one round may carry."""
        sizes = {index: each.size for index, each in enumerate(self.finished)}
        return self.finished[: len(next(groups_within(sizes), []))]

    def open_besides(self, stored: Sequence[FinishedCall]) -> dict[UUID, int | None]:
        """The calls that are still open in Postgres once these are stored, each with its reservation."""
        reserved = {episode_id: amount for episode_id, (amount, _) in self._open.items()}
        for each in stored:
            del reserved[each.episode.id]
        return reserved

    def forget(self, stored: Sequence[FinishedCall]) -> None:
        del self.finished[: len(stored)]
        for each in stored:
            self._memory.release(self._open.pop(each.episode.id)[1])

    def close(self) -> None:
        self.abort()
        for _, hold in self._open.values():
            self._memory.release(hold)

    def abort(self) -> None:
        """They stay in `in_flight`, because their fate is unknown."""
        for task in self.in_flight.values():
            task.cancel()

    def wake(self) -> None:
        self._changed.set()

    async def wait(self, seconds: float, enough: int = 1) -> None:
        """Until this many calls have finished, or all of them."""
        if seconds <= 0 or len(self.finished) >= enough or (self.finished and not self.in_flight):
            return
        self._enough = enough
        self._changed.clear()
        timer = asyncio.get_running_loop().call_later(seconds, self.wake)
        await self._changed.wait()
        timer.cancel()

    async def _call(self, episode: ActiveEpisode, reserved: int | None, granted_at: float) -> None:
        started, prepared, (_, hold) = time.monotonic(), episode.prepared, self._open[episode.id]
        assert prepared is not None
        try:
            result = await self._player.answer(episode, partial(self._memory.grow, hold))
        except Exception as error:
            result = Failure("fail", TASK_FAILED, fault_from(episode.id, TASK_FAILED, error).message)
        bill = self._player.bill(prepared, result, reserved)
        usage, latency_ms = bill.usage, round((time.monotonic() - started) * 1000)
        call = EndedCall(episode_id=episode.id, bill=bill, latency_ms=latency_ms)
        call.request_digest = prepared.request_digest
        if isinstance(result, Reply) and (kept := result.read_from):
            call.read_from, call.latency_ms = kept.call_id, kept.latency_ms
        failure = result if isinstance(result, Failure) else None
        pace = CallResult(
            episode.id,
            granted_at,
            throttled=failure is not None and failure.remedy == "throttle",
            retry_after_seconds=failure.retry_after_seconds if failure else None,
            tokens_reserved=prepared.request.tokens,
            tokens_used=usage.input_tokens + usage.output_tokens if usage else None,
        )
        finished_call = FinishedCall(episode, call, pace, reserved, hold.size)
        if isinstance(result, Reply):
            await self._take_reply(finished_call, result)
        else:
            self._take_failure(finished_call, result)

        del self.in_flight[episode.id]
        self.finished.append(finished_call)
        if len(self.finished) >= self._enough or not self.in_flight:
            self.wake()

    async def _take_reply(self, finished_call: FinishedCall, reply: Reply) -> None:
        episode, call = finished_call.episode, finished_call.call
        assert episode.turns is not None and episode.prepared is not None
        digest = episode.prepared.prompt_digest
        self._retries.replied(episode)
        turn = clean_turn(reply.turn)
        final = await self._is_final(episode, turn, len(episode.turns))
        call.submission = NewSubmission(
            episode_id=episode.id,
            step=len(episode.turns),
            turn=turn,
            final=final,
            prompt_digest=digest,
            cleaned=turn != reply.turn,
            reasoning=reply.reasoning,
            served_by=reply.served_by,
            params=shown_json(reply.params),
            usage=call.bill.usage,
            latency_ms=call.latency_ms,
            cost_microusd=call.bill.cost_microusd,
            input_bound=call.bill.input_bound,
        )
        episode.turns.append(turn)
        episode.prepared = None
        if finished_call.size > SMALL_REPLY_BYTES:
            episode.turns = None
        finished_call.again_after_seconds = None if final else 0
        finished_call.to_judge = final and episode.is_light and _is_short(turn)

    async def _is_final(self, episode: ActiveEpisode, turn: Turn, step: int) -> bool:
        assert episode.prepared is not None
        if episode.prepared.is_last is not None:
            return episode.prepared.is_last
        [final] = await run_slice(
            self._tenant_id, lambda each: ends_episode(each.task, each.case, turn, step), [episode.handle]
        )
        # A paid reply is kept even if the task fails on it. The grader will meet the fault and report it.
        return final is not False

    def _take_failure(self, finished_call: FinishedCall, failure: Failure) -> None:
        finished_call.call.code, finished_call.call.message = failure.code, clean_text(failure.message)
        finished_call.call.kept = failure.kept
        what_next = self._retries.failed(finished_call.episode, failure)
        if isinstance(what_next, Fault):
            finished_call.fault = what_next
        else:
            finished_call.again_after_seconds = what_next


def _is_short(turn: Turn) -> bool:
    text = turn.reply or "" if turn.action is None else to_json(turn.action)
    return len(text) <= LIGHT_REPLY_CHARACTERS
