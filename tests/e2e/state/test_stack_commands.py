"""`stack`, `state`, `login` and their kin, on stacks that need no cluster."""

import json
import shutil

import pytest

from tests.e2e.state.helpers import state_of
from tests.state.samples import checkpoint_file

PROGRAM = """
outer = pulumi.ComponentResource("shop:index:Outer", "outer")
pulumi.ComponentResource("shop:index:Inner", "inner", opts=pulumi.ResourceOptions(parent=outer))
pulumi.export("port", 5432)
pulumi.export("db", {"host": "it's here"})
"""
OUTER = "urn:pulumi:dev::shop::shop:index:Outer::outer"
CHECKPOINT = ".pulumi/stacks/shop/dev.json"


@pytest.fixture
async def deployed(offline_shop):
    offline_shop.write(PROGRAM)
    await offline_shop.up()
    return offline_shop


def records(stack="dev"):
    return {each.urn.name: each for each in state_of(stack).load().checkpoint.snapshot(None).records}


def test_stacks_are_made_selected_listed_and_removed(offline_shop):
    shop = offline_shop
    shop.run("stack", "init", "organization/shop/prod")
    assert "already a stack" in shop.run("stack", "init", "prod", status=1).stderr
    assert "can't be a stack's name" in shop.run("stack", "init", "../up", status=1).stderr
    listed = shop.json("stack", "ls")
    assert [(each["name"], each["current"], each["resourceCount"]) for each in listed] == [
        ("dev", False, 0),
        ("prod", True, 0),
    ]
    shop.run("stack", "select", "dev")
    assert shop.run("stack", "--show-name").stdout == "dev\n"
    (config := shop.folder / "Pulumi.prod.yaml").write_text("config: {a: b}\n")
    assert "needs confirmation" in shop.run("stack", "rm", "prod", status=1).stderr
    assert config.name in shop.run("stack", "rm", "prod", "--yes").stderr
    assert not config.exists()
    assert "The stacks: dev." in shop.run("stack", "select", "prod", status=1).stderr


def test_outputs_and_the_graph_come_from_the_state(deployed):
    assert deployed.json("stack", "output") == {"port": 5432, "db": {"host": "it's here"}}
    assert deployed.run("stack", "output", "port").stdout == "5432\n"
    assert "port=5432\n" in deployed.run("stack", "output", "--shell").stdout
    assert 'no output "prot"' in deployed.run("stack", "output", "prot", status=1).stderr
    assert f'::inner" -> "{OUTER}" [style=dashed];' in deployed.run("stack", "graph").stdout


async def test_a_renamed_stack_keeps_its_config_and_history_and_plans_nothing(deployed):
    (deployed.folder / "Pulumi.dev.yaml").write_text("config: {a: b}\n")
    deployed.run("stack", "rename", "prod")
    assert [(each["name"], each["current"]) for each in deployed.json("stack", "ls")] == [("prod", True)]
    assert (deployed.folder / "Pulumi.prod.yaml").read_text() == "config: {a: b}\n"
    deployed.run("up", "--yes", "--expect-no-changes")
    assert deployed.json("history", "--diff", "1", "2")["steps"] == []
    assert 'already a stack "prod"' in deployed.run("stack", "rename", "prod", status=1).stderr


def test_state_commands_edit_the_state_and_keep_backups(deployed, backend):
    deployed.run("state", "protect", OUTER, "--yes")
    assert "depends on it" in deployed.run("state", "delete", OUTER, status=1).stderr
    assert "protected" in deployed.run("state", "delete", OUTER, "--target-dependents", "-y", status=1).stderr
    deployed.run("state", "unprotect", "--all", "--yes")
    deployed.run("state", "rename", OUTER, "shell", "--yes")
    assert records()["inner"].parent == records()["shell"].urn
    forgetting = deployed.run("state", "delete", records()["shell"].urn, "--target-dependents", "--yes")
    assert forgetting.stdout.splitlines() == ['Outer "shell"', 'Inner "inner"']
    assert list(records()) == ["shop-dev"]
    assert len(list((backend / ".pulumi/backups/shop/dev").iterdir())) == 4
    assert state_of().lock().holders() == []


async def test_an_export_in_the_clear_is_encrypted_again_by_its_import(deployed, backend, tmp_path):
    deployed.write(PROGRAM + 'pulumi.export("key", pulumi.Output.secret("hunter" + "2"))')
    await deployed.up()
    before = deployed.stack.snapshot(reveal=True)
    deployed.run("stack", "export", "--show-secrets", "--file", str(file := tmp_path / "export.json"))
    assert "hunter2" in file.read_text()
    assert file.stat().st_mode & 0o077 == 0
    await deployed.stack.forget(OUTER, with_dependents=True)
    assert "has 3 resources" in deployed.run("stack", "import", stdin=file.read_text()).stderr
    assert deployed.stack.snapshot(reveal=True) == before
    assert "hunter2" not in (backend / CHECKPOINT).read_text()


def test_an_import_of_an_unsound_or_foreign_state_changes_nothing(deployed, backend):
    before, export = (backend / CHECKPOINT).read_bytes(), deployed.run("stack", "export").stdout
    reversed_ = json.loads(export)
    reversed_["deployment"]["resources"].reverse()
    for text, message in (
        (json.dumps(reversed_), "doesn't come before it"),
        (export.replace(":dev::", ":prod::"), "the state of shop/prod"),
        (export[:100], "Give it what `stack export` prints"),
    ):
        assert message in deployed.run("stack", "import", stdin=text, status=1).stderr
    assert (backend / CHECKPOINT).read_bytes() == before


def test_a_damaged_checkpoint_is_restored_from_the_history_as_its_error_says(deployed, backend):
    before = records()
    (backend / CHECKPOINT).write_text('{"version": 3, "chec')
    assert "stack import" in deployed.run("stack", "output", status=1).stderr
    assert [each["name"] for each in deployed.json("stack", "ls")] == ["dev"]
    [copy] = backend.rglob("*.checkpoint.json")
    deployed.run("stack", "import", "--file", str(copy))
    assert records() == before


def test_another_secrets_provider_is_refused_by_name(offline_shop, backend):
    shop, service = offline_shop, "base64key://private"
    refusals = [shop.run("stack", "init", "prod", "--secrets-provider", service, status=1).stderr]
    (shop.folder / "Pulumi.dev.yaml").write_text(f"secretsprovider: {service}\n")
    refusals.append(shop.run("up", "--yes", status=1).stderr)
    (shop.folder / "Pulumi.dev.yaml").unlink()
    data = checkpoint_file(
        {"secrets_providers": {"type": "cloud", "state": {"url": service, "encryptedkey": "AA=="}}}
    )
    (backend / CHECKPOINT).write_bytes(data)
    refusals.append(shop.run("up", "--yes", status=1).stderr)
    for refusal in refusals:
        assert "base64key" in refusal
        assert "not supported" in refusal
        assert "private" not in refusal
    assert (backend / CHECKPOINT).read_bytes() == data


def test_login_chooses_the_backend_until_logout(offline_shop, bucket_url, backend, monkeypatch):
    shop = offline_shop
    monkeypatch.delenv("PULUMI_BACKEND_URL")
    shop.run("login", bucket_url)
    assert "NoSuchBucket" in shop.run("login", bucket_url.replace("//state-", "//absent-"), status=1).stderr
    assert shop.json("whoami")["url"] == bucket_url
    # A relative URL under a folder whose name means something in a URL.
    shop.folder = shop.folder.rename(shop.folder.with_name("C# 100%25?"))
    shutil.copytree(backend, shop.folder / "state")
    shop.run("login", "file://./state")
    assert [each["name"] for each in shop.json("stack", "ls")] == ["dev"]
    shop.run("logout")
    assert shop.json("whoami")["url"] == "file://~"
