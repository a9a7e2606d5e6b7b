import os

import pytest

from caseboard.files import spool


@pytest.fixture
def synced_sizes(monkeypatch):
    sizes = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: sizes.append(os.fstat(descriptor).st_size))
    return sizes


def test_a_large_spool_reaches_the_disk_in_steps_and_reads_back_whole(synced_sizes):
    items = [bytes([number]) * (spool.SYNC_BYTES // 4) for number in range(9)]
    kept = spool.Spool()

    for item in items:
        kept.add(item)
        assert kept[0] == items[0]

    assert synced_sizes == [spool.SYNC_BYTES, 2 * spool.SYNC_BYTES]
    assert [kept[number] for number in range(len(kept))] == items


def test_a_small_spool_never_waits_for_the_disk(synced_sizes):
    spool.Spool().add(bytes(spool.SYNC_BYTES - 1))

    assert synced_sizes == []
