"""Answering offline: the unanswered cases go out as one file, and answers come back in others."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from itertools import groupby, zip_longest
from typing import Protocol, TypeAlias
from uuid import UUID

import msgspec
from msgspec import Struct

from caseboard.agents.sessions import external_runs, showable
from caseboard.agents.states import STATE_COLUMNS, EpisodeState, states_of
from caseboard.agents.stepping import Move, submission_of
from caseboard.concurrency.threads import in_thread
from caseboard.episodes.sizes import STATEMENT_BYTES
from caseboard.episodes.submissions import NewSubmission
from caseboard.episodes.transitions import store_submissions
from caseboard.evaluations.queries import find_evaluation
from caseboard.execution.plan import plan_next
from caseboard.files.answers import Answer, AnswerFile
from caseboard.files.problems import Problems, quote
from caseboard.files.spool import ObjectSpool
from caseboard.schemas.sessions import SelfReport, UnansweredCase, UploadedAnswers
from caseboard.store.database import Database, TenantTransaction
from caseboard.store.rows import RunRow
from caseboard.store.statuses import UNANSWERED, UNANSWERED_SQL
from caseboard.tasks.turns import Turn

# Small enough that the work between two statements holds up no other request for long.
PAGE_EPISODES = 100
CHUNK_EPISODES = 250
_NEXT_CASES = f"""
    SELECT {STATE_COLUMNS} FROM episodes AS e
    WHERE e.run_id = :run_id AND e.id > :after AND e.status IN {UNANSWERED_SQL}
    ORDER BY e.id LIMIT {PAGE_EPISODES}
"""
# Postgres's statistics may not know that the tenant has episodes yet. The range keeps it from reading all.
_LOCK = """
    SELECT id FROM episodes WHERE id = ANY(:ids) AND id BETWEEN :first AND :last ORDER BY id FOR NO KEY UPDATE
"""
_ANSWERED = "The episode has been answered, and an answer is final."
_ROW_NUMBERS = 2**32
_Chunk = dict[UUID, list[Answer]]
Found: TypeAlias = dict[UUID, tuple[str, EpisodeState]]
"""Episodes, each with its status."""


class Finder(Protocol):
    """Finds the episodes that a file's rows name."""

    noun: str
    """What an id names."""

    def locate(self, file: AnswerFile) -> Iterator[tuple[int, UUID]]:
        """Yields each row's place and its episode, or adds to the file's problems. It runs in a thread."""

    async def find(self, db: TenantTransaction, ids: Sequence[UUID]) -> Found: ...


class RunEpisodes:
    """For rows that give an episode's id, as it was downloaded."""

    noun = "episode"

    def __init__(self, runs: Sequence[RunRow]) -> None:
        self._run_ids = [run.id for run in runs]

    def locate(self, file: AnswerFile) -> Iterator[tuple[int, UUID]]:
        for number, answer in enumerate(file.rows):
            try:
                yield number, UUID(answer.id)
            except ValueError:
                cause = f"{quote(answer.id)} is not an episode's id. Copy it from the cases."
                file.problems.add(answer.row, file.id_column, cause)

    async def find(self, db: TenantTransaction, ids: Sequence[UUID]) -> Found:
        rows = await db.rows(
            f"SELECT {STATE_COLUMNS} FROM episodes AS e WHERE e.id = ANY(:ids) AND e.run_id = ANY(:runs)",
            ids=ids,
            runs=self._run_ids,
        )
        return {row.id: (row.status, each) for row, each in zip(rows, await states_of(db, rows), strict=True)}


class AnsweredEpisode(Struct):
    """One episode's rows of a file, as consecutive steps."""

    rows: list[int]
    submissions: list[NewSubmission]


async def prepare_runs(
    database: Database, tenant_id: UUID, evaluation_id: UUID, model: str | None = None
) -> Sequence[RunRow]:
    """The runs that take answers, once all their episodes exist."""
    while True:
        async with database.tenant(tenant_id) as db:
            runs = await external_runs(db, evaluation_id, model)
            if (planned_cases := (await find_evaluation(db, evaluation_id)).planned_cases) is None:
                return runs
        await plan_next(database, tenant_id, evaluation_id, planned_cases)


async def case_lines(database: Database, tenant_id: UUID, runs: Sequence[RunRow]) -> AsyncIterator[bytes]:
    """JSON Lines, model by model. No transaction stays open while the reader catches up."""
    for run in runs:
        after: UUID | None = UUID(int=0)
        while after is not None:
            async with database.shares.large_reads.take(tenant_id):
                async with database.tenant(tenant_id) as db:
                    rows = await db.rows(_NEXT_CASES, run_id=run.id, after=after)
                    positions = await states_of(db, rows)
                lines = await in_thread(_lines, run, await showable(database, tenant_id, positions))
            after = rows[-1].id if len(rows) == PAGE_EPISODES else None
            yield lines


async def match_answers(
    database: Database,
    tenant_id: UUID,
    file: AnswerFile,
    finder: Finder,
    check: Callable[[EpisodeState, AnsweredEpisode], None] | None = None,
) -> ObjectSpool[list[AnsweredEpisode]]:
    """Finds each row's episode and step, and adds the bad rows to the file's problems. Nothing is stored yet.

    The rows and the result wait on disk, and only one chunk of them is in memory. `check` is shown each
    episode that takes its rows, in a thread.
    """
    chunks, matched = _chunks(file, finder), ObjectSpool[list[AnsweredEpisode]]()

    def match(chunk: _Chunk, found: Found) -> None:
        episodes = [_match(found.get(id_), answers, file, finder.noun) for id_, answers in chunk.items()]
        for id_, each in zip(chunk, episodes, strict=True):
            if check and each.submissions:
                check(found[id_][1], each)
        matched.add(episodes)

    while chunk := await in_thread(lambda: next(chunks, None)):
        async with database.tenant(tenant_id) as db:
            found = await finder.find(db, list(chunk))
        await in_thread(match, chunk, found)
    return matched


async def take_answers(
    db: TenantTransaction, evaluation_id: UUID, chunks: Iterable[list[AnsweredEpisode]], problems: Problems
) -> UploadedAnswers:
    """All or nothing: a refusal names every bad row, and the caller's rollback undoes the rest."""
    problems.raise_if_any()
    run_ids = [run.id for run in await external_runs(db, evaluation_id)]
    accepted = 0
    for chunk in chunks:
        accepted += sum(len(each.rows) for each in chunk)
        ids = [episode.submissions[-1].episode_id for episode in chunk]
        own = set(await db.values(_LOCK, ids=ids, first=min(ids), last=max(ids)))
        for same_turn in zip_longest(*(zip(each.rows, each.submissions, strict=True) for each in chunk)):
            given = list(filter(None, same_turn))
            # Row-level security has just vouched for them, and here its test would only mislead the planner.
            async with db.unconfined():
                stored = await store_submissions(db, [each for _, each in given if each.episode_id in own])
                await db.plan_afresh()
            for row, submission in given:
                if submission.episode_id not in stored.taken:
                    problems.add(row, "episode_id", _ANSWERED)
    problems.raise_if_any()
    waiting = await db.value(
        f"SELECT count(*) FROM episodes WHERE run_id = ANY(:run_ids) AND status IN {UNANSWERED_SQL}",
        run_ids=run_ids,
    )
    return UploadedAnswers(accepted=accepted, remaining=waiting)


def _lines(run: RunRow, positions: Sequence[EpisodeState]) -> bytes:
    return msgspec.json.Encoder().encode_lines(
        UnansweredCase(**msgspec.structs.asdict(each.describe()), model=run.name, revision=run.revision)
        for each in positions
    )


def _chunks(file: AnswerFile, finder: Finder) -> Iterator[_Chunk]:
    """In the order of the episodes, so that two uploads cannot deadlock."""
    answers = file.rows
    # One integer takes a third of the memory of a pair, and there may be a million.
    places = sorted(episode_id.int * _ROW_NUMBERS + number for number, episode_id in finder.locate(file))
    chunk: _Chunk = {}
    size = 0
    for episode, its_places in groupby(places, lambda place: place // _ROW_NUMBERS):
        numbers = [place % _ROW_NUMBERS for place in its_places]
        chunk[UUID(int=episode)] = [answers[number] for number in numbers]
        size += sum(map(answers.size_of, numbers))
        if len(chunk) == CHUNK_EPISODES or size >= STATEMENT_BYTES:
            yield chunk
            chunk, size = {}, 0
    if chunk:
        yield chunk


def _match(
    found: tuple[str, EpisodeState] | None, answers: Sequence[Answer], file: AnswerFile, noun: str
) -> AnsweredEpisode:
    problems = file.problems
    status, position = found or (None, None)
    rows: list[int] = []
    taken: list[NewSubmission] = []
    if position is None or status not in UNANSWERED:
        if position is None:
            cause = "No external model of this evaluation has that episode."
        elif status == "errored":
            cause = "The episode errored. Resume the evaluation to run it again."
        else:
            cause = _ANSWERED
        for answer in answers:
            problems.add(answer.row, file.id_column, cause)
        return AnsweredEpisode(rows, taken)
    for answer in sorted(answers, key=lambda each: position.step if each.step is None else each.step):
        expected = position.step + len(taken)
        step = position.step if answer.step is None else answer.step
        if taken and (taken[-1].final or step < expected):
            problems.add(answer.row, file.id_column, f"Row {rows[-1]} already answers this {noun}. Keep one.")
        elif step != expected:
            problems.add(answer.row, "step", f"The {noun} waits for step {expected}, not {step}.")
        else:
            report = msgspec.convert(answer, SelfReport, from_attributes=True)
            move = Move(Turn(reply=answer.reply, action=answer.action), report)
            turns = (*position.turns, *(each.turn for each in taken))
            taken.append(submission_of(msgspec.structs.replace(position, turns=turns), move))
            rows.append(answer.row)
    return AnsweredEpisode(rows, taken)
