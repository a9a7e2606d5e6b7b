"""Watches the processes of a home from outside."""

import os
import signal

from caseboard.local.child import holder, wait_until

PATIENCE_SECONDS = 120


def eventually(condition):
    assert wait_until(condition, PATIENCE_SECONDS)


def live_parts(home):
    """Each running part's pid, by name."""
    return {file.stem: pid for file in home.glob("run/*.pid") if (pid := holder(file))}


def end_parts(home):
    """What a failed test left."""
    for name, pid in live_parts(home).items():
        os.kill(pid, signal.SIGQUIT if name == "postgres" else signal.SIGKILL)


def clean_environment(**variables):
    return {name: value for name, value in os.environ.items() if not name.startswith("CASEBOARD_")} | {
        name: str(value) for name, value in variables.items()
    }
