import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus


@pytest.fixture(scope="module")
async def local(databases, tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    async with databases.deployment(folder, local=True, allowed_hosts="workbench") as deployment:
        yield await deployment.start(workers=0)


async def refusal(deployment, **headers):
    """Practice needs no key here, so nothing else stands in a page's way."""
    response = await deployment.client().post("/reset", headers=headers)
    return None if response.is_success else response.json()["code"]


async def test_only_names_that_no_site_can_claim_are_answered(local):
    for host in ("localhost:7860", "LOCALHOST", "127.0.0.1:8000", "[::1]:7860", "workbench:7860"):
        assert await refusal(local, Host=host) is None
    for host in ("rebound.example", "localhost.example:7860", "127.0.0.1.example", "[", ""):
        assert await refusal(local, Host=host) == "bad_host"


async def test_only_its_own_pages_may_call(local):
    assert await refusal(local, Origin=local.url) is None
    for origin in ("https://site.example", "null", "http://127.0.0.1:1", f"{local.url}.site.example"):
        assert await refusal(local, Origin=origin) == "bad_origin"


async def test_websockets_are_checked_before_they_open(local):
    url = local.url.replace("http", "ws") + "/envs/loan-underwriting/ws"
    async with connect(url, origin=local.url, proxy=None) as socket:
        await socket.send('{"type": "reset", "data": {}}')
        assert '"observation"' in await socket.recv()

    with pytest.raises(InvalidStatus, match="403"):
        await connect(url, origin="https://site.example", proxy=None)
    assert '"level": "error"' not in local.log


async def test_a_hosted_service_answers_to_any_name(tenant):
    headers = {"Host": "evals.example", "Origin": "https://site.example"}
    assert (await tenant.get("/v1/usage", headers=headers)).is_success
