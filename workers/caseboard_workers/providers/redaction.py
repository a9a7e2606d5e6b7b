"""Takes a model's secrets out of whatever the provider sends back."""

import re
from collections.abc import Iterable, Mapping

from caseboard_workers.providers.calls import Failure

_MARK = "[key]"
_LONGEST_MESSAGE = 600
_ESCAPE = re.compile(r"\\{1,8}(?:u00([2-7][0-9a-fA-F])|(/))|%([2-7][0-9a-fA-F])")
_WORD = re.compile(r"[\w*.…-]+")
_MASK = re.compile(r"\*+|\.{2,}|…")
_SHORTEST_RUN_IN_ERRORS = 8
_SHORTEST_SECRET_LABEL = 4
# Longer, so that a reply which shares a word with the key is graded as it was written.
_SHORTEST_RUN_IN_REPLIES = 16
_SECRET_HEADER = re.compile(r"auth|key|token|secret|pass|cookie|signature|credential", re.IGNORECASE)


class Redactor:
    def __init__(self, keys: Iterable[str], headers: Mapping[str, str], likely: Iterable[str] = ()) -> None:
        """What is only `likely` to be a secret is left in replies, where it may be part of the answer."""
        self._in_replies = [_Secret(key) for key in keys if key]
        self._in_errors = [*self._in_replies, *map(_Secret, likely)]
        for name, value in headers.items():
            is_named_secret = _SECRET_HEADER.search(name)
            # The 1 of `X-Version: 1` would be found all over a message, and the gaps would give it away.
            if len(value) < _SHORTEST_SECRET_LABEL and not is_named_secret:
                continue
            self._in_errors.append(secret := _Secret(value))
            # A label such as `X-Use-Case: claim_settlement` may be part of an answer, which must stay whole.
            if is_named_secret or re.search(r"\d", value):
                self._in_replies.append(secret)

    def may_be_in(self, body: bytes) -> bool:
        return any(secret.may_be_in(body) for secret in self._in_replies)

    def clean_reply(self, text: str) -> str:
        for secret in self._in_replies:
            text = secret.clean_reply(text)
        return text

    def clean_message(self, failure: Failure) -> str:
        """A failure's message as it is stored and shown: one short line, with no secret."""
        own = failure.own_words if failure.message.startswith(failure.own_words) else ""
        message = own + self.clean_error(failure.message.removeprefix(own))
        printable = "".join(c if c.isprintable() else " " for c in message)
        return " ".join(printable.split())[:_LONGEST_MESSAGE]

    def clean_error(self, text: str) -> str:
        for secret in self._in_errors:
            text = secret.clean_error(text)
        return text


class _Secret:
    """Finds the key whole or in part, also behind JSON and URL escapes."""

    def __init__(self, key: str) -> None:
        self._key = key
        # Local servers are given words such as EMPTY or ollama, which a reply may use innocently.
        self._is_placeholder = len(key) < 8 or (key.isalpha() and len(key) < _SHORTEST_RUN_IN_REPLIES)
        # Every run long enough to be taken out of a reply holds one of these.
        self._chunks = [] if self._is_placeholder else [key[at : at + 8] for at in range(0, len(key) - 7, 8)]

    def may_be_in(self, body: bytes) -> bool:
        """A quick test, so that ordinary replies need no search."""
        if not self._chunks:
            return False
        text = body.decode("latin-1")
        if "\\u00" in text or "\\/" in text or "%" in text:
            text = self._unescaped(text)
        return any(chunk in text for chunk in self._chunks) or "\\" in self._key or '"' in self._key

    def clean_reply(self, text: str) -> str:
        return text if self._is_placeholder else self._without_runs(text, _SHORTEST_RUN_IN_REPLIES)

    def clean_error(self, text: str) -> str:
        if len(self._key) < _SHORTEST_RUN_IN_ERRORS:
            return re.sub(rf"(?<!\w){re.escape(self._key)}(?!\w)", _MARK, text)
        return self._without_runs(_WORD.sub(self._unless_masked_key, text), _SHORTEST_RUN_IN_ERRORS)

    def _unless_masked_key(self, match: re.Match[str]) -> str:
        """Providers quote a key by its ends, as in `sk-ab***wxyz`."""
        ends = _MASK.split(match[0].rstrip("."))
        head, tail = ends[0], ends[-1]
        is_masked = len(ends) > 1 or match[0].endswith("...")
        shows_key = (len(head) > 3 and self._key.startswith(head)) or (
            len(tail) > 1 and self._key.endswith(tail)
        )
        return _MARK if shows_key and (is_masked or len(tail) > 3) else match[0]

    def _unescaped(self, text: str) -> str:
        def plain(match: re.Match[str]) -> str:
            character = match[2] or chr(int(match[1] or match[3], 16))
            return character if character in self._key else match[0]

        return _ESCAPE.sub(plain, text)

    def _without_runs(self, text: str, shortest: int) -> str:
        size = min(shortest, len(self._key))
        runs = {self._key[at : at + size] for at in range(len(self._key) - size + 1)}
        for form in (str, self._unescaped):
            plain = form(text)
            if found := [re.escape(run) for run in runs if run in plain]:
                kept: list[str] = []
                end = 0
                for match in re.finditer(f"(?={'|'.join(found)})", plain):
                    if match.start() > end or not kept:
                        kept += [plain[end : match.start()], _MARK]
                    end = match.start() + size
                text = "".join(kept) + plain[end:]
        return text
