"""The interface to a secrets provider. `passphrase.py`, `data_keys.py` and a backend's service implement it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from engine.model.errors import StackWideError

CLOUD = "cloud"
"""Pulumi's type for every key service."""


@dataclass(frozen=True, slots=True)
class SecretsProvider:
    """Describes how a file's secrets are encrypted, like `secrets_providers` in a checkpoint. It holds no key."""

    type: str
    state: Mapping[str, Any]

    @property
    def lacks_key(self) -> bool:
        """Whether it names only a key service, as a stack file written by hand does. Opening it makes a new key."""
        return self.type == CLOUD and not self.state["encryptedkey"]


def cloud_provider(url: str, encrypted_key: str = "") -> SecretsProvider:
    return SecretsProvider(CLOUD, {"url": url, "encryptedkey": encrypted_key})


def uses_key_service(provider: SecretsProvider | None) -> bool:
    return provider is not None and provider.type == CLOUD


class Cipher(Protocol):
    provider: SecretsProvider

    def encrypt(self, plain: str) -> str: ...

    def decrypt(self, text: str) -> str: ...

    def digest(self, data: bytes) -> str:
        """Return a keyed digest, which reveals nothing about secrets in `data`."""


class KeySource(Protocol):
    """Makes ciphers. `open` and `create` may prompt the user."""

    @property
    def has_passphrase(self) -> bool: ...

    def opens(self, provider: SecretsProvider) -> bool:
        """Whether `open` would succeed without a prompt."""

    def open(self, provider: SecretsProvider) -> Cipher: ...

    def create(self) -> Cipher:
        """Return a cipher with a new key."""


class Vault:
    """The cipher of one file, created on first use. `provider` is None until the file has needed one."""

    def __init__(self, keyring: KeySource, provider: SecretsProvider | None = None) -> None:
        self.keyring = keyring
        self._service = provider if provider and provider.lacks_key else None
        self.provider = None if self._service else provider

    @property
    def uses_key_service(self) -> bool:
        return uses_key_service(self.provider or self._service)

    @property
    def cipher(self) -> Cipher:
        if self.provider is None:
            self.provider = (
                self.keyring.open(self._service) if self._service else self.keyring.create()
            ).provider
        return self.keyring.open(self.provider)

    def is_available(self) -> bool:
        """Whether there is a passphrase for `cipher`, or its key service gives the key. It never prompts."""
        if not self.uses_key_service:
            return self.keyring.has_passphrase
        try:
            return self.cipher is not None
        except StackWideError:
            return False
