import os
import pwd
import stat
import sys
import tempfile
from pathlib import Path

import asyncpg
import pytest

from caseboard.errors import CaseboardError
from caseboard.local.account import Account
from caseboard.local.home import home_secrets, prepare_home
from caseboard.local.programs import find_postgres, find_redis
from caseboard.local.servers import Servers
from tests.support.homes import live_parts

AS_ANOTHER_USER = """
import os, sys
from pathlib import Path
from caseboard.local.servers import Servers

os.setgid(int(sys.argv[2]))
os.setuid(int(sys.argv[2]))
with Servers(Path(sys.argv[1])) as servers:
    print(servers.database_url, flush=True)
    sys.stdin.read()
"""


async def query(url, sql):
    connection = await asyncpg.connect(url)
    try:
        return await connection.fetchval(sql)
    finally:
        await connection.close()


async def test_servers_are_private_and_keep_their_data_through_a_crash_and_a_restart(home):
    with Servers(home) as servers:
        await query(servers.database_url, "CREATE TABLE kept AS SELECT 7 AS number")
        assert await query(servers.database_url, "SHOW listen_addresses") == ""
        sockets = (home / "run/sockets").resolve()
        assert stat.S_IMODE(sockets.stat().st_mode) == 0o700
        with pytest.raises(CaseboardError, match="already running"), Servers(home):
            pass
        for server in servers.embedded:
            server.kill()
            server.start()
        assert await query(servers.database_url, "TABLE kept") == 7
    assert not live_parts(home)
    assert not sockets.exists()
    assert stat.S_IMODE(home.parents[1].stat().st_mode) == 0o700

    with Servers(home) as servers:
        assert await query(servers.database_url, "TABLE kept") == 7


@pytest.mark.skipif(os.geteuid() != 0, reason="every other test runs as an ordinary user already")
async def test_an_ordinary_user_runs_the_servers_as_itself(spawn):
    user = pwd.getpwnam("nobody").pw_uid
    programs = [find(Account(user, user)).parent for find in (find_postgres, find_redis)]
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chown(folder, user, user)
        launcher = spawn(
            sys.executable, "-c", AS_ANOTHER_USER, folder, user, PATH=":".join(map(str, programs))
        )
        url = launcher.stdout.readline().strip()
        assert url, launcher.stderr.read()
        assert await query(url, "SELECT 1") == 1
        assert Path(folder, "postgres").stat().st_uid == user
        launcher.communicate()
        assert launcher.returncode == 0
        assert not live_parts(Path(folder))


def test_servers_given_by_url_are_not_started(home):
    with Servers(home, "postgresql:///given", "unix:///given") as servers:
        assert (servers.database_url, servers.redis_url) == ("postgresql:///given", "unix:///given")
        assert not live_parts(home)


def test_a_recycled_pid_is_left_alone(home, spawn):
    bystander = spawn("cat")
    (prepare_home(home) / "run/redis.pid").write_text(f"{bystander.pid}\n")
    with Servers(home, "postgresql:///given", "unix:///given"):
        assert bystander.communicate("alive")[0] == "alive"


def test_a_foreign_folder_is_not_overwritten(home):
    (home / "postgres").mkdir(parents=True)
    (home / "postgres/notes.txt").write_text("mine")
    with pytest.raises(CaseboardError, match="not a Postgres data folder"), Servers(home):
        pass
    assert (home / "postgres/notes.txt").read_text() == "mine"
    assert not live_parts(home)


def test_a_file_is_refused_as_a_home(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(CaseboardError, match="Choose another folder with --home"):
        prepare_home(tmp_path / "file")


@pytest.mark.parametrize("damaged", ["", "[]", '{"operator_key": "x"}'])
def test_damaged_secrets_are_reported_and_never_replaced(home, damaged):
    (prepare_home(home) / "secrets.json").write_text(damaged)
    with pytest.raises(CaseboardError, match="Restore it from a backup"):
        home_secrets(home)
    assert (home / "secrets.json").read_text() == damaged
