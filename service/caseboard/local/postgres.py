"""The embedded Postgres: its data in the home, reached through a private socket and no TCP port."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from caseboard.errors import Unavailable
from caseboard.local.account import Account
from caseboard.local.child import Child, wait_until
from caseboard.local.programs import find_postgres

_NAME = "caseboard"  # Both the superuser and the database.
_PORT = 5432  # Only names the socket.
_SETTINGS = {
    "listen_addresses": "",
    "port": _PORT,
    "unix_socket_permissions": "0700",
    "max_connections": 200,
    "fsync": "on",
    "synchronous_commit": "on",
    "jit": "off",
    "shared_buffers": "256MB",
    "work_mem": "16MB",
    "maintenance_work_mem": "128MB",
    "max_wal_size": "2GB",
    "random_page_cost": 1.1,
    "autovacuum_naptime": "10s",
    "timezone": "UTC",
    "log_timezone": "UTC",
}


def postgres_url(sockets: Path) -> str:
    return f"postgresql://{_NAME}@/{_NAME}?host={sockets}&port={_PORT}"


class Postgres(Child):
    stop_signal = signal.SIGINT  # Fast shutdown: SIGTERM would wait for every client to leave.

    def __init__(self, home: Path, program: Path, data: "_Handle", sockets: Path, account: Account) -> None:
        settings = {**_SETTINGS, "unix_socket_directories": sockets}
        super().__init__(
            "postgres",
            home,
            [program, "-D", data.path, *(f"--{name}={value}" for name, value in settings.items())],
            environment=_environment(),
            account=account,
            pass_fds=[data.descriptor],
        )
        self.url = postgres_url(sockets)
        self._status_file = home / "postgres" / "postmaster.pid"
        self._socket_lock = sockets / f".s.PGSQL.{_PORT}.lock"

    def launch(self) -> None:
        if not self.running:
            # Postgres would take a recycled pid in these for a live server. Its check of shared memory
            # still keeps two servers off the same data.
            self._status_file.unlink(missing_ok=True)
            self._socket_lock.unlink(missing_ok=True)
        super().launch()

    def ready(self) -> bool:
        try:
            return self._status_file.read_bytes().split()[-1:] == [b"ready"]
        except FileNotFoundError:
            return False

    def start(self) -> None:
        wait_until(self._start_unless_occupied, seconds=60)
        if not self.running:
            raise self.failure()

    def _start_unless_occupied(self) -> bool:
        try:
            super().start()
        except Unavailable:
            if "pre-existing shared memory block" not in self.recent_log():
                raise
            time.sleep(0.1)  # The backends of a killed server take a moment to notice.
        return self.running


class _Handle:
    """An open folder. Through it a borrowed user reaches its data even under a folder closed to it."""

    def __init__(self, folder: Path, account: Account) -> None:
        self.descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        link = Path(f"/proc/self/fd/{self.descriptor}")
        self.path = link if account.borrowed and link.exists() else folder

    def __enter__(self) -> "_Handle":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)


@contextmanager
def embedded_postgres(home: Path, sockets: Path, account: Account) -> Iterator[Postgres]:
    """A server on the home's data, which is created if need be. The caller starts it; leaving stops it."""
    data = home / "postgres"
    version_file = data / "PG_VERSION"
    if version_file.exists():
        program = find_postgres(account, major=int(version_file.read_text()))
        _adopt(data, account)
    else:
        program = find_postgres(account)
        _create(data, program, account)
    with _Handle(data, account) as handle:
        server = Postgres(home, program, handle, sockets, account)
        try:
            yield server
        finally:
            server.stop()


def _adopt(data: Path, account: Account) -> None:
    """Mend what copying a home, or mounting it as a volume, does to its owner and mode."""
    if account.borrowed and data.stat().st_uid != account.uid:
        for path in (*data.rglob("*"), data):
            account.give(path)
    data.chmod(0o700)


def _create(data: Path, program: Path, account: Account) -> None:
    if data.exists() and any(data.iterdir()):
        raise Unavailable(
            f"{data} is not a Postgres data folder. Move it away, or choose another folder with --home.",
            code="start_failed",
        )
    # Built aside and renamed, so that an interrupted first start leaves nothing half made.
    draft = data.with_name("postgres.new")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700, exist_ok=True)
    account.give(draft)
    with _Handle(draft, account) as handle:
        initdb = ["--username", _NAME, "--auth-local=trust", "--auth-host=reject", "-E", "UTF8", "--locale=C"]
        for command, statement in (
            ([program.with_name("initdb"), "-D", handle.path, *initdb], ""),
            (
                [program, "--single", "-D", handle.path, "--exit_on_error=on", "postgres"],
                f"CREATE DATABASE {_NAME}",
            ),
        ):
            done = subprocess.run(
                [str(part) for part in command],
                input=statement,
                capture_output=True,
                text=True,
                env=_environment(),
                cwd="/",
                pass_fds=[handle.descriptor],
                **account.popen_options(),
            )
            if done.returncode:
                raise Unavailable(
                    f"Could not create a database in {data}: {done.stderr.strip()}", code="start_failed"
                )
    draft.rename(data)


def _environment() -> dict[str, str]:
    """None of the caller's provider keys or PG* settings reach the server."""
    kept = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
    return {**kept, "LC_ALL": "C"}
