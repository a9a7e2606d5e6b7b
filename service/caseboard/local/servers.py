"""Postgres and Redis for one home: those given by URL, and embedded ones for the rest."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

from caseboard.local.account import Account, server_account
from caseboard.local.child import Child, clear_orphans
from caseboard.local.home import home_in_use, open_lock, prepare_home, try_lock
from caseboard.local.postgres import Postgres, embedded_postgres
from caseboard.local.redis import Redis

_SOCKETS_PREFIX = "caseboard-sockets-"


class Servers:
    """Entering starts the servers whose URL was not given; leaving stops them.

    `postgres` and `redis` are None for a server given by URL. The URLs hold across their restarts.
    """

    def __init__(self, home: Path, database_url: str | None = None, redis_url: str | None = None) -> None:
        self.home = home
        self.database_url = database_url or ""
        self.redis_url = redis_url or ""
        self.postgres: Postgres | None = None
        self.redis: Redis | None = None
        self._embed_postgres = not database_url
        self._embed_redis = not redis_url

    @property
    def embedded(self) -> list[Child]:
        return [server for server in (self.postgres, self.redis) if server]

    def __enter__(self) -> Self:
        home = prepare_home(self.home)
        with ExitStack() as cleanup:
            if not try_lock(cleanup.enter_context(open_lock(home, "servers"))):
                raise home_in_use(home)
            clear_orphans([home / "run/postgres.pid"], Postgres.stop_signal)
            clear_orphans([home / "run/redis.pid"], Redis.stop_signal)
            if self._embed_postgres or self._embed_redis:
                self._start(home, cleanup)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _start(self, home: Path, cleanup: ExitStack) -> None:
        account = server_account(home / "postgres")
        sockets = cleanup.enter_context(_socket_folder(home, account))
        if self._embed_redis:
            self.redis = Redis(home, sockets, account)
            self.redis_url = self.redis.url
            cleanup.callback(self.redis.stop)
            self.redis.launch()
        if self._embed_postgres:
            self.postgres = cleanup.enter_context(embedded_postgres(home, sockets, account))
            self.database_url = self.postgres.url
        for server in self.embedded:
            server.start()


@contextmanager
def _socket_folder(home: Path, account: Account) -> Iterator[Path]:
    """A private folder, linked from `run/sockets`. The home itself may be too deep for a socket path."""
    link = home / "run/sockets"
    with suppress(OSError):
        left = link.readlink()
        link.unlink()
        # A copied home links to the original's folder, which is not this one's to remove.
        if left.name.startswith(_SOCKETS_PREFIX) and (left / "home").readlink() == home:
            shutil.rmtree(left)
    parent = "/tmp" if os.access("/tmp", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix=_SOCKETS_PREFIX, dir=parent, ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "home").symlink_to(home)
        account.give(folder)
        link.symlink_to(folder)
        try:
            yield folder
        finally:
            link.unlink(missing_ok=True)
