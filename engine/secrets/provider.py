"""The interface to a secrets provider."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol


@dataclass(frozen=True, slots=True)
class SecretsProvider:
    """Describes how a file's secrets are encrypted, like `secrets_providers` in a checkpoint. It holds no key."""

    type: str
    state: Mapping[str, Any]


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
        self.provider = provider

    @property
    def cipher(self) -> Cipher:
        if self.provider is None:
            self.provider = self.keyring.create().provider
        return self.keyring.open(self.provider)
