"""How many workers a machine gets, and running several of them with no other part of the stack."""

import os
import signal
import subprocess
import time
from typing import Literal, TypeAlias

from caseboard.errors import Invalid
from caseboard.local.parts import WORKER, module_command

MOST_WORKERS = 16  # With the API, their pools fill the embedded Postgres' connections.
STEADY_SECONDS = 30
"""A process that ends later than this had started well."""
_MOST_UNASKED = 8
_WATCH_SECONDS = 0.2

WorkerCount: TypeAlias = int | Literal["auto"]


def usable_cores() -> int:
    # A container may be given only some of the machine's.
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def count_workers(asked: WorkerCount) -> int:
    if asked == "auto":
        return min(usable_cores(), _MOST_UNASKED)
    if not 1 <= asked <= MOST_WORKERS:
        raise Invalid(f"--workers must be auto, or from 1 to {MOST_WORKERS}, not {asked}.", field="workers")
    return asked


def run_workers(count: int) -> int:
    """Replaces any that dies, until SIGTERM or Ctrl-C has drained them all. Returns the exit status.

    One that cannot start ends the others too, so that whatever runs this command sees the failure.
    """
    running: dict[int, tuple[subprocess.Popen[bytes], float]] = {}
    is_stopping, status = False, 0

    def stop(*_: object) -> None:
        nonlocal is_stopping
        is_stopping = True
        for process, _started in list(running.values()):
            process.terminate()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    while running or not is_stopping:
        if len(running) < count and not is_stopping:
            process = subprocess.Popen(module_command(WORKER))
            running[process.pid] = process, time.monotonic()
            if is_stopping:
                process.terminate()
            continue
        time.sleep(_WATCH_SECONDS)
        for process, started in list(running.values()):
            if process.poll() is not None:
                del running[process.pid]
                if process.returncode > 0 and not is_stopping and time.monotonic() < started + STEADY_SECONDS:
                    status = process.returncode
                    stop()
    return status
