"""Reads a response's body within a limit, whether it comes whole or as a stream of events."""

import asyncio
from codecs import BOM_UTF8
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Literal, TypeAlias

import aiohttp
from msgspec import Struct

from caseboard_workers.providers.payloads import decode, encode
from caseboard_workers.providers.streams import EventSplitter, StreamJoiner, is_event_stream

# Each token of a stream comes in some 300 bytes of wrapping, which is read and thrown away.
_STREAM_BYTES_PER_REPLY_BYTE = 64
# A connection can be used again only once its response has been read to the end.
_DRAIN_SECONDS = 0.5
# How long a finished reply waits for its token counts and the end of its stream.
_CLOSING_SECONDS = 5
_BEFORE_DEADLINE_SECONDS = 0.1

MakeRoom: TypeAlias = Callable[[int], Awaitable[None] | None]
"""Is told how many bytes of a response are now kept. It may give something to await before more is read."""


class Response(Struct, frozen=True):
    status: int
    headers: Mapping[str, str]
    body: bytes
    """After decompression. A stream is given as the JSON that it spells out."""
    fault: Literal["reply_too_large", "broken_stream"] | None = None
    streamed_output: bool = False
    """The model had begun to write, so even a failure may be billed."""


async def read_response(
    http: aiohttp.ClientResponse,
    joiner: StreamJoiner | None,
    limit: int,
    make_room: MakeRoom | None,
    deadline: asyncio.Timeout,
) -> Response:
    body = bytearray()
    is_stream = None if joiner else False
    try:
        while chunk := await http.content.readany():
            body += chunk
            if is_stream is None:
                body = body.removeprefix(BOM_UTF8).lstrip()
                is_stream = None if BOM_UTF8.startswith(body) else is_event_stream(bytes(body[:8]))
            if joiner and is_stream:
                return await _read_stream(http, bytes(body), joiner, limit, make_room, deadline)
            if max(len(body), http.content.total_bytes) > limit:
                http.close()
                return Response(http.status, http.headers, bytes(body[:limit]), "reply_too_large")
            await _wait_for_room(make_room, deadline, len(body))
    except aiohttp.ClientError:
        # An error's status is a verdict even without its body, and a JSON object shows that it is whole.
        if http.status < 300 and not isinstance(decode(bytes(body)), dict):
            raise
    return Response(http.status, http.headers, bytes(body))


async def _read_stream(
    http: aiohttp.ClientResponse,
    chunk: bytes,
    joiner: StreamJoiner,
    limit: int,
    make_room: MakeRoom | None,
    deadline: asyncio.Timeout,
) -> Response:
    events, received, now = EventSplitter(), 0, asyncio.get_running_loop().time
    closes_at: float | None = None
    # If the connection is lost after the model has finished, the reply is still whole.
    with suppress(aiohttp.ClientError):
        while chunk:
            received, size_before = received + len(chunk), joiner.size
            for data in events.feed(chunk):
                joiner.take(data)
            if max(joiner.size, events.pending_bytes, received // _STREAM_BYTES_PER_REPLY_BYTE) > limit:
                http.close()
                return Response(http.status, http.headers, b"", "reply_too_large")
            if joiner.ended:
                await _next_chunk(http, now() + _DRAIN_SECONDS, deadline)
                break
            await _wait_for_room(make_room, deadline, joiner.size + events.pending_bytes)
            if not joiner.has_verdict():
                closes_at, chunk = None, await http.content.readany()
                continue
            if closes_at is None or joiner.size > size_before:
                closes_at = now() + _CLOSING_SECONDS
            chunk = await _next_chunk(http, closes_at, deadline)
    for data in events.close():
        joiner.take(data)
    if (payload := joiner.payload()) is None:
        return Response(http.status, http.headers, b"", "broken_stream")
    return Response(
        http.status, http.headers, encode(payload), streamed_output=joiner.began or joiner.size > 0
    )


async def _next_chunk(http: aiohttp.ClientResponse, until: float, deadline: asyncio.Timeout) -> bytes:
    """Waits a limited time for more, so that a stream left open cannot make a finished reply time out."""
    until = min(until, (deadline.when() or until) - _BEFORE_DEADLINE_SECONDS)
    with suppress(TimeoutError):
        async with asyncio.timeout_at(until):
            return await http.content.readany()
    return b""


async def _wait_for_room(make_room: MakeRoom | None, deadline: asyncio.Timeout, kept_bytes: int) -> None:
    """The wait is the worker's and not the model's, so the call's clock stands still during it."""
    if make_room is None or deadline.expired() or (room := make_room(kept_bytes)) is None:
        return
    now = asyncio.get_running_loop().time
    seconds_left = (deadline.when() or 0) - now()
    deadline.reschedule(None)
    await room
    deadline.reschedule(now() + seconds_left)
