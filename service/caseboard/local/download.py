"""Installs one conda-forge package: `python -m caseboard.local.download SPEC PREFIX`.

It is a process of its own so that it has its own event loop and umask, whatever the caller's are.
"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

import rattler


async def install(spec: str, prefix: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="download-", dir=prefix.parent) as scratch:
        records = await rattler.solve(
            ["conda-forge"],
            [spec],
            gateway=rattler.Gateway(cache_dir=Path(scratch, "index")),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=Path(scratch, "packages"), show_progress=False)


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(install(sys.argv[1], Path(sys.argv[2])))
    except Exception as error:  # rattler's errors share no base class.
        print(error, file=sys.stderr, flush=True)
        status = 1
    # rattler's native threads may still be running, and must not meet a closing interpreter.
    os._exit(status)
