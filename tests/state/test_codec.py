import dataclasses
import gzip
import json

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.model.errors import PassphraseError, StackdeckError
from engine.model.record import Action, PendingOperation, Snapshot
from engine.model.values import MASK, SECRET_SIGNATURE, SIGNATURE, UNKNOWN, Secret, conceal
from engine.secrets.passphrase import Keyring
from engine.secrets.provider import Vault
from engine.state import checkpoint
from engine.state.checkpoint import Checkpoint
from engine.state.codec import MAX_DEPTH, Codec
from tests.state.samples import FULL, FULL_STEP, PASSPHRASE, PROVIDER, ROOT, box, checkpoint_file

RESOURCE = {"urn": box("a").urn, "custom": True, "type": "cloud:index:Box", "id": "1"}
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text()
    | st.just(UNKNOWN),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner) | inner.map(conceal),
    max_leaves=12,
)


def rewritten(data: bytes, vault) -> dict:
    parsed = Checkpoint.parse(data, "dev.json")
    return json.loads(parsed.with_snapshot(parsed.snapshot(vault.keyring), vault).to_file("dev"))


@pytest.mark.parametrize("sample", [FULL, FULL_STEP], ids=["record", "step"])
def test_the_samples_set_every_field_so_that_a_new_one_must_be_stored(sample):
    unset = [
        field.name for field in dataclasses.fields(sample) if getattr(sample, field.name) == field.default
    ]
    assert unset == []


def test_a_snapshot_reads_back_as_it_was_written(vault):
    snapshot = Snapshot((ROOT, PROVIDER, FULL), tuple(PendingOperation(action, FULL) for action in Action))
    written = Checkpoint("dev.json").with_snapshot(snapshot, vault)
    for data in written.to_file("dev"), written.to_export():
        assert Checkpoint.parse(data, "dev.json").snapshot(vault.keyring) == snapshot
        assert b"hunter2" not in data


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(VALUES)
def test_any_value_reads_back_as_it_was_written(secrets_provider, value):
    codec = Codec(Vault(Keyring([PASSPHRASE]), secrets_provider))
    data = Checkpoint("", {"value": codec.write_value(value)}).to_export()
    assert codec.read_value(Checkpoint.parse(data, "").deployment["value"]) == value


def test_unknown_fields_are_kept_at_every_level(vault):
    resource = RESOURCE | {
        "future": {"a": [1]},
        "customTimeouts": {"create": 5, "read": 7},
        "sourcePosition": "file:///opt/lib/my%20app.py#3",
        "inputs": {"ratio": {SIGNATURE: "8ad145fe-0d11-4827-bfd7-1abcbf086f5c", "value": "7ff0000000000000"}},
    }
    latest = {
        "manifest": {"version": "v3.1.0", "plugins": [{"name": "x"}]},
        "resources": [resource],
        "new": 1,
    }
    document = {"version": 3, "outer": 2, "checkpoint": {"config": {"a:b": "c"}, "latest": latest}}
    after = rewritten(json.dumps(document).encode(), vault)
    assert (after["outer"], after["checkpoint"]["config"]) == (2, {"a:b": "c"})
    assert after["checkpoint"]["latest"]["new"] == 1
    assert after["checkpoint"]["latest"]["manifest"]["plugins"] == [{"name": "x"}]
    assert after["checkpoint"]["latest"]["resources"] == [resource]


def test_a_clear_secret_in_a_field_that_we_do_not_use_is_encrypted_too(vault):
    trigger = {SIGNATURE: SECRET_SIGNATURE, "plaintext": '"hunter2"'}
    after = rewritten(checkpoint_file({"resources": [RESOURCE | {"replacementTrigger": trigger}]}), vault)
    [resource] = after["checkpoint"]["latest"]["resources"]
    assert vault.cipher.decrypt(resource["replacementTrigger"]["ciphertext"]) == '"hunter2"'


def test_secrets_are_masks_without_a_keyring_and_refused_with_a_wrong_one(vault):
    written = Checkpoint("dev.json").with_snapshot(Snapshot((FULL,)), vault)
    assert written.snapshot(None).records[0].inputs["password"] == Secret(MASK)
    with pytest.raises(PassphraseError, match="not the one"):
        written.snapshot(Keyring(["wrong"]))


def test_a_state_without_secrets_needs_no_passphrase():
    written = Checkpoint("dev.json").with_snapshot(Snapshot((ROOT,)), Vault(Keyring()))
    assert written.secrets_provider is None
    assert written.snapshot(Keyring()).records == (ROOT,)


def test_version_4_is_written_only_while_something_is_tainted(vault):
    tainted = checkpoint_file({"resources": [RESOURCE | {"taint": True}]}, version=4, features=["taint"])
    assert rewritten(tainted, vault)["features"] == ["taint"]
    after = rewritten(checkpoint_file({"resources": [RESOURCE]}, version=4, features=["taint"]), vault)
    assert (after["version"], "features" in after) == (3, False)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_an_export_that_a_windows_shell_redirected_opens(encoding):
    text = json.dumps({"version": 3, "deployment": {"resources": [RESOURCE]}}, indent=4).replace("\n", "\r\n")
    assert Checkpoint.parse(text.encode(encoding), "export").snapshot(None).records[0].id == "1"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (checkpoint_file(version=5), "version 5 of Pulumi's format"),
        (checkpoint_file(version=2), "version 2 of Pulumi's format"),
        (checkpoint_file(version=4, features=["taint", "views", "byteString"]), "lacks: byteString, views"),
        (checkpoint_file({"secrets_providers": {"type": "service"}}), 'provider "service"'),
        (
            checkpoint_file({"secrets_providers": {"type": "cloud", "state": {"url": "awskms://key"}}}),
            "lacks `url` or `encryptedkey`",
        ),
        (
            checkpoint_file(
                {"secrets_providers": {"type": "cloud", "state": {"url": "hsm://k", "encryptedkey": "a"}}}
            ),
            'provider "hsm",',
        ),
        (b"", "not valid JSON"),
        (checkpoint_file()[:-5], "not valid JSON"),
        (b"\xff\xfe\x00", "damaged"),
        (b"[]", "damaged"),
        (b"{}", "'version' is missing"),
        (gzip.compress(checkpoint_file(), mtime=0)[:-12], "damaged"),
        (zstandard.compress(checkpoint_file())[:-4], "not valid JSON"),
        (checkpoint_file(["a"]), "damaged"),
        (checkpoint_file({"manifest": "x"}), "damaged"),
        (checkpoint_file({"resources": 5}), "damaged"),
        (checkpoint_file({"resources": [{"urn": "nonsense"}]}), "is not a URN"),
        (checkpoint_file({"resources": [RESOURCE | {"inputs": 5}]}), "damaged"),
        (checkpoint_file({"secrets_providers": {"state": {"salt": 5}}}), "damaged"),
        (checkpoint_file({"pending_operations": [{"type": "dancing", "resource": RESOURCE}]}), "dancing"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_cannot_be_opened_is_refused_by_name(data, message):
    with pytest.raises(StackdeckError, match=f"dev.json .*{message}"):
        Checkpoint.parse(data, "dev.json").snapshot(None)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstandard.compress], ids=["plain", "gz", "zst"])
def test_the_size_limit_holds_after_decompression(pack, monkeypatch):
    monkeypatch.setattr(checkpoint, "MAX_SIZE", 10_000)
    with pytest.raises(StackdeckError, match="larger than the limit"):
        Checkpoint.parse(pack(checkpoint_file() + b" " * 10_000), "dev.json")


def test_too_many_resources_are_refused():
    with pytest.raises(StackdeckError, match="more resources than the limit of 200,000"):
        Checkpoint.parse(checkpoint_file({"resources": [{}] * 200_001}), "dev.json")


def test_nesting_works_up_to_the_limit_and_is_refused_beyond_it(vault):
    def nested(levels):
        inputs = json.loads('{"a":' * levels + "1" + "}" * levels)
        return checkpoint_file({"resources": [RESOURCE | {"inputs": inputs}]})

    kept = rewritten(nested(MAX_DEPTH), vault)["checkpoint"]["latest"]["resources"]
    assert kept == json.loads(nested(MAX_DEPTH))["checkpoint"]["latest"]["resources"]
    with pytest.raises(StackdeckError, match="deeper than the limit of 330"):
        rewritten(nested(MAX_DEPTH + 1), vault)


def test_a_secret_inside_a_secret_is_read_as_pulumi_writes_it(vault):
    inner = {SIGNATURE: SECRET_SIGNATURE, "ciphertext": '"swordfish"'}
    outer = {SIGNATURE: SECRET_SIGNATURE, "ciphertext": vault.cipher.encrypt(json.dumps({"list": [inner]}))}

    assert Codec(vault).read_value(outer) == Secret({"list": ["swordfish"]})


def test_the_capitalised_fields_of_pulumis_import_are_read_and_not_written_twice():
    fields = {"Stack": "organization/shop/dev", "Latest": {"resources": [RESOURCE]}}
    found = Checkpoint.parse(json.dumps({"version": 3, "checkpoint": fields}).encode(), "dev.json")
    assert found.resource_count == 1
    assert list(json.loads(found.to_file("dev"))["checkpoint"]) == ["stack", "latest"]
