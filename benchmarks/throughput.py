"""Caseboard, the floor, lm-eval and Inspect, in turn, on the same prompts, grader and instant provider."""

import math
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import msgspec

from benchmarks.harness import lender
from benchmarks.harness.provider import Provider, fake_provider
from benchmarks.harness.report import Figure, report, scaled
from benchmarks.harness.stack import Stack, new_stack
from benchmarks.harness.workload import TASK
from benchmarks.peers.trial import Trial
from tests.interop.environments import ROOT, client_environment

ROUNDS = 5
TARGET_RATIOS = {"lm-eval": 2, "Inspect": 40, "the floor": 0.5}
RULEBOOK_TARGET_RATIO = 1.5
CPU_TARGET_RATIO = 0.8
EPISODES = 20_000
# Inspect would take many minutes over them all.
INSPECT_EPISODES = 1_200
LM_EVAL = ("lm-eval[api]==0.4.13", "msgspec")
INSPECT = ("inspect-ai==0.3.298", "openai", "msgspec")


def try_peer(
    script: str, provider: Provider, episodes: int, *requirements: str, cases: Path | None = None
) -> Trial:
    command = [
        "-m",
        f"benchmarks.peers.{script}",
        provider.url,
        str(episodes),
        *map(str, filter(None, [cases])),
    ]
    if requirements:
        environment = client_environment(f"bench_{script}", *requirements)
        variables = {"PYTHONPATH": str(ROOT / "service"), "HF_HUB_OFFLINE": "1", "TQDM_DISABLE": "1"}
        output = environment.run(environment.python, *command, env=variables, timeout=900).stdout
    else:
        output = subprocess.check_output([sys.executable, *command], text=True)
    return msgspec.json.decode(output.splitlines()[-1], type=Trial)


class Round(NamedTuple):
    """Each tool's trial, made one after the other."""

    ours: Trial
    our_cpu_seconds: Counter[str]
    peers: dict[str, Trial]


async def try_caseboard(
    stack: Stack, provider: Provider, **cases: object
) -> tuple[Trial, Counter[str], list[float]]:
    """Also gives each part's CPU, and the scores in the order of the cases."""
    await stack.add_model("fake", provider)
    before, started = stack.cpu_seconds(), time.monotonic()
    evaluation = f"/v1/evaluations/{(await stack.post('/v1/evaluations', models=['fake'], **cases))['id']}"
    await stack.wait(evaluation)
    seconds = time.monotonic() - started
    (entry,) = (await stack.get(f"{evaluation}/leaderboard"))["entries"]
    cpu = stack.cpu_seconds() - before
    async with stack.database() as database:
        scores = await database.fetchval(
            """
            SELECT array_agg(score ORDER BY case_number) FROM episodes
            WHERE revision_id = (SELECT id FROM model_revisions WHERE name = 'fake')
            """
        )
    return Trial(len(scores), seconds, cpu.total(), entry["score"]), cpu, scores


def require_same_work(scores: Sequence[float], *trials: Trial) -> None:
    if not all(math.isclose(trial.score, fmean(scores[: trial.episodes]), abs_tol=1e-6) for trial in trials):
        raise RuntimeError(f"The tools did not do the same work: {trials}")


async def try_on_a_rulebook(scale: float) -> Round:
    episodes = scaled(EPISODES, scale)
    async with AsyncExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="caseboard-bench-")))
        async with new_stack() as stack:
            cases = await lender.upload_loans(stack, folder, episodes)
            replying = fake_provider(replies_file=lender.write_replies(folder, cases))
            provider = await cleanup.enter_async_context(replying)
            ours, cpu, scores = await try_caseboard(stack, provider, suite=lender.SUITE)
        (path := folder / "cases.json").write_bytes(msgspec.json.encode(cases))
        lm_eval = try_peer("with_lm_eval", provider, episodes, *LM_EVAL, cases=path)
    require_same_work(scores, ours, lm_eval)
    return Round(ours, cpu, {"lm-eval": lm_eval})


async def try_each(scale: float) -> Round:
    episodes = scaled(EPISODES, scale)
    async with fake_provider() as provider:
        async with new_stack() as stack:
            ours, cpu, scores = await try_caseboard(stack, provider, tasks=[TASK.id], seeds=episodes)
        floor = try_peer("floor", provider, episodes)
        lm_eval = try_peer("with_lm_eval", provider, episodes, *LM_EVAL)
        inspect = try_peer("with_inspect", provider, scaled(INSPECT_EPISODES, scale), *INSPECT)
    require_same_work(scores, ours, lm_eval, inspect)
    return Round(ours, cpu, {"lm-eval": lm_eval, "Inspect": inspect, "the floor": floor})


def spread(values: Sequence[float], style: str, unit: str) -> str:
    return f"{median(values):{style}} {unit} ({min(values):{style}} to {max(values):{style}})"


def rate_against(peer: str, rounds: Sequence[Round], target: float) -> Figure:
    ratios = [each.ours.rate / each.peers[peer].rate for each in rounds]
    theirs = spread([each.peers[peer].rate for each in rounds], ",.0f", "a second")
    name = f"That rate against {peer}, at {theirs}"
    return Figure(name, spread(ratios, ".2f", "times"), f"{target} times", median(ratios) >= target)


def cpu_against_lm_eval(rounds: Sequence[Round], target: float | None) -> list[Figure]:
    episodes = rounds[0].ours.episodes
    parts = ", ".join(
        f"{part} {1000 * median(each.our_cpu_seconds[part] for each in rounds) / episodes:.2f}"
        for part, _ in rounds[0].our_cpu_seconds.most_common()
    )
    ratios = [each.ours.cpu_ms / each.peers["lm-eval"].cpu_ms for each in rounds]
    ours = spread([each.ours.cpu_ms for each in rounds], ".2f", "ms")
    theirs = spread([each.peers["lm-eval"].cpu_ms for each in rounds], ".2f", "ms")
    judged = (f"{target} times", median(ratios) <= target) if target else ()
    return [
        Figure("CPU per episode, all processes", f"{ours}: {parts}"),
        Figure(f"That CPU against lm-eval's {theirs}", spread(ratios, ".2f", "times"), *judged),
    ]


async def measure(scale: float) -> list[Figure]:
    rounds = [await try_each(scale) for _ in range(scaled(ROUNDS, scale))]
    rates = [each.ours.rate for each in rounds]
    name = f"{rounds[0].ours.episodes:,} episodes, from submission to `completed`"
    return [
        Figure(name, spread(rates, ",.0f", "a second"), "400 a second", median(rates) >= 400),
        *(rate_against(peer, rounds, target) for peer, target in TARGET_RATIOS.items()),
        *cpu_against_lm_eval(rounds, CPU_TARGET_RATIO),
    ]


async def measure_rulebook(scale: float) -> list[Figure]:
    rounds = [await try_on_a_rulebook(scale) for _ in range(scaled(ROUNDS, scale))]
    name = f"{rounds[0].ours.episodes:,} uploaded cases of a rulebook"
    return [
        Figure(name, spread([each.ours.rate for each in rounds], ",.0f", "a second")),
        rate_against("lm-eval", rounds, RULEBOOK_TARGET_RATIO),
        *cpu_against_lm_eval(rounds, None),
    ]


if __name__ == "__main__":
    report(measure, measure_rulebook)
