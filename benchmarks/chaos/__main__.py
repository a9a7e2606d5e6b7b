import argparse
import asyncio
import statistics
import sys

from benchmarks.chaos.audit import Strike
from benchmarks.chaos.campaign import run_campaign
from benchmarks.chaos.faults import FAULTS

RECOVERY_SECONDS = 15
EPISODES_FOR_A_FAULT = 400


def show(strike: Strike) -> None:
    print(f"{strike.kind}: resumed after {strike.recovery_seconds:.1f} s", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos", description="Run the fault campaign.")
    parser.add_argument("--episodes", type=int, default=20_000)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    if options.episodes < (least := EPISODES_FOR_A_FAULT * options.faults):
        parser.error(f"{options.faults} faults need {least} episodes, or the work may end before they do")
    findings = asyncio.run(
        run_campaign(options.episodes, options.faults, options.seed, show, options.workers)
    )

    print("| Fault | Times | Median recovery | Slowest |\n|---|---|---|---|")
    for kind in FAULTS:
        if seconds := [strike.recovery_seconds for strike in findings.strikes if strike.kind == kind]:
            print(f"| {kind} | {len(seconds)} | {statistics.median(seconds):.1f} s | {max(seconds):.1f} s |")
            if max(seconds) > RECOVERY_SECONDS:
                findings.broken.append(f"{kind}: work resumed only after {max(seconds):.1f} s")
    print("\n| Check | Found |\n|---|---|")
    for name, figure in findings.figures.items():
        print(f"| {name} | {figure} |")
    sys.exit("\n".join(["\nBroken promises:", *findings.broken]) if findings.broken else 0)


main()
