"""Memory, rounds and reads are bounded in bytes. Here both the bounds and the replies are made small."""

import asyncio

from caseboard.episodes import sizes, transitions
from caseboard.execution import grading
from caseboard.store.ids import new_id
from caseboard_workers.rollout import memory
from caseboard_workers.rollout.memory import Memory, ReplyHold
from tests.support.answers import right_answers
from tests.support.gate import Gate
from tests.support.tenant import until

REPLY_BYTES, SEEDS = 300_000, 24


def record(monkeypatch, owner, name, measure):
    seen, original = [], getattr(owner, name)

    def recorded(*arguments, **options):
        seen.append(measure(*arguments))
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, recorded)
    return seen


async def test_large_replies_are_stored_and_graded_a_few_at_a_time(in_process, provider, monkeypatch):
    monkeypatch.setattr(sizes.groups_within, "__defaults__", (3 * REPLY_BYTES + 10_000,))
    stored = record(monkeypatch, transitions, "as_records", lambda submissions, grades: len(submissions))
    read = record(monkeypatch, grading, "run_slice", lambda tenant_id, judge, episodes: len(episodes))
    answers = right_answers(SEEDS)
    provider.respond = gate = Gate(lambda request: " " * REPLY_BYTES + answers[request.prompt])
    tenant = await (await in_process()).tenant()
    await tenant.add_model(provider, max_concurrency=SEEDS)
    evaluation_id = await tenant.submit("fake", seeds=SEEDS)
    await until(lambda: len(provider.requests) == SEEDS)

    gate.open()

    await tenant.wait(evaluation_id)
    assert ((await tenant.board(evaluation_id))["fake"]["score"], len(provider.requests)) == (1, SEEDS)
    assert max(stored) <= 3
    assert max(read) <= 3


async def test_full_memory_slows_large_replies_and_prompts_and_loses_none(in_process, provider, monkeypatch):
    for bound in ("REPLY_BYTES", "PROMPT_BYTES", "LEAST_PROMPT_BYTES"):
        monkeypatch.setattr(memory, bound, 1)
    held = record(monkeypatch, Memory, "room_for_prompts", lambda self, lease_id, size: size)
    call = '{"tool_calls": [{"name": "nothing"}]}'
    provider.respond = lambda request: " " * 100_000 + (call if len(request.body["messages"]) < 5 else "{}")
    deployment = await in_process()
    tenant = await deployment.tenant()
    await tenant.add_model(provider, max_concurrency=2)

    evaluation = await tenant.evaluate("fake", tasks=["claim_investigation"], seeds=6)

    assert (evaluation["status"], len(provider.requests)) == ("completed", 18)
    assert await deployment.value("SELECT count(*) FROM submissions WHERE length(reply) > 100000") == 18
    # Six conversations of two large turns would be 1.2 MB.
    assert 200_000 < max(held) < 800_000


async def test_when_memory_is_full_each_tenant_reads_a_few_replies_and_all_small_ones():
    room, heavy, light = Memory(), new_id(), new_id()
    holds = [*(ReplyHold(heavy) for _ in range(5)), ReplyHold(light), ReplyHold(heavy)]
    waits = [room.grow(hold, memory.REPLY_BYTES + 1) for hold in holds[:-1]]
    waits.append(room.grow(holds[-1], memory.SMALL_REPLY_BYTES))
    assert [wait is None for wait in waits] == [True, True, False, False, False, True, True]

    room.release(holds[0])
    await waits[2]
    assert not waits[3].done()

    for hold in holds[1:3]:
        room.release(hold)
    await asyncio.gather(*waits[3:5])
    for hold in holds:
        room.release(hold)
    assert room.reply_bytes == 0
