"""Turns the bytes of a text file into text, or refuses where that would be a guess."""

import codecs
import re

from caseboard.errors import Invalid
from caseboard.files.problems import Problems, unreadable

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password",
    b"\x1f\x8b": "packed with gzip",
    b"%PDF": "a PDF",
    b"PAR1": "a Parquet file",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
}
# Any bytes decode as Windows-1252, but other encodings leave marks that Western text does not have.
_NOT_WESTERN = re.compile(
    rb"[\xc0-\xff][\x80-\xff]{3}|[\x80-\xff]{5}"  # Words in another script.
    rb"|[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]"  # UTF-8 mixed in.
    rb"|[a-z][\x82\x83\x84\x87-\x8a\x8c\x8e\x9f]"  # The accents of Mac Roman and of DOS.
)
_FORM = re.compile(rb"--\S{1,70}\r\nContent-Disposition: form-data", re.IGNORECASE)
_CODE_FENCE = re.compile(r"\s*```[\w-]*[ \t]*(?=[\r\n])")


def decode(data: bytes) -> str:
    """UTF-8, UTF-16, UTF-32 or Windows-1252. Line numbers are kept."""
    for signature, kind in _OTHER_FORMATS.items():
        if data.startswith(signature):
            raise unreadable(f"The file is {kind}. Save it as xlsx, CSV, JSON or JSON Lines.")
    if _FORM.match(data):
        raise unreadable("This is a web form. Send the file itself as the body: curl --data-binary @FILE.")
    declared = _declared_encoding(data)
    try:
        text = data.decode(declared or "utf-8")
    except UnicodeDecodeError as error:
        if declared:
            raise _unknown_encoding(data, error.start) from None
        text = _decode_western(data)
    return _without_fence(text.lstrip("\ufeff"))


def _declared_encoding(data: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return encoding
    # Every format starts with ASCII, which in UTF-16 makes each second byte zero.
    even, odd = data[0:64:2].count(0), data[1:64:2].count(0)
    if max(even, odd) > len(data[:64]) / 4:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _decode_western(data: bytes) -> str:
    if foreign := _NOT_WESTERN.search(data):
        raise _unknown_encoding(data, foreign.start())
    try:
        return data.decode("cp1252")
    except UnicodeDecodeError as error:
        raise _unknown_encoding(data, error.start) from None


def _unknown_encoding(data: bytes, offset: int) -> Invalid:
    return Problems().fatal(
        data.count(b"\n", 0, offset) + 1,
        None,
        "The text's encoding is not UTF-8, UTF-16 or Windows-1252, or it mixes them. Save it as UTF-8.",
    )


def _without_fence(text: str) -> str:
    opening = _CODE_FENCE.match(text)
    if opening and (body := text[opening.end() :].rstrip()).endswith("```"):
        return "\n" * opening[0].count("\n") + body[:-3]
    return text
