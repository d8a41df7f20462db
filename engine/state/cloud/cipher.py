"""Pulumi Cloud's secrets service. Each stack has a key that never leaves the service, so a secret takes a request.

Results are kept in memory, so the plan after a save makes none.
"""

import base64
import hmac
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus

from engine.model.errors import StackdeckError, StoreError
from engine.secrets.provider import Cipher, KeySource, SecretsProvider
from engine.secrets.service import SERVICE, ServiceKeySource
from engine.state.cloud.account import Account
from engine.state.cloud.client import RefusedError
from engine.state.cloud.remote import RemoteStack
from engine.state.codec import reading
from engine.support.parallel import run_parallel

_BATCH = 1000
_DAMAGED = "a secret can't be decrypted: it is damaged, or was encrypted for another stack"


class ServiceCipher:
    def __init__(self, remote: RemoteStack) -> None:
        self._remote = remote
        self.provider = provider_of(remote)
        self._plains: dict[str, str] = {}
        self._texts: dict[str, str] = {}
        """Filled only by `encrypt_all`, so that equal values in a config file don't get equal ciphertexts."""

    def encrypt(self, plain: str) -> str:
        if text := self._texts.get(plain):
            return text
        answer = self._remote.call("POST", "encrypt", {"plaintext": _encoded(plain)}, repeatable=True)
        with self._reading():
            text = str(answer["ciphertext"])
        self._plains[text] = plain
        return text

    def decrypt(self, text: str) -> str:
        if text not in self._plains:
            try:
                answer = self._remote.call("POST", "decrypt", {"ciphertext": text}, repeatable=True)
            except RefusedError as error:
                if error.status == HTTPStatus.BAD_REQUEST:
                    raise StackdeckError(_DAMAGED) from None
                raise
            with self._reading():
                self._plains[text] = _decoded(answer["plaintext"])
        return self._plains[text]

    def digest(self, data: bytes) -> str:
        """The key is derived from the access token, whose holder could decrypt the secrets anyway."""
        key = hmac.digest(
            self._remote.account.token.encode(), f"stackdeck digest {self._remote}".encode(), "sha256"
        )
        return hmac.digest(key, data, "sha256").hex()

    def encrypt_all(self, plains: Iterable[str]) -> None:
        for batch in _batches(each for each in plains if each not in self._texts):
            if "batch-encrypt" in self._remote.account.capabilities:
                body = {"plaintexts": list(map(_encoded, batch))}
                answer = self._remote.call("POST", "batch-encrypt", body, repeatable=True, compressed=True)
                with self._reading():
                    made = dict(zip(batch, map(str, answer["ciphertexts"]), strict=True))
            else:
                texts = run_parallel(partial(self.encrypt, each) for each in batch)
                made = dict(zip(batch, texts, strict=True))
            self._plains.update({text: plain for plain, text in made.items()})
            self._texts.update(made)

    def decrypt_all(self, texts: Iterable[str]) -> None:
        for batch in _batches(each for each in texts if each not in self._plains):
            try:
                body = {"ciphertexts": batch}
                answer = self._remote.call("POST", "batch-decrypt", body, repeatable=True, compressed=True)
            except RefusedError as error:
                # One damaged secret fails the batch. `decrypt` then finds it, and its caller can name it.
                if error.status == HTTPStatus.BAD_REQUEST:
                    continue
                raise
            with self._reading():
                self._plains.update({text: _decoded(plain) for text, plain in answer["plaintexts"].items()})

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Unlike `codec.reading`, it doesn't quote the failure, which could hold a part of a secret."""
        try:
            yield
        except (KeyError, TypeError, ValueError, AttributeError):
            raise StoreError(
                f"the secrets service of {self._remote.account.url} gave an invalid answer"
            ) from None


class Ciphers:
    """One cipher for each stack of a backend, so that its results are shared by everything that reads the stack."""

    def __init__(self, account: Account) -> None:
        self._account = account
        self._ciphers: dict[RemoteStack, ServiceCipher] = {}
        self._mutex = threading.Lock()

    def open(self, provider: SecretsProvider) -> ServiceCipher:
        with reading("the secrets provider"):
            state = provider.state
            remote = RemoteStack(self._account, *(str(state[key]) for key in ("owner", "project", "stack")))
            is_here = (state.get("url") or self._account.url).rstrip("/") == self._account.url
        if not is_here:
            raise StackdeckError(
                f"the secrets of {remote} were encrypted by another service than {self._account.url}",
                hint="Run `pulumi stack change-secrets-provider default` there, or export with --show-secrets.",
            )
        with self._mutex:
            return self._ciphers.setdefault(remote, ServiceCipher(remote))


class ServiceKeys(ServiceKeySource):
    """The `KeySource` of one stack. The service is its default, and any other provider is left to the keyring."""

    def __init__(
        self, keyring: KeySource, ciphers: Ciphers, remote: RemoteStack, uses_service: Callable[[], bool]
    ) -> None:
        self._keyring = keyring
        self._ciphers = ciphers
        self._remote = remote
        self._uses_service = uses_service

    @property
    def provider(self) -> SecretsProvider:
        return provider_of(self._remote)

    @property
    def has_passphrase(self) -> bool:
        """Whether this stack's secrets can be opened without a prompt."""
        return self._keyring.has_passphrase or self._uses_service()

    def opens(self, provider: SecretsProvider) -> bool:
        return provider.type == SERVICE or self._keyring.opens(provider)

    def open(self, provider: SecretsProvider) -> Cipher:
        return self._ciphers.open(provider) if provider.type == SERVICE else self._keyring.open(provider)

    def create(self) -> Cipher:
        return self._ciphers.open(self.provider)

    def decrypt_all(self, provider: SecretsProvider, texts: Iterable[str]) -> None:
        if wanted := list(texts):
            self._ciphers.open(provider).decrypt_all(wanted)

    def encrypt_all(self, provider: SecretsProvider, plains: Iterable[str]) -> None:
        if wanted := list(plains):
            self._ciphers.open(provider).encrypt_all(wanted)


def provider_of(remote: RemoteStack) -> SecretsProvider:
    names = {"owner": remote.organization, "project": remote.project, "stack": remote.stack}
    return SecretsProvider(SERVICE, {"url": remote.account.url, **names})


def _batches(items: Iterable[str]) -> Iterator[list[str]]:
    unique = list(dict.fromkeys(items))
    return (unique[start : start + _BATCH] for start in range(0, len(unique), _BATCH))


def _encoded(plain: str) -> str:
    return base64.b64encode(plain.encode()).decode()


def _decoded(text: str | None) -> str:
    return base64.b64decode(text or "", validate=True).decode()
