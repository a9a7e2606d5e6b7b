"""Watches an embedded stack from outside, as its user would."""

import os
import signal
import sys
import time
from pathlib import Path

import httpx

from caseboard.local.child import holder

CASEBOARD = Path(sys.executable).with_name("caseboard")
PATIENCE_SECONDS = 120


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.1)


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


def call(url, key, method, path, **options):
    headers = {"Authorization": f"Bearer {key}"}
    return httpx.request(
        method, url + path, headers=headers, timeout=PATIENCE_SECONDS, trust_env=False, **options
    )


def answers(url):
    try:
        return httpx.get(f"{url}/ready", trust_env=False).status_code == 200
    except httpx.TransportError:
        return False


def evaluate(url, key, seeds):
    """Runs a baseline through the workers, and returns the path of its leaderboard."""
    created = call(
        url,
        key,
        "POST",
        "/v1/evaluations",
        json={"models": ["baseline/rules"], "tasks": ["claim_settlement"], "seeds": seeds},
    )
    assert created.status_code == 202, created.text
    path = f"/v1/evaluations/{created.json()['id']}"
    eventually(lambda: call(url, key, "GET", path).json()["status"] == "completed")
    board = call(url, key, "GET", f"{path}/leaderboard").json()
    assert [(entry["score"], entry["coverage"]) for entry in board["entries"]] == [(1, 1)]
    return f"{path}/leaderboard"
