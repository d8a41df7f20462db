"""Pulumi's passphrase secrets provider, used for config, state, journal, history and saved plans.

A *salt* here is Pulumi's `encryptionsalt`: the random bytes for the key derivation, followed by a known word
encrypted under the derived key, by which a wrong passphrase is recognised.
"""

import base64
import functools
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.pbkdf2 import PBKDF2HMAC

from engine.model.errors import PassphraseError, StackdeckError
from engine.secrets.aes import KEY_BYTES, AesCipher, b64
from engine.secrets.data_keys import DataKeys
from engine.secrets.provider import CLOUD, SecretsProvider

PASSPHRASE = "passphrase"

_ROUNDS = 1_000_000
_KNOWN_WORD = "pulumi"
_HINT = "Set PULUMI_CONFIG_PASSPHRASE or PULUMI_CONFIG_PASSPHRASE_FILE."

# Asks the user for the passphrase; the argument is true for a new one, which it must ask for twice.
Prompt: TypeAlias = Callable[[bool], str]


def from_salt(salt: str | None) -> SecretsProvider | None:
    """Return the provider of a file that stores only a salt: a stack file, a journal, a history entry or a plan."""
    return SecretsProvider(PASSPHRASE, {"salt": salt}) if salt else None


def salt_of(provider: SecretsProvider | None) -> str | None:
    return provider.state["salt"] if provider else None


class PassphraseCipher(AesCipher):
    def __init__(self, key: bytes, salt: str) -> None:
        super().__init__(key, SecretsProvider(PASSPHRASE, {"salt": salt}))


class Keyring:
    """The `KeySource` for passphrases and key services. It prompts only when a passphrase is needed.

    A typed passphrase is kept only once it has opened something, or was typed twice as a new one. Otherwise a typo
    could become the passphrase of the next stack.
    """

    def __init__(
        self,
        passphrases: Sequence[str] = (),
        prompt: Prompt | None = None,
        fallback: str | None = None,
        *,
        sandboxed: bool = False,
    ) -> None:
        """`fallback` is tried on existing salts, and never used for a new one. `sandboxed` makes no data key."""
        self._data_keys = DataKeys(sandboxed=sandboxed)
        self._passphrases = list(passphrases)
        self._offered: str | None = None
        self._refused_by: set[str] = set()
        """The salts for which the last offered passphrase was wrong."""
        self._prompt = prompt
        self._fallback = [] if fallback is None else [fallback]
        self._ciphers: dict[str, PassphraseCipher] = {}

    @property
    def has_passphrase(self) -> bool:
        return bool(self._passphrases)

    def add(self, passphrase: str, *, new: bool = False) -> None:
        """Offer a typed passphrase to the next salt that needs one. `new` says that it was typed twice."""
        self._refused_by = set()
        if new:
            self._passphrases.insert(0, passphrase)
        else:
            self._offered = passphrase

    def opens(self, provider: SecretsProvider) -> bool:
        """Whether a known passphrase is correct for `provider`, or its key service gives the key. It never prompts."""
        if provider.type != PASSPHRASE:
            return provider.type == CLOUD and self._data_keys.opens(provider)
        salt = provider.state["salt"]
        if salt not in self._ciphers and (
            found := _try_passphrases([*self._passphrases, *self._fallback], salt)
        ):
            self._ciphers[salt] = found
        offered = self._offered
        return salt in self._ciphers or (offered is not None and self._keep_if_correct(offered, salt))

    def open(self, provider: SecretsProvider) -> AesCipher:
        if provider.type == CLOUD:
            return self._data_keys.open(provider)
        if provider.type != PASSPHRASE:
            raise StackdeckError(f'the secrets provider "{provider.type}" is not supported')
        salt, offered = provider.state["salt"], self._offered
        if not self.opens(provider):
            if offered is not None and offered == self._offered:
                self._refused_by.add(salt)
                self._offered = None
            may_ask = not self._passphrases and offered is None and salt not in self._refused_by
            if not (may_ask and self._keep_if_correct(self._ask(new=False), salt)):
                raise PassphraseError("the passphrase is not the one for this stack's secrets", hint=_HINT)
        return self._ciphers[salt]

    def _keep_if_correct(self, passphrase: str, salt: str) -> bool:
        if found := _try_passphrase(passphrase, salt):
            self._ciphers[salt] = found
            self._passphrases.insert(0, passphrase)
        return found is not None

    def create(self) -> PassphraseCipher:
        if not self._passphrases:
            self.add(self._ask(new=True), new=True)
        random = os.urandom(8)
        key = _derive(self._passphrases[0], random)
        salt = f"v1:{b64(random)}:{PassphraseCipher(key, '').encrypt(_KNOWN_WORD)}"
        cipher = self._ciphers[salt] = PassphraseCipher(key, salt)
        return cipher

    def _ask(self, *, new: bool) -> str:
        if self._prompt is None:
            need = "to encrypt this stack's secrets" if new else "to read this stack's secrets"
            raise PassphraseError(f"a passphrase is needed {need}", hint=_HINT)
        return self._prompt(new)


def passphrases_from_environment() -> list[str]:
    """Read the passphrase as Pulumi does: an empty one is valid, and one from a file is trimmed."""
    if "PULUMI_CONFIG_PASSPHRASE" in os.environ:
        return [os.environ["PULUMI_CONFIG_PASSPHRASE"]]
    if name := os.environ.get("PULUMI_CONFIG_PASSPHRASE_FILE"):
        try:
            return [Path(name).read_text(encoding="utf-8").strip()]
        except (OSError, UnicodeError) as error:
            raise PassphraseError(f"PULUMI_CONFIG_PASSPHRASE_FILE can't be read: {error}") from None
    return []


def _try_passphrases(passphrases: Sequence[str], salt: str) -> PassphraseCipher | None:
    return next(filter(None, (_try_passphrase(each, salt) for each in passphrases)), None)


def _try_passphrase(passphrase: str, salt: str) -> PassphraseCipher | None:
    try:
        _, random, check = salt.split(":", 2)
        cipher = PassphraseCipher(_derive(passphrase, base64.b64decode(random, validate=True)), salt)
    except ValueError:
        raise StackdeckError(
            "the stack's encryption salt is damaged", hint="Restore it from a backup."
        ) from None
    try:
        return cipher if cipher.decrypt(check) == _KNOWN_WORD else None
    except StackdeckError:
        return None


def derive_ahead(passphrase: str, provider: SecretsProvider) -> None:
    """Start deriving a key in a thread. A keyring that needs it then waits only for the rest."""

    def derive() -> None:
        with suppress(StackdeckError):
            _try_passphrase(passphrase, provider.state["salt"])

    threading.Thread(target=derive, name="derive key").start()


def _derive(passphrase: str, random: bytes) -> bytes:
    """Derive a key, or wait for the thread that is deriving it."""
    with _lock_for(passphrase, random):
        return _cached_key(passphrase, random)


@functools.lru_cache(maxsize=16)
def _lock_for(passphrase: str, random: bytes) -> threading.Lock:
    return threading.Lock()


@functools.lru_cache(maxsize=16)
def _cached_key(passphrase: str, random: bytes) -> bytes:
    return PBKDF2HMAC(SHA256(), KEY_BYTES, random, _ROUNDS).derive(
        passphrase.encode(errors="surrogateescape")
    )
