"""A file of 286 MiB with emoji, which widen text in memory, and then six of 400 MiB at once."""

import asyncio
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.harness.report import Figure, scaled
from benchmarks.harness.stack import Stack
from benchmarks.harness.uploads import leave_on_disk, upload
from benchmarks.harness.watcher import watching

MIB = 2**20
ONE_MIB, EACH_MIB, AT_ONCE = 286, 400, 6
LARGEST_MIB = 510

_HEADER = (
    "claim_id,peril,deductible,policy_limit,replacement_value,insurance_carried,electronics_sublimit,"
    "loss_description,type,estimate,condition,pre_existing\n"
)
_DESCRIPTION = "The roof caught fire 🔥 and the attic was soaked. " * 60


def write_claims(path: Path, mebibytes: int) -> int:
    """Returns the number of claims."""
    with path.open("wb") as file:
        written, claims = file.write(_HEADER.encode()), 0
        while written < mebibytes * MIB:
            claims += 1
            row = f"C{claims},fire,1000,240000,400000,240000,2500,{_DESCRIPTION},roof,{claims},good,no\n"
            written += file.write(row.encode())
        leave_on_disk(file)
    return claims


async def measure(stack: Stack, scale: float) -> list[Figure]:
    one, each = (min(scaled(size, scale), LARGEST_MIB) for size in (ONE_MIB, EACH_MIB))
    with tempfile.TemporaryDirectory(prefix="caseboard-bench-") as folder:
        path = Path(folder) / "claims.csv"
        claims = await asyncio.to_thread(write_claims, path, one)
        async with watching(stack) as watch:
            _, reply = await upload(stack, path, name="one", task="claim_settlement")
        during = f"An upload of {one} MiB with emoji"
        stored = reply.get("cases", reply)
        figures = watch.figures(during, api=500)
        figures.append(Figure(f"{during}: cases stored", str(stored), str(claims), stored == claims))

        await asyncio.to_thread(write_claims, path, each)
        async with watching(stack) as watch:
            sent = (upload(stack, path, name=f"many-{at}", task="claim_settlement") for at in range(AT_ONCE))
            statuses = Counter(status for status, _ in await asyncio.gather(*sent))
    during = f"{AT_ONCE} uploads of {each} MiB at once"
    answered = ", ".join(f"{count} with {status}" for status, count in sorted(statuses.items()))
    is_sound = 201 in statuses and statuses.keys() <= {201, 429}
    return [
        *figures,
        *watch.figures(during, api=500),
        Figure(f"{during}: answered", answered, "201 or 429", is_sound),
    ]
