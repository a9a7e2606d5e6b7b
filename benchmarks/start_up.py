"""How long the command line and the embedded stack take to start."""

import subprocess
import time
from statistics import median

from benchmarks.harness.report import Figure, report, scaled
from benchmarks.harness.stack import CASEBOARD, ENVIRONMENT, new_home, stack_on

TRIES = 5


def _seconds_for(*arguments: str) -> float:
    started = time.monotonic()
    subprocess.run([CASEBOARD, *arguments], env=ENVIRONMENT, check=True, capture_output=True)
    return time.monotonic() - started


async def measure(scale: float) -> list[Figure]:
    helps, starts, evaluations = [], [], []
    async with new_home() as home:
        # The first round creates the home and compiles the code, and is not counted.
        for _ in range(1 + scaled(TRIES, scale)):
            helps.append(_seconds_for("--help"))
            evaluations.append(_seconds_for("eval", "--seeds", "5", "--no-reuse", "--home", str(home)))
            for log in home.glob("logs/worker-*.log"):
                log.unlink()
            started = time.monotonic()
            async with stack_on(home):
                starts.append(time.monotonic() - started)
    help_seconds, up_seconds, eval_seconds = (median(times[1:]) for times in (helps, starts, evaluations))
    return [
        Figure("`caseboard --help`", f"{help_seconds:.2f} s", "0.4 s", help_seconds <= 0.4),
        Figure("Warm `caseboard up`, until ready", f"{up_seconds:.1f} s", "5 s", up_seconds <= 5),
        Figure(
            "Warm `caseboard eval --seeds 5`, with no server running",
            f"{eval_seconds:.1f} s",
            "5 s",
            eval_seconds <= 5,
        ),
    ]


if __name__ == "__main__":
    report(measure)
