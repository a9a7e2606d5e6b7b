"""What the peers' scripts share. Each is run as `python -m benchmarks.peers.NAME BASE_URL EPISODES [FILE]`.

With a file of cases, the task is the example lender's rulebook.
A peer's imports, cases and prompts are made before its clock starts. Caseboard makes its cases on the clock.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from benchmarks.harness.workload import TASK, lenders_task
from caseboard.tasks import Case, Task


class Trial(msgspec.Struct):
    episodes: int
    seconds: float
    cpu_seconds: float
    score: float | None

    @property
    def rate(self) -> float:
        return self.episodes / self.seconds

    @property
    def cpu_ms(self) -> float:
        return 1000 * self.cpu_seconds / self.episodes


def run_trial(prepare: Callable[[str, Task, list[Case]], Callable[[], float | None]]) -> None:
    """`prepare` returns what is timed, which returns the mean score."""
    base_url, episodes = sys.argv[1], int(sys.argv[2])
    if sys.argv[3:]:
        run = prepare(base_url, lenders_task(), msgspec.json.decode(Path(sys.argv[3]).read_bytes()))
    else:
        run = prepare(base_url, TASK, [TASK.generate(seed) for seed in range(episodes)])
    started, cpu_before = time.monotonic(), time.process_time()
    score = run()
    trial = Trial(episodes, time.monotonic() - started, time.process_time() - cpu_before, score)
    print(f"\n{msgspec.json.encode(trial).decode()}")
