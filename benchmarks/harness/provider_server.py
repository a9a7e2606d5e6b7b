"""A fake OpenAI-compatible server on a bare asyncio protocol, so that it takes little from what is measured.

It prints its port. A GET returns its log of calls. `harness.provider` starts it.
"""

import asyncio
import re
import sys
import time
from pathlib import Path

import msgspec
import uvloop

from benchmarks.harness.workload import TASK
from caseboard.tasks.play import play_strategy

SLOW_CALL_FACTOR = 20
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
_CASE_PREFIX = re.compile(rb"APP-\d{4}-")


class Behaviour(msgspec.Struct):
    latency_seconds: float = 0
    slow_one_in: int | None = None
    requests_per_second: int | None = None
    padding_bytes: int = 0
    """How much of `padding`, repeated, comes before the answer in each reply."""
    padding: str = "Let me think about this. "
    replies_file: str | None = None
    """JSON that gives the reply to each prompt."""


class Log(msgspec.Struct):
    """When calls arrived, by `time.monotonic`, which all processes share."""

    accepted: list[float] = []
    refused: list[float] = []


def response(status: str, content: object) -> bytes:
    body = msgspec.json.encode(content)
    head = f"HTTP/1.1 {status}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


def completion(reply: str) -> bytes:
    message = {"role": "assistant", "content": reply}
    content = {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "fake",
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 900, "completion_tokens": 250, "total_tokens": 1150},
    }
    return response("200 OK", content)


class Model:
    """Unless it has a file of replies, it gives one case's answer under each case's ids, so scores vary."""

    def __init__(self, behaviour: Behaviour) -> None:
        self.log = Log()
        self._behaviour = behaviour
        padding = behaviour.padding * (behaviour.padding_bytes // len(behaviour.padding))
        answer = play_strategy(TASK, TASK.generate(0), "rules").reply
        self._pieces = _CASE_PREFIX.split(completion(f"{padding}{answer}"))
        replies = msgspec.json.decode(Path(file).read_bytes()) if (file := behaviour.replies_file) else {}
        self._replies = {prompt: completion(reply) for prompt, reply in replies.items()}
        self._refusal = response("429 Too Many Requests", {"error": {"message": "Rate limit reached."}})

    def answer(self, request: bytes) -> tuple[bytes, float]:
        """The response, and how long to hold it back."""
        now, accepted, behaviour = time.monotonic(), self.log.accepted, self._behaviour
        limit = behaviour.requests_per_second
        if limit and len(accepted) >= limit and accepted[-limit] > now - 1:
            self.log.refused.append(now)
            return self._refusal, 0
        accepted.append(now)
        is_slow = behaviour.slow_one_in and len(accepted) % behaviour.slow_one_in == 0
        if self._replies:
            reply = self._replies[msgspec.json.decode(request)["messages"][-1]["content"]]
        else:
            prefix = _CASE_PREFIX.search(request)
            reply = (prefix[0] if prefix else b"APP-0000-").join(self._pieces)
        return reply, behaviour.latency_seconds * (SLOW_CALL_FACTOR if is_slow else 1)


class Connection(asyncio.Protocol):
    def __init__(self, model: Model) -> None:
        self._model = model
        self._received = bytearray()
        self._awaited_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._received += data
        if len(self._received) < self._awaited_bytes:
            return
        head, ended, body = bytes(self._received).partition(b"\r\n\r\n")
        length = _LENGTH.search(head)
        if not ended or (length and len(body) < int(length[1])):
            self._awaited_bytes = int(length[1]) if ended else 0
            return
        self._received, self._awaited_bytes = bytearray(), 0
        if head.startswith(b"GET"):
            reply, seconds = response("200 OK", self._model.log), 0.0
        else:
            reply, seconds = self._model.answer(body)
        if seconds:
            asyncio.get_running_loop().call_later(seconds, self._send, reply)
        else:
            self._send(reply)

    def _send(self, reply: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(reply)


async def serve(behaviour: Behaviour) -> None:
    model = Model(behaviour)
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Connection(model), "127.0.0.1", 0, backlog=4096)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(msgspec.json.decode(sys.argv[1], type=Behaviour)))
