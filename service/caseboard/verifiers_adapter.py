"""Presents single-step tasks to verifiers. Only the packages under environments/ import this module."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import verifiers
from verifiers import v1

from caseboard.errors import Invalid
from caseboard.tasks import play
from caseboard.tasks.contract import Json
from caseboard.tasks.registry import get_task
from caseboard.tasks.training import DEFAULT_EXAMPLES, DEFAULT_SEED, training_set
from caseboard.tasks.turns import Turn


def measure(task_id: str, seed: int, reply: str | None) -> dict[str, float]:
    """The score, which is the whole reward, and the figures reported beside it."""
    task = get_task(task_id)
    verdict = play.judge(task, task.generate(seed), Turn(reply=reply))
    return {
        "score": verdict.grade.score,
        "solved": float(verdict.grade.solved),
        "answered": float(verdict.outcome == "answered"),
        **verdict.grade.components,
    }


def _rows(task_ids: Sequence[str], num_examples: int, seed: int) -> Iterator[dict[str, Json]]:
    for example in training_set([get_task(task_id) for task_id in task_ids], num_examples, seed):
        task, case = example.task, example.task.generate(example.seed)
        yield {
            "prompt": play.chat_messages(task, case),
            "answer": json.dumps(task.expected(case)),
            "info": {"task_id": task.id, "seed": example.seed},
        }


class CaseData(v1.TaskData):
    task_id: str
    seed: int


class CaseTask(v1.Task[CaseData]):
    @v1.reward(weight=1.0)
    async def score_reply(self, trace: v1.Trace) -> dict[str, float]:
        return {"score": measure(self.data.task_id, self.data.seed, trace.last_reply)["score"]}

    @v1.metric
    async def breakdown(self, trace: v1.Trace) -> dict[str, float]:
        figures = measure(self.data.task_id, self.data.seed, trace.last_reply)
        return {name: value for name, value in figures.items() if name != "score"}


class TrainingSetConfig(v1.TasksetConfig):
    num_examples: int = DEFAULT_EXAMPLES
    seed: int = DEFAULT_SEED


def case_tasks(task_ids: Sequence[str], config: TrainingSetConfig) -> Iterator[CaseTask]:
    """The members of a taskset."""
    for index, row in enumerate(_rows(task_ids, config.num_examples, config.seed)):
        system, user = (message["content"] for message in row["prompt"])
        yield CaseTask(CaseData(idx=index, system_prompt=system, prompt=user, **row["info"]), config.task)


def classic_environment(task_ids: Sequence[str], num_examples: int, seed: int) -> Any:
    """A `SingleTurnEnv`, which verifiers had until 0.3.1."""
    if not hasattr(verifiers, "SingleTurnEnv"):
        raise Invalid(
            "This version of verifiers has no load_environment API. "
            "Use the package as a taskset, or install verifiers==0.3.1."
        )
    from datasets import Dataset

    # A rubric reports each figure for every example, so a component that some task lacks is left out.
    first, *others = (get_task(task_id).weights for task_id in task_ids)
    metrics = ["solved", "answered", *(name for name in first if all(name in other for other in others))]
    rubric = verifiers.Rubric(
        funcs=[_reward_function(name) for name in ("score", *metrics)], weights=[1.0] + [0.0] * len(metrics)
    )
    dataset = Dataset.from_list(list(_rows(task_ids, num_examples, seed)))
    return verifiers.SingleTurnEnv(dataset=dataset, rubric=rubric)


def _reward_function(name: str) -> Callable[..., float]:
    def figure(completion: Json, info: Json, parser: Any) -> float:
        return measure(info["task_id"], info["seed"], parser.parse_answer(completion))[name]

    figure.__name__ = name
    return figure
