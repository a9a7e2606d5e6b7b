"""Keeps what a large file holds on disk, so that reading it takes little memory."""

import os
import pickle
import tempfile
import weakref
from array import array
from collections.abc import Iterator
from typing import IO, Generic, TypeVar

from caseboard.files.limits import MIB

Item = TypeVar("Item")

SYNC_BYTES = 16 * MIB


def scratch_file(owner: object) -> IO[bytes]:
    """A file that is in memory while it is small, and goes when its owner does."""
    file = tempfile.SpooledTemporaryFile(8 * MIB)  # noqa: SIM115
    weakref.finalize(owner, file.close)
    return file


def write_steadily(file: IO[bytes], data: bytes) -> None:
    """Waits for the disk now and then, so keep it off the event loop.

    The system would otherwise hold hundreds of megabytes and write them all at once. Where Postgres
    shares the disk, every tenant's commits would wait for that.
    """
    start = file.tell()
    file.write(data)
    if (start + len(data)) // SYNC_BYTES > start // SYNC_BYTES:
        file.flush()
        os.fsync(file.fileno())


class Spool:
    """A list of byte strings that only grows."""

    def __init__(self) -> None:
        self._file = scratch_file(self)
        self._offsets = array("q", [0])

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, number: int) -> bytes:
        start, end = self._offsets[number], self._offsets[number + 1]
        self._file.seek(start)
        return self._file.read(end - start)

    def size_of(self, number: int) -> int:
        return self._offsets[number + 1] - self._offsets[number]

    def add(self, item: bytes) -> int:
        """Returns its number."""
        end = self._offsets[-1]
        if self._file.tell() != end:
            self._file.seek(end)
        write_steadily(self._file, item)
        self._offsets.append(end + len(item))
        return len(self._offsets) - 2


class ObjectSpool(Generic[Item]):
    """A spool of objects. Pickling keeps what JSON would refuse, such as half a surrogate pair."""

    def __init__(self) -> None:
        self._spool = Spool()
        self.size_of = self._spool.size_of

    def __getitem__(self, number: int) -> Item:
        item: Item = pickle.loads(self._spool[number])
        return item

    def __iter__(self) -> Iterator[Item]:
        return map(self.__getitem__, range(len(self._spool)))

    def add(self, item: Item) -> None:
        self._spool.add(pickle.dumps(item))
