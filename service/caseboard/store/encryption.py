"""Encryption of secrets at rest."""

import base64
import hashlib
from contextlib import suppress
from typing import Literal

from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from caseboard.errors import Unavailable
from caseboard.settings import Settings

Standing = Literal["current", "previous", "unreadable"]


class Vault:
    """Encrypts with the current key, and decrypts with it or a previous one."""

    def __init__(self, settings: Settings) -> None:
        keys = [settings.encryption_key, *settings.previous_encryption_keys]
        digests = [hashlib.sha256(key.get_secret_value().encode()).digest() for key in keys]
        self._keys = [Fernet(base64.urlsafe_b64encode(digest)) for digest in digests]
        self._fernet = MultiFernet(self._keys)

    def encrypt(self, secret: str) -> bytes:
        return self._fernet.encrypt(secret.encode())

    def decrypt(self, token: bytes) -> str:
        try:
            return self._fernet.decrypt(token).decode()
        except InvalidToken:
            raise Unavailable(
                "A stored secret was encrypted with another key. "
                "Add that key to CASEBOARD_PREVIOUS_ENCRYPTION_KEYS, or enter the secret again.",
                code="wrong_encryption_key",
            ) from None

    def standing(self, token: bytes) -> Standing:
        """Which key it was encrypted with."""
        for key in self._keys:
            with suppress(InvalidToken):
                key.decrypt(token)
                return "current" if key is self._keys[0] else "previous"
        return "unreadable"
