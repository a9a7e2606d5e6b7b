"""Which server to talk to, and with which key."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from caseboard.errors import Unauthorized
from caseboard.local.home import default_home, running_server
from caseboard.local.on_demand import local_server, on_demand_stack_runs


def stops_with_its_users(home: Path | None) -> bool:
    """Whether the server in use was started for commands and clients, and so ends with the last of them."""
    remote = os.environ.get("CASEBOARD_URL", "").strip()
    return not remote and on_demand_stack_runs((home or default_home()).expanduser())


@contextmanager
def locate(
    url: str | None = None, api_key: str | None = None, home: Path | None = None, *, operator: bool = False
) -> Iterator[tuple[str, str]]:
    """A URL and a key: those given, else the environment's, else those of the home's own stack."""
    variable = "CASEBOARD_OPERATOR_KEY" if operator else "CASEBOARD_API_KEY"
    url = (url or os.environ.get("CASEBOARD_URL", "")).strip().rstrip("/")
    api_key = (api_key or os.environ.get(variable, "")).strip()
    if not url:
        with local_server(home) as server:
            yield server.url, api_key or (server.operator_key if operator else server.api_key)
    elif api_key:
        yield url, api_key
    elif (own := running_server(home or default_home())) and own.url == url:
        yield url, own.operator_key if operator else own.api_key
    elif operator and (general := os.environ.get("CASEBOARD_API_KEY", "").strip()):
        yield url, general
    else:
        raise Unauthorized(f"There is no key for {url}. Set {variable}.", code="no_api_key")
