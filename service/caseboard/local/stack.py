"""Starts the whole service on one home, keeps it running, and stops it in order."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from caseboard.errors import Invalid
from caseboard.local.child import START_SECONDS, Child, clear_orphans, stop_together, wait_until
from caseboard.local.home import ServerInfo, announce, home_secrets
from caseboard.local.parts import MIGRATIONS, WORKER, Api, free_port, module_command, own_url
from caseboard.local.servers import Servers
from caseboard.local.workers import STEADY_SECONDS, WorkerCount, count_workers
from caseboard.settings import load_settings
from caseboard.variables import PREFIX

_WATCH_SECONDS = 0.05
_EXIT_SECONDS = 30  # Allowed on top of the drain.
_LONGEST_PAUSE_SECONDS = 10


class Stack(NamedTuple):
    server: ServerInfo
    parts: list[Child]

    def supervise(self, until: Callable[[], bool] = lambda: False) -> None:
        """Restart any part that ends."""
        keepers = [_Keeper(part) for part in self.parts]
        while not until():
            for keeper in keepers:
                keeper.tend()
            time.sleep(_WATCH_SECONDS)


@contextmanager
def running_stack(
    home: Path, *, host: str | None = None, port: int | None = None, workers: WorkerCount = "auto"
) -> Iterator[Stack]:
    """Ready and announced on entry. The caller holds the `stack` lock of this prepared home."""
    workers = count_workers(workers)
    if port is not None and not 0 <= port <= 65535:
        raise Invalid(f"--port must be from 0 to 65535, not {port}.", field="port")
    settings = load_settings(
        database_url="", redis_url="", local=True, open_practice=True, **home_secrets(home)
    )
    assert settings.bootstrap_api_key and settings.operator_key
    patience = settings.drain_seconds + _EXIT_SECONDS

    # Leftover workers are stopped before their Postgres, so they can store the replies they hold.
    left = [file for name in ("api", "worker-*", "migrations") for file in home.glob(f"run/{name}.pid")]
    clear_orphans(left, Child.stop_signal, patience)
    (home / "server.json").unlink(missing_ok=True)

    host = host or settings.host
    port = free_port(host, settings.port if port is None else port)
    server = ServerInfo(
        own_url(host, port),
        settings.bootstrap_api_key.get_secret_value(),
        settings.operator_key.get_secret_value(),
    )
    with ExitStack() as cleanup:
        servers = cleanup.enter_context(Servers(home, settings.database_url, settings.redis_url))
        environment = _environment(
            database_url=servers.database_url,
            redis_url=servers.redis_url,
            encryption_key=settings.encryption_key.get_secret_value(),
            operator_key=server.operator_key,
            bootstrap_api_key=server.api_key,
            local=settings.local,
            open_practice=settings.open_practice,
            host=host,
            port=port,
        )
        migrations = Child("migrations", home, module_command(MIGRATIONS), environment=environment)
        parts = [Api(home, server, environment), *_workers(home, workers, environment)]
        cleanup.callback(stop_together, [migrations, *parts], patience)
        _start(migrations, parts)
        cleanup.enter_context(announce(home, server))
        yield Stack(server, [*servers.embedded, *parts])


@contextmanager
def stop_on_signals() -> Iterator[None]:
    """Ends the block at Ctrl-C, SIGTERM or a hang-up. Only a later Ctrl-C cuts the draining short."""
    first: float | None = None

    def interrupt(number: int, _: object) -> None:
        nonlocal first
        if first is None:
            first = time.monotonic()
            raise KeyboardInterrupt
        # Wrappers such as `uv run` pass on a Ctrl-C that the terminal has delivered too.
        if number == signal.SIGINT and time.monotonic() > first + 1:
            raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, interrupt)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As under nohup.
        signal.signal(signal.SIGHUP, interrupt)
    with suppress(KeyboardInterrupt):
        yield


def report(message: str) -> None:
    with suppress(OSError):  # A closed terminal is no reason to stop serving.
        print(message, file=sys.stderr, flush=True)


class _Keeper:
    """Restarts one part: at once the first time, then with growing pauses while it keeps ending."""

    def __init__(self, part: Child) -> None:
        self._part = part
        self._launched = time.monotonic()
        self._pause = 0.0
        self._due: float | None = None

    def tend(self) -> None:
        now = time.monotonic()
        if self._part.running:
            self._part.rotate_log()
        elif self._due is None:
            if now - self._launched > STEADY_SECONDS:
                self._pause = 0
            self._due = now + self._pause
            self._pause = min(2 * self._pause or 0.5, _LONGEST_PAUSE_SECONDS)
            code = self._part.exit_code or 0
            cause = f"signal {-code}" if code < 0 else f"status {code}"
            report(f"{self._part.name} ended with {cause} and will be restarted. See {self._part.log}")
        elif now >= self._due:
            self._due, self._launched = None, now
            try:
                self._part.launch()
            except OSError as error:
                report(f"Cannot start {self._part.name}: {error}")


def _workers(home: Path, count: int, environment: Mapping[str, str]) -> list[Child]:
    return [
        Child(f"worker-{number}", home, module_command(WORKER), environment=environment)
        for number in range(1, count + 1)
    ]


def _environment(**settings: object) -> dict[str, str]:
    chosen = {PREFIX + name.upper(): str(value) for name, value in settings.items()}
    return os.environ | chosen


def _start(migrations: Child, parts: list[Child]) -> None:
    # All at once: the parts wait for the schema themselves, and load their code meanwhile.
    for child in (migrations, *parts):
        child.launch()
    migrations.wait()
    if migrations.exit_code:
        raise migrations.failure()
    for part in parts:
        part.launch()  # Again, if it gave up on a long migration.
    wait_until(lambda: all(p.ready() for p in parts) or not all(p.running for p in parts), START_SECONDS)
    for part in parts:
        if not (part.running and part.ready()):
            raise part.failure()
