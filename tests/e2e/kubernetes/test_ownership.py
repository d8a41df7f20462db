"""Sharing an object with an autoscaler, and taking objects on from the real Pulumi."""

import asyncio
import re

import pytest

from tests.e2e.kubernetes.scenes import deployment, objects, refusal, step_of, uids, write
from tests.support.cluster import wait_for
from tests.support.peer import PEER, Pulumi, needs_provider
from tests.support.projects import changes


@pytest.mark.parametrize("is_real", [False, pytest.param(True, marks=pytest.mark.slow)])
async def test_both_ways_out_of_a_conflict_with_an_autoscaler_work_as_offered(shop, cluster, is_real):
    write(
        shop,
        """
        Deployment("web", metadata={"name": "web", "annotations": {}}, spec=pods("v1"), opts=Options())
        """,
    )
    await shop.up()
    # Without metrics, the real autoscaler still raises a count to its minimum, at its next round.
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    scalers = shop.path("horizontalpodautoscalers", group="autoscaling/v2")
    spec = {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 5}
    if is_real:
        cluster.create(scalers, {"metadata": {"name": "web"}, "spec": spec})
    else:
        scale = shop.path("deployments", "web/scale", "apps/v1")
        cluster.patch(scale, {"spec": {"replicas": 2}}, "kube-controller-manager")

    def now():
        spec = deployment(shop, cluster)["spec"]
        return spec["replicas"], spec["template"]["spec"]["containers"][0]["image"]

    await asyncio.to_thread(wait_for, lambda: now() == (2, "v1"), "the autoscaler")
    shop.edit('"v1"), opts', '"v2"), opts')
    [drift] = (await shop.preview()).drift
    assert [(each.field, each.manager) for each in drift.fields] == [
        ("spec.replicas", "kube-controller-manager")
    ]
    said = await refusal(shop, refresh=True)
    assert "spec.replicas is managed by kube-controller-manager (an autoscaler)" in said
    yielding, taking = re.search(r"option (.*), or", said)[1], re.search(r"annotation (.*)\.", said)[1]

    shop.edit("Options()", f"Options({yielding})")
    await shop.up()
    assert now() == (2, "v2")
    assert changes(await shop.preview()) == changes(await shop.preview(refresh=True)) == {}

    cluster.delete(f"{scalers}/web")
    shop.edit(yielding, "")
    shop.edit('"annotations": {}', f'"annotations": {{{taking}}}')
    [note] = step_of(await shop.preview(), "web").notes
    assert note == "takes spec.replicas from kube-controller-manager (an autoscaler), which set it to 2"
    await shop.up()
    assert now() == (1, "v2")


async def test_an_edit_of_a_named_config_map_leaves_its_deployment_and_names_it(shop, cluster, audit):
    write(
        shop,
        """
        settings = ConfigMap("settings", metadata={"name": "settings"}, data={"a": "1"})
        source = {"config_map_ref": {"name": settings.metadata.name}}
        Deployment("web", metadata={"name": "web"}, spec=pods(replicas=0, env_from=[source]))
        """,
    )
    await shop.up()
    shop.edit('"1"', '"2"')
    audit.requests()

    plan = await shop.preview()

    assert changes(plan) == {"settings": "update"}
    assert 'Deployment "web" will keep the old values until restarted' in step_of(plan, "settings").notes[0]
    await shop.up()
    assert audit.writes() == [("patch", "settings")]


FROM_PULUMI = """
settings = ConfigMap("settings", metadata={"name": "settings"}, data={"kept": "1", "dropped": "1"})
Secret("key", metadata={"name": "key"}, string_data={"kept": "1", "dropped": "1"})
probe = {"http_get": {"port": 80}}
Deployment("web", spec=pods("v1", liveness_probe=probe, env=[{"name": "dropped", "value": "1"}]))
Service("web", spec={"ports": [{"name": "kept", "port": 80}, {"name": "dropped", "port": 81}]})
"""
ONLY_APPLIED = """
k8s.core.v1.ServiceAccountPatch("more", metadata={"name": "default", "labels": {"kept": "1", "dropped": "1"}})
"""
ONLY_CREATED = """
ConfigMap("prefixed", metadata={"generate_name": "prefixed-", "labels": {"kept": "1", "dropped": "1"}})
"""


@pytest.mark.slow
@PEER[0]
@PEER[1]
@needs_provider
@pytest.mark.parametrize("mode", ["created", "updated", "client-side"])
async def test_what_pulumi_made_is_taken_on_changed_and_handed_back(shop, cluster, mode):
    write(shop, FROM_PULUMI + (ONLY_CREATED if mode == "client-side" else ONLY_APPLIED))
    pulumi = Pulumi(shop.folder)
    pulumi.run("stack", "select", "dev")
    if mode == "client-side":
        shop.stack.set_config("kubernetes:enableServerSideApply", "false")
    pulumi.run("up", "--yes", "--skip-preview")
    if mode != "created":
        shop.edit('"v1"', '"v1.1"')
        pulumi.run("up", "--yes", "--skip-preview")
    before = (
        uids(shop, cluster),
        uids(shop, cluster, "deployments", "apps/v1"),
        uids(shop, cluster, "services"),
    )
    assert changes(await shop.preview()) == changes(await shop.preview(refresh=True)) == {}

    program = (shop.folder / "__main__.py").read_text()
    program = re.sub(r', "dropped": "1"|(, )?\{"name": "dropped".*?\}', "", program)
    program = program.replace('"kept": "1"', '"kept": "2"').replace("http_get", "tcp_socket")
    (shop.folder / "__main__.py").write_text(program.replace('"v1', '"v2'))
    plan = await shop.preview()
    assert set(changes(plan).values()) == {"update"}
    assert [step.notes for step in plan.steps if step.notes] == []
    await shop.up()

    live = [
        objects(shop, cluster, plural) for plural in ("configmaps", "secrets", "services", "serviceaccounts")
    ]
    assert not re.search("dropped|httpGet", str([live, deployment(shop, cluster)]))
    assert before == (
        uids(shop, cluster),
        uids(shop, cluster, "deployments", "apps/v1"),
        uids(shop, cluster, "services"),
    )
    assert changes(await shop.preview(refresh=True)) == {}
    pulumi.run("preview", "--diff", "--expect-no-changes")
    pulumi.run("destroy", "--yes", "--skip-preview")
    assert "labels" not in objects(shop, cluster, "serviceaccounts")["default"]["metadata"]
