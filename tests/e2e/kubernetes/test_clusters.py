"""Providers, and the cluster that each is pinned to, with two real clusters."""

import os
import socket
from pathlib import Path

import pytest
import yaml

from engine.model.errors import StalePlanError
from engine.model.plan import Kind, Request
from engine.sandbox import Sandbox
from tests.e2e.kubernetes.helpers import Audit, objects, refusal, step_of, uids, write
from tests.support.cluster import Cluster
from tests.support.projects import changes, write_kubeconfig


@pytest.fixture(scope="module")
def second_sandbox(tools_folder, tmp_path_factory):
    started = Sandbox(tmp_path_factory.mktemp("second-sandbox"))
    started.start(tied=True)
    yield started
    started.stop()


class Elsewhere(Cluster):
    """A second cluster, which has a namespace of the shop's name too."""

    def __init__(self, sandbox, shop) -> None:
        super().__init__(sandbox.kubeconfig)
        self.create("/api/v1/namespaces", {"metadata": {"name": shop.namespace}})
        self.file = write_kubeconfig(sandbox.kubeconfig, shop.folder.parent / "elsewhere", shop.namespace)
        self.audit = Audit(sandbox.log_folder / "audit.log", self)

    def become_current(self) -> None:
        Path(os.environ["KUBECONFIG"]).write_text(self.file.read_text())


@pytest.fixture
def elsewhere(second_sandbox, shop):
    return Elsewhere(second_sandbox, shop)


async def test_another_cluster_is_refused_until_the_stack_is_retargeted(shop, cluster, elsewhere):
    write(shop, 'ConfigMap("settings", metadata={"name": "settings"})')
    await shop.up()
    [pin] = shop.stack.targets()
    assert pin.id == cluster.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]
    elsewhere.become_current()

    for kind in Kind.UPDATE, Kind.REFRESH, Kind.DESTROY:
        said = await refusal(shop, kind=kind)
        assert f"pinned to {pin.label}" in said
        assert "stack retarget" in said
        assert not (await shop.stack.apply(Request(kind))).update.succeeded
    assert elsewhere.audit.writes() == []

    await shop.stack.retarget(write=True)
    await shop.up(refresh=True)
    assert list(objects(shop, elsewhere)) == list(objects(shop, cluster)) == ["settings"]


async def test_a_plan_for_one_cluster_is_refused_on_another(shop, elsewhere):
    write(shop, 'ConfigMap("settings")')
    plan = shop.stack.load_plan(shop.stack.dump_plan(await shop.preview()), "plan.json")
    elsewhere.become_current()

    with pytest.raises(StalePlanError, match="another cluster"):
        await shop.stack.apply(plan)
    assert (elsewhere.audit.writes(), shop.stack.holders()) == ([], [])


async def test_a_resource_that_loses_its_provider_moves_only_when_told_to(shop, cluster, elsewhere, audit):
    write(
        shop,
        f"""
        there = k8s.Provider("there", kubeconfig={str(elsewhere.file)!r})
        ConfigMap("settings", metadata={{"name": "settings"}}, opts=Options(provider=there))
        """,
    )
    await shop.up()
    assert (list(objects(shop, elsewhere)), audit.writes()) == (["settings"], [])
    shop.edit(", opts=Options(provider=there)", "")

    assert "--replace" in await refusal(shop)

    await shop.up(replaces=(shop.urn("core/v1:ConfigMap", "settings"),))
    assert (list(objects(shop, elsewhere)), list(objects(shop, cluster))) == ([], ["settings"])


async def test_new_settings_for_the_same_cluster_replace_nothing(shop, audit):
    write(
        shop,
        f"""
        here = k8s.Provider("here")
        Namespace("space", metadata={{"name": "{shop.namespace}-b"}}, opts=Options(provider=here))
        """,
    )
    await shop.up()
    audit.requests()
    config = yaml.safe_load(Path(os.environ["KUBECONFIG"]).read_text())
    config["current-context"] = config["contexts"][0]["name"] = "renamed"
    shop.edit('"here"', f'"here", namespace="default", kubeconfig={yaml.safe_dump(config)!r}')

    assert changes(await shop.preview()) == {"here": "update"}
    await shop.up()
    shop.edit(", opts=Options(provider=here)", "")
    await shop.up()
    assert audit.writes() == []


FROM_AN_OUTPUT = """
import os, pathlib
kubeconfig = pathlib.Path(os.environ["KUBECONFIG"]).read_text()
# It stands for a managed cluster, whose kubeconfig is known only once it has been made or changed.
managed = ConfigMap("managed", metadata={"name": "managed", "labels": {"version": "one"}})
known = managed.metadata.resource_version.apply(lambda _: Output.secret(kubeconfig))
inner = k8s.Provider("inner", kubeconfig=known)
ConfigMap("app", data={"a": "1"}, opts=Options(provider=inner))
"""


async def test_a_provider_from_an_unknown_output_may_replace_and_then_doesnt(shop, cluster, audit):
    write(shop, FROM_AN_OUTPUT)
    plan = await shop.preview()
    assert "settings are not known yet" in step_of(plan, "app").notes[0]
    assert (await shop.stack.apply(plan)).update.succeeded
    before = uids(shop, cluster)
    assert len(before) == 2
    assert not (await shop.preview()).has_work

    shop.edit('"one"', '"two"')
    plan = await shop.preview()
    app = step_of(plan, "app")
    assert (app.op, app.uncertain) == ("replace", True)
    assert "inner" in app.reasons[0]
    audit.requests()
    assert (await shop.stack.apply(plan)).update.succeeded
    assert audit.writes() == [("patch", "managed")]

    await shop.up(kind=Kind.DESTROY)
    assert objects(shop, cluster) == {}


async def test_a_component_hands_its_provider_to_its_children(shop, cluster, elsewhere):
    write(
        shop,
        f"""
        there = k8s.Provider("there", kubeconfig={str(elsewhere.file)!r})
        group = pulumi.ComponentResource("shop:index:Group", "group", opts=Options(providers=[there]))
        ConfigMap("inside", metadata={{"name": "inside"}}, opts=Options(parent=group))
        ConfigMap("outside", metadata={{"name": "outside"}})
        """,
    )
    await shop.up()

    assert (list(objects(shop, elsewhere)), list(objects(shop, cluster))) == (["inside"], ["outside"])
    assert len(shop.stack.targets()) == 2
    await shop.up(kind=Kind.DESTROY)
    assert objects(shop, elsewhere) == objects(shop, cluster) == {}


async def test_a_new_cluster_identifier_moves_a_provider_and_what_it_has(shop, cluster, elsewhere):
    write(
        shop,
        """
        it = k8s.Provider("it", cluster_identifier="one")
        ConfigMap("settings", metadata={"name": "settings"}, opts=Options(provider=it))
        """,
    )
    await shop.up()

    shop.edit('"one"', f'"two", kubeconfig={str(elsewhere.file)!r}')

    assert changes(await shop.preview()) == {"it": "replace", "settings": "replace"}
    await shop.up()
    assert (list(objects(shop, elsewhere)), list(objects(shop, cluster))) == (["settings"], [])


async def test_helm_follows_the_cluster_setting(shop, cluster, elsewhere, tmp_path):
    here, there = (
        yaml.safe_load(path.read_text()) for path in (Path(os.environ["KUBECONFIG"]), elsewhere.file)
    )
    there["clusters"] = [here["clusters"][0], there["clusters"][0] | {"name": "there"}]
    (both := tmp_path / "both").write_text(yaml.safe_dump(there))
    (templates := shop.folder / "chart" / "templates").mkdir(parents=True)
    (templates.parent / "Chart.yaml").write_text("apiVersion: v2\nname: it\nversion: 1.0.0\n")
    (templates / "it.yaml").write_text("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: charted}\n")
    write(
        shop,
        f"""
        there = k8s.Provider("there", kubeconfig={str(both)!r}, cluster="there")
        k8s.helm.v3.Release("it", chart="./chart", opts=Options(provider=there))
        """,
    )

    await shop.up()

    assert (list(objects(shop, elsewhere)), list(objects(shop, cluster))) == (["charted"], [])


async def test_a_stack_whose_cluster_is_gone_can_be_destroyed_with_delete_unreachable(
    shop, cluster, monkeypatch
):
    write(shop, 'ConfigMap("settings", metadata={"name": "settings"})')
    await shop.up()
    await shop.close()
    config = yaml.safe_load((path := Path(os.environ["KUBECONFIG"])).read_text())
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{closed.getsockname()[1]}"
        path.write_text(yaml.safe_dump(config))
        assert "can't reach the cluster" in await refusal(shop, kind=Kind.DESTROY)
        await shop.close()
        monkeypatch.setenv("PULUMI_K8S_DELETE_UNREACHABLE", "true")
        assert "can't reach the cluster" in await refusal(shop)

        report = await shop.up(kind=Kind.DESTROY)

    assert "deleteUnreachable drops it from the state" in report.diagnostics[0].headline
    assert (shop.stack.snapshot().records, list(objects(shop, cluster))) == ((), ["settings"])
