from enum import IntEnum


class Exit(IntEnum):
    """What a command ends with. Scripts rely on these numbers."""

    OK = 0
    FAILED = 1
    USAGE = 2
    INCOMPLETE = 3
    PAUSED = 4
    CANCELLED = 5
    WORSE = 6
    INCONCLUSIVE = 7
    INTERRUPTED = 130
    PIPE_CLOSED = 141
