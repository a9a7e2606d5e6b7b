"""How long the command line and the embedded stack take to start."""

import subprocess
import time
from statistics import median

from benchmarks.harness.report import Figure, report, scaled
from benchmarks.harness.stack import CASEBOARD, ENVIRONMENT, new_home, stack_on

TRIES = 5


async def measure(scale: float) -> list[Figure]:
    helps, starts = [], []
    async with new_home() as home:
        # The first round creates the home and compiles the code, and is not counted.
        for _ in range(1 + scaled(TRIES, scale)):
            started = time.monotonic()
            subprocess.run([CASEBOARD, "--help"], env=ENVIRONMENT, check=True, capture_output=True)
            helps.append(time.monotonic() - started)
            started = time.monotonic()
            async with stack_on(home):
                starts.append(time.monotonic() - started)
            (home / "logs" / "worker-1.log").unlink()
    help_seconds, up_seconds = median(helps[1:]), median(starts[1:])
    return [
        Figure("`caseboard --help`", f"{help_seconds:.2f} s", "0.4 s", help_seconds <= 0.4),
        Figure("Warm `caseboard up`, until ready", f"{up_seconds:.1f} s", "5 s", up_seconds <= 5),
    ]


if __name__ == "__main__":
    report(measure)
