"""Settle homeowners claims, graded by rule."""

from collections.abc import Iterator
from typing import Any

from verifiers import v1

from caseboard.tasks.training import DEFAULT_EXAMPLES, DEFAULT_SEED
from caseboard.verifiers_adapter import CaseTask, TrainingSetConfig, case_tasks, classic_environment

__all__ = ["ClaimTaskset", "load_environment"]

_TASK_IDS = ("claim_settlement",)


class ClaimTaskset(v1.Taskset[CaseTask, TrainingSetConfig]):
    def load(self) -> Iterator[CaseTask]:
        return case_tasks(_TASK_IDS, self.config)


def load_environment(num_examples: int = DEFAULT_EXAMPLES, seed: int = DEFAULT_SEED) -> Any:
    """The entry point for verifiers 0.3.1."""
    return classic_environment(_TASK_IDS, num_examples, seed)
