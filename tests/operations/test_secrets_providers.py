"""A stack whose key is in a key service, and a change of provider that is interrupted at each of its writes."""

import functools
import itertools
import json

import pytest

from engine.api.stack import Stack
from engine.deploy.session import StackSession
from engine.model.errors import KeyServiceError, LockedError, StackdeckError, StoreError
from engine.model.plan import Kind, Request
from engine.model.values import Secret
from engine.operations import secrets_providers
from engine.project import editing
from engine.project.project import load_project
from engine.providers.packages.pool import ProviderPool
from engine.secrets import passphrase
from engine.secrets.passphrase import Keyring
from engine.state.backend import StoreBackend
from engine.state.transaction import locked
from tests.support.cloud import Cloud, CloudProvider
from tests.support.cloud_bench import messages
from tests.support.cloud_program import ScriptedRunner, thing
from tests.support.two_stacks import FailingStore

PASSWORDS = ["hunter-one-1", "hunter-two-2"]


def never_asked(*_):
    pytest.fail("it asked for a passphrase")


class Team:
    """One stack, which each call opens as a new process would."""

    def __init__(self, folder):
        (folder / "Pulumi.yaml").write_text("name: shop\nruntime: python\n")
        self.folder, self.file = folder, folder / "Pulumi.dev.yaml"
        self.cloud, self.store, self.runner = Cloud(), FailingStore(), ScriptedRunner()
        self.files = StoreBackend(self.store).stack("shop", "dev")

    def open(self, *passphrases):
        keys = Keyring(passphrases, never_asked)
        providers = ProviderPool({"cloud": functools.partial(CloudProvider, self.cloud)})
        project = load_project(self.folder)
        return Stack(
            StackSession(project, "dev", self.files, providers, self.runner, keys, keys, may_be_new=True)
        )

    async def up(self, stack, password):
        self.runner.script = [thing("db", password=Secret(password))]
        report = await stack.apply(await stack.preview())
        assert report.update.succeeded, messages(report)

    async def deploy(self, provider):
        """Two updates, each with a secret of its own in the config and in a resource, and a backup."""
        self.file.write_text(f"# Ours\nsecretsprovider: {provider}\n")
        stack = self.open(*["old"] * (provider == "passphrase"))
        for password in PASSWORDS:
            stack.set_config("db.passwords[0]", password, secret=True, path=True)
            await self.up(stack, password)
        await stack.protect(None, False)

    def assert_readable(self, *passphrases, summaries=True):
        stack, keys, history = self.open(*passphrases), Keyring(passphrases), self.files.history
        assert stack.get_config("db") == {"passwords": [Secret(PASSWORDS[1])]}
        assert stack.snapshot(reveal=True).records[-1].inputs["password"] == Secret(PASSWORDS[1])
        for version, password in enumerate(PASSWORDS, 1):
            report = history.report(version, keys)
            assert history.snapshot(version, keys).records[-1].inputs["password"] == Secret(password)
            assert Secret(password) in [each.step.record.inputs.get("password") for each in report.steps]
            if summaries:
                cipher = keys.open(self.files.load().checkpoint.secrets_provider)
                assert cipher.decrypt(report.update.config["shop:db"]["passwords"][0]["secure"]) == password


@pytest.fixture
def team(tmp_path, planted, monkeypatch):
    # These tests derive many keys, from salts that no other test sees.
    monkeypatch.setattr(passphrase, "_ROUNDS", 1)
    for password in PASSWORDS:
        planted.add(password)
    return Team(tmp_path)


async def test_a_save_makes_no_request_and_nothing_asks_for_a_passphrase(team, google_kms):
    await team.deploy(google_kms.new_url())
    stack, google_kms.requests = team.open(), []
    team.runner.script = [thing("db", password=Secret("hunter-three-3"))]
    plans = [await stack.preview() for _ in range(3)]
    assert google_kms.requests == ["decrypt"]
    assert stack.compare(1, 2)[0][-1].new.inputs["password"] == Secret(PASSWORDS[1])

    other = team.open()
    assert (await other.preview()).id == plans[0].id
    assert (await other.apply(other.load_plan(stack.dump_plan(plans[0]), "plan"))).update.succeeded
    assert other.snapshot(reveal=True).records[-1].inputs["password"] == Secret("hunter-three-3")


async def test_a_file_that_names_only_the_service_gets_its_key_when_one_is_needed(team, google_kms):
    team.file.write_text(f"secretsprovider: {google_kms.new_url()}\n")
    stack, team.runner.script = team.open(), [thing("db", password=Secret(PASSWORDS[0]))]
    plan = await stack.preview()
    assert google_kms.requests == []
    assert team.open().load_plan(stack.dump_plan(plan), "plan").steps == plan.steps
    assert await stack.ensure_key()
    assert team.files.load().checkpoint.secrets_provider.type == "cloud"


async def test_an_interrupted_update_is_recovered_with_the_key(team, google_kms):
    await team.deploy(google_kms.new_url())

    def fail_at_the_end(key):
        if key.endswith("/dev.json") and b"closing" in b"".join(team.store.files.values()):
            raise StoreError("the backend is down")

    team.store.before_write = fail_at_the_end
    with pytest.raises(StoreError):
        await team.up(team.open(), "hunter-three-3")
    team.store.before_write = lambda key: None
    with pytest.raises(StackdeckError, match="interrupted"):
        await team.open().change_secrets_provider(google_kms.new_url(), never_asked)
    await team.open().recover({})
    assert team.open().snapshot(reveal=True).records[-1].inputs["password"] == Secret("hunter-three-3")


async def test_a_denied_key_stops_an_update_that_has_no_secret_yet(team, google_kms):
    team.file.write_text(f"secretsprovider: {google_kms.new_url()}\n")
    await team.open().ensure_key()
    files, google_kms.denied, team.runner.script = dict(team.store.files), {"decrypt"}, [thing("db")]
    with pytest.raises(KeyServiceError, match="denied"):
        await team.open().apply(Request())
    assert (team.store.files, team.cloud.objects) == (files, {})


@pytest.mark.parametrize(("old", "new"), [*itertools.product(["passphrase", "service"], repeat=2)])
async def test_a_change_that_stops_at_any_write_loses_nothing(team, google_kms, monkeypatch, old, new):
    old, new = (each if each == "passphrase" else google_kms.new_url() for each in (old, new))
    await team.deploy(old)
    files, text, write = dict(team.store.files), team.file.read_text(), editing.write_atomically
    monkeypatch.setattr(editing, "write_atomically", lambda *file: (team.store._count(), write(*file)))
    # In order, so that each count of writes stops at another file.
    monkeypatch.setattr(secrets_providers, "run_parallel", lambda calls: [call() for call in calls])
    seen = set()
    for writes in itertools.count():
        team.store.files, team.store.writes_left, google_kms.denied = dict(files), writes, set()
        team.file.write_text(text)
        try:
            await team.open("old").change_secrets_provider(new, lambda: "new")
            break
        except StoreError:
            team.store.writes_left = None
        team.assert_readable("old", "new", summaries=False)
        is_marked = any(key.endswith("key-change.json") for key in team.store.files)
        seen.add((is_marked, team.file.read_text() != text))
        if is_marked:
            team.open().cancel()
            with pytest.raises(
                StackdeckError, match="change of the stack's secrets provider was interrupted"
            ):
                await team.open("old").apply(Request())
        elif team.file.read_text() != text:
            continue
        done = await team.open("old").change_secrets_provider(new, lambda: "new")
        assert not done.left
        google_kms.denied = {old}
        team.assert_readable(*["new"] * (new == "passphrase"))
    assert seen == {(False, False), (True, False), (True, True), (False, True)}


async def test_a_rollback_and_a_backup_work_once_the_old_key_is_gone(team, google_kms, aws_kms):
    await team.deploy(google_kms.new_url())
    done = await team.open().change_secrets_provider(aws_kms.new_url(), never_asked)
    google_kms.keys.clear()
    assert (done.rewritten, done.left) == (7, {})
    assert not any(b"gcpkms" in data for data in team.store.files.values())
    assert team.file.read_text().startswith("# Ours\nsecretsprovider:")

    stack = team.open()
    assert (await stack.apply(await stack.preview(Request(Kind.ROLLBACK, version=1)))).update.succeeded
    assert stack.snapshot(reveal=True).records[-1].inputs["password"] == Secret(PASSWORDS[0])
    await stack.import_state(
        next(data for key, data in team.store.files.items() if "backups" in key), "backup"
    )
    assert stack.snapshot(reveal=True).records[-1].inputs["password"] == Secret(PASSWORDS[1])


async def test_an_import_keeps_the_stacks_key_service(team, google_kms):
    await team.deploy("passphrase")
    exported = team.open("old").export_state(show_secrets=True)
    await team.open("old").change_secrets_provider(url := google_kms.new_url(), never_asked)
    await team.open().import_state(exported, "export")
    assert json.loads(team.open().export_state())["deployment"]["secrets_providers"]["state"]["url"] == url
    team.assert_readable()


async def test_a_file_under_a_lost_key_is_reported_and_left(team, google_kms):
    await team.deploy(first := google_kms.new_url())
    key, data = next(file for file in team.store.files.items() if "backups" in file[0])
    await team.open().change_secrets_provider(second := google_kms.new_url(), never_asked)
    team.store.files[key], google_kms.denied = data, {first}
    done = await team.open().change_secrets_provider(second, never_asked)
    assert list(done.left) == [key]
    assert "denied" in done.left[key]
    assert team.store.files[key] == data
    team.assert_readable()


async def test_a_refused_change_writes_nothing(team, google_kms):
    await team.deploy("passphrase")
    before, url = (dict(team.store.files), team.file.read_text()), google_kms.new_url()
    with pytest.raises(StackdeckError, match="passphrase is not the one"):
        await team.open("wrong").change_secrets_provider("passphrase", never_asked)
    async with locked(team.files):
        with pytest.raises(LockedError):
            await team.open("old").change_secrets_provider(url, never_asked)
    google_kms.denied = {"decrypt"}
    with pytest.raises(KeyServiceError):
        await team.open("old").change_secrets_provider(url, never_asked)
    assert (team.store.files, team.file.read_text()) == before


async def test_secrets_behind_yaml_aliases_are_encrypted_again(team, google_kms):
    await team.deploy("passphrase")
    team.file.write_text(
        team.file.read_text()
        .replace("shop:db:", "shop:db: &db")
        .replace("config:\n", "config:\n  a: 1 # One\n")
    )
    team.file.write_text(team.file.read_text().rstrip("\n") + "\n  copy: *db\n")
    await team.open("old").change_secrets_provider(google_kms.new_url(), never_asked)
    assert team.open().get_config("copy") == {"passwords": [Secret(PASSWORDS[1])]}
    assert "a: 1 # One" in team.file.read_text()
    assert "encryptionsalt" not in team.file.read_text()
    team.assert_readable()
