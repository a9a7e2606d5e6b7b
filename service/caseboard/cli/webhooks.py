from typing import Annotated
from uuid import UUID

from cyclopts import App, Parameter

from caseboard import formats
from caseboard.cli.options import Limit, connect
from caseboard.cli.terminal import err, out, print_table, printed_json
from caseboard.client import Delivery, WebhookWithSecret
from caseboard.schemas.webhooks import EVENTS, Event

app = App(name="webhooks", help="Have your server called when an evaluation ends or pauses, or on an alarm.")


@app.default
@app.command(name="list")
def list_webhooks() -> None:
    """List the webhooks."""
    with connect() as client:
        webhooks = list(client.webhooks.list())
    if printed_json(webhooks):
        return
    rows = []
    for each in webhooks:
        events = "all" if tuple(each.events) == EVENTS else ", ".join(each.events)
        rows.append([str(each.id), each.url, "none: it answered 410" if each.disabled_at else events])
    print_table(["=Id", "URL", "Events"], rows)


@app.command
def create(
    url: str,
    /,
    *,
    event: Annotated[list[Event] | None, Parameter(help="Repeat it for several. Default: all.")] = None,
) -> None:
    """Add a webhook, and print its secret."""
    with connect() as client:
        _print_secret(client.webhooks.create(url=url, events=event))


@app.command
def rotate(id: UUID, /) -> None:
    """Print a new secret. The one before it works for another 24 hours."""
    with connect() as client:
        _print_secret(client.webhooks.rotate(id))


@app.command
def deliveries(id: UUID, /, *, limit: Limit = 20) -> None:
    """Show what was sent to a webhook, newest first, and how it went."""
    with connect() as client:
        log = list(client.webhooks.deliveries(id, limit=limit))
    if printed_json(log):
        return
    print_table(
        ["=When", "=Event", "=Status", ">Tries", "Last try"],
        [[formats.moment(d.created_at), d.event, d.status, str(len(d.tries)), _last_try(d)] for d in log],
    )


@app.command
def delete(id: UUID, /) -> None:
    """Remove a webhook, with its log."""
    with connect() as client:
        client.webhooks.delete(id)
    out.print("Deleted.")


def _print_secret(webhook: WebhookWithSecret) -> None:
    if printed_json(webhook):
        return
    err.print(f"Keep the secret of webhook {webhook.id}, which is shown only now:")
    out.print(webhook.secret, soft_wrap=True)


def _last_try(delivery: Delivery) -> str:
    if not delivery.tries:
        return formats.UNKNOWN
    return delivery.tries[-1].error or f"HTTP {delivery.tries[-1].status_code}"
