"""Opens the API's port. The launcher tries it first, and so this imports nothing of the server."""

import socket

from caseboard.errors import Unavailable

BACKLOG = 2048


def listen(host: str, port: int, port_option: str) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise Unavailable(
            f"Cannot listen on {host}:{port}: {cause}. "
            f"Stop what uses that port, or choose another with {port_option}.",
            code="cannot_listen",
        ) from None
