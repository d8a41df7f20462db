"""What the engine knows of a backend's own secrets service, whose cipher is in `engine/state/cloud/`.

It differs from the other providers in two ways: a stack's file doesn't name it, and each call is a request.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

from engine.model.values import SECRET_SIGNATURE, SIGNATURE
from engine.secrets.provider import KeySource, SecretsProvider, Vault
from engine.secrets.unprompted import Unprompted

SERVICE = "service"


class ServiceKeySource(ABC):
    """The base of a `KeySource` that reaches a secrets service."""

    @property
    @abstractmethod
    def provider(self) -> SecretsProvider:
        """The service's provider for this stack."""

    @abstractmethod
    def decrypt_all(self, provider: SecretsProvider, texts: Iterable[str]) -> None:
        """Decrypt in batches, so that the cipher's `decrypt` makes no request for these."""

    @abstractmethod
    def encrypt_all(self, provider: SecretsProvider, plains: Iterable[str]) -> None:
        """Encrypt in batches, so that the cipher's `encrypt` makes no request for these."""


def implied_provider(keys: KeySource) -> SecretsProvider | None:
    """Return the provider of a stack whose files name none."""
    return keys.provider if isinstance(keys, ServiceKeySource) else None


def writing_vault(keys: KeySource, stored: SecretsProvider | None) -> Vault:
    """Return the vault for rewriting a file. A state that was imported may name another stack's key in the service."""
    return Vault(keys, implied_provider(keys) if stored is None or stored.type == SERVICE else stored)


def decrypt_ahead(
    keys: KeySource | None, provider: SecretsProvider | None, data: Any, *, is_config: bool = False
) -> None:
    """Prepare to read the secrets in stored records or config. It does nothing unless the provider is a service."""
    keys = keys.keyring if isinstance(keys, Unprompted) else keys
    if isinstance(keys, ServiceKeySource) and provider and provider.type == SERVICE:
        keys.decrypt_all(provider, _ciphertexts(data, is_config))


def encrypt_ahead(keys: KeySource, provider: SecretsProvider | None, plains: Iterable[str]) -> None:
    """Prepare to write secrets. Unless the provider is a service, it does nothing and doesn't read `plains`."""
    if isinstance(keys, ServiceKeySource) and provider and provider.type == SERVICE:
        keys.encrypt_all(provider, plains)


def _ciphertexts(data: Any, is_config: bool) -> Iterator[str]:
    unread = [data]
    while unread:
        value = unread.pop()
        if isinstance(value, list):
            unread += value
        elif isinstance(value, dict):
            if is_config:
                text = value.get("secure") if len(value) == 1 else None
            else:
                text = value.get("ciphertext") if value.get(SIGNATURE) == SECRET_SIGNATURE else None
            if isinstance(text, str):
                yield text
            else:
                unread += value.values()
