"""Takes uploads in without holding them in memory, and reads them in turns.

Files wait on disk with no name, so nothing is left behind if the process is killed.
"""

import asyncio
import hashlib
import pickle
import signal
import sys
import tempfile
from collections import Counter
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import IO, Any
from uuid import UUID

from caseboard.concurrency.limiter import RETRY_SECONDS, FairLimiter
from caseboard.concurrency.threads import in_thread
from caseboard.datasets import reading_process
from caseboard.datasets.contents import Contents, Options
from caseboard.datasets.mapping import Mapping
from caseboard.datasets.reading_process import ReadCases, Survey, Work
from caseboard.errors import CaseboardError, TooMany, Unavailable
from caseboard.files.limits import MAX_FILE_BYTES, MIB, check_file_size
from caseboard.files.spool import write_steadily
from caseboard.schemas.datasets import FileTable
from caseboard.suites.catalog import PinnedTask
from caseboard.tasks import Task

TENANT_WAITING_BYTES = 4 * MAX_FILE_BYTES
ALL_WAITING_BYTES = 4 * TENANT_WAITING_BYTES
THREAD_BYTES = MIB // 4
"""A larger file is read in a process, since a thread would hold the interpreter against other requests."""

# A small upload counts as this much, which bounds how many can wait.
_LEAST_BYTES = 8 * MIB
# Two places, of which one tenant takes one. Small files never wait behind large ones.
_THREADS, _PROCESSES = FairLimiter(2), FairLimiter(2)
_LARGE_OPEN = FairLimiter(1)
_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGFPE, signal.SIGTRAP, signal.SIGILL)
_waiting_bytes: Counter[UUID] = Counter()


class _HasAttachments(Exception):
    """Even a small image or PDF can take minutes to draw, or crash its decoder, so it needs a process."""


def _stop_reading(name: str) -> None:
    raise _HasAttachments


class Received:
    """One upload on disk. After `read`, `output` holds its cases and photos."""

    def __init__(self, tenant_id: UUID, file: IO[bytes], output: IO[bytes]) -> None:
        self.output = output
        self._tenant_id, self._file = tenant_id, file
        self._size = 0
        self._digest = hashlib.sha256()

    @property
    def digest(self) -> bytes:
        return self._digest.digest()

    async def save(self, chunks: AsyncIterable[bytes]) -> None:
        async for chunk in chunks:
            self._size += len(chunk)
            check_file_size(self._size)
            await in_thread(self._write, chunk)

    async def read(self, task: Task, options: Options) -> Contents:
        """Hold no transaction meanwhile: a large file takes longer than one may stand idle."""
        contents: Contents = await self.run(ReadCases(PinnedTask.of(task), options))
        return contents

    async def survey(self, mapping: Mapping | None = None) -> list[FileTable]:
        tables: list[FileTable] = await self.run(Survey(mapping))
        return tables

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[IO[bytes]]:
        """For a file that this process must read itself. Only one large file is open at a time."""
        async with (_THREADS if self._size <= THREAD_BYTES else _LARGE_OPEN).take(self._tenant_id):
            self._file.seek(0)
            yield self._file

    @asynccontextmanager
    async def in_memory(self) -> AsyncIterator[bytes]:
        """For a file that must be held whole."""
        async with self.opened() as file:
            yield await in_thread(file.read)

    def _write(self, chunk: bytes) -> None:
        self._digest.update(chunk)
        try:
            write_steadily(self._file, chunk)
            self._file.flush()
        except OSError as error:
            raise Unavailable(
                f"The server cannot hold the upload: {error.strerror}.", code="no_space"
            ) from None

    async def run(self, work: Work) -> Any:
        """Does any work that reads the file, in a thread or in a process of its own."""
        if self._size <= THREAD_BYTES:
            async with _THREADS.take(self._tenant_id):
                with suppress(_HasAttachments):
                    return await in_thread(work.run, self._file, self.output, _stop_reading)
            self.output.seek(0)
            self.output.truncate()
        async with _PROCESSES.take(self._tenant_id):
            result = await self._run_apart(work)
        if isinstance(result, CaseboardError):
            raise result
        return result

    async def _run_apart(self, work: Work) -> Any:
        with tempfile.TemporaryFile() as reply:
            files = [file.fileno() for file in (self._file, self.output, reply)]
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", reading_process.__name__, *map(str, files)),
                stdin=asyncio.subprocess.PIPE,
                pass_fds=files,
            )
            try:
                await process.communicate(pickle.dumps(work))
            finally:
                with suppress(ProcessLookupError):
                    process.kill()
            # A decoder that crashes leaves the refusal that was written before it began.
            if process.returncode and not (-process.returncode in _CRASHES and reply.seek(0, 2)):
                raise RuntimeError(f"The process that read an upload ended with {process.returncode}.")
            reply.seek(0)
            return pickle.load(reply)


@asynccontextmanager
async def receiving(tenant_id: UUID, declared_bytes: int | None) -> AsyncIterator[Received]:
    """Raises `TooMany` if too much is waiting already. An upload of unknown size counts as the largest."""
    size = max(_LEAST_BYTES, min(declared_bytes or MAX_FILE_BYTES, MAX_FILE_BYTES))
    if (
        _waiting_bytes[tenant_id] + size > TENANT_WAITING_BYTES
        or _waiting_bytes.total() + size > ALL_WAITING_BYTES
    ):
        message = "Too many uploads are waiting to be read. Send this one when another has finished."
        raise TooMany(message, code="too_many_uploads", retry_after_seconds=RETRY_SECONDS)
    _waiting_bytes[tenant_id] += size
    try:
        with tempfile.TemporaryFile() as file, tempfile.TemporaryFile() as output:
            yield Received(tenant_id, file, output)
    finally:
        _waiting_bytes[tenant_id] -= size
        if not _waiting_bytes[tenant_id]:
            del _waiting_bytes[tenant_id]
