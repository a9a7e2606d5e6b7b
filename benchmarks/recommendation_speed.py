"""A recommendation over 10 models and 20,000 uploaded cases: at first, and when nothing has changed."""

import random
import tempfile
import time
from pathlib import Path

import msgspec

from benchmarks.harness import lender
from benchmarks.harness.provider import fake_provider
from benchmarks.harness.report import Figure, report, scaled
from benchmarks.harness.stack import new_stack

CASES, MODELS = 20_000, 10
FIRST_SECONDS = 3


async def measure(scale: float) -> list[Figure]:
    count, models = scaled(CASES, scale), [f"model-{number}" for number in range(MODELS)]
    async with new_stack() as stack:
        with tempfile.TemporaryDirectory(prefix="caseboard-bench-") as folder:
            cases = await lender.upload_loans(stack, Path(folder), count)
            replies = _with_confidence(Path(lender.write_replies(Path(folder), cases)))
            async with fake_provider(replies_file=replies) as provider:
                for model in models:
                    await stack.add_model(model, provider, answers={"confidence": "confidence"})
                evaluation = await stack.post("/v1/evaluations", models=models, suite=lender.SUITE)
                await stack.wait(f"/v1/evaluations/{evaluation['id']}", poll_seconds=1)
        # The API imports SciPy for its first statistic, which is a cost of starting and not of size.
        await stack.wait(small := await stack.submit("baseline/random", seeds=2))
        await stack.get("/v1/report", model=small.rpartition("/")[2])
        figures = []
        for when, bound in (("", 0.01), (", unchanged", 0.01), (", at another bound", 0.1)):
            started = time.monotonic()
            found = await stack.get("/v1/recommendation", suite=lender.SUITE, max_error=bound)
            seconds = time.monotonic() - started
            name = f"{len(found['set_ups'])} set-ups of {MODELS} models on {count:,} cases{when}"
            figures.append(Figure(name, f"{seconds:.2f} s", f"{FIRST_SECONDS} s", seconds <= FIRST_SECONDS))
        return figures


def _with_confidence(path: Path) -> str:
    dice, replies = random.Random(0), msgspec.json.decode(path.read_bytes())
    stated = {
        prompt: msgspec.json.decode(reply) | {"confidence": dice.choice((0.7, 0.85, 0.9, 0.95, 0.99))}
        for prompt, reply in replies.items()
    }
    path.write_bytes(
        msgspec.json.encode({prompt: msgspec.json.encode(reply).decode() for prompt, reply in stated.items()})
    )
    return str(path)


if __name__ == "__main__":
    report(measure)
