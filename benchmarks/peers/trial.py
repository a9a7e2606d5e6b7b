"""What the peers' scripts share. Each is run as `python -m benchmarks.peers.NAME BASE_URL EPISODES`.

A peer's imports, cases and prompts are made before its clock starts. Caseboard makes its cases on the clock.
"""

import sys
import time
from collections.abc import Callable

import msgspec

from benchmarks.harness.workload import TASK
from caseboard.tasks import Case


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


def run_trial(prepare: Callable[[str, list[Case]], Callable[[], float | None]]) -> None:
    """`prepare` returns what is timed, which returns the mean score."""
    base_url, episodes = sys.argv[1], int(sys.argv[2])
    run = prepare(base_url, [TASK.generate(seed) for seed in range(episodes)])
    started, cpu_before = time.monotonic(), time.process_time()
    score = run()
    trial = Trial(episodes, time.monotonic() - started, time.process_time() - cpu_before, score)
    print(f"\n{msgspec.json.encode(trial).decode()}")
