"""An outside agent's step, ranked or practice. It is judged first, and then stored with its grade."""

from uuid import UUID

import msgspec
import structlog
from msgspec import Struct

from caseboard.agents.states import EpisodeState, is_final
from caseboard.cleaning import clean_json
from caseboard.concurrency.coalescer import Batched
from caseboard.concurrency.threads import in_thread
from caseboard.episodes import transitions
from caseboard.episodes.errors import GRADER_FAILED, Fault, fault_from
from caseboard.episodes.submissions import NewSubmission, clean_turn
from caseboard.execution.grading import Replier, judge_reply
from caseboard.execution.unread_replies import ReadGrade, store_read_grades, store_replies
from caseboard.models.tokens import Usage
from caseboard.money import to_microusd
from caseboard.schemas.episodes import GradedItem
from caseboard.schemas.sessions import Breakdown, SelfReport
from caseboard.store.database import Database
from caseboard.tasks.digests import prompt_digest
from caseboard.tasks.play import Verdict
from caseboard.tasks.turns import Turn

_NO_REPORT = SelfReport()

log = structlog.get_logger()


class Move(Struct, frozen=True):
    """What an agent sends for one step."""

    turn: Turn
    report: SelfReport | None = None
    latency_ms: int | None = None
    """As Caseboard measured it."""


class _Judged(Struct):
    submission: NewSubmission
    after: EpisodeState
    grade: ReadGrade | None = None
    fault: Fault | None = None


async def take_step(
    database: Database, tenant_id: UUID, position: EpisodeState, move: Move, *, hold_seconds: float
) -> EpisodeState | None:
    """Store the move, and grade it if it is the last. None if that step has been answered meanwhile."""
    # A batch counts its grades in one run's row, so batches in two processes cannot deadlock over runs.
    return await _take_steps((position, move), database, tenant_id, position.run_id, hold_seconds)


def submission_of(position: EpisodeState, move: Move) -> NewSubmission:
    position.require_unedited()
    handle, step = position.handle, position.step
    clean, report = clean_turn(move.turn), move.report or _NO_REPORT
    counted = report.input_tokens is not None
    return NewSubmission(
        episode_id=position.episode_id,
        step=step,
        turn=clean,
        final=is_final(handle, clean, step),
        prompt_digest=prompt_digest(handle.task, handle.case, position.turns),
        cleaned=clean != move.turn,
        self_reported=True,
        usage=Usage(report.input_tokens or 0, report.output_tokens or 0) if counted else None,
        cost_microusd=to_microusd(report.cost_usd),
        trace=clean_json(report.trace),
        latency_ms=move.latency_ms,
    )


def breakdown_of(verdict: Verdict) -> Breakdown:
    grade = verdict.grade
    return Breakdown(
        outcome=verdict.outcome,
        score=float(grade.score),
        solved=bool(grade.solved),
        components=grade.components,
        items=msgspec.convert(grade.items, list[GradedItem], from_attributes=True),
        diagnoses=list(grade.diagnoses),
        unknown_ids=list(grade.unknown_ids),
    )


@Batched
async def _take_steps(
    steps: list[tuple[EpisodeState, Move]],
    database: Database,
    tenant_id: UUID,
    run_id: UUID | None,
    hold_seconds: float,
) -> list[EpisodeState | Exception | None]:
    results = await in_thread(lambda: [_judge_or_fail(*step) for step in steps])
    # Of several answers to one episode, only the first to its latest step can stand. They are in the
    # order of their ids, so that two processes lock them in the same order.
    chosen: dict[UUID, _Judged] = {}
    judged = [each for each in results if isinstance(each, _Judged)]
    for each in sorted(judged, key=lambda each: (each.after.episode_id.int, -each.after.step)):
        chosen.setdefault(each.after.episode_id, each)
    async with database.tenant(tenant_id, by_key=True) as db:
        grades = [each.grade for each in chosen.values() if each.grade]
        stored = await store_replies(db, [each.submission for each in chosen.values()], grades)
        taken = {id_: each for id_, each in chosen.items() if id_ in stored.taken}
        going_on = [id_ for id_, each in taken.items() if not each.submission.final]
        await transitions.show_next_step(db, going_on, hold_seconds)
        graded = set().union(*stored.graded.values())
        # An agent is told its score in the response, so the rest are not left to the job.
        rest = [each.grade for id_, each in taken.items() if each.grade and id_ not in graded]
        graded |= await store_read_grades(db, rest)
        await transitions.count_graded(db, stored.graded)
        await transitions.mark_errored(db, [each.fault for each in taken.values() if each.fault])

    def outcome(each: _Judged) -> EpisodeState | None:
        if taken.get(id_ := each.after.episode_id) is not each:
            return None
        return each.after if id_ in graded else msgspec.structs.replace(each.after, grade=None)

    return [each if isinstance(each, Exception) else outcome(each) for each in results]


def _judge_or_fail(position: EpisodeState, move: Move) -> _Judged | Exception:
    """A turn that its task cannot even read is not stored, and fails its own request alone."""
    try:
        submission = submission_of(position, move)
    except Exception as error:
        return error
    episode_id, model = position.episode_id, Replier(position.revision_id, position.answers)
    after = msgspec.structs.replace(position, turns=(*position.turns, submission.turn))
    if not submission.final:
        return _Judged(submission, after)
    try:
        verdict, grade = judge_reply(episode_id, position.handle, submission.turn, model)
        return _Judged(submission, msgspec.structs.replace(after, grade=breakdown_of(verdict)), grade)
    except Exception as error:
        log.warning("grader failed", episode=str(episode_id), exc_info=error)
        return _Judged(submission, after, fault=fault_from(episode_id, GRADER_FAILED, error))
