"""`stack change-secrets-provider`, killed with SIGKILL before each of its writes."""

import io
import itertools
import json
import shutil
import sys
from contextlib import suppress

import pytest

from engine.model.errors import StackdeckError
from engine.model.values import Secret
from engine.secrets import passphrase
from engine.secrets.passphrase import Keyring
from engine.state import key_change
from engine.state.backend import StoreBackend
from tests.support.killing import KEY_ROUNDS, killable

pytestmark = pytest.mark.slow

PASSWORDS = ["hunter-one-1", "hunter-two-2"]
PROGRAM = """
password = pulumi.Config().require_secret("password")
pulumi.Stash("kept", input=password)
pulumi.export("password", password)
"""


def assert_history_is_readable(state, *passphrases):
    keys = Keyring(passphrases)
    providers = key_change.read_marker(state) or [state.load().checkpoint.secrets_provider]
    for version, password in enumerate(PASSWORDS, 1):
        report, found = state.history.report(version, keys), []
        assert (
            report.outputs == state.history.snapshot(version, keys).outputs == {"password": Secret(password)}
        )
        assert Secret(password) in [each.step.record.inputs.get("input") for each in report.steps]
        for provider in providers:
            with suppress(StackdeckError):
                found.append(keys.open(provider).decrypt(report.update.config["shop:password"]["secure"]))
        assert found == [password]


def provider_in(file):
    return [line for line in file.read_text().splitlines() if line.startswith(("encrypt", "secretsprovider"))]


@pytest.mark.parametrize("old", ["passphrase", "service"])
def test_a_change_that_is_killed_at_any_write_loses_nothing(
    cli, offline_shop, backend, google_kms, monkeypatch, tmp_path_factory, old
):
    def use(phrase):
        monkeypatch.setenv("PULUMI_CONFIG_PASSPHRASE", phrase)

    def opening(provider):
        return "old" if Keyring(["old"]).opens(provider) else "new"

    def assert_readable(config_phrase, state_phrase):
        use(config_phrase)
        assert cli("config", "get", "password").stdout == f"{PASSWORDS[1]}\n"
        use(state_phrase)
        assert json.loads(cli("stack", "output", "--json", "--show-secrets").stdout) == {
            "password": PASSWORDS[1]
        }

    def change(phrase, status=0):
        use(phrase)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"new\n")))
        return cli(*command, status=status).stderr

    monkeypatch.setattr(passphrase, "_ROUNDS", KEY_ROUNDS)
    given = "old" if old == "passphrase" else "new"
    old = old if old == "passphrase" else google_kms.new_url()
    command = "stack", "change-secrets-provider", "passphrase"
    use("old")
    cli("stack", "init", "prod", "--secrets-provider", old)
    offline_shop.write(PROGRAM)
    for password in PASSWORDS:
        cli("config", "set", "--secret", "password", password)
        cli("up", "--yes", "--skip-preview")
    cli("state", "protect", "--all", "--yes")

    state, file = (
        StoreBackend.open(backend.as_uri()).stack("shop", "prod"),
        offline_shop.folder / "Pulumi.prod.yaml",
    )
    copy = shutil.copytree(backend, tmp_path_factory.mktemp("before") / "state")
    text, first_key, listed, seen = file.read_text(), provider_in(file), set(file.parent.iterdir()), []

    use(given)
    with killable(command, [backend, offline_shop.folder], stdin="new\n") as kill_before:
        for write in itertools.takewhile(kill_before, itertools.count(1)):
            is_marked, is_saved = bool(key_change.read_marker(state)), provider_in(file) != first_key
            seen.append((is_marked, is_saved))
            phrase = opening(state.load().checkpoint.secrets_provider)
            assert_readable("new" if is_saved else "old", phrase)
            assert_history_is_readable(state, "old", "new")

            assert [holder.dead for holder in state.lock().holders()] == [True] * (write > 1)
            if is_marked and seen.count(seen[-1]) == 1:
                refusal = cli("up", "--yes", "--skip-preview", status=1).stderr
                assert "Its holder is gone" in refusal or "secrets provider was interrupted" in refusal
            if seen.count((True, True)) == 2 and is_marked:
                # The config and the state open without the old key, and most of the history doesn't.
                google_kms.denied = {old}
                assert "needs the old passphrase or key" in change("new", status=1)
                google_kms.denied = set()
            if is_saved and not is_marked and given == "old":
                # Only the lock was left, and the old passphrase no longer opens anything.
                assert "the passphrase is not the one" in change(given, status=1)
            else:
                assert "warning" not in change(given)

            google_kms.denied = {old}
            assert_readable("new", "new")
            assert_history_is_readable(state, "new")
            assert (state.lock().holders(), key_change.read_marker(state)) == ([], [])
            assert set(file.parent.iterdir()) == listed

            google_kms.denied = set()
            shutil.rmtree(backend)
            shutil.copytree(copy, backend)
            file.write_text(text)

    past = sum(map(len, key_change.past_files(state)))
    assert list(dict.fromkeys(seen)) == [(False, False), (True, False), (True, True), (False, True)]
    # Before each file of the history and the backups, and before the marker's removal.
    assert seen.count((True, True)) == past + 1
