"""The packages under environments/, driven by verifiers' own commands and API."""

import asyncio
import json
from functools import cache
from pathlib import Path

import pytest

from caseboard.tasks import play
from caseboard.tasks.registry import get_task
from caseboard.tasks.training import training_set
from caseboard.tasks.turns import Turn
from tests.interop.environments import ROOT, client_environment
from tests.support.fake_provider import FakeProvider

pytestmark = [pytest.mark.interop, pytest.mark.timeout(1200)]

PACKAGES = {
    "insurance-claim-adjudication": ["claim_settlement"],
    "loan-underwriting": ["task_1_easy", "task_2_medium", "task_3_hard"],
}
LOCAL_ONLY = {
    "PRIME_RUNS_MODE": "disabled",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "UV_PYTHON_DOWNLOADS": "never",
    "MODEL_KEY": "unused",
}


@cache
def verifiers(version):
    environment = client_environment(f"verifiers-{version}", f"verifiers=={version}")
    for package in PACKAGES:
        if version == "0.3.1":
            environment.run("vf-install", package, env=LOCAL_ONLY)
        else:
            environment.run("uv", "pip", "install", "-e", ROOT / "environments" / package.replace("-", "_"))
    assert f"verifiers=={version}\n" in environment.run("uv", "pip", "freeze").stdout
    return environment


def examples(task_ids, count, seed=7):
    """Each example's prompt, a reply to it (right, wrong or unreadable), and Caseboard's own grade."""
    rows = []
    for index, example in enumerate(training_set([get_task(name) for name in task_ids], count, seed)):
        task, case = example.task, example.task.generate(example.seed)
        replies = [
            play.play_strategy(task, case, name).reply for name in ("rules", "naive", "random", "cautious")
        ]
        reply = [*replies, "I need more documents."][index % 5]
        prompt = [message["content"] for message in play.chat_messages(task, case)]
        rows.append((prompt, reply, play.judge(task, case, Turn(reply=reply)).grade))
    return rows


@pytest.mark.parametrize(
    ("version", "api"), [("0.3.1", "classic"), ("0.3.1", "taskset"), ("0.4.0", "taskset")]
)
def test_default_set_gives_the_same_prompts_and_rewards_as_caseboard(version, api, tmp_path):
    wanted = {package: examples(task_ids, 60) for package, task_ids in PACKAGES.items()}
    replies = tmp_path / "replies.json"
    replies.write_text(json.dumps({name: [reply for _, reply, _ in rows] for name, rows in wanted.items()}))

    probe = Path(__file__).with_name("verifiers_probe.py")
    report = json.loads(verifiers(version).run("python", probe, api, replies, env=LOCAL_ONLY).stdout)

    for package, rows in wanted.items():
        assert report[package]["size"] == 300
        for (prompt, _, grade), result in zip(rows, report[package]["results"], strict=True):
            assert (result["prompt"], result["reward"]) == (prompt, grade.score)
            assert result["metrics"]["solved"] == grade.solved
            if api == "taskset" or len(PACKAGES[package]) == 1:
                assert grade.components.items() <= result["metrics"].items()


def classic_run(package, url, settings, folder):
    verifiers("0.3.1").run(
        *("vf-eval", package, "-m", "fake", "-b", url, "-k", "MODEL_KEY", "-n", 5, "-r", 1),
        *("-a", json.dumps(settings), "--disable-tui", "--save-results"),
        cwd=folder,
        env=LOCAL_ONLY,
    )
    (results,) = folder.rglob("results.jsonl")
    return [json.loads(line)["reward"] for line in results.read_text().splitlines()]


def taskset_run(package, url, settings, folder):
    environment = verifiers("0.4.0")
    # Given an older uv, verifiers would download an installer and run it.
    for command in (["sync"], ["python", "find"]):
        assert "--script" in environment.run("uv", *command, "--help", cwd=folder).stdout, "Upgrade uv."
    environment.run(
        *("vf-eval", package, "-m", "fake", "-n", 5, "-r", 1, "--no-push", "--no-rich"),
        *("--client.base-url", url, "--client.api-key-var", "MODEL_KEY"),
        *("--env.agent.harness.id", "null", "--env.agent.runtime.type", "subprocess"),
        *(
            word
            for name, value in settings.items()
            for word in (f"--env.taskset.{name.replace('_', '-')}", value)
        ),
        cwd=folder,
        env=LOCAL_ONLY,
    )
    (results,) = folder.rglob("traces.jsonl")
    episodes = [json.loads(line) for line in results.read_text().splitlines()]
    return [trace["rewards"]["score"]["score"] for episode in episodes for trace in episode["traces"]]


@pytest.mark.parametrize("run", [classic_run, taskset_run])
@pytest.mark.parametrize(
    ("package", "task_id", "settings"),
    [
        ("insurance-claim-adjudication", "claim_settlement", {"num_examples": 20, "seed": 7}),
        ("loan-underwriting", "task_2_medium", {"seed": 11, "task_id": "task_2_medium"}),
    ],
)
async def test_vf_eval_sends_the_prompts_and_scores_the_replies(run, package, task_id, settings, tmp_path):
    rows = examples([task_id], 5, settings["seed"])
    replies = {prompt[1]: reply for prompt, reply, _ in rows}

    async with FakeProvider(lambda request: replies[request.prompt]) as provider:
        rewards = await asyncio.to_thread(run, package, provider.url, settings, tmp_path)

    sent = [[message["content"] for message in request.messages] for request in provider.requests]
    assert sorted(sent) == sorted(prompt for prompt, _, _ in rows)
    assert sorted(rewards) == sorted(grade.score for _, _, grade in rows)


def test_classic_entry_point_names_the_fix_on_a_version_without_it():
    with pytest.raises(AssertionError, match=r"as a taskset, or install verifiers==0\.3\.1\."):
        verifiers("0.4.0").run("python", "-c", "import loan_underwriting as it; it.load_environment()")
