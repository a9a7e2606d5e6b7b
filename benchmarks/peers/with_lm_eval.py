"""lm-eval through its Python API, without the built-in task index, logging its samples."""

import json
import tempfile
from collections.abc import Callable

import datasets
from lm_eval.api.task import ConfigurableTask
from lm_eval.evaluator import evaluate
from lm_eval.models.openai_completions import LocalChatCompletion

from benchmarks.harness.workload import CONCURRENCY, MAX_TOKENS, score_of
from benchmarks.peers.trial import run_trial
from caseboard.tasks import Case, Task


def prepare(base_url: str, work: Task, cases: list[Case]) -> Callable[[], float]:
    rows = [{"seed": seed, "prompt": work.prompt(case)} for seed, case in enumerate(cases)]
    task = ConfigurableTask(
        config={
            "task": work.id,
            "custom_dataset": lambda **_: {"test": datasets.Dataset.from_list(rows)},
            "test_split": "test",
            "output_type": "generate_until",
            "doc_to_text": "prompt",
            "doc_to_target": "seed",
            "num_fewshot": 0,
            "generation_kwargs": {"until": [], "max_gen_toks": MAX_TOKENS},
            "process_results": lambda row, replies: {"score": score_of(work, cases[row["seed"]], replies[0])},
            "metric_list": [{"metric": "score", "aggregation": "mean", "higher_is_better": True}],
        }
    )
    model = LocalChatCompletion(
        model="fake", base_url=f"{base_url}/chat/completions", num_concurrent=CONCURRENCY
    )

    def run() -> float:
        results = evaluate(
            model,
            {"tasks": {work.id: task}, "groups": {}, "group_map": {}},
            log_samples=True,
            system_instruction=work.system_prompt,
            apply_chat_template=True,
        )
        # As its command line does at the end of a run.
        with tempfile.TemporaryFile("w") as file:
            file.writelines(json.dumps(sample, default=str) + "\n" for sample in results["samples"][work.id])
        return results["results"][work.id]["score,none"]

    return run


if __name__ == "__main__":
    run_trial(prepare)
