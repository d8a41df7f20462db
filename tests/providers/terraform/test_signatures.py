"""Signatures over DOCUMENT made by GnuPG 2.4, with keys that are expired, renewed, revoked and so on."""

from pathlib import Path

import pytest

from engine.providers.terraform.signatures import require_signed

KEYS = Path(__file__).with_name("keys")
DOCUMENT = b"sums\n"


def key(name):
    return (KEYS / f"{name}.asc").read_text()


def signature(name):
    return (KEYS / f"{name}.sig").read_bytes()


@pytest.mark.parametrize("name", ["expired", "renewed", "sha1", "subkey"])
def test_a_signature_holds_for_its_own_key_and_document_only(name):
    require_signed(DOCUMENT, signature(name), [key("revoked"), key(name)])

    for document, signer in (b"other sums\n", name), (DOCUMENT, "revoked"):
        with pytest.raises(ValueError, match="not signed by any key"):
            require_signed(document, signature(name), [key(signer)])


@pytest.mark.parametrize("name", ["revoked", "revoked-subkey"])
def test_a_revoked_key_is_refused(name):
    with pytest.raises(ValueError, match="has been revoked"):
        require_signed(DOCUMENT, signature(name), [key(name)])


@pytest.mark.parametrize("broken", [b"", b"<html>", signature("sha1")[:40]], ids=["empty", "page", "short"])
def test_what_is_no_signature_or_no_key_is_refused(broken):
    with pytest.raises(ValueError, match=r"can't be read|not signed"):
        require_signed(DOCUMENT, broken, [key("sha1")])
    with pytest.raises(ValueError, match="signing key that its registry lists can't be read"):
        require_signed(DOCUMENT, signature("sha1"), [broken.decode("latin-1")])
