"""Underwrite mortgage applications, graded by rule."""

from collections.abc import Iterator
from typing import Any

from verifiers import v1

from caseboard.errors import Invalid, suggest
from caseboard.tasks.training import DEFAULT_EXAMPLES, DEFAULT_SEED
from caseboard.verifiers_adapter import CaseTask, TrainingSetConfig, case_tasks, classic_environment

__all__ = ["UnderwritingTaskset", "load_environment"]

_TASK_IDS = ("task_1_easy", "task_2_medium", "task_3_hard")


class UnderwritingConfig(TrainingSetConfig):
    task_id: str | None = None
    """One of the three tasks. By default they take turns."""


class UnderwritingTaskset(v1.Taskset[CaseTask, UnderwritingConfig]):
    def load(self) -> Iterator[CaseTask]:
        return case_tasks(_chosen(self.config.task_id), self.config)


def load_environment(
    num_examples: int = DEFAULT_EXAMPLES, seed: int = DEFAULT_SEED, task_id: str | None = None
) -> Any:
    """The entry point for verifiers 0.3.1."""
    return classic_environment(_chosen(task_id), num_examples, seed)


def _chosen(task_id: str | None) -> tuple[str, ...]:
    if task_id is None:
        return _TASK_IDS
    if task_id not in _TASK_IDS:
        raise Invalid(f"No task {task_id!r} here. {suggest(str(task_id), _TASK_IDS)}", field="task_id")
    return (task_id,)
