"""Audits every request that writes, in the transaction that does the writing.

A route has nothing to remember. One that changes no setting, such as an agent's answer, says `UNAUDITED`.
A route that shows a case or a memo, or makes an export, calls `record_read` or `record_export` first.
"""

from typing import Any

import msgspec
from litestar.handlers import BaseRouteHandler
from litestar.types import Empty
from litestar.utils.scope.state import ScopeState

from caseboard.agents.states import EpisodeState
from caseboard.api.access import AnyConnection
from caseboard.api.context import Context
from caseboard.cleaning import clean_json, clean_text
from caseboard.schemas.tenants import AuditKind, Deed
from caseboard.services import Services
from caseboard.store.database import Transaction, before_commit
from caseboard.tenants import audit

# Any other field may hold a secret, so only its name is kept.
RECORDED_FIELDS = frozenset(
    """
    name role expires_at model models provider preset suite task tasks seeds repeats reuse stop_early events
    require max_error errors max_cost_usd monthly_budget_usd max_queued_episodes max_concurrent_calls
    max_concurrency requests_per_minute tokens_per_minute timeout_seconds price identity
    evaluation format inputs items page case_details skip_bad_rows holdout group kept_days
    reference checks replace from_month to_month
    """.split()  # noqa: SIM905
)
WITHHELD = "(not recorded)"
_MOST_FIELDS = 40
_LONGEST_VALUE_BYTES = 1000


async def audit_changes(connection: AnyConnection, handler: BaseRouteHandler) -> None:
    if not handler.opt.get("audited", connection.scope.get("method", "GET") not in ("GET", "HEAD")):
        return

    async def record(db: Transaction) -> None:
        principal = connection.state.get("principal")
        if principal is None and db.tenant_id is None:
            return
        change = _deed(connection, "change", handler.handler_name, connection.state.get("created"))
        if await audit.record(db, principal, change):
            before_commit.set(None)

    before_commit.set(record)


async def record_read(context: Context, action: str, subject: str | None = None, **fields: Any) -> None:
    """Call it outside a transaction. If the entry cannot be stored it raises, and so nothing is shown."""
    deed = _deed(context.request, "read", action, subject, **fields)
    await context.services.read_log.record_once(context.principal, deed, (deed.path, subject))


async def record_errors_read(context: Context) -> None:
    """A provider's error may echo the case that it was sent."""
    await record_read(context, "read_errors")


async def record_play(connection: AnyConnection, position: EpisodeState) -> None:
    """An outside agent is handed cases by the thousand, so its whole run counts as one thing read."""
    task_id, episode = position.handle.task_id, str(position.episode_id)
    deed = _deed(connection, "read", "play_cases", task_id, from_episode=episode)
    services: Services = connection.app.state.services
    await services.read_log.record_once(connection.state.principal, deed, (position.run_id, task_id))


async def record_export(context: Context, action: str, subject: str | None = None) -> None:
    """As `record_read`, but a repeat has an entry of its own."""
    deed = _deed(context.request, "export", action, subject)
    await context.services.read_log.record(context.principal, deed)


def _deed(connection: AnyConnection, kind: AuditKind, action: str, subject: str | None, **more: Any) -> Deed:
    return Deed(
        kind=kind,
        action=action,
        path=clean_text(connection.scope["path"]),
        subject=subject,
        fields=_fields_sent(connection) | connection.state.get("noted", {}) | more,
        request_id=connection.state.request_id,
    )


def _fields_sent(connection: AnyConnection) -> dict[str, Any]:
    """From the query, and from whichever of a JSON body or a form the route has read."""
    sent: dict[str, Any] = dict(connection.query_params)
    for body in (connection.state.get("json"), ScopeState.from_scope(connection.scope).form):
        if body is not Empty and isinstance(body, dict):
            sent |= body
    kept = {name[:100]: _recorded(name, value) for name, value in list(sent.items())[:_MOST_FIELDS]}
    return dict(clean_json(kept))


def _recorded(name: str, value: Any) -> Any:
    try:
        safe = name in RECORDED_FIELDS and len(msgspec.json.encode(value)) <= _LONGEST_VALUE_BYTES
    except (TypeError, UnicodeError):
        safe = False
    return value if safe else WITHHELD
