"""The confidence that a model states beside its answers. It is stored with a grade, and never graded."""

from collections.abc import Mapping

from caseboard.tasks.contract import Json, Task
from caseboard.tasks.values import read_written_number

CONFIDENCE = "confidence"
THRESHOLDS = (0.99, 0.95, 0.9, 0.8)
"""Fixed beforehand, since a threshold that was fitted to the results would flatter them."""


def graded_answers(task: Task) -> Mapping[str, Json]:
    """Gives the schema of each answer. A task that asks for no confidence may grade one of that name."""
    schemas: Mapping[str, Json] = task.action_schema.get("properties", {})
    if task.asks_confidence:
        return {name: schema for name, schema in schemas.items() if name != CONFIDENCE}
    return schemas


def read_confidence(value: Json) -> float | None:
    """Reads `0.9`, `90%` or `90` as a share."""
    if (written := read_written_number(value)) is None:
        return None
    share = written.value / 100 if written.percent or written.value > 1 else written.value
    return float(share) if 0 <= share <= 1 else None
