"""The supervisor that `on_demand` starts: `python -m caseboard.local.detached HOME`."""

import fcntl
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

from caseboard.errors import CaseboardError
from caseboard.local.home import open_lock, try_lock
from caseboard.local.stack import running_stack, stop_on_signals
from caseboard.local.workers import usable_cores

_MOST_WORKERS = 4


def supervise(home: Path) -> None:
    with stop_on_signals(), open_lock(home, "detached") as alive, open_lock(home, "users") as users:
        fcntl.flock(alive, fcntl.LOCK_EX)
        # A command waits for this start, so a core is left for the API to load on.
        workers = max(1, min(usable_cores() - 1, _MOST_WORKERS))
        try:
            with running_stack(home, host="127.0.0.1", port=0, workers=workers) as stack:
                _answer(home, server=stack.server)
                stack.supervise(until=lambda: try_lock(users))
        except CaseboardError as error:
            _answer(home, message=error.message, code=error.code)


def _answer(home: Path, **outcome: object) -> None:
    """Tell the command how the start went, and let go of its terminal and pipes."""
    with suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), json.dumps(outcome).encode())
    with (home / "logs/supervisor.log").open("w") as log:
        for stream in (sys.stderr, sys.stdout):
            os.dup2(log.fileno(), stream.fileno())


if __name__ == "__main__" and os.fork() == 0:
    supervise(Path(sys.argv[1]))
