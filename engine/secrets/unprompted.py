"""A keyring's keys, for readers that can do without a secret and so must not ask for a passphrase."""

from engine.model.errors import PassphraseError
from engine.secrets.passphrase import Keyring
from engine.secrets.provider import Cipher, SecretsProvider


class Unprompted:
    """A `KeySource` that raises `PassphraseError` for any key that is not available, and makes no new one."""

    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring

    @property
    def has_passphrase(self) -> bool:
        return self._keyring.has_passphrase

    def open(self, provider: SecretsProvider) -> Cipher:
        if not self._keyring.opens(provider):
            raise PassphraseError("the key to these secrets is not available")
        return self._keyring.open(provider)

    def create(self) -> Cipher:
        raise PassphraseError("these secrets have no key")
