import json
import sys

import pytest

from caseboard.errors import Unavailable
from caseboard.local.home import ServerInfo, announce, prepare_home, running_server
from caseboard.local.on_demand import local_server
from tests.support.homes import CASEBOARD, answers, evaluate, eventually, live_parts

COMMAND = """
import json, sys
from pathlib import Path
from caseboard.local.on_demand import local_server

with local_server(Path(sys.argv[1])) as server:
    print(json.dumps(server), flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def command(home, spawn):
    """Uses the home's server until its input ends."""
    return lambda: spawn(sys.executable, "-c", COMMAND, home)


def server_of(command):
    return ServerInfo(*json.loads(command.stdout.readline() or pytest.fail(command.stderr.read())))


def test_commands_share_one_stack_which_ends_with_the_last(home, command, spawn):
    together = [command(), command()]
    (server,) = set(map(server_of, together))
    late = command()
    assert server_of(late) == server
    assert "Another command has started" in spawn(CASEBOARD, "up", "--home", home).communicate()[1]

    for early in together:
        early.communicate()  # Would hang if the supervisor had kept its starter's pipes.
        assert early.returncode == 0
    evaluate(server.url, server.api_key, seeds=2)

    late.communicate()
    assert not live_parts(home)
    assert running_server(home) is None


def test_the_stack_of_a_killed_command_stops_by_itself(home, command):
    killed = command()
    assert answers(server_of(killed).url)
    killed.kill()
    eventually(lambda: not live_parts(home))


def test_a_running_server_is_used_and_left_running(home):
    server = ServerInfo("http://127.0.0.1:1", "key", "operator key")
    with announce(prepare_home(home), server):
        with local_server(home) as found:
            assert found == server
        assert running_server(home) == server


def test_a_failed_start_reaches_the_command_with_its_cause(home, monkeypatch):
    monkeypatch.setenv("CASEBOARD_DATABASE_URL", "not a URL")
    with pytest.raises(Unavailable, match="Check CASEBOARD_DATABASE_URL"), local_server(home):
        pass
    assert not live_parts(home)
