"""Child processes that can be found again, safely, after their launcher was killed.

Each child holds a POSIX lock on its own pid file. Such a lock survives exec, is not inherited by fork and
ends with the process, so a locked file names a live child of ours and never a recycled pid.
"""

import fcntl
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from caseboard.errors import Unavailable
from caseboard.local.account import Account

POLL_SECONDS = 0.01
START_SECONDS = 300  # Crash recovery of a busy database can take minutes.
_STOP_SECONDS = 60
_LOG_BYTES = 20_000_000


class Child:
    """One part of the stack, in a session of its own so that the terminal's Ctrl-C does not reach it."""

    stop_signal = signal.SIGTERM

    def __init__(
        self,
        name: str,
        home: Path,
        command: Sequence[str | Path],
        *,
        environment: Mapping[str, str],
        account: Account | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        self.name = name
        self.log = home / "logs" / f"{name}.log"
        self._pid_file = home / "run" / f"{name}.pid"
        self._command = command
        self._environment = environment
        self._account = account or Account.current()
        self._pass_fds = pass_fds
        self._process: subprocess.Popen[bytes] | None = None
        self._log_start = 0

    @property
    def pid(self) -> int:
        """The pid of the latest launch."""
        assert self._process is not None, f"{self.name} was never started"
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def exit_code(self) -> int | None:
        return self._process.poll() if self._process else None

    def launch(self) -> None:
        """Start the process unless it is running, without waiting for it."""
        if self.running:
            return
        self.rotate_log()
        with self.log.open("ab") as log, self._pid_file.open("ab", buffering=0) as pid_file:
            self._log_start = log.tell()
            descriptor = pid_file.fileno()
            self._process = subprocess.Popen(
                self._command,
                env=self._environment,
                cwd="/" if self._account.borrowed else None,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                pass_fds=(descriptor, *self._pass_fds),
                preexec_fn=lambda: _claim(descriptor),
                **self._account.popen_options(),
            )

    def ready(self) -> bool:
        return self.running

    def start(self) -> None:
        """Start the process unless it is running, and wait until it serves."""
        self.launch()
        wait_until(lambda: not self.running or self.ready(), START_SECONDS)
        if not (self.running and self.ready()):
            raise self.failure()

    def wait(self) -> None:
        if self._process:
            self._process.wait()

    def ask_to_stop(self) -> None:
        if self._process:
            self._process.send_signal(self.stop_signal)

    def stop(self) -> None:
        stop_together([self])

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def recent_log(self) -> str:
        """The last lines written since the latest launch."""
        with self.log.open("rb") as log:
            log.seek(max(self._log_start, self.log.stat().st_size - 4000))
            return "\n".join(log.read().decode(errors="replace").splitlines()[-12:])

    def failure(self) -> Unavailable:
        return Unavailable(
            f"Caseboard's {self.name} did not start. The end of {self.log}:\n{self.recent_log()}",
            code="start_failed",
        )

    def rotate_log(self) -> None:
        """Keep one older log. Copying and truncating works while the child has the file open."""
        with suppress(OSError):
            if self.log.stat().st_size > _LOG_BYTES:
                shutil.copyfile(self.log, self.log.with_suffix(".log.1"))
                os.truncate(self.log, 0)
                self._log_start = 0


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


def stop_together(children: Sequence[Child], seconds: float = _STOP_SECONDS) -> None:
    """Ask all to stop and wait for them. Those that overstay, or meet a Ctrl-C meanwhile, are killed."""
    try:
        for child in children:
            child.ask_to_stop()
        wait_until(lambda: not any(child.running for child in children), seconds)
    finally:
        for child in children:
            child.kill()


def clear_orphans(
    pid_files: Iterable[Path], stop_signal: signal.Signals, seconds: float = _STOP_SECONDS
) -> None:
    """End the children that an earlier launcher left. The caller must hold the home's lock."""
    files = list(pid_files)
    for number in (stop_signal, signal.SIGKILL):
        for file in files:
            if pid := holder(file):
                with suppress(ProcessLookupError):
                    os.kill(pid, number)
        if wait_until(lambda: not any(map(holder, files)), seconds):
            break
    for file in files:
        file.unlink(missing_ok=True)


def holder(pid_file: Path) -> int | None:
    """The pid of the live child that holds this file."""
    with suppress(FileNotFoundError), pid_file.open("rb") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return int(file.read() or 0) or None
    return None


def _claim(descriptor: int) -> None:
    # Runs between fork and exec, so no child ever exists without its record.
    os.ftruncate(descriptor, 0)
    fcntl.lockf(descriptor, fcntl.LOCK_EX)
    os.write(descriptor, b"%d\n" % os.getpid())
