import pytest

from caseboard.client import AsyncClient, Client, Invalid, NotFound, Unauthorized


async def test_the_blocking_client_works_even_inside_a_running_loop(tenant):
    with Client(tenant.url, tenant.key) as client:
        evaluation = client.evaluations.create(models=["baseline/rules"], tasks=["task_1_easy"], seeds=3)
        assert [update.status for update in client.evaluations.watch(evaluation.id)][-1] == "completed"
        assert client.evaluations.leaderboard(evaluation.id).entries[0].score == 1
        with pytest.raises(Invalid, match="no task 'task_3_hard'"):
            client.evaluations.leaderboard(evaluation.id, task="task_3_hard")
        assert [len(list(client.evaluations.list(status=each))) for each in ("completed", "paused")] == [1, 0]
        assert client.evaluations.errors(evaluation.id) == []
        first = next(client.episodes.list(evaluation=evaluation.id, solved=True))
        assert client.episodes.get(first.id).expected


async def test_lists_are_followed_across_pages(client, monkeypatch):
    monkeypatch.setattr("caseboard.client.api.MAX_LIMIT", 2)
    evaluation = await client.evaluations.create(models=["baseline/rules"], tasks=["task_1_easy"], seeds=5)
    assert (await client.evaluations.wait(evaluation.id)).status == "completed"
    assert [row.seed async for row in client.episodes.list(evaluation=evaluation.id)] == [0, 1, 2, 3, 4]
    assert [row.seed async for row in client.episodes.list(evaluation=evaluation.id, limit=3)] == [0, 1, 2]


async def test_waiting_can_time_out(client):
    await client.models.create(name="agent", provider="external")
    evaluation = await client.evaluations.create(models=["agent"], seeds=1)
    with pytest.raises(TimeoutError):
        await client.evaluations.wait(evaluation.id, timeout_seconds=0)


async def test_any_name_reaches_its_model(client, provider):
    for name in ("org/model:free", "a b?c#d", "100%", "a%20b", "模型"):
        await client.models.create(name=name, base_url=provider.url)
        assert (await client.models.update(f"{name}@1", max_concurrency=3)).name == name


async def test_problems_are_raised_with_their_code_and_field(client, tenant):
    with pytest.raises(Invalid) as invalid:
        await client.evaluations.create(models=["baseline/rules"], tasks=["task_1_eazy"])
    assert (invalid.value.status, invalid.value.code, invalid.value.field) == (422, "unknown_task", "tasks")
    with pytest.raises(NotFound, match="Did you mean 'standard'"):
        await client.suites.get("standart")
    async with AsyncClient(tenant.url, "cb_wrong") as stranger:
        with pytest.raises(Unauthorized):
            await stranger.usage()


async def test_a_cap_of_nan_is_refused_rather_than_dropped(client):
    with pytest.raises(Invalid):
        await client.evaluations.create(models=["baseline/rules"], max_cost_usd=float("nan"))


def test_a_bad_address_or_a_missing_key_is_named(monkeypatch, tmp_path):
    monkeypatch.delenv("CASEBOARD_API_KEY", raising=False)
    with pytest.raises(Invalid, match="not an address"):
        Client("localhost:7860", "key")
    with pytest.raises(Unauthorized, match="Set CASEBOARD_API_KEY"):
        Client("http://127.0.0.1:7860", home=tmp_path)
