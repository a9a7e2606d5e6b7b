from typing import Annotated
from uuid import UUID

from cyclopts import App, Parameter

from caseboard.cli.options import Home, Json, connect
from caseboard.cli.terminal import out, print_json, print_table
from caseboard.client import ApprovedEndpoint

app = App(name="approved-endpoints", help="The endpoints whose entries on public boards are verified.")


@app.default
@app.command(name="list")
def list_approved(*, home: Home = None, json: Json = False) -> None:
    """List the approved endpoints."""
    with connect(home, operator=True) as client:
        approved = list(client.approved_endpoints.list())
    print_json(approved) if json else _print(approved)


@app.command
def create(
    base_url: str,
    /,
    *,
    model: Annotated[
        str | None, Parameter(metavar="ID", help="The provider's model id. Default: all.")
    ] = None,
    home: Home = None,
    json: Json = False,
) -> None:
    """Approve an endpoint, as the operator."""
    with connect(home, operator=True) as client:
        approved = client.approved_endpoints.create(base_url=base_url, model=model)
    print_json(approved) if json else _print([approved])


@app.command
def delete(id: UUID, /, *, home: Home = None) -> None:
    """Take an approval back, as the operator."""
    with connect(home, operator=True) as client:
        client.approved_endpoints.delete(id)
    out.print("Deleted. Entries that relied on this approval are no longer verified.")


def _print(approved: list[ApprovedEndpoint]) -> None:
    print_table(["=Id", "Base URL", "Model"], [[str(a.id), a.base_url, a.model or "all"] for a in approved])
