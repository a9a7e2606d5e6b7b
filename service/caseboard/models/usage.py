"""The tokens of one call."""

from msgspec import Struct


class Usage(Struct, frozen=True):
    """Cached tokens are part of the input, and reasoning tokens part of the output."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
