"""Money is stored in whole millionths of a dollar, and shown in dollars."""

from typing import overload


@overload
def to_microusd(usd: float) -> int: ...
@overload
def to_microusd(usd: None) -> None: ...
def to_microusd(usd: float | None) -> int | None:
    return None if usd is None else round(usd * 1_000_000)


@overload
def to_usd(microusd: int) -> float: ...
@overload
def to_usd(microusd: None) -> None: ...
def to_usd(microusd: int | None) -> float | None:
    return None if microusd is None else int(microusd) / 1_000_000
