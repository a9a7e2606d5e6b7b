"""One model at several temperatures, or with several prompts. Each variant is a model with its own name."""

from collections.abc import Mapping, Sequence
from itertools import product

from msgspec.structs import replace

from caseboard.errors import Invalid
from caseboard.schemas.evaluations import MAX_MODELS
from caseboard.schemas.models import NewModel


def variants_of(new: NewModel, temperatures: Sequence[float], prompts: Mapping[str, str]) -> list[NewModel]:
    """Every combination, named like `NAME/strict-t0.7` by what varies. `prompts` go by their labels."""
    temperatures = list(dict.fromkeys(temperatures))
    if (count := (len(temperatures) or 1) * (len(prompts) or 1)) > MAX_MODELS:
        message = f"That is {count} variants, and an evaluation holds at most {MAX_MODELS}. Give fewer."
        raise Invalid(message, field="temperature")
    variants = []
    labels: Sequence[str | None] = [*prompts]
    levels: Sequence[float | None] = temperatures
    for label, temperature in product(labels or [None], levels or [None]):
        marks = [label] if label and len(prompts) > 1 else []
        marks += [f"t{temperature:g}"] if len(temperatures) > 1 else []
        variants.append(
            replace(
                new,
                name=f"{new.name}/{'-'.join(marks)}" if marks else new.name,
                like=new.like or (new.name if marks else None),
                model=new.model or (new.name if marks and not new.http else None),
                system_prompt=new.system_prompt if label is None else prompts[label],
                params=new.params if temperature is None else new.params | {"temperature": temperature},
            )
        )
    return variants
