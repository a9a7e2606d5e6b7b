import tempfile
from pathlib import Path

import asyncpg
import pytest

from caseboard.errors import Unavailable
from caseboard.local import programs
from caseboard.local.account import Account
from caseboard.local.servers import Servers


@pytest.fixture
def cache(monkeypatch):
    """An empty cache, on a machine that seems to have neither server."""
    monkeypatch.setattr(programs, "_installed", lambda *names: iter(()))
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        monkeypatch.setenv("CASEBOARD_CACHE", f"{folder}/cache")
        yield Path(folder, "cache")


@pytest.mark.install
async def test_missing_servers_are_installed_once(cache, home, capsys):
    for notices in (2, 0):
        with Servers(home) as servers:
            connection = await asyncpg.connect(servers.database_url)
            assert connection.get_server_version().major == 17
            await connection.close()
            assert servers.redis.ready()
        assert capsys.readouterr().err.count(f"from conda-forge into {cache}") == notices


def test_a_failed_install_names_the_other_ways(cache):
    cache.touch()
    with pytest.raises(Unavailable, match="Install redis-server yourself, or set CASEBOARD_REDIS_URL"):
        programs.find_redis(Account.current())


def test_existing_data_asks_for_its_own_major_version(cache, home):
    cache.touch()
    (home / "postgres").mkdir(parents=True)
    (home / "postgres/PG_VERSION").write_text("16\n")
    with pytest.raises(Unavailable, match="postgresql-16"), Servers(home, redis_url="unix:///given"):
        pass
