"""A keyring's keys, for readers that can do without a secret and so must not ask for a passphrase."""

from engine.model.errors import PassphraseError
from engine.secrets.provider import Cipher, KeySource, SecretsProvider


class Unprompted:
    """A `KeySource` that raises `PassphraseError` for any key that is not available, and makes no new one."""

    def __init__(self, keyring: KeySource) -> None:
        self.keyring = keyring

    @property
    def has_passphrase(self) -> bool:
        return self.keyring.has_passphrase

    def opens(self, provider: SecretsProvider) -> bool:
        return self.keyring.opens(provider)

    def open(self, provider: SecretsProvider) -> Cipher:
        if not self.keyring.opens(provider):
            raise PassphraseError("the key to these secrets is not available")
        return self.keyring.open(provider)

    def create(self) -> Cipher:
        raise PassphraseError("these secrets have no key")
