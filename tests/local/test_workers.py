"""`caseboard worker --workers N`, which Compose runs."""

import os
import signal

import psutil
import pytest

from caseboard.local import workers
from tests.support.homes import CASEBOARD
from tests.support.tenant import until


@pytest.mark.parametrize(("cores", "count"), [(1, 1), (2, 2), (64, 8)])
def test_a_machine_gets_a_worker_for_each_core(monkeypatch, cores, count):
    monkeypatch.setattr(workers, "usable_cores", lambda: cores)

    assert workers.count_workers("auto") == count


async def test_a_worker_that_dies_is_replaced_and_all_drain_together(deploy, spawn):
    deployment = await deploy(workers=0, lease_seconds=100)
    variables = {f"CASEBOARD_{name.upper()}": str(value) for name, value in deployment.settings.items()}
    command = spawn(CASEBOARD, "worker", "--workers", 2, **variables)

    async def announced(count):
        return await deployment.value("SELECT count(*) FROM workers") == count

    await until(lambda: announced(2))
    os.kill(psutil.Process(command.pid).children()[0].pid, signal.SIGKILL)
    await until(lambda: announced(3))
    command.terminate()
    command.communicate()

    # Only the one that was killed has not withdrawn.
    assert (command.returncode, await announced(1)) == (0, True)


def test_workers_that_cannot_start_end_the_command(spawn):
    command = spawn(CASEBOARD, "worker", "--workers", 2)

    assert "CASEBOARD_DATABASE_URL" in command.communicate()[1]
    assert command.returncode == 1
