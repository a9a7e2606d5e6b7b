"""A plug-in's code may be as slow as it likes: it holds no transaction, and delays only its own tenant."""

import threading

import pytest

from caseboard.execution import holding
from caseboard.suites import cases
from caseboard.tasks.registry import built_in_ids, get_task
from caseboard.tasks.shown_fields import sample_contexts
from tests.support.tenant import until

SLOW_TASK = "task_2_medium"


class Blocker:
    """Makes one method of the slow task wait, in whichever thread calls it."""

    def __init__(self, monkeypatch, method):
        task = get_task(SLOW_TASK)
        # The first submission would otherwise work these out, and be blocked itself.
        sample_contexts(task)
        self.calls, self.opened, original = 0, threading.Event(), getattr(task, method)

        def blocked(*arguments):
            self.calls += 1
            assert threading.current_thread() is not threading.main_thread()
            self.opened.wait(60)
            return original(*arguments)

        monkeypatch.setitem(vars(task), method, blocked)


@pytest.fixture
def block(monkeypatch):
    blockers = []
    monkeypatch.setattr(cases, "built_in_ids", lambda: built_in_ids() - {SLOW_TASK})
    monkeypatch.setattr(holding, "RENEW_SECONDS", 0.02)
    yield lambda method: blockers.append(Blocker(monkeypatch, method)) or blockers[-1]
    for blocker in blockers:
        blocker.opened.set()


async def no_transaction_is_waiting(deployment):
    return not await deployment.value(
        """
        SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND state = 'idle in transaction'
        """
    )


@pytest.mark.parametrize("method", ["context", "read_action", "grade"])
async def test_another_tenant_finishes_while_a_task_is_blocked(in_process, block, method):
    deployment = await in_process()
    slow, other, blocker = await deployment.tenant(), await deployment.tenant(), block(method)
    evaluation_id = await slow.submit("baseline/rules", tasks=[SLOW_TASK], seeds=3)
    await until(lambda: blocker.calls)

    assert (await other.evaluate("baseline/rules"))["status"] == "completed"

    await until(lambda: no_transaction_is_waiting(deployment))
    blocker.opened.set()
    assert (await slow.wait(evaluation_id))["status"] == "completed"


async def test_a_slow_grade_is_not_taken_for_a_dead_workers(in_process, block):
    deployment = await in_process()
    tenant, blocker = await deployment.tenant(), block("grade")
    evaluation_id = await tenant.submit("baseline/rules", tasks=[SLOW_TASK], seeds=1)
    await until(lambda: blocker.calls)

    for _ in range(10):
        await deployment.rows("UPDATE episodes SET due_at = now()")
        await until(lambda: deployment.value("SELECT due_at > now() FROM episodes"))

    blocker.opened.set()
    assert ((await tenant.wait(evaluation_id))["status"], blocker.calls) == ("completed", 1)


async def test_a_slow_grader_can_regrade(in_process, block):
    deployment = await in_process()
    tenant = await deployment.tenant()
    suite = (await tenant.evaluate("baseline/rules", tasks=[SLOW_TASK], seeds=3))["suite"]
    await deployment.rows("UPDATE grades SET grader_version = 0")
    await deployment.rows("UPDATE episodes SET grader_version = 0")
    blocker = block("grade")

    path = f"/v1/regrades/{(await tenant.created('/v1/regrades', suite=suite))['id']}"
    await until(lambda: blocker.calls)
    await until(lambda: no_transaction_is_waiting(deployment))
    for _ in range(10):
        await deployment.rows("UPDATE regrades SET due_at = now()")
        await until(lambda: deployment.value("SELECT due_at > now() FROM regrades"))
    blocker.opened.set()

    await until(lambda: deployment.value("SELECT status <> 'running' FROM regrades"))
    regrade = await tenant.read(path)
    assert (regrade["status"], regrade["regraded"], blocker.calls) == ("completed", 3, 3)
