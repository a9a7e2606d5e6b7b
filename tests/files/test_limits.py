import struct

import pytest

from caseboard.errors import TooLarge
from caseboard.files import limits, tables, uploads
from tests.support.uploads import answers_in, as_xlsx, as_zip, refused, unzip

CSV = b"episode_id,reply\ne1,x\ne2,y\ne3,z\n"


def declaring(data, size):
    """A zip of one file that says it unpacks to `size` bytes."""
    at = data.index(b"PK\x01\x02") + 24
    return data[:at] + struct.pack("<I", size) + data[at + 4 :]


def test_zip_bombs_are_refused():
    padding = b" " * (17 * limits.MIB)
    workbook = as_zip(unzip(as_xlsx({"episode_id": "e1", "reply": "x"})) | {"xl/padding.xml": padding})
    for bomb in (as_zip({"a.csv": CSV + padding}), workbook, as_zip({"inner.xlsx": workbook})):
        with pytest.raises(TooLarge, match="200 times its size"):
            answers_in(bomb)


def test_a_zip_is_held_to_the_sizes_that_it_declares():
    data = as_zip({"a.csv": CSV + b"\n" * limits.MIB})
    with pytest.raises(TooLarge, match="512 MiB"):
        answers_in(declaring(data, 2**31))
    assert "damaged" in refused(answers_in, declaring(data, len(CSV)))[0][2]


def test_a_zip_of_too_many_files_is_refused_unopened():
    with pytest.raises(TooLarge, match="20,000 files"):
        answers_in(b"PK\x03\x04" + b"PK\x01\x02" * 20_001)


def test_the_size_of_a_file_is_limited(monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", len(CSV))
    assert len(answers_in(CSV)) == 3
    with pytest.raises(TooLarge):
        answers_in(CSV + b"\n")


def test_the_number_of_rows_is_limited(monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 4)
    monkeypatch.setattr(uploads, "MAX_ROWS", 4)
    assert len(answers_in(CSV)) == 3
    for data in (CSV + b"e4,x\n", b'{"episode_id": "e", "reply": "x"}\n' * 5):
        with pytest.raises(TooLarge):
            answers_in(data)


@pytest.mark.parametrize(
    ("start", "filler", "count", "end", "words"),
    [
        (b'{"episode_id": "e", "action": ', b"[", 100_000, b"", "nested"),
        (b'{"episode_id": "e", "action": ', b"[", 33, b"]" * 33 + b"}", "nested"),
        (b'{"episode_id": ', b"9", 100_000, b"}", "digits"),
        (b'{"episode_id": "e", "reply": "', b"x", 4 * limits.MIB, b'"}', "longer than 4 MiB"),
        (b"episode_id,reply\ne,", b"x", 4 * limits.MIB, b"", "longer than 4 MiB"),
        (b"episode_id,reply\ne", b",x", 500, b"", "500 columns"),
    ],
)
def test_one_record_is_limited(start, filler, count, end, words):
    assert words in refused(answers_in, start + filler * count + end)[0][2]


def test_reading_stops_at_the_hundredth_problem():
    assert len(refused(answers_in, b"episode_id,reply\n" + b"e,\n" * 1000)) == 100
