import pytest

from engine.model.errors import PassphraseError
from engine.secrets.passphrase import Keyring
from tests.state.samples import PASSPHRASE


def test_a_refused_passphrase_is_not_used_for_a_new_stack(secrets_provider):
    asked = []

    def prompt(new):
        asked.append(new)
        return PASSPHRASE if new else "typo"

    keyring = Keyring(prompt=prompt)
    with pytest.raises(PassphraseError, match="not the one"):
        keyring.open(secrets_provider)

    assert Keyring([PASSPHRASE]).opens(keyring.create().provider)
    assert asked == [False, True]


def test_an_offered_passphrase_is_kept_only_once_it_has_opened_something(secrets_provider):
    keyring = Keyring()
    keyring.add(PASSPHRASE)
    with pytest.raises(PassphraseError, match="needed to encrypt"):
        keyring.create()

    keyring.open(secrets_provider)
    keyring.add("typo")

    assert Keyring([PASSPHRASE]).opens(keyring.create().provider)
