import json
import os
import signal
import socket
import stat

import pytest

from caseboard.local.home import running_server
from tests.support.homes import CASEBOARD, answers, call, evaluate, eventually, live_parts


@pytest.fixture
def up(home, spawn):
    return lambda *options, **variables: spawn(CASEBOARD, "up", "--home", home, *options, **variables)


def ready(launcher, home):
    assert "ready" in launcher.stdout.readline(), launcher.stderr.read()
    return running_server(home)


def refusal(launcher):
    _, errors = launcher.communicate()
    assert launcher.returncode != 0
    assert "Traceback" not in errors
    return " ".join(errors.split())


def test_up_outlives_its_parts_and_is_taken_over_after_its_own_death(home, up):
    first = up("--port", 0, "--workers", 1)
    server = ready(first, home)
    assert f"{server.url}/ui/sign-in#key={server.api_key}" in first.stdout.readline()
    assert json.loads((home / "server.json").read_text()) == server._asdict()
    assert {stat.S_IMODE((home / name).stat().st_mode) for name in ("server.json", "secrets.json")} == {0o600}
    assert call(server.url, server.operator_key, "POST", "/v1/tenants", json={"name": "a"}).status_code == 201
    assert server.url in refusal(up("--port", 0))

    killed = live_parts(home)
    assert set(killed) == {"postgres", "redis", "api", "worker-1"}
    for pid in killed.values():
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: len(set(live_parts(home).values()) - set(killed.values())) == 4)
    eventually(lambda: answers(server.url))
    board = evaluate(server.url, server.api_key, seeds=3)

    orphans = live_parts(home)
    first.kill()
    assert "worker-1 ended with signal 9" in first.communicate()[1]
    assert running_server(home) is None

    second = up("--port", server.url.rpartition(":")[2], "--workers", 2)
    assert ready(second, home) == server
    assert "worker-2" in live_parts(home)
    assert not set(live_parts(home).values()) & set(orphans.values())
    assert call(server.url, server.api_key, "GET", board).json()["entries"][0]["score"] == 1

    second.terminate()
    second.communicate()
    assert second.returncode == 0
    assert not live_parts(home)
    assert not (home / "server.json").exists()


def test_a_port_in_use_is_refused_before_anything_starts(home, up):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        message = refusal(up("--port", port))
    assert f"127.0.0.1:{port}" in message
    assert "--port" in message
    assert not (home / "postgres").exists()


@pytest.mark.parametrize(
    ("options", "variables", "named"),
    [
        (["--workers", 0], {}, "--workers"),
        (["--port", 70000], {}, "--port"),
        ([], {"CASEBOARD_LOG_LEVEL": "loud"}, "CASEBOARD_LOG_LEVEL"),
    ],
)
def test_bad_options_are_named(up, options, variables, named):
    assert named in refusal(up(*options, **variables))


def test_ctrl_c_during_the_start_leaves_nothing_running(home, up):
    launcher = up("--port", 0)
    eventually(lambda: live_parts(home))
    launcher.send_signal(signal.SIGINT)
    assert "Traceback" not in launcher.communicate()[1]
    assert not live_parts(home)
