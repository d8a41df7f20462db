"""A release's signature is checked. OpenTofu is asked about the same releases."""

import pytest

from engine.model.errors import StackdeckError
from tests.e2e.terraform.installing.helpers import find, installed, stub_archive
from tests.e2e.terraform.installing.registry import new_key, sign

SUMS, SIGNATURE = "/files/3.9.0.sums", "/files/3.9.0.sig"


@pytest.mark.parametrize(
    ("pages", "expected"),
    [
        (lambda sums: {SIGNATURE: sign(new_key(), sums)}, "not signed by any key"),
        (lambda sums: {SUMS: sums + b"0" * 64 + b"  extra.zip\n"}, "not signed by any key"),
        (lambda sums: {SIGNATURE: None}, "has no signature"),
    ],
    ids=["another key", "another list", "no signature"],
)
def test_a_release_that_its_publisher_did_not_sign_is_not_downloaded(
    registry, root, home, run_tofu, pages, expected
):
    about = registry.publish("3.9.0", stub_archive("x"))
    assert 'version     = "3.9.0"' in run_tofu("3.9.0", "providers", "lock")
    registry.pages |= pages(registry.pages[SUMS])
    registry.asked.clear()

    with pytest.raises(StackdeckError, match=expected):
        find(root)

    assert about["download_url"] not in registry.asked
    assert (installed(home / "stackdeck"), (root / "stackdeck.lock").exists()) == ([], False)
    assert "Error" in run_tofu("3.9.0", "providers", "lock")


def test_only_the_public_registry_may_list_no_key(registry, root, monkeypatch):
    registry.publish("3.9.0", stub_archive("x"))["signing_keys"] = {"gpg_public_keys": []}

    with pytest.raises(StackdeckError, match="lists no key"):
        find(root, source=f"127.0.0.1:{registry.server_port}/hashicorp/random")
    monkeypatch.setenv("OPENTOFU_ENFORCE_GPG_VALIDATION", "true")
    with pytest.raises(StackdeckError, match="lists no key"):
        find(root)

    monkeypatch.delenv("OPENTOFU_ENFORCE_GPG_VALIDATION")
    assert find(root).path.read_text() == "x"
