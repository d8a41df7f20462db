"""A real Vault, and turns with the real pulumi on a stack whose key is in a key service."""

import shutil
import subprocess
import sys

import pytest

from engine.api.project import OpenProject
from engine.model.errors import KeyServiceError
from engine.model.values import Secret
from engine.secrets.passphrase import Keyring
from engine.secrets.provider import cloud_provider
from tests.support.peer import Pulumi
from tests.support.projects import Shop

needs_pulumi = pytest.mark.skipif(not shutil.which("pulumi"), reason="needs pulumi on PATH")


def refusal(provider):
    with pytest.raises(KeyServiceError) as raised:
        Keyring().open(provider)
    return raised.value.diagnostic.message


def test_vault_opens_a_key_in_another_engine_after_a_rotation(hashivault):
    hashivault.call("POST", "sys/mounts/team/keys", type="transit")
    hashivault.call("POST", "team/keys/keys/shop")
    cipher = Keyring().open(cloud_provider("hashivault://shop?engine=team/keys"))
    hashivault.call("POST", "team/keys/keys/shop/rotate")
    assert Keyring().open(cipher.provider).decrypt(cipher.encrypt("text")) == "text"


def test_vaults_refusals_are_one_line(hashivault, monkeypatch):
    provider = Keyring().open(cloud_provider(url := hashivault.new_url())).provider
    token = hashivault.call("POST", "auth/token/create", policies=["default"])["auth"]["client_token"]
    for name, value, reason in (
        ("VAULT_SERVER_TOKEN", token, "permission denied (HTTP 403)"),
        ("VAULT_TOKEN", "two\nlines", "Vault's token or namespace has a character that is not printable"),
        ("VAULT_CACERT", "", f"{hashivault.address} can't be reached: [SSL: CERTIFICATE_VERIFY_FAILED]"),
        ("VAULT_SKIP_VERIFY", "true", "VAULT_SKIP_VERIFY is not supported"),
    ):
        with monkeypatch.context() as patch:
            patch.setenv(name, value)
            assert refusal(provider).startswith(f"{url} can't decrypt the stack's data key: {reason}")
    hashivault.delete(url)
    assert refusal(provider).endswith("encryption key not found (HTTP 400)")


@pytest.fixture
async def keyed_shop(tmp_path, backend, monkeypatch):
    monkeypatch.delenv("PULUMI_CONFIG_PASSPHRASE")
    shop = Shop(tmp_path / "shop")
    (shop.folder / "__main__.py").write_text(
        "import pulumi\npulumi.export('password', pulumi.Config().require_secret('password'))\n"
    )
    yield shop
    await shop.close()


@pytest.mark.peer
@needs_pulumi
@pytest.mark.parametrize("name", ["aws_kms", "hashivault", "azure_vault"])
async def test_each_tool_opens_the_others_key(keyed_shop, request, name):
    shop, service = keyed_shop, request.getfixturevalue(name)

    def pulumi(*arguments):
        return Pulumi(shop.folder).run(*arguments, env=getattr(service, "environment", {}))

    def new_url():
        # Without this option, pulumi 3.125 uses the first version of AWS's SDK, which knows fewer options.
        return service.new_url() + "&awssdk=v2" * (name == "aws_kms")

    pulumi("stack", "init", "dev", "--secrets-provider", new_url())
    pulumi("config", "set", "--secret", "password", "hunter-theirs")
    await shop.up()
    assert pulumi("stack", "output", "password", "--show-secrets") == "hunter-theirs\n"

    await shop.stack.change_secrets_provider(new_url(), pytest.fail)
    shop.stack.set_config("password", "hunter-ours", secret=True)
    pulumi("up", "--yes", "--skip-preview")
    assert OpenProject(shop.folder).open().snapshot(reveal=True).outputs == {
        "password": Secret("hunter-ours")
    }


@pytest.mark.peer
@needs_pulumi
async def test_pulumi_reads_its_history_after_we_changed_the_key_and_we_read_its_change(
    keyed_shop, hashivault, monkeypatch
):
    shop, pulumi, first = keyed_shop, Pulumi(keyed_shop.folder), hashivault.new_url()
    OpenProject(shop.folder).create_stack("dev", first)
    shop.stack.set_config("password", "hunter-22", secret=True)
    pulumi.run("up", "--yes", "--skip-preview", "-s", "dev", env=hashivault.environment)

    monkeypatch.setenv("PULUMI_CONFIG_PASSPHRASE", "correct horse")
    assert "warning" not in shop.run("stack", "change-secrets-provider", "passphrase").stderr
    hashivault.delete(first)
    assert (
        pulumi.json("stack", "history", "--show-secrets", "-s", "dev")[0]["config"]["shop:password"]["value"]
        == "hunter-22"
    )

    pulumi.run(
        "stack", "change-secrets-provider", hashivault.new_url(), "-s", "dev", env=hashivault.environment
    )
    monkeypatch.delenv("PULUMI_CONFIG_PASSPHRASE")
    shop.run("preview", "--expect-no-changes")


def test_no_client_is_imported_until_a_stack_uses_it():
    code = (
        "import sys, engine.api.project; print({'boto3', 'google.auth', 'azure.core'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=120) == "set()\n"
