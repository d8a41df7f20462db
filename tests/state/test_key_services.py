"""Wrapping and unwrapping a data key. Vault's tests are in tests/e2e/state/test_key_services.py."""

import base64
import json
import sys

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from engine.model.errors import KeyServiceError, MissingExtraError, StackdeckError
from engine.secrets.key_services.url import parse_key_url
from engine.secrets.passphrase import Keyring
from engine.secrets.provider import cloud_provider
from engine.support.parallel import run_parallel
from tests.support.key_services import GOOGLE_KEY


def new_cipher(url):
    return Keyring().open(cloud_provider(url))


def refusal(provider):
    with pytest.raises(KeyServiceError) as raised:
        Keyring().open(provider)
    assert "\n" not in raised.value.diagnostic.message
    return raised.value.diagnostic.message


@pytest.mark.parametrize("name", ["aws_kms", "google_kms", "azure_vault"])
def test_another_keyring_opens_a_new_key_and_an_unknown_key_is_one_line(request, name):
    url = request.getfixturevalue(name).new_url()
    cipher = new_cipher(url)
    assert Keyring().open(cipher.provider).decrypt(cipher.encrypt("é")) == "é"
    unknown = url.partition("?")[0] + "x" + "".join(url.partition("?")[1:])
    assert refusal(cloud_provider(unknown)).startswith(f"{parse_key_url(unknown)} can't encrypt")


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("awskms://", "doesn't name a key"),
        ("awskms:hunter2", "doesn't name a key"),
        ("awskms://me:hunter2@key", "doesn't name a key"),
        ("awskms://key?token=hunter2", 'option "token" is not supported'),
        ("awskms://key?fips=hunter2", "must be true or false"),
        ("awskms://key?region=a&region=hunter2", "is given twice"),
        ("awskms://key?endpoint=https://me:hunter2@kms.test", "must not hold credentials"),
        ("gcpkms://projects/hunter2", "doesn't name a key"),
        ("azurekeyvault://hunter2.test/keys/key", "doesn't name a key"),
        ("hashivault://../../sys/hunter2", "doesn't name a key"),
        ("hashivault://key?context_a=hunter2", "is not supported"),
        ("base64key://hunter2", '"base64key" is not supported'),
    ],
)
def test_a_bad_url_is_refused_without_its_values(url, words):
    with pytest.raises(StackdeckError, match=words) as raised:
        parse_key_url(url)
    assert "hunter2" not in repr(raised.value.diagnostic)


def test_aws_takes_the_region_from_an_arn_and_binds_the_key_to_its_context(aws_kms):
    arn = aws_kms.client.create_key()["KeyMetadata"]["Arn"]
    url, key = new_cipher(f"awskms:///{arn}?awssdk=v2&context_team=shop").provider.state.values()
    assert Keyring().opens(cloud_provider(url, key))
    assert "InvalidCiphertext" in refusal(cloud_provider(url.replace("shop", "data"), key))


def test_missing_credentials_are_one_line(aws_kms, google_kms, monkeypatch):
    urls = aws_kms.new_url(), google_kms.new_url()
    for name in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "GOOGLE_OAUTH_ACCESS_TOKEN":
        monkeypatch.delenv(name)
    for url in urls:
        assert "credentials" in refusal(cloud_provider(url))
    assert "neither VAULT_ADDR nor" in refusal(cloud_provider("hashivault://key"))


def test_google_takes_a_service_account_first_and_binds_the_key_to_its_data(google_kms, monkeypatch):
    private = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {
        "type": "service_account",
        "project_id": "shop",
        "client_email": "ci@shop.test",
        "private_key": private.decode(),
        "token_uri": f"{google_kms.endpoint}/token",
    }
    url = google_kms.new_url()
    monkeypatch.setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "expired")
    assert "HTTP 401" in refusal(cloud_provider(url))
    monkeypatch.setenv("GOOGLE_CREDENTIALS", "hunter2")
    assert refusal(cloud_provider(url)).endswith("GOOGLE_CREDENTIALS doesn't hold Google credentials in JSON")

    monkeypatch.setenv("GOOGLE_CREDENTIALS", json.dumps(account))
    key = new_cipher(f"{url}?additional_authenticated_data=c2hvcA==").provider.state["encryptedkey"]
    assert "Decryption failed" in refusal(cloud_provider(url, key))


def test_azures_key_is_encoded_twice_and_one_that_is_encoded_once_opens_too(azure_vault):
    cipher = new_cipher(url := azure_vault.new_url())
    ciphertext = base64.urlsafe_b64decode(base64.b64decode(cipher.provider.state["encryptedkey"]) + b"==")
    assert len(azure_vault.key.decrypt(ciphertext, azure_vault.OAEP)) == 32
    once = cloud_provider(f"{url}/1", base64.b64encode(ciphertext).decode())
    assert Keyring().open(once).decrypt(cipher.encrypt("text")) == "text"
    assert "lacks that algorithm" in refusal(cloud_provider(f"{url}?algorithm=RSA1_5"))


def test_a_key_is_unwrapped_once_for_many_threads(google_kms):
    provider, keyring = new_cipher(google_kms.new_url()).provider, Keyring()
    google_kms.requests.clear()
    assert len(set(run_parallel([lambda: keyring.open(provider)] * 8))) == 1
    assert google_kms.requests == ["decrypt"]


def test_only_a_reader_that_needs_the_key_asks_again_after_a_denial(google_kms):
    provider, keyring = new_cipher(google_kms.new_url()).provider, Keyring()
    google_kms.denied, google_kms.requests = {"decrypt"}, []
    assert [keyring.opens(provider), keyring.opens(provider)] == [False, False]
    assert google_kms.requests == ["decrypt"]
    google_kms.denied = set()
    keyring.open(provider)
    assert keyring.opens(provider)


def test_a_key_that_cant_be_unwrapped_is_never_used(google_kms):
    google_kms.denied = {"decrypt"}
    assert "can't decrypt" in refusal(cloud_provider(google_kms.new_url()))
    assert "damaged" in refusal(cloud_provider(google_kms.new_url(), "not base64"))


def test_pulumis_override_is_refused(google_kms, monkeypatch):
    monkeypatch.setenv("PULUMI_CLOUD_SECRET_OVERRIDE", google_kms.new_url())
    assert refusal(cloud_provider(google_kms.new_url())) == "PULUMI_CLOUD_SECRET_OVERRIDE is not supported"


def test_a_missing_extra_is_named(google_kms, monkeypatch):
    monkeypatch.delitem(sys.modules, "engine.secrets.key_services.gcp", raising=False)
    monkeypatch.setitem(sys.modules, "google.auth", None)
    with pytest.raises(MissingExtraError, match="extra `gcp`") as raised:
        new_cipher(f"gcpkms://{GOOGLE_KEY}key")
    assert "gcp" in raised.value.diagnostic.hint
