"""The command `state move`, with real programs, a real API server and a real kill."""

import signal
import subprocess
import sys

import pytest

from engine.api.plans import with_parts
from engine.api.project import OpenProject
from engine.model.errors import PassphraseError, StackdeckError
from engine.model.plan import Kind, Request
from engine.model.values import Secret
from tests.e2e.state.helpers import TIMEOUT_SECONDS, config_maps
from tests.support.charts import HelmProgram, write_chart
from tests.support.projects import PASSPHRASE, Shop, changes

STAYS = "k8s.core.v1.ConfigMap('stays', metadata={'name': 'stays'})\n"
MOVES = """
group = pulumi.ComponentResource("shop:index:Group", "group")
inside = pulumi.ResourceOptions(parent=group)
k8s.core.v1.ConfigMap("settings", data={"color": "red"}, opts=inside)
k8s.core.v1.Secret("login", string_data={"password": pulumi.Output.secret("hunter22")}, opts=inside)
k8s.helm.v3.Release("web", name="web", chart="./site", values={"greeting": "red"}, skip_await=True, opts=inside)
"""
GROUP = "urn:pulumi:dev::shop::shop:index:Group::group"
KEPT = (
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}}"
)

# The command line, which is killed when it is about to write the source's checkpoint.
KILLED_HALFWAY = """
import os, runpy, signal
from engine.state.local import LocalStore

put_if = LocalStore.put_if

def put_or_die(store, key, data, tag):
    if key == ".pulumi/stacks/shop/dev.json":
        os.kill(os.getpid(), signal.SIGKILL)
    return put_if(store, key, data, tag)

LocalStore.put_if = put_or_die
runpy.run_module("tui.cli", run_name="__main__")
"""


@pytest.fixture
async def data(offline_shop, tmp_path):
    """Another project in the same backend."""
    (folder := tmp_path / "data").mkdir()
    (folder / "Pulumi.yaml").write_text("name: data\nruntime: python\n")
    project = Shop(folder)
    project.write("")
    OpenProject(folder).create_stack("dev")
    yield project
    await project.close()


async def test_objects_and_a_release_belong_to_the_destination_afterwards(
    shop, data, cluster, tools_folder, planted
):
    planted.add("hunter22")
    for each in shop, data:
        write_chart(each.folder / "site")
    shop.write(STAYS + MOVES)
    await shop.up()
    before = config_maps(shop, cluster)

    done = shop.run("state", "move", "--dest", "organization/data/dev", "--yes", GROUP)
    assert "Move 4 resources from shop/dev to data/dev" in done.stdout
    assert "data/dev has no encryption key yet" in done.stdout
    assert config_maps(shop, cluster) == before
    shop.write(STAYS)
    data.write(MOVES)
    for each in shop, data:
        plan = await each.preview()
        assert (changes(plan), plan.drift) == ({}, ())
        recorded = with_parts(
            ended.step for ended in each.stack.report(each.stack.history()[0].version).steps
        )
        assert sorted(step.urn.name for step in recorded) == ["group", "login", "settings", "web"]

    await shop.up(kind=Kind.DESTROY)
    data.edit("red", "blue")
    await data.up()
    after = config_maps(shop, cluster)
    assert after["web-settings"]["metadata"]["uid"] == before["web-settings"]["metadata"]["uid"]
    assert [each["data"].get("color") or each["data"]["greeting"] for each in after.values()] == [
        "blue",
        "blue",
    ]
    assert HelmProgram(tools_folder).releases() == {"web": ("deployed", 2)}


async def test_the_source_does_not_import_a_kept_object_that_it_has_moved(shop, data, tools_folder):
    write_chart(shop.folder / "site", kept=KEPT)
    shop.write("k8s.helm.v4.Chart('web', chart='./site', skip_await=True)")
    await shop.up()
    [kept] = (each.urn for each in shop.stack.snapshot().records if each.urn.name.endswith("/kept"))
    await OpenProject(shop.folder).plan_move(None, "data/dev", [kept]).apply()

    plan = await shop.stack.preview(Request())
    assert "kept already exists in the cluster" in plan.errors[0].message


async def test_a_move_that_was_killed_is_finished_from_the_destination(offline_shop, data):
    offline_shop.write('pulumi.ComponentResource("shop:index:Group", "group")')
    await offline_shop.up()
    arguments = ["state", "move", "--source", "shop/dev", "--yes", GROUP]
    killed = subprocess.run(
        [sys.executable, "-P", "-c", KILLED_HALFWAY, *arguments],
        cwd=data.folder,
        capture_output=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    assert killed.returncode == -signal.SIGKILL, killed.stderr

    def has_group():
        return [
            "group" in [each.urn.name for each in one.stack.snapshot().records]
            for one in (offline_shop, data)
        ]

    assert has_group() == [True, True]
    assert "stackdeck recover" in offline_shop.run("destroy", "--yes", status=1).stderr
    assert (
        "A move of 1 resource from shop/dev to data/dev was interrupted"
        in data.run("recover", "--yes").stdout
    )
    assert has_group() == [False, True]
    for each in offline_shop, data:
        each.stack.require_writable()


@pytest.mark.parametrize(
    ("destination", "message"),
    [
        ("organization/dev", "the same stack"),
        ("data/prod", 'there is no stack "prod" of data'),
        ("acme/data/dev", "is not a stack name"),
        ("../dev", "can't be a project's name"),
    ],
)
def test_a_bad_destination_is_refused(offline_shop, data, destination, message):
    with pytest.raises(StackdeckError, match=message):
        OpenProject(offline_shop.folder).plan_move(None, destination, [GROUP])


async def test_the_destination_may_have_another_passphrase(offline_shop, store_url, monkeypatch, planted):
    monkeypatch.setenv("PULUMI_BACKEND_URL", store_url)
    project = OpenProject(offline_shop.folder)
    for name in "dev", "prod":
        project.ensure_stack(name)
    offline_shop.write(
        'group = pulumi.ComponentResource("shop:index:Group", "group")\n'
        f'group.register_outputs({{"token": pulumi.Output.secret("{planted.add("hunter22")}")}})'
    )
    await offline_shop.up()
    with monkeypatch.context() as patch:
        patch.setenv("STACKDECK_DEST_PASSPHRASE", "another")
        await project.plan_move("dev", "prod", [GROUP]).apply()

    with pytest.raises(PassphraseError):
        project.open("prod").snapshot(reveal=True)
    monkeypatch.setenv("PULUMI_CONFIG_PASSPHRASE", "another")
    project = OpenProject(offline_shop.folder)
    assert project.open("prod").snapshot(reveal=True).records[-1].outputs == {"token": Secret("hunter22")}

    moved = GROUP.replace("dev", "prod")
    back = project.plan_move("prod", "dev", [moved], destination_prompt=lambda new: PASSPHRASE)
    await back.apply()
    assert offline_shop.stack.snapshot(reveal=True).find(GROUP).outputs == {"token": Secret("hunter22")}
