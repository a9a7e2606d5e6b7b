import subprocess

import pytest

from tests.support.homes import clean_environment, end_parts


@pytest.fixture
def home(tmp_path):
    """Too long for a socket path, with a space, and under a folder that other users cannot enter."""
    tmp_path.chmod(0o700)
    home = tmp_path / ("a long name " * 9).strip() / "hôme"
    yield home
    end_parts(home)


@pytest.fixture
def spawn(home):
    """Starts commands with pipes for all three streams, and kills those that outlive the test."""
    started = []

    def spawn(*command, **variables):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        environment = clean_environment(**variables)
        started.append(subprocess.Popen(list(map(str, command)), text=True, env=environment, **pipes))
        return started[-1]

    yield spawn
    for process in started:
        with process:
            process.kill()
