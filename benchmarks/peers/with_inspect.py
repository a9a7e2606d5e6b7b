"""Inspect, with its display and live log off and a large log buffer."""

import tempfile
from collections.abc import Callable

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import get_model
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer
from inspect_ai.solver import TaskState, generate

from benchmarks.harness.workload import CONCURRENCY, MAX_TOKENS, score_of
from benchmarks.peers.trial import run_trial
from caseboard.tasks import Case
from caseboard.tasks import Task as Work
from caseboard.tasks.play import chat_messages


def prepare(base_url: str, work: Work, cases: list[Case]) -> Callable[[], float]:
    @scorer(metrics=[mean()])
    def graded() -> Scorer:
        async def score(state: TaskState, target: Target) -> Score:
            return Score(value=score_of(work, cases[int(target.text)], state.output.completion))

        return score

    samples = [Sample(input=chat_messages(work, case), target=str(seed)) for seed, case in enumerate(cases)]
    task = inspect_ai.Task(dataset=samples, solver=generate(), scorer=graded())
    model = get_model("openai-api/fake/fake", base_url=base_url, api_key="unused")

    def run() -> float:
        with tempfile.TemporaryDirectory() as folder:
            (log,) = inspect_ai.eval(
                task,
                model=model,
                max_tokens=MAX_TOKENS,
                max_connections=CONCURRENCY,
                display="none",
                log_realtime=False,
                log_buffer=1000,
                log_dir=folder,
            )
        return log.results.scores[0].metrics["mean"].value

    return run


if __name__ == "__main__":
    run_trial(prepare)
