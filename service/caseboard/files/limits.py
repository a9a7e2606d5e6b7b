"""How large an upload may be. docs/datasets.md states the same figures."""

from caseboard.errors import TooLarge

MIB = 1024 * 1024

MAX_FILE_BYTES = 512 * MIB
"""As sent, and again once unpacked."""
MAX_RECORD_CHARACTERS = 4 * MIB
"""One JSON record, or one cell."""
MAX_ROWS = 1_048_576
"""As many as a worksheet holds."""
MAX_COLUMNS = 500
MAX_DEPTH = 32
MAX_ARCHIVE_MEMBERS = 20_000
MAX_EXPANSION = 200
"""Tables pack to between a fifth and a fiftieth of their size; zip bombs to a thousandth."""


def too_large(cause: str, fix: str = "Split it into smaller files.") -> TooLarge:
    return TooLarge(f"{cause}. {fix}", code="file_too_large")


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise too_large(f"The file is larger than {MAX_FILE_BYTES // MIB} MiB")
