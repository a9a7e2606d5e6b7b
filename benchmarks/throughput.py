"""Caseboard, the floor, lm-eval and Inspect, in turn, on the same prompts, grader and instant provider."""

import math
import subprocess
import sys
from statistics import fmean

import msgspec

from benchmarks.harness.provider import Provider, fake_provider
from benchmarks.harness.report import Figure, report, scaled
from benchmarks.harness.stack import new_stack, timed_evaluation
from benchmarks.peers.trial import Trial
from tests.interop.environments import ROOT, client_environment

EPISODES = 20_000
# Inspect would take many minutes over them all.
INSPECT_EPISODES = 1_200
LM_EVAL = ("lm-eval[api]==0.4.13", "msgspec")
INSPECT = ("inspect-ai==0.3.298", "openai", "msgspec")


def try_peer(script: str, provider: Provider, episodes: int, *requirements: str) -> Trial:
    command = ["-m", f"benchmarks.peers.{script}", provider.url, str(episodes)]
    if requirements:
        environment = client_environment(f"bench_{script}", *requirements)
        variables = {"PYTHONPATH": str(ROOT / "service"), "HF_HUB_OFFLINE": "1", "TQDM_DISABLE": "1"}
        output = environment.run(environment.python, *command, env=variables, timeout=900).stdout
    else:
        output = subprocess.check_output([sys.executable, *command], text=True)
    return msgspec.json.decode(output.splitlines()[-1], type=Trial)


async def try_caseboard(provider: Provider, episodes: int) -> tuple[Trial, str, list[float]]:
    """Also gives each part's share of the CPU, and the scores in the order of the seeds."""
    async with new_stack() as stack:
        await stack.add_model("fake", provider)
        before = stack.cpu_seconds()
        evaluation, seconds = await timed_evaluation(stack, "fake", episodes)
        (entry,) = (await stack.get(f"{evaluation}/leaderboard"))["entries"]
        cpu = stack.cpu_seconds() - before
        async with stack.database() as database:
            scores = await database.fetchval(
                """
                SELECT array_agg(score ORDER BY case_number) FROM episodes
                WHERE revision_id = (SELECT id FROM model_revisions WHERE name = 'fake')
                """
            )
    shares = ", ".join(f"{name} {1000 * spent / episodes:.2f}" for name, spent in cpu.most_common())
    return Trial(episodes, seconds, cpu.total(), entry["score"]), shares, scores


async def measure(scale: float) -> list[Figure]:
    episodes = scaled(EPISODES, scale)
    async with fake_provider() as provider:
        ours, shares, scores = await try_caseboard(provider, episodes)
        floor = try_peer("floor", provider, episodes)
        lm_eval = try_peer("with_lm_eval", provider, episodes, *LM_EVAL)
        inspect = try_peer("with_inspect", provider, scaled(INSPECT_EPISODES, scale), *INSPECT)
    for trial in (ours, lm_eval, inspect):
        if not math.isclose(trial.score, fmean(scores[: trial.episodes]), abs_tol=1e-6):
            raise RuntimeError(f"The tools did not do the same work: {ours}, {lm_eval}, {inspect}")

    name = f"{episodes:,} episodes, from submission to `completed`"
    figures = [Figure(name, f"{ours.rate:,.0f} a second", "400 a second", ours.rate >= 400)]
    for name, peer, target in (
        ("lm-eval", lm_eval, 1.5),
        ("Inspect", inspect, 30),
        ("the floor", floor, 0.4),
    ):
        ratio = ours.rate / peer.rate
        measured = f"That rate against {name} ({peer.rate:,.0f} a second, {peer.cpu_ms:.2f} ms of CPU each)"
        figures.append(Figure(measured, f"{ratio:.2f} times", f"{target} times", ratio >= target))
    ratio = ours.cpu_ms / floor.cpu_ms
    figure = f"{ratio:.1f} times: {ours.cpu_ms:.2f} ms ({shares})"
    return [*figures, Figure("CPU per episode, all processes", figure, "5 times the floor", ratio <= 5)]


if __name__ == "__main__":
    report(measure)
