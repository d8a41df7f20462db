"""The real compiler and Azure's real SDK, against a stand-in for ARM. A compile takes a second, so tests are long."""

import asyncio
import json
import subprocess

import pytest

from engine.deploy.applier import Controls
from engine.model.errors import StackdeckError
from engine.model.plan import Kind, Request
from engine.model.values import UNKNOWN, Secret
from engine.planning.consent import danger_of
from engine.planning.parts import part_steps
from engine.providers.bicep import compiler
from tests.support.azure import GROUP, ROOT
from tests.support.charts import write_chart
from tests.support.live_view import read_unwatched
from tests.support.projects import STACKDECK, changes

PASSWORD = "tr0ub4dor-and-three"

MAIN = """\
param tier string = 'Hot'
param accounts bool = true
param account string = 'files'
param network bool = true
@secure()
param password string = ''

resource storage 'Microsoft.Storage/storageAccounts@2023-01-01' = if (accounts) {
  name: account
  location: resourceGroup().location
  kind: 'StorageV2'
  sku: { name: 'Standard_LRS' }
  properties: { accessTier: tier }
}
resource net 'Microsoft.Network/virtualNetworks@2023-04-01' = if (network) {
  name: 'net'
  location: resourceGroup().location
}
module setup 'modules/setup.bicep' = {
  name: 'setup'
  params: { password: password }
}
output tier string = tier
output port int = 443
#disable-next-line outputs-should-not-contain-secrets
output key string = storage.listKeys().keys[0].value
"""
SETUP = """\
@secure()
param password string
resource script 'Microsoft.Resources/deploymentScripts@2023-08-01' = {
  name: 'seed'
  location: resourceGroup().location
  kind: 'AzureCLI'
  properties: {
    azCliVersion: '2.60.0'
    retentionInterval: 'PT1H'
    scriptContent: loadTextContent('seed.sh')
    arguments: password
  }
}
"""


@pytest.fixture
def infra(azure, offline_shop):
    (offline_shop.folder / "modules").mkdir()
    for name, text in {"main.bicep": MAIN, "modules/setup.bicep": SETUP, "modules/seed.sh": "true"}.items():
        (offline_shop.folder / name).write_text(text)
    declare(offline_shop)
    return offline_shop


@pytest.fixture
def compiles(monkeypatch):
    seen, run = [], compiler.run_tool
    monkeypatch.setattr(compiler, "run_tool", lambda *arguments: seen.append(arguments[0]) or run(*arguments))
    return seen


def declare(shop, options="", more="", resource="infra", **parameters):
    shop.write(f"""
        import stackdeck_bicep as bicep
        infra = bicep.Deployment({resource!r}, file="main.bicep", resource_group="rg", parameters={parameters!r},
            opts=pulumi.ResourceOptions({options}), {more})
        for name in "tier", "port", "key":
            pulumi.export(name, infra.output(name))
    """)


def step_of(plan, name="infra"):
    return next(step for step in plan.steps if step.urn.name == name)


def inside(plan, name="infra"):
    return {each.record.id: str(each.op) for each in part_steps(step_of(plan, name)) if each.is_change}


def exports(plan):
    return next(step for step in plan.steps if step.urn.is_root).new.outputs


def said(result):
    return "\n".join(each.headline for each in result.diagnostics)


async def refusal(shop, **request):
    plan = await shop.stack.preview(Request(**request))
    assert plan.errors
    return said(plan)


async def test_a_deployment_is_created_changed_refreshed_and_destroyed(infra, azure, compiles):
    plan = await infra.preview()
    assert inside(plan) == {"rg/files": "create", "rg/net": "create", "rg/seed": "create"}
    assert {"main.bicep", "modules/setup.bicep", "modules/seed.sh", "bicepconfig.json"} <= {
        *plan.basis.sources
    }
    assert step_of(plan).new.outputs["outputs"] is UNKNOWN
    assert azure.names == set()

    await infra.up()
    azure.requests.clear()
    plan = await infra.preview()
    assert (changes(plan), azure.requests, azure.names) == ({}, [], {"files", "net", "seed"})
    assert plan.unread.count == 1
    assert exports(plan) == {"tier": "Hot", "port": 443, "key": Secret("listed-key-of-files")}

    declare(infra, tier="Cool", network=False)
    plan = await infra.preview()
    assert inside(plan) == {"rg/files": "update", "rg/net": "delete", "rg/seed": "update"}
    assert part_steps(step_of(plan))[0].changed == (("properties", "accessTier"),)
    assert (danger_of(plan), plan.unread.count) == ("", 0)
    await infra.up()
    assert azure.names == {"files", "seed"}
    assert len(compiles) == 1

    await infra.up(kind=Kind.REFRESH)
    assert changes(await infra.preview()) == {}
    azure.resource("files")["properties"]["accessTier"] = "Cold"
    [found] = (await read_unwatched(infra)).values()
    assert [each.live for each in found.drift] == [["storageAccounts rg/files"]]
    await infra.up(kind=Kind.REFRESH)
    assert "changed in Azure: storageAccounts rg/files" in step_of(await infra.preview()).notes
    await infra.up()
    assert azure.resource("files")["properties"]["accessTier"] == "Cool"

    (infra.folder / "modules/seed.sh").write_text("false")
    await infra.up()
    assert (azure.resource("seed")["properties"]["scriptContent"], len(compiles)) == ("false", 2)

    assert step_of(await infra.preview(kind=Kind.DESTROY)).holds_data
    await infra.up(kind=Kind.DESTROY)
    assert (azure.names, azure.stacks) == (set(), {})


async def test_nothing_is_deleted_beyond_the_approved_plan(infra, azure):
    await infra.up()
    declare(infra, accounts=False)
    assert danger_of(await infra.preview()) == "This loses stored data."
    declare(infra, account="renamed")
    with pytest.raises(StackdeckError, match="loses stored data"):
        await infra.stack.apply(await infra.preview())
    declare(infra, "protect=True", network=False)
    assert "it is protected, and this would delete virtualNetworks rg/net" in await refusal(infra)

    declare(infra, tier="Cool")
    plan = await infra.preview()
    [stack] = azure.stacks.values()
    late = f"{GROUP}/providers/Microsoft.Network/publicIPAddresses/late"
    azure.resources[late] = {"id": late}
    stack["properties"]["resources"].append({"id": late})
    assert "publicIPAddresses rg/late, which the plan didn't show" in said(await infra.stack.apply(plan))
    destroyed = await infra.stack.apply(await infra.preview(kind=Kind.DESTROY))
    assert "publicIPAddresses rg/late, which the plan didn't show" in said(destroyed)
    assert azure.names == {"files", "net", "seed", "late"}

    declare(infra, "retain_on_delete=True", accounts=False)
    assert "no longer managed: storageAccounts rg/files, publicIPAddresses rg/late" in said(await infra.up())
    await infra.up(kind=Kind.DESTROY)
    assert azure.names == {"files", "net", "seed", "late"}
    assert 'already a deployment stack "shop-dev-infra"' in await refusal(infra)


async def test_a_renamed_deployment_does_not_delete_what_its_successor_manages(infra, azure, monkeypatch):
    await infra.up()
    declare(infra, 'aliases=[pulumi.Alias(name="infra")]', resource="renamed")
    assert "replace" not in changes(await infra.preview()).values()
    declare(infra, resource="renamed")
    plan = await infra.preview()
    assert "it takes over storageAccounts rg/files" in said(plan)
    report = await infra.stack.apply(plan, controls=Controls(asyncio.Event(), may_lose_data=("**",)))
    assert 'the deployment stack "shop-dev-renamed" manages too' in said(report)
    assert azure.names == {"files", "net", "seed"}

    monkeypatch.setenv("AZURE_SUBSCRIPTION_ID", "99999999-1111-2222-3333-444444444444")
    assert "Azure subscription 99999999" in infra.run("preview", status=1).stderr


async def test_a_failed_script_is_reported_and_secure_parameters_stay_secret(infra, azure, backend):
    declare(infra, password=PASSWORD)
    azure.failing["seed"] = f"can't sign in with {PASSWORD}"
    plan = await infra.preview()
    report = await infra.stack.apply(plan)
    assert said(report).endswith(
        "deploymentScripts rg/seed: can't sign in with [secret] (DeploymentScriptError)"
    )
    azure.failing.clear()
    assert changes(await infra.preview()) == {"infra": "update"}
    await infra.up()
    assert azure.resource("seed")["properties"]["arguments"] == PASSWORD

    declare(infra, password=f"new-{PASSWORD}")
    shown = infra.run("preview", "--diff").stdout + repr(plan.steps) + repr((await infra.preview()).steps)
    stored = b"".join(each.read_bytes() for each in backend.rglob("*") if each.is_file())
    assert "  target: Azure subscription " in shown
    for secret in PASSWORD, "listed-key-of-files":
        assert secret not in shown
        assert secret.encode() not in stored

    infra.edit("{'password': ", "{'tier': pulumi.Output.secret('Cool'), 'password': ")
    assert "the parameter tier gets a secret" in said(await infra.preview())


async def test_what_what_if_cant_tell_is_said_and_nothing_is_deleted_on_a_guess(infra, azure):
    (infra.folder / "modules/late.bicep").write_text(
        "param name string\noutput name string = name\n"
        "resource net 'Microsoft.Network/virtualNetworks@2023-04-01' = { name: name }\n"
    )
    with (infra.folder / "main.bicep").open("a") as file:
        file.write("module a 'modules/late.bicep' = { name: 'a', params: { name: 'a' } }\n")
        file.write("module b 'modules/late.bicep' = { name: 'b', params: { name: '${a.outputs.name}2' } }\n")
    await infra.up()
    azure.unsupported.add("files")
    declare(infra, network=False)

    plan = await infra.preview()
    notes = {each.record.id: "".join(each.notes) for each in part_steps(step_of(plan)) if each.is_change}
    assert "what-if can't tell all that changes: rg/b: A module was skipped." in said(plan)
    assert notes["rg/files"] == "what-if can't tell what changes: Its provider has no what-if."
    assert "whether the template still has it" in notes["rg/a2"]
    assert "delete" not in inside(plan).values()
    assert "left in Azure, and no longer managed: virtualNetworks rg/net" in said(await infra.up())
    assert {"net", "a2"} <= azure.names
    assert "no longer has virtualNetworks rg/net, virtualNetworks rg/a2, that stays" in said(plan)


async def test_a_removal_works_beside_a_skipped_module_but_not_of_a_parent_alone(infra, azure):
    (infra.folder / "modules/late.bicep").write_text(
        "param name string\nparam tag string\noutput name string = name\n"
        "resource ip 'Microsoft.Network/publicIPAddresses@2023-04-01' = { name: name, tags: { a: tag } }\n"
    )
    with (infra.folder / "main.bicep").open("a") as file:
        file.write(
            "module a 'modules/late.bicep' = { name: 'a', params: { name: 'a', tag: '' } }\n"
            "module b 'modules/late.bicep' = { name: 'b', params: { name: 'b', tag: a.outputs.name } }\n"
            "resource blobs 'Microsoft.Storage/storageAccounts/blobServices@2023-01-01' = { name: 'files/default' }\n"
        )
    await infra.up()
    declare(infra, accounts=False)
    assert "it would delete what holds storageAccounts/blobServices rg/files/default" in await refusal(infra)

    declare(infra, network=False)
    assert inside(await infra.preview())["rg/net"] == "delete"
    await infra.up()
    assert azure.names == {"files", "default", "seed", "a", "b"}

    [stack] = azure.stacks.values()
    stack["properties"]["detachedResources"] = [stack["properties"]["resources"].pop(0)]
    assert "no longer managed: storageAccounts rg/files" in said(await infra.up(kind=Kind.REFRESH))


async def test_errors_are_at_their_lines_and_parameters_come_from_files(infra, azure, monkeypatch):
    infra.edit("  name: 'seed'", "  name: sead", "modules/setup.bicep")
    plan = await infra.stack.preview(Request())
    assert any(
        str(each.location) == "modules/setup.bicep:4" and "sead" in each.message for each in plan.errors
    )
    infra.edit("  name: sead", "  name: 'seed'", "modules/setup.bicep")
    infra.edit("param tier", "param spare string = ''\nparam tier", "main.bicep")
    assert '(main.bicep:1): Parameter "spare" is declared but never used' in said(await infra.preview())
    declare(infra, teir="Cool")
    assert "the template has no parameter teir" in await refusal(infra)

    monkeypatch.setenv("SEED_PASSWORD", PASSWORD)
    (infra.folder / "dev.bicepparam").write_text(
        "using 'main.bicep'\nparam password = readEnvironmentVariable('SEED_PASSWORD')\nparam tier = 'Cold'\n"
    )
    declare(infra, more='parameters_file="dev.bicepparam"', tier="Cool")
    wanted = {"password": Secret(PASSWORD), "tier": "Cool"}
    assert step_of(await infra.preview()).new.inputs["parameters"] == wanted

    vault = {"keyVault": {"id": f"{GROUP}/providers/Microsoft.KeyVault/vaults/v"}, "secretName": "seed"}
    document = json.dumps({"parameters": {"Tier": {"value": "Cold"}, "password": {"reference": vault}}})
    (infra.folder / "dev.json").write_text(f"// For dev\n{document}", encoding="utf-8-sig")
    declare(infra, more='parameters_file="dev.json"')
    await infra.up()
    assert azure.resource("files")["properties"]["accessTier"] == "Cold"
    assert azure.resource("seed")["properties"]["arguments"] == "from a vault"
    (infra.folder / "dev.json").write_text('{"tier": {"value": NaN}}')
    assert "dev.json has a number that is NaN" in await refusal(infra)


async def test_a_killed_create_is_recovered_and_a_stop_cancels_the_deployment(infra, azure):
    answer, processes = azure.answer, []

    def kill_after_the_write(method, *rest):
        result = answer(method, *rest)
        if method == "PUT":
            processes[0].kill()
        return result

    azure.answer = kill_after_the_write
    command = [*STACKDECK, "up", "--yes", "--skip-preview"]
    with subprocess.Popen(command, cwd=infra.folder, stdout=subprocess.DEVNULL) as process:
        processes.append(process)
    azure.answer = answer
    assert len(azure.stacks) == 1
    await asyncio.to_thread(infra.stack.cancel)
    await infra.stack.recover({})
    assert changes(await infra.preview())["infra"] == "update"
    await infra.up()
    assert changes(await infra.preview()) == {}

    declare(infra, tier="Cool")
    plan, azure.is_held = await infra.preview(), True
    update = asyncio.create_task(infra.stack.apply(plan))
    assert await asyncio.to_thread(azure.polled.wait, 60)
    update.cancel()
    await asyncio.wait([update])
    assert len(azure.cancelled) == 1


async def test_a_cluster_from_bicep_and_a_chart_on_it_are_one_run(
    shop, azure, cluster, tmp_path, monkeypatch
):
    (shop.folder / "cluster.bicep").write_text(
        "@secure()\nparam access string\n#disable-next-line outputs-should-not-contain-secrets\n"
        "output kubeconfig string = access\n"
    )
    write_chart(shop.folder / "chart")
    monkeypatch.delenv("KUBECONFIG")
    shop.write(f"""
        import pathlib
        import stackdeck_bicep as bicep
        access = pathlib.Path({str(tmp_path / "kubeconfig")!r}).read_text()
        aks = bicep.Deployment("aks", file="cluster.bicep", resource_group="rg", parameters={{"access": access}})
        on_aks = k8s.Provider("on-aks", kubeconfig=aks.output("kubeconfig"))
        k8s.helm.v3.Release("web", name="web", chart="./chart", namespace={shop.namespace!r}, skip_await=True,
            opts=pulumi.ResourceOptions(provider=on_aks))
    """)

    plan = await shop.preview()
    assert {"aks": "create", "web": "create"}.items() <= changes(plan).items()
    report = await shop.stack.apply(plan)

    assert report.update.succeeded, said(report)
    assert cluster.get(shop.path("secrets", "sh.helm.release.v1.web.v1"))
    assert changes(await shop.preview()) == {}


async def test_the_template_runs_and_its_group_is_deleted_with_all_that_the_plan_names(
    offline_shop, azure, tmp_path
):
    shop = offline_shop
    shop.run("new", "bicep-python", "--dir", str(tmp_path / "site"), "--yes")
    shop.folder = tmp_path / "site"
    shop.run("config", "set", "bicep:endpoint", azure.endpoint)
    (shop.folder / "net.bicep").write_text(
        "param name string\nresource net 'Microsoft.Network/virtualNetworks@2023-04-01' = { name: '${name}-net' }\n"
    )
    with (shop.folder / "__main__.py").open("a") as file:
        for name, value in ("fixed", "'fixed'"), ("fed", "storage.output('account')"):
            file.write(
                f"bicep.Deployment({name!r}, file='net.bicep', resource_group='site-dev', "
                f"parameters={{'name': {value}}}, opts=pulumi.ResourceOptions(depends_on=storage))\n"
            )
    plan = await shop.preview()
    assert 'the resource group "site-dev" doesn\'t exist yet' in step_of(plan, "fixed").notes[0]
    assert "undetermined" in step_of(plan, "fed").notes[0]
    await shop.up()
    account = exports(await shop.preview())["account"]
    assert azure.names == {"site-dev", account, f"{account}-net", "fixed-net"}

    shop.edit("'fixed', file", "'fixed', name='other', file")
    assert inside(await shop.preview(), "fixed") == {"site-dev/fixed-net": "replace"}
    await shop.up()
    assert "fixed-net" in azure.names

    stray = f"{ROOT}/resourceGroups/site-dev/providers/Microsoft.Compute/disks/stray"
    azure.resources[stray] = {"id": stray}
    plan = await shop.preview(kind=Kind.DESTROY)
    assert [each.label for each in step_of(plan, "storage").also_deletes] == ["disks site-dev/stray"]
    await shop.up(kind=Kind.DESTROY)
    assert azure.names == set()
