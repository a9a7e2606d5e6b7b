"""Training sets, drawn from seeds that no public suite uses."""

from collections.abc import Sequence

from msgspec import Struct

from caseboard.errors import Invalid
from caseboard.tasks.contract import Task
from caseboard.tasks.dice import hash_key

DEFAULT_EXAMPLES = 300
DEFAULT_SEED = 7

_LOWEST_SEED = 2**32
# Seeds below this pass through any JSON reader unchanged.
_SEED_LIMIT = 2**53


class Example(Struct, frozen=True):
    task: Task
    seed: int


def training_set(
    tasks: Sequence[Task], num_examples: int = DEFAULT_EXAMPLES, seed: int = DEFAULT_SEED
) -> list[Example]:
    """Takes the tasks in turn. A longer set starts with every shorter one of the same seed."""
    for name, value, least in (("num_examples", num_examples, 1), ("seed", seed, 0)):
        if type(value) is not int or value < least:
            raise Invalid(f"{name} must be a whole number from {least} up, not {value!r}.", field=name)
    span = _SEED_LIMIT - _LOWEST_SEED
    return [
        Example(tasks[index % len(tasks)], _LOWEST_SEED + hash_key("training", seed, index) % span)
        for index in range(num_examples)
    ]
