"""Every answer becomes a submission here, whether a model, a session or a file gave it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any
from uuid import UUID

import msgspec
from msgspec import Struct

from caseboard.cleaning import clean_json, nests_deeper_than
from caseboard.episodes.grades import GRADE_TYPES, NewGrade
from caseboard.models.tokens import Usage
from caseboard.store.database import AnyRow, Transaction, to_json
from caseboard.tasks.reading import MAX_DEPTH
from caseboard.tasks.turns import ToolCall, Turn

TURN_COLUMNS = "reply, action, tool_calls, finish_reason, refusal, provider_state"
SUBMISSION_COLUMNS = f"""
    episode_id, step, cleaned, {TURN_COLUMNS}, reasoning, served_by, params, latency_ms, cost_microusd, trace,
    prompt_digest, input_bound, {", ".join(Usage.__struct_fields__)}
"""
# The replies go apart, since Postgres reads JSON far more slowly than plain text.
SUBMISSION_RECORDS = f"""
    ROWS FROM (
        unnest(CAST(:replies AS text[])),
        json_to_recordset(CAST(:rows AS json)) AS (
            episode_id uuid, step smallint, final boolean, cleaned boolean,
            action json, tool_calls json, finish_reason text, refusal text, provider_state json,
            reasoning text, served_by text, params json, latency_ms int, cost_microusd bigint,
            input_tokens int, output_tokens int, cache_read_tokens int, cache_write_tokens int,
            reasoning_tokens int, self_reported boolean, trace json, prompt_digest bigint, input_bound int,
            {GRADE_TYPES}
        )
    ) AS given (reply)
"""


class NewSubmission(Struct, kw_only=True):
    episode_id: UUID
    step: int
    turn: Turn
    """Already through `clean_turn`, so that what is judged is what is stored."""
    final: bool
    prompt_digest: int
    cleaned: bool = False
    reasoning: str | None = None
    served_by: str | None = None
    params: Any = None
    usage: Usage | None = None
    latency_ms: int | None = None
    cost_microusd: int | None = None
    input_bound: int | None = None
    """Set where the cost is a worst case, which was worked out from this many input tokens."""
    self_reported: bool = False
    """An outside agent gave it, and its usage, cost and trace are the agent's own word."""
    trace: Any = None


def clean_turn(turn: Turn) -> Turn:
    """A turn that Postgres can store. It equals the original unless something was replaced."""
    calls = tuple(ToolCall(*map(_storable, (call.name, call.arguments, call.id))) for call in turn.tool_calls)
    return Turn(
        reply=clean_json(turn.reply),
        action=clean_json(turn.action),
        tool_calls=calls,
        finish_reason=clean_json(turn.finish_reason),
        refusal=clean_json(turn.refusal),
        provider_state=_storable(turn.provider_state),
    )


def _storable(value: Any) -> Any:
    """A provider's JSON can nest deeply enough to overflow the stack of whatever walks it."""
    return None if nests_deeper_than(value, MAX_DEPTH) else clean_json(value)


def turn_of(row: AnyRow) -> Turn:
    """From a row with `TURN_COLUMNS`."""
    calls = msgspec.convert(row.tool_calls, tuple[ToolCall, ...]) if row.tool_calls else ()
    return Turn(row.reply, row.action, calls, row.finish_reason, row.refusal, row.provider_state)


async def load_turns(db: Transaction, episode_ids: Sequence[UUID]) -> dict[UUID, list[Turn]]:
    turns: dict[UUID, list[Turn]] = defaultdict(list)
    if episode_ids:
        for row in await db.rows(
            f"SELECT episode_id, {TURN_COLUMNS} FROM submissions WHERE episode_id = ANY(:ids) ORDER BY step",
            ids=episode_ids,
        ):
            turns[row.episode_id].append(turn_of(row))
    return turns


def as_records(submissions: Sequence[NewSubmission], grades: Collection[NewGrade]) -> dict[str, Any]:
    """Gives the parameters of `SUBMISSION_RECORDS`."""
    by_episode = {grade.episode_id: grade for grade in grades}
    rows = [_columns(each, by_episode.get(each.episode_id)) for each in submissions]
    return {"replies": [row.pop("reply", None) for row in rows], "rows": to_json(rows)}


def _columns(submission: NewSubmission, grade: NewGrade | None) -> dict[str, Any]:
    columns = msgspec.structs.asdict(submission)
    columns |= msgspec.structs.asdict(columns.pop("turn"))
    if grade:
        columns |= msgspec.structs.asdict(grade)
    if usage := columns.pop("usage"):
        columns |= msgspec.structs.asdict(usage)
    for name in ("reasoning", "served_by"):
        columns[name] = clean_json(columns[name])
    columns["tool_calls"] = columns["tool_calls"] or None
    return {name: value for name, value in columns.items() if value is not None}
