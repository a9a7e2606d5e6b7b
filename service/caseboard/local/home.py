"""The folder that holds one embedded stack. Every CLI command imports this, so it stays light."""

import fcntl
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from caseboard.errors import CaseboardError, Conflict


class ServerInfo(NamedTuple):
    url: str
    api_key: str
    operator_key: str


def default_home() -> Path:
    if chosen := os.environ.get("CASEBOARD_HOME"):
        return Path(chosen).expanduser()
    if sys.platform == "darwin":
        return Path.home() / "Library/Application Support/caseboard"
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "caseboard"


def prepare_home(home: Path) -> Path:
    """Create the home if need be and return its absolute path. An existing folder keeps its permissions."""
    home = home.expanduser().resolve()
    try:
        for folder in (home, home / "run", home / "logs"):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.utime(home / "run")
    except OSError as error:
        raise CaseboardError(
            f"Cannot keep data in {home}: {error.strerror}. Choose another folder with --home.",
            code="home_unusable",
        ) from None
    return home


@contextmanager
def lock_home(home: Path, name: str) -> Iterator[None]:
    """Hold a lock that the kernel releases however this process ends."""
    with open(home / "run" / f"{name}.lock", "w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict(
                f"Caseboard is already running in {home}. Stop it, or choose another folder with --home.",
                code="home_in_use",
            ) from None
        yield


def write_private(path: Path, text: str) -> None:
    """Replace a file in one step, durably, with contents that only its owner can read."""
    draft = path.with_name(f"{path.name}.new")
    draft.unlink(missing_ok=True)
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


@contextmanager
def announce(home: Path, server: ServerInfo) -> Iterator[None]:
    """Publish server.json. The lock on it tells a live file from one that a killed launcher left."""
    path = home / "server.json"
    write_private(path, json.dumps(server._asdict(), indent=2) + "\n")
    with path.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def running_server(home: Path) -> ServerInfo | None:
    """The server that is up in this home, if there is one."""
    try:
        with (home.expanduser() / "server.json").open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                fields = json.load(file)
                return ServerInfo(*(fields[name] for name in ServerInfo._fields))
    except (OSError, ValueError, KeyError):
        pass
    return None
