"""Stacks, their names and their secrets in Pulumi Cloud."""

import json

import pytest

from engine.api.project import OpenProject
from engine.model.errors import PassphraseError, StackdeckError
from engine.model.references import STACK_REFERENCE, StackName
from engine.model.values import Secret
from tests.support.cloud_program import export, out, thing

SECRETS = [thing(f"user{n}", password=Secret(f"hunter-{n}-pass")) for n in range(20)]


def reference(name):
    return thing("other", type=STACK_REFERENCE, read_id=name)


async def test_stacks_of_other_organizations_have_longer_names(team, pulumi_cloud, monkeypatch):
    project = team.project()
    for name in "dev", "ada/shop/test", "acme/dev", "acme/shop/prod":
        project.create_stack(name)
    assert project.stack_names() == ["acme/dev", "acme/prod", "dev", "test"]
    assert (project.open().name, project.open().label) == ("acme/prod", "acme/shop/prod")

    await team.up(project.open("acme/dev"), thing("web"))
    assert {each.urn.stack for each in project.open("acme/dev").snapshot().records} == {"dev"}
    assert not project.open("dev").snapshot().records

    project.select("dev")
    monkeypatch.setenv("PULUMI_DEFAULT_ORGANIZATION", "acme")
    assert team.project().stack_names() == ["ada/dev", "ada/test", "dev", "prod"]
    assert team.project().selected() == "ada/dev"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("acme/blog/dev", "not a stack of the project shop"),
        ("../dev", "can't be a stack's name"),
        ("a/b/c/d", "can't be a stack's name"),
        ("strangers/dev", "not a member"),
    ],
)
def test_a_bad_name_creates_nothing(team, pulumi_cloud, name, expected):
    with pytest.raises(StackdeckError, match=expected):
        team.project().create_stack(name)
    assert not pulumi_cloud.stacks


async def test_a_removal_keeps_resources_and_a_config_file_that_another_stack_uses(team, pulumi_cloud):
    team.stack("acme/dev").set_config("size", "1")
    await team.up(team.stack("dev"), thing("web"))
    project = team.project()
    with pytest.raises(StackdeckError, match="still has 1 resource"):
        await project.remove_stack("dev")
    await project.remove_stack("dev", force=True)
    assert list(pulumi_cloud.stacks) == ["acme/shop/dev"]
    assert project.project.stack_file("dev").exists()
    await project.remove_stack("acme/dev")
    assert (pulumi_cloud.stacks, project.project.stack_file("dev").exists()) == ({}, False)


async def test_what_is_not_supported_is_refused_by_name(team, pulumi_cloud):
    stack, project = team.stack(), team.project()
    team.stack("prod")
    with pytest.raises(StackdeckError, match="`state move` is not supported"):
        project.plan_move("dev", "acme/shop/prod", ["urn"])
    with pytest.raises(StackdeckError, match="`stack rename` is not supported"):
        await project.rename_stack("dev", "test")
    with pytest.raises(StackdeckError, match="`stack change-secrets-provider` is not supported"):
        await stack.change_secrets_provider("passphrase", str)

    pulumi_cloud.required_policies = [{"name": "no-public-buckets"}]
    with pytest.raises(StackdeckError, match=r"policy packs.*no-public-buckets"):
        await team.up(stack, thing("web"))

    project.project.stack_file("dev").write_text("environment: [shop/dev]\n")
    with pytest.raises(StackdeckError, match="Pulumi ESC"):
        await stack.preview()
    pulumi_cloud.stacks["ada/shop/prod"].config = {"environment": "shop/prod"}
    with pytest.raises(StackdeckError, match='ESC environment "shop/prod"'):
        project.open("prod")
    assert not team.cloud.calls
    assert not any(each.history for each in pulumi_cloud.stacks.values())


async def test_secrets_are_batched_and_a_later_preview_only_asks_whether_the_stack_changed(
    team, pulumi_cloud
):
    stack = team.stack()
    for key in "abc":
        stack.set_config(key, f"hunter-{key}-config", secret=True)
    assert "encryptionsalt" not in stack.project.stack_file("dev").read_text()
    pulumi_cloud.requests.clear()
    await team.up(stack, *SECRETS)
    assert pulumi_cloud.count("/encrypt") == 0
    assert "hunter" not in json.dumps(pulumi_cloud.stacks["ada/shop/dev"].deployment)

    stack = team.stack()
    pulumi_cloud.requests.clear()
    assert not (await team.plan(stack, *SECRETS)).has_work
    assert (pulumi_cloud.count("/batch-decrypt"), pulumi_cloud.count("/decrypt")) == (2, 0)
    pulumi_cloud.requests.clear()
    edited = *SECRETS, thing("new", password=Secret("hunter-new-pass"))
    assert (await team.plan(stack, *edited)).has_work
    assert pulumi_cloud.count("crypt") == 0
    pulumi_cloud.requests.clear()
    await team.plan(stack, *edited)
    assert set(pulumi_cloud.requests) == {("GET", "/api/stacks/ada/shop/dev")}


async def test_a_service_without_batches_for_encryption_gets_single_requests(team, pulumi_cloud):
    pulumi_cloud.capabilities = []
    await team.up(team.stack(), SECRETS[0])
    assert team.stack().snapshot(reveal=True).records[-1].inputs["password"] == Secret("hunter-0-pass")


async def test_a_plan_with_secrets_has_a_keyed_id_and_can_be_saved(team, monkeypatch):
    stack = team.stack()
    plan = await team.plan(stack, *SECRETS)
    assert (await team.plan(team.stack(), *SECRETS)).id == plan.id
    with monkeypatch.context() as colleague:
        colleague.setattr("tests.support.pulumi_cloud.TOKEN", "pul-other")
        colleague.setenv("PULUMI_ACCESS_TOKEN", "pul-other")
        assert (await team.plan(team.stack(), *SECRETS)).id != plan.id

    saved, other = stack.dump_plan(plan), team.stack()
    assert b"hunter" not in saved
    assert (await other.apply(other.load_plan(saved, "plan.json"))).update.succeeded


async def test_a_damaged_secret_is_named(team):
    stack = team.stack()
    stack.project.stack_file("dev").write_text("config:\n  shop:password:\n    secure: AAAA\n")
    with pytest.raises(StackdeckError, match="`shop:password`: a secret can't be decrypted"):
        await stack.preview()


async def test_secrets_of_another_service_are_refused(team, pulumi_cloud):
    await team.up(team.stack(), SECRETS[0])
    pulumi_cloud.stacks["ada/shop/dev"].deployment["secrets_providers"]["state"]["url"] += "/other"
    with pytest.raises(StackdeckError, match="encrypted by another service"):
        await team.stack().preview()


async def test_a_stack_may_have_a_passphrase(team, pulumi_cloud, monkeypatch):
    project = team.project()
    project.unlock("correct horse", new=True)
    project.create_stack("dev", "passphrase")
    with pytest.raises(PassphraseError):
        await team.up(team.stack(), SECRETS[0])
    monkeypatch.setenv("PULUMI_CONFIG_PASSPHRASE", "correct horse")
    await team.up(team.stack(), SECRETS[0])
    assert pulumi_cloud.stacks["ada/shop/dev"].deployment["secrets_providers"]["type"] == "passphrase"
    assert pulumi_cloud.count("crypt") == 0


async def test_a_stack_may_have_a_key_service(team, pulumi_cloud, aws_kms):
    team.project().create_stack("dev", aws_kms.new_url())
    team.stack().set_config("password", "hunter-config", secret=True)
    await team.up(team.stack(), SECRETS[0])
    assert not (await team.plan(team.stack(), SECRETS[0])).has_work
    assert pulumi_cloud.stacks["ada/shop/dev"].deployment["secrets_providers"]["type"] == "cloud"
    assert pulumi_cloud.count("crypt") == 0


async def test_copied_config_and_an_imported_state_get_the_targets_key(team, pulumi_cloud):
    source, target = team.stack(), team.stack("acme/dev")
    source.set_config("password", "hunter-config", secret=True)
    team.stack("prod")
    team.project().copy_config("dev", "prod", [("shop:password",)])
    source.remove_config("password")
    await team.up(source, SECRETS[0])
    await target.import_state(source.export_state(), "stack.json")
    del pulumi_cloud.stacks["ada/shop/dev"]
    assert team.stack("prod").get_config("password") == Secret("hunter-config")
    assert team.stack("acme/dev").snapshot(reveal=True).records[-1].inputs["password"] == Secret(
        "hunter-0-pass"
    )


async def test_a_reference_reads_secrets_and_its_stack_is_a_reader(team, monkeypatch):
    network, shop = team.stack("acme/dev", "network"), team.stack("acme/dev")
    await team.up(network, export(token=Secret("hunter-token")))
    report = await team.up(shop, reference("acme/network/dev"), export(read=out("other", "outputs")))
    assert report.outputs["read"] == {"token": Secret("hunter-token")}
    assert [str(each.stack) for each in network.readers().stacks] == ["acme/shop/dev"]
    assert team.project().overview("acme/dev").reads == {StackName("network", "acme/dev")}
    monkeypatch.setattr("engine.state.cloud.backend.MAX_STACKS_SEARCHED", 0)
    assert "more than 0 other stacks" in network.readers().listing_error


async def test_a_store_refuses_what_the_service_encrypted(team, tmp_path, monkeypatch):
    stack = team.stack()
    saved, exported = stack.dump_plan(await team.plan(stack, SECRETS[0])), stack.export_state()
    monkeypatch.setenv("PULUMI_BACKEND_URL", (tmp_path / "store").as_uri())
    local = OpenProject(stack.project.root)
    local.create_stack("dev")
    with pytest.raises(StackdeckError, match="Pulumi Cloud"):
        local.open().load_plan(saved, "plan.json")
    with pytest.raises(StackdeckError, match='"service"'):
        await local.open().import_state(exported, "stack.json")
