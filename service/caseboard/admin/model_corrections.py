"""When a revision's definition may be corrected in place, so that its paused runs can finish.

A revision stands for one set of settings. So a correction is allowed only where it passes off no stored
reply as the answer to other settings, and one that follows replies is kept on record.
"""

from datetime import UTC, datetime
from typing import Any

import msgspec

from caseboard.addresses import AddressGuard
from caseboard.errors import Conflict, Invalid
from caseboard.evaluations.runs import NOT_FAULTS
from caseboard.models.presets import PRESETS, preset_for_url
from caseboard.models.secrets import restored_address
from caseboard.models.tokens import OUTPUT_LIMIT_NAMES, output_limit
from caseboard.schemas.models import Amendment
from caseboard.store.database import TenantTransaction
from caseboard.store.rows import ModelRow
from caseboard.tasks.play import CUT_OFF

_HISTORY = """
    SELECT coalesce(bool_or(last_reply_at IS NOT NULL), false) AS has_answered,
        coalesce(bool_or(r.id IN (SELECT run_id FROM leases WHERE in_flight > 0)), false) AS is_being_called,
        coalesce(bool_or(e.status <> 'cancelled' AND pause_code <> ALL(:not_faults)), false) AS is_stuck,
        coalesce(bool_or(
            last_reply_at IS NOT NULL AND r.evaluation_id IN (SELECT evaluation_id FROM attempts)
        ), false) AS is_published
    FROM runs AS r LEFT JOIN evaluations AS e ON e.id = r.evaluation_id WHERE revision_id = :id
"""
_REPLIES = """
    SELECT coalesce(max(output_tokens), 0) AS longest,
        count(*) FILTER (WHERE output_tokens IS NULL) AS uncounted,
        count(*) FILTER (WHERE finish_reason = ANY(:cut_off) AND output_tokens < :limit) AS cut_off
    FROM submissions WHERE episode_id IN (
        SELECT id FROM episodes WHERE run_id IN (SELECT id FROM runs WHERE revision_id = :id)
    )
"""
_NEW_REVISION = "Add the model again instead, which makes a new revision."


class _History(msgspec.Struct, frozen=True):
    has_answered: bool
    is_being_called: bool
    is_stuck: bool
    """A run of it is paused for a fault of the model's."""
    is_published: bool


async def never_worked(db: TenantTransaction, row: ModelRow) -> bool:
    """Whether a run is stuck on it and it has no reply, so that any of its settings can be replaced."""
    history = await _history(db, row)
    return history.is_stuck and not (history.has_answered or history.is_being_called)


async def corrections(
    db: TenantTransaction, guard: AddressGuard, row: ModelRow, base_url: str | None, max_tokens: int | None
) -> dict[str, Any]:
    """The columns that give the revision this address and output limit. Empty if it has them."""
    columns: dict[str, Any] = {}
    before: dict[str, Any] = {}
    if base_url is not None:
        base_url = restored_address(base_url, [row.base_url or ""])
        guard.check_url(base_url, "base_url")
        if (address := base_url if row.http else base_url.rstrip("/")) != row.base_url:
            columns |= {"base_url": address, "preset": _preset_at(row, address), "endpoint_id": None}
            before["base_url"] = row.base_url
    if max_tokens is not None and max_tokens != output_limit(row.params):
        if row.http:
            message = "An HTTP agent is sent its template alone, so it takes no output limit."
            raise Invalid(message, field="max_tokens")
        names = [name for name in OUTPUT_LIMIT_NAMES if name in row.params] or ["max_tokens"]
        columns["params"] = row.params | dict.fromkeys(names, max_tokens)
        before["max_tokens"] = output_limit(row.params)
    if not before:
        return {}

    history, field = await _history(db, row), next(iter(before))
    if history.is_being_called:
        message = f"{row.name} has calls in flight. Pause its evaluations, and change this once they end."
        raise Conflict(message, code="model_busy", field=field)
    if not history.has_answered:
        return columns
    if history.is_published:
        message = f"This revision's scores are on a public board, so its settings stay. {_NEW_REVISION}"
        raise Conflict(message, code="would_mix_results", field=field)
    if max_tokens and "max_tokens" in before:
        await _require_replies_within(db, row, max_tokens)
    now = datetime.now(UTC)
    added = [Amendment(setting=name, before=value, at=now) for name, value in before.items()]
    return columns | {"amendments": row.amendments + msgspec.to_builtins(added)}


async def _history(db: TenantTransaction, row: ModelRow) -> _History:
    return await db.one_as(_History, _HISTORY, id=row.id, not_faults=NOT_FAULTS)


def _preset_at(row: ModelRow, address: str) -> str | None:
    """The preset decides how calls are worded, so it changes only for another known provider's address."""
    preset = preset_for_url(address)
    return preset if preset and PRESETS[preset].provider == row.provider else row.preset


async def _require_replies_within(db: TenantTransaction, row: ModelRow, limit: int) -> None:
    """A limit that would have changed no stored reply makes no other model."""
    replies = await db.one(_REPLIES, id=row.id, limit=limit, cut_off=list(CUT_OFF))
    if replies.uncounted:
        fault = f"Some stored replies have no token counts, so they may be longer than that. {_NEW_REVISION}"
    elif replies.cut_off:
        fault = f"Some stored replies were cut off sooner, and would now run on. {_NEW_REVISION}"
    elif replies.longest > limit:
        fault = (
            f"The longest stored reply has {replies.longest:,} tokens, and this limit would have cut it off. "
            f"Give at least {replies.longest:,}, or add the model again, which makes a new revision."
        )
    else:
        return
    raise Conflict(fault, code="would_mix_results", field="max_tokens")
