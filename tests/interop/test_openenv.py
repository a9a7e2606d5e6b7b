"""A running Caseboard, driven by OpenEnv's own client and validator."""

import asyncio
import json
import os
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from tests.interop.environments import ROOT, client_environment
from tests.support.agents import external_evaluation, move, score_of, with_role

pytestmark = [pytest.mark.interop, pytest.mark.timeout(1200)]

ENVIRONMENTS = {
    "loan-underwriting": ["task_2_medium", "underwriting_review"],
    "insurance-claim-adjudication": ["claim_settlement", "claim_investigation"],
}
LOCAL_ONLY = {
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "GRADIO_ANALYTICS_ENABLED": "0",
    "NO_PROXY": "127.0.0.1",
}


@pytest.fixture(scope="module")
def openenv():
    return client_environment("openenv-0.10.0", "openenv==0.10.0")


@asynccontextmanager
async def generic_client(openenv, url, **headers):
    process = await asyncio.create_subprocess_exec(
        *(openenv.python, Path(__file__).with_name("openenv_probe.py"), url, json.dumps(headers)),
        env={"PATH": os.environ["PATH"], **LOCAL_ONLY},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        limit=2**20,
    )

    async def call(method, argument=None):
        process.stdin.write(json.dumps([method, argument]).encode() + b"\n")
        return json.loads(await process.stdout.readline())

    try:
        yield call
    finally:
        process.stdin.close()
        assert await process.wait() == 0


async def finish(call, result):
    while not result["done"]:
        result = await call("step", move(result["observation"]))
    return result


@pytest.mark.parametrize("name", ENVIRONMENTS)
async def test_the_validator_passes_the_server_and_the_folder(openenv, shared, name):
    served = openenv.run(
        "openenv", "validate", "--url", f"{shared.url}/envs/{name}", "--json", env=LOCAL_ONLY
    )
    report = json.loads(served.stdout)
    assert (report["passed"], report["mode"]) == (True, "simulation")
    assert [criterion["passed"] for criterion in report["criteria"]] == [True] * 6

    folder = ROOT / "environments" / name.replace("-", "_")
    static = openenv.run("openenv", "validate", folder, "--level", "static", env=LOCAL_ONLY)
    assert "PASS" in static.stdout
    assert "WARN" not in static.stdout


@pytest.mark.parametrize(("name", "tasks"), ENVIRONMENTS.items())
async def test_the_generic_client_practises_with_its_key_in_the_url(openenv, tenant, name, tasks):
    single, agentic = tasks
    url = tenant.url.replace("//", f"//user:{tenant.key}@")
    async with generic_client(openenv, f"{url}/envs/{name}") as call:
        begun = await call("reset", {"task_id": single, "seed": 3, "episode_id": "mine"})
        action = move(begun["observation"], "naive")
        result = await call("step", action)
        assert result["reward"] == result["observation"]["score"] == score_of(single, 3, action) < 1
        assert result["observation"]["components"]
        assert (await call("state")).items() >= {"episode_id": "mine", "step_count": 1}.items()
        assert "The episode is over" in (await call("step", action))["error"]

        begun = await call("reset", {"task_id": agentic})
        left = (await call("step", move(begun["observation"])))["observation"]
        await call("reset", {"task_id": single})
        resumed = await call("reset", {"episode_id": left["episode_id"]})
        assert resumed["observation"] == left
        assert (await finish(call, resumed))["reward"] == 1


@pytest.mark.parametrize(("name", "tasks"), ENVIRONMENTS.items())
async def test_the_generic_client_plays_an_evaluation(openenv, shared, tenant, name, tasks):
    evaluation_id = await external_evaluation(tenant, tasks=tasks, seeds=3)
    key = (await with_role(shared, tenant, "agent")).key

    async with generic_client(openenv, f"{tenant.url}/envs/{name}", Authorization=f"Bearer {key}") as call:
        while not (begun := await call("reset", {"evaluation": evaluation_id, "model": "mine"}))["done"]:
            assert (await finish(call, begun))["reward"] is None

    assert (await tenant.wait(evaluation_id))["status"] == "completed"
    mine = (await tenant.board(evaluation_id))["mine"]
    assert (mine["score"], mine["episodes"], mine["source"]) == (1, 6, "self_reported")
