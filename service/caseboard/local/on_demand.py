"""A server for the length of a command. Every CLI command imports this, so it stays light.

Commands on one home share one stack, which a detached process supervises: the command that started it may
well be the first to end. Each command holds a shared lock on `users`. Once the supervisor can take that
lock for itself it stops the stack, and newcomers wait until it has.
"""

import fcntl
import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from caseboard.errors import Unavailable
from caseboard.local.home import ServerInfo, claim_or_find, default_home, open_lock, prepare_home, try_lock
from caseboard.local.parts import module_command

_POLL_SECONDS = 0.03


@contextmanager
def local_server(home: Path | None = None) -> Iterator[ServerInfo]:
    """The server of this home: a running `caseboard up`, else a stack that ends with its last user."""
    home = prepare_home(home or default_home())
    with open_lock(home, "users") as users:
        fcntl.flock(users, fcntl.LOCK_SH)
        server = _find_or_start(home)
        try:
            yield server
        finally:
            users.close()
            while on_demand_stack_runs(home) and not _has_users(home):
                time.sleep(_POLL_SECONDS)


def _find_or_start(home: Path) -> ServerInfo:
    with open_lock(home, "stack") as lock:
        if server := claim_or_find(home, lock):
            return server
        # Returns when the supervisor, which inherits the lock, has said how the start went.
        started = subprocess.run(
            [*module_command("caseboard.local.detached"), home],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
    outcome = json.loads(started.stdout or "{}")
    if "server" in outcome:
        return ServerInfo(*outcome["server"])
    raise Unavailable(
        outcome.get("message", f"Caseboard ended while it was starting. See the logs in {home / 'logs'}."),
        code=outcome.get("code", "start_failed"),
    )


def on_demand_stack_runs(home: Path) -> bool:
    with open_lock(home, "detached") as lock:
        return not try_lock(lock, fcntl.LOCK_SH)


def _has_users(home: Path) -> bool:
    with open_lock(home, "users") as users:
        # A lock that can be shared but not taken is held by commands, not by the stopping supervisor.
        return not try_lock(users) and try_lock(users, fcntl.LOCK_SH)
