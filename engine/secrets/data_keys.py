"""Pulumi's `cloud` secrets provider: a random data key encrypts the secrets, and a key service wraps that key.

Each key is unwrapped once, however many threads ask for it, and is then kept in memory only.
"""

import base64
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from engine.model.errors import KeyServiceError, MissingExtraError, StackdeckError
from engine.secrets.aes import KEY_BYTES, AesCipher, b64
from engine.secrets.key_services.service import KeyService, ServiceError
from engine.secrets.key_services.url import KeyUrl, parse_key_url
from engine.secrets.provider import SecretsProvider, cloud_provider

_OVERRIDE = "PULUMI_CLOUD_SECRET_OVERRIDE"
_RETRY_SECONDS = 60.0


class DataKeys:
    def __init__(self, *, sandboxed: bool = False) -> None:
        self._sandboxed = sandboxed
        self._ciphers: dict[tuple[str, str], AesCipher] = {}
        self._locks: dict[tuple[str, str], threading.Lock] = {}
        self._failed_at: dict[tuple[str, str], float] = {}

    def opens(self, provider: SecretsProvider) -> bool:
        """Whether the key can be unwrapped. After a failure, the service is not asked again for a minute."""
        if provider.lacks_key:
            return False
        if (id_ := _id(provider)) in self._ciphers:
            return True
        if id_ in self._failed_at and time.monotonic() - self._failed_at[id_] < _RETRY_SECONDS:
            return False
        try:
            self.open(provider)
        except StackdeckError:
            return False
        return True

    def open(self, provider: SecretsProvider) -> AesCipher:
        """Return the provider's cipher. One that names only a service gets a new data key."""
        if provider.lacks_key:
            return self._create(provider.state["url"])
        with self._locks.setdefault(id_ := _id(provider), threading.Lock()):
            if id_ not in self._ciphers:
                try:
                    self._ciphers[id_] = AesCipher(_unwrap(*id_), provider)
                except StackdeckError:
                    self._failed_at[id_] = time.monotonic()
                    raise
        return self._ciphers[id_]

    def _create(self, url: str) -> AesCipher:
        parsed, key = parse_key_url(url), os.urandom(KEY_BYTES)
        if self._sandboxed:
            raise KeyServiceError(
                f"--sandbox can't make a data key with {parsed}: the real stack shares the config file",
                hint="Run the command without --sandbox.",
            )
        with _using(parsed, url, "encrypt") as service:
            wrapped = service.wrap(key)
        # Permission to encrypt doesn't imply permission to decrypt, and nothing may be stored that can't be read.
        with _using(parsed, url, "decrypt", service):
            if service.unwrap(wrapped) != key:
                raise ServiceError("it returned another key than it was given")
        provider = cloud_provider(url, b64(wrapped))
        cipher = self._ciphers[_id(provider)] = AesCipher(key, provider)
        return cipher


def _id(provider: SecretsProvider) -> tuple[str, str]:
    return provider.state["url"], provider.state["encryptedkey"]


def _unwrap(url: str, encrypted_key: str) -> bytes:
    parsed = parse_key_url(url)
    try:
        wrapped = base64.b64decode(encrypted_key, validate=True)
    except ValueError:
        raise KeyServiceError(
            "the stack's `encryptedkey` is damaged", hint="Restore it from a backup."
        ) from None
    with _using(parsed, url, "decrypt") as service:
        if len(key := service.unwrap(wrapped)) != KEY_BYTES:
            raise ServiceError("what it returned is not a data key")
    return key


@contextmanager
def _using(url: KeyUrl, text: str, verb: str, service: KeyService | None = None) -> Iterator[KeyService]:
    """Connect, unless `service` is given, and turn a failure into one line that names the key."""
    if os.environ.get(_OVERRIDE, "") not in ("", text):
        raise KeyServiceError(
            f"{_OVERRIDE} is not supported",
            hint="Unset it. `stackdeck stack change-secrets-provider` moves a stack to another key.",
        )
    try:
        yield service or _connect(url)
    except ServiceError as error:
        reason = " ".join(str(error).split())
        raise KeyServiceError(
            f"{url} can't {verb} the stack's data key: {reason}", hint=url.service.hint
        ) from None


def _connect(url: KeyUrl) -> KeyService:
    try:
        match url.scheme:
            case "awskms":
                from engine.secrets.key_services.aws import AwsKms

                return AwsKms(url)
            case "gcpkms":
                from engine.secrets.key_services.gcp import GoogleKms

                return GoogleKms(url)
            case "azurekeyvault":
                from engine.secrets.key_services.azure import AzureKeyVault

                return AzureKeyVault(url)
            case _:
                from engine.secrets.key_services.vault import VaultTransit

                return VaultTransit(url)
    except ModuleNotFoundError as error:
        if not url.service.extra:
            raise
        raise MissingExtraError(url.service.extra, error.name) from None
