"""The commands that run the service. They import it only when called, so that `--help` stays quick."""

import os
import sys
from pathlib import Path
from typing import Literal, NoReturn

from caseboard.cli import shared_options
from caseboard.errors import Conflict, Invalid
from caseboard.local.platforms import SERVICE_RUNS_HERE, require_service_platform

if SERVICE_RUNS_HERE:
    from caseboard.local import parts
    from caseboard.local.home import claim_or_find, default_home, home_in_use, open_lock, prepare_home
    from caseboard.local.on_demand import on_demand_stack_runs
    from caseboard.local.workers import count_workers, run_workers


def up(*, port: int | None = None, workers: int | Literal["auto"] = "auto") -> None:
    """Run the whole service on this machine: Postgres, Redis, the API and workers.

    Parameters
    ----------
    port
        The API's port, or 0 for any free one. Default: CASEBOARD_PORT, else 7860.
    workers
        How many worker processes to run. With auto, one for each core, up to 8.
    """
    require_service_platform()
    from caseboard.local.stack import report, running_stack, stop_on_signals

    home = prepare_home(shared_options.home.get() or default_home())
    with stop_on_signals(), open_lock(home, "stack") as lock:
        if other := claim_or_find(home, lock):
            raise _used_by_a_command(home) if on_demand_stack_runs(home) else home_in_use(home, other)
        with running_stack(home, port=port, workers=workers) as stack:
            url = stack.server.url
            print(
                f"Caseboard is ready at {url}\n"
                f"  Dashboard      {url}/ui/sign-in#key={stack.server.api_key}\n"
                f"  API reference  {url}/docs\n"
                f"  Keys           {home / 'server.json'}\n"
                f"  Logs           {home / 'logs'}\n"
                "Press Ctrl-C to stop.",
                flush=True,
            )
            try:
                stack.supervise()
            except KeyboardInterrupt:
                report("Stopping once the calls in flight are stored. Press Ctrl-C again to give them up.")


def serve() -> None:
    """Run the API alone, on CASEBOARD_DATABASE_URL and CASEBOARD_REDIS_URL."""
    require_service_platform()
    _become(parts.API)


def worker(*, workers: int | Literal["auto"] = 1) -> None:
    """Run workers alone, on CASEBOARD_DATABASE_URL and CASEBOARD_REDIS_URL.

    Parameters
    ----------
    workers
        How many worker processes to run. With auto, one for each core, up to 8.
    """
    require_service_platform()
    if (count := count_workers(workers)) == 1:
        _become(parts.WORKER)
    _refuse_home()
    sys.exit(run_workers(count))


def migrate() -> None:
    """Bring the database at CASEBOARD_DATABASE_URL to this release's schema."""
    require_service_platform()
    _become(parts.MIGRATIONS)


def _used_by_a_command(home: Path) -> Conflict:
    return Conflict(
        f"Another command has started Caseboard in {home}. Let it end, or choose another folder with --home.",
        code="home_in_use",
    )


def _refuse_home() -> None:
    if shared_options.home.get():
        raise Invalid("This command takes no --home. It uses CASEBOARD_DATABASE_URL and CASEBOARD_REDIS_URL.")


def _become(module: str) -> NoReturn:
    _refuse_home()
    command = parts.module_command(module)
    os.execv(command[0], command)
