"""The folder that holds one embedded stack. Every CLI command imports this, so it stays light."""

import fcntl
import itertools
import json
import os
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

from caseboard.errors import CaseboardError, Conflict

SECRET_SETTINGS = ("encryption_key", "operator_key", "bootstrap_api_key")
_POLL_SECONDS = 0.05
_SILENT_POLLS = 100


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


def open_lock(home: Path, name: str) -> TextIO:
    """A file to lock. Closing it releases the lock, and so does the end of the process, however it comes."""
    return (home / "run" / f"{name}.lock").open("a+")


def try_lock(file: TextIO, kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def claim_or_find(home: Path, lock: TextIO) -> ServerInfo | None:
    """The running server, or None once `lock` is ours. Waits out a stack that is starting or stopping."""
    for polls in itertools.count():
        if (server := running_server(home)) or try_lock(lock):
            break
        if polls == _SILENT_POLLS:
            print(f"Waiting for another Caseboard in {home} to start or stop", file=sys.stderr)
        time.sleep(_POLL_SECONDS)
    return server


def home_in_use(home: Path, server: ServerInfo | None = None) -> Conflict:
    place = f"{home}, at {server.url}" if server else home
    return Conflict(
        f"Caseboard is already running in {place}. Stop it, or choose another folder with --home.",
        code="home_in_use",
    )


def new_secret() -> str:
    return f"cb_{secrets.token_urlsafe(32)}"


def home_secrets(home: Path) -> dict[str, str]:
    """The home's keys, by the names of their settings. The first start makes them."""
    path = home / "secrets.json"
    try:
        if not path.exists():
            made = {name: new_secret() for name in SECRET_SETTINGS}
            write_private(path, json.dumps(made, indent=2) + "\n")
        kept = json.loads(path.read_bytes())
        return {name: kept[name] for name in SECRET_SETTINGS}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise CaseboardError(
            f"Cannot use {path}: {error}. Restore it from a backup, or delete it to make new keys. "
            "Stored provider keys must then be entered again.",
            code="home_unusable",
        ) from None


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
            if not try_lock(file, fcntl.LOCK_SH):
                fields = json.load(file)
                return ServerInfo(*(fields[name] for name in ServerInfo._fields))
    except (OSError, ValueError, KeyError):
        pass
    return None
