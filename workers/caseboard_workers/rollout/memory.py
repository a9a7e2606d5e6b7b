"""Bounds the bytes of replies and prompts that one worker holds, whatever the number of its calls."""

import asyncio
from collections import Counter
from uuid import UUID

REPLY_BYTES = 48 * 2**20
SMALL_REPLY_BYTES = 64 * 2**10
"""A reply is read this far whatever others hold, so an ordinary one never waits."""
PROMPT_BYTES = 96 * 2**20
LEAST_PROMPT_BYTES = 2**20
"""A lease may hold this much of prompts whatever others hold."""
_OVERDRAFTS_EACH = 2


class Memory:
    """When it is full, large replies wait in their sockets, and no more large prompts are built.

    Half-read replies could fill it for ever, so each tenant may always read a few to their end.
    """

    def __init__(self) -> None:
        self.reply_bytes = 0
        self._overdrafts: Counter[UUID] = Counter()
        self._waiting: dict[ReplyHold, asyncio.Future[None]] = {}
        self._prompt_bytes: dict[UUID, int] = {}

    def room_for_prompts(self, lease_id: UUID, held_bytes: int) -> int:
        """How many more bytes a lease may build, given what it holds now."""
        self._prompt_bytes[lease_id] = held_bytes
        return max(PROMPT_BYTES - sum(self._prompt_bytes.values()), LEAST_PROMPT_BYTES - held_bytes)

    def forget_prompts(self, lease_id: UUID) -> None:
        self._prompt_bytes.pop(lease_id, None)

    def grow(self, hold: "ReplyHold", size: int) -> asyncio.Future[None] | None:
        """Gives what to await, if the reply must wait for room."""
        self.reply_bytes += size - hold.size
        hold.size = size
        if size > SMALL_REPLY_BYTES and not self._admits(hold):
            turn = self._waiting[hold] = asyncio.get_running_loop().create_future()
            return turn
        return None

    def release(self, hold: "ReplyHold") -> None:
        """Once the reply is stored, or its call is given up."""
        self.reply_bytes -= hold.size
        if hold.is_overdraft:
            self._overdrafts -= Counter([hold.tenant_id])
        hold.size, hold.is_overdraft = 0, False
        self._waiting.pop(hold, None)
        for waiter, turn in list(self._waiting.items()):
            if not turn.done() and self._admits(waiter):
                self._waiting.pop(waiter).set_result(None)

    def _admits(self, hold: "ReplyHold") -> bool:
        if hold.is_overdraft or self.reply_bytes <= REPLY_BYTES:
            return True
        if self._overdrafts[hold.tenant_id] < _OVERDRAFTS_EACH:
            self._overdrafts[hold.tenant_id] += 1
            hold.is_overdraft = True
        return hold.is_overdraft


class ReplyHold:
    """The memory of one call's reply, from its first byte until it is stored."""

    __slots__ = ("is_overdraft", "size", "tenant_id")

    def __init__(self, tenant_id: UUID) -> None:
        self.tenant_id, self.size, self.is_overdraft = tenant_id, 0, False
