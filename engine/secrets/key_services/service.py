"""The interface to a key service. Every call blocks."""

from typing import Protocol

CONNECT_SECONDS = 10
READ_SECONDS = 30


class ServiceError(Exception):
    """Why a service didn't wrap or unwrap a key. The text holds no credential."""


class KeyService(Protocol):
    def wrap(self, key: bytes) -> bytes:
        """Encrypt a data key. In base64, the result is the stack's `encryptedkey`."""

    def unwrap(self, wrapped: bytes) -> bytes: ...
