"""The embedded Redis. It keeps nothing on disk, since Postgres can rebuild the queue."""

import socket
from pathlib import Path

from caseboard.local.account import Account
from caseboard.local.child import Child
from caseboard.local.programs import find_redis

_SOCKET = "redis.sock"


def redis_url(sockets: Path) -> str:
    return f"unix://{sockets / _SOCKET}"


class Redis(Child):
    def __init__(self, home: Path, sockets: Path, account: Account) -> None:
        self._socket = sockets / _SOCKET
        self.url = redis_url(sockets)
        settings = {"port": 0, "unixsocket": self._socket, "unixsocketperm": 700, "dir": sockets, "save": ""}
        options = [part for name, value in settings.items() for part in (f"--{name}", str(value))]
        super().__init__(
            "redis", home, [find_redis(account), *options], environment={"LC_ALL": "C"}, account=account
        )

    def ready(self) -> bool:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(1)
            try:
                connection.connect(str(self._socket))
                connection.sendall(b"PING\r\n")
                return connection.recv(16).startswith(b"+PONG")
            except OSError:
                return False
