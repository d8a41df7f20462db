"""Pulumi's encryption of single values: AES-256-GCM, with a key from a passphrase or from a key service."""

import base64
import hashlib
import hmac
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from engine.model.errors import StackdeckError
from engine.secrets.provider import SecretsProvider

KEY_BYTES = 32


class AesCipher:
    def __init__(self, key: bytes, provider: SecretsProvider) -> None:
        self.provider = provider
        self._key = key
        self._aes = AESGCM(key)

    def encrypt(self, plain: str) -> str:
        nonce = os.urandom(12)
        return f"v1:{b64(nonce)}:{b64(self._aes.encrypt(nonce, plain.encode(), None))}"

    def decrypt(self, text: str) -> str:
        try:
            _, nonce, sealed = text.split(":")
            return self._aes.decrypt(base64.b64decode(nonce), base64.b64decode(sealed), None).decode()
        except (ValueError, InvalidTag):
            raise StackdeckError(
                "a secret can't be decrypted: it is damaged, or was encrypted for another stack"
            ) from None

    def digest(self, data: bytes) -> str:
        return hmac.new(
            hmac.digest(self._key, b"stackdeck digest", "sha256"), data, hashlib.sha256
        ).hexdigest()


def b64(data: bytes) -> str:
    return base64.b64encode(data).decode()
