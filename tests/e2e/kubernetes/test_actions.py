"""Restart, scale, delete a pod and run a CronJob, on the API server."""

import asyncio
import json
import subprocess
from dataclasses import replace

import pytest
import yaml

from engine.model.action import ActionRequest, Verb
from engine.model.errors import StackdeckError, StalePlanError
from engine.model.parts import parts_of
from engine.model.plan import Kind
from engine.providers.kubernetes import action_writes
from tests.e2e.kubernetes.helpers import kubectl
from tests.support.charts import write_chart
from tests.support.cluster import Cluster, ClusterError, wait_for
from tests.support.workloads import act, deploy, pod_of, prepare, request, restarts, workload

KINDS = {"web": "Deployment", "db": "StatefulSet", "agent": "DaemonSet"}


def part(shop, kind):
    records = shop.stack.snapshot().records
    [urn] = (
        each.as_record(whole).urn for whole in records for each in parts_of(whole) if each.type.endswith(kind)
    )
    return urn


async def assert_settled(shop):
    plan = await shop.preview()
    assert (plan.has_work, plan.drift) == (False, ())


async def test_a_restart_is_no_drift_and_no_later_update_undoes_it(shop, cluster):
    await deploy(
        shop,
        'deployment("web", min_ready_seconds=1)',
        'spec = pods("db", {}) | {"min_ready_seconds": 1, "service_name": "db"}',
        'k8s.apps.v1.StatefulSet("db", metadata=meta("db"), spec=spec)',
        'at = {"kubectl.kubernetes.io/restartedAt": "declared"}',
        'k8s.apps.v1.DaemonSet("agent", metadata=meta("agent"), spec=pods("agent", at) | {"min_ready_seconds": 1})',
    )
    before, state = pod_of(shop, cluster, "web"), shop.stack.export_state()

    def templates():
        return [workload(shop, cluster, *each)["spec"]["template"] for each in KINDS.items()]

    seen = [templates()]
    for _ in range(2):
        for name, kind in KINDS.items():
            await act(shop, "restart", name, kind)
        assert all(old != new for old, new in zip(seen[-1], templates(), strict=True))
        seen.append(templates())

    assert pod_of(shop, cluster, "web", other_than=before)["metadata"]["annotations"]
    assert shop.stack.export_state() == state
    await assert_settled(shop)
    await shop.up(kind=Kind.REFRESH)
    await assert_settled(shop)
    shop.edit('min_ready_seconds": 1', 'min_ready_seconds": 2')
    shop.edit("min_ready_seconds=1", "min_ready_seconds=2")
    assert (await shop.up()).update.counts["update"] == 3
    assert templates() == seen[-1]

    shop.edit('"web", min', '"web", {"annotations": {"kubectl.kubernetes.io/restartedAt": "later"}}, min')
    await shop.up()
    assert restarts(workload(shop, cluster)) == {"kubectl.kubernetes.io/restartedAt": "later"}


@pytest.mark.parametrize("annotations", ["", "annotations:", "annotations: {}"])
async def test_a_workload_of_a_release_is_restarted_without_drift_and_scaled_with_it(
    shop, cluster, tools_folder, annotations
):
    write_chart(shop.folder / "site")
    shop.edit(
        "    metadata:\n      labels",
        f"    metadata:\n      {annotations}\n      labels",
        "site/templates/web.yaml",
    )
    await deploy(shop, 'k8s.helm.v3.Release("web", name="web", chart="./site", values={"greeting": "a"})')
    urn = part(shop, "Deployment")

    def template():
        return workload(shop, cluster, "web-web")["spec"]["template"]

    before = template()

    await shop.stack.run_action(await shop.stack.prepare_action(ActionRequest(Verb.RESTART, urn)))
    restarted = template()
    await assert_settled(shop)
    await shop.up(kind=Kind.REFRESH)
    await assert_settled(shop)
    shop.edit('"greeting": "a"', '"greeting": "b"')
    await shop.up()
    assert restarted != before
    assert template() == restarted

    action = await shop.stack.prepare_action(ActionRequest(Verb.SCALE, urn, replicas=2))
    await shop.stack.run_action(action)
    [drift] = (await shop.preview()).drift
    assert "then shows as drift" in action.effect
    assert drift.fields[0].field.endswith("spec.replicas")
    await shop.up(kind=Kind.REVERT, targets=(drift.urn,), reverts=(drift.urn,))
    reverted = workload(shop, cluster, "web-web")
    assert (reverted["spec"]["replicas"], template()) == (1, restarted)
    await assert_settled(shop)


async def test_an_item_of_a_list_is_restarted_and_scaled(shop, cluster):
    await deploy(
        shop, 'k8s.apps.v1.DeploymentList("all", items=[{"metadata": meta("web"), "spec": pods("web")}])'
    )
    urn = part(shop, "Deployment")

    await shop.stack.run_action(await shop.stack.prepare_action(ActionRequest(Verb.RESTART, urn)))
    assert restarts(workload(shop, cluster))
    await assert_settled(shop)
    await shop.stack.run_action(await shop.stack.prepare_action(ActionRequest(Verb.SCALE, urn, replicas=0)))
    assert len((await shop.preview()).drift) == 1


@pytest.mark.parametrize("declared", ["replicas=1", ""])
async def test_a_scale_is_drift_that_can_be_reverted_or_accepted(shop, cluster, declared):
    await deploy(shop, f'deployment("web", {declared})')
    urn = shop.urn("apps/v1:Deployment", "web")

    action = await act(shop, "scale", "web", replicas=3)
    [drift] = (await shop.preview()).drift
    assert [(each.field, each.live, each.manager) for each in drift.fields] == [
        ("spec.replicas", 3, "stackdeck-scale")
    ]
    assert "then shows as drift" in action.effect
    assert "won't show as drift" in (await prepare(shop, "scale", "web", replicas=1)).effect
    await shop.up(kind=Kind.REVERT, targets=(urn,), reverts=(urn,))
    assert workload(shop, cluster)["spec"]["replicas"] == 1
    await assert_settled(shop)

    await act(shop, "scale", "web", replicas=2)
    await shop.up(kind=Kind.REFRESH, targets=(urn,))
    plan = await shop.preview()
    assert (workload(shop, cluster)["spec"]["replicas"], plan.drift, plan.has_changes) == (2, (), True)
    await shop.up()
    assert workload(shop, cluster)["spec"]["replicas"] == 1


async def test_the_job_is_the_one_that_kubectl_would_create(shop, cluster, tools_folder):
    name = "n" * 52
    await deploy(shop, f'cron_job("{name}", suspend=True)')

    action = await act(shop, "run-now", name, "CronJob")

    command = [
        tools_folder / "kubectl",
        "create",
        "job",
        "x",
        f"--from=cronjob/{name}",
        "--dry-run=client",
        "-ojson",
    ]
    theirs = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    ours = cluster.get(shop.path("jobs", action.job, "batch/v1"))
    for key in "labels", "annotations":
        assert ours["metadata"][key] == theirs["metadata"][key]
    [owner], [their_owner] = (each["metadata"]["ownerReferences"] for each in (ours, theirs))
    assert owner == {key: value for key, value in their_owner.items() if key != "blockOwnerDeletion"}
    assert ours["spec"]["template"]["spec"] == theirs["spec"]["template"]["spec"]
    assert "is suspended" in action.warnings[0]
    await assert_settled(shop)


async def test_a_deleted_pod_is_replaced_unless_it_has_no_controller(shop, cluster):
    await deploy(
        shop,
        'deployment("web")',
        'k8s.core.v1.Pod("lone", metadata=meta("lone"), spec=pods("lone")["template"]["spec"])',
    )
    pod = pod_of(shop, cluster, "web")

    owned = await act(shop, "delete-pod", "web", pod=pod)
    lone = await act(shop, "delete-pod", "lone", "Pod")

    assert pod_of(shop, cluster, "web", other_than=pod)
    assert (owned.warnings, "starts another" in owned.effect) == ((), True)
    assert "won't come back" in lone.warnings[0]
    assert "show as missing" in lone.warnings[1]
    assert [(each.urn.name, each.missing) for each in (await shop.preview()).drift] == [("lone", True)]


async def test_preparing_writes_nothing_and_says_what_matters(shop, cluster, audit):
    claims = [
        {
            "metadata": {"name": "d"},
            "spec": {"access_modes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
        }
    ]
    await deploy(
        shop,
        'deployment("paused", paused=True), deployment("web", strategy={"type": "Recreate"}), cron_job("report")',
        'manual = pods("db") | {"service_name": "db", "update_strategy": {"type": "OnDelete"}}',
        'disks = {"persistent_volume_claim_retention_policy": {"when_scaled": "Delete"}}',
        f'disks["volume_claim_templates"] = {claims}',
        'k8s.apps.v1.StatefulSet("db", metadata=meta("db"), spec=manual | disks)',
    )
    kubectl("autoscale", "deployment/web", "--max=5")
    audit.requests()

    async def warnings(*arguments, **options):
        return " ".join((await prepare(shop, *arguments, **options)).warnings)

    assert "It is paused" in await warnings("restart", "paused")
    assert "Recreate" in await warnings("restart", "web")
    assert "OnDelete" in await warnings("restart", "db", "StatefulSet")
    assert 'the autoscaler "web", which will override' in await warnings("scale", "web", replicas=2)
    assert "With 0 replicas" in await warnings("scale", "paused", replicas=0)
    assert await warnings("run-now", "report", "CronJob") == ""
    assert (await prepare(shop, "scale", "db", "StatefulSet", replicas=0)).loses_data
    assert not (await prepare(shop, "scale", "db", "StatefulSet", replicas=2)).loses_data
    assert audit.writes() == []
    pod = pod_of(shop, cluster, "web")
    await prepare(shop, "delete-pod", "web", pod=pod)
    assert "deletionTimestamp" not in cluster.get(shop.path("pods", pod["metadata"]["name"]))["metadata"]
    assert len(shop.stack.history()) == 1


async def test_only_the_stacks_own_objects_are_accepted(shop, cluster):
    kubectl("create", "deployment", "theirs", "--image=nginx")
    await deploy(
        shop,
        'deployment("web"), k8s.apps.v1.Deployment.get("read", "theirs")',
        "protected = pulumi.ResourceOptions(protect=True)",
        'k8s.core.v1.Pod("kept", protected, metadata=meta("kept"), spec=pods("kept")["template"]["spec"])',
    )
    theirs = pod_of(shop, cluster, "theirs")
    refused = {
        "is not an object of this stack": request(shop, "restart", "theirs"),
        "only reads": request(shop, "restart", "read"),
        "doesn't belong to Deployment": request(shop, "delete-pod", "web", pod=theirs),
        "is protected": request(shop, "delete-pod", "kept", "Pod"),
        "can't run this Deployment": request(shop, "run-now", "web"),
        "must be from 0": request(shop, "scale", "web", replicas=-1),
        "are 1 already": request(shop, "scale", "web", replicas=1),
    }
    for message, each in refused.items():
        with pytest.raises(StackdeckError, match=message):
            await shop.stack.prepare_action(each)

    approved = await prepare(shop, "delete-pod", "web", pod=pod_of(shop, cluster, "web"))
    altered = replace(
        approved, request=refused["doesn't belong to Deployment"], uid=theirs["metadata"]["uid"]
    )
    with pytest.raises(StackdeckError, match="doesn't belong"):
        await shop.stack.run_action(altered)
    assert "deletionTimestamp" not in pod_of(shop, cluster, "theirs")["metadata"]


async def test_what_has_changed_since_the_question_is_refused(shop, cluster, backend):
    await deploy(shop, 'deployment("web"), cron_job("report")')
    restart, scale = await prepare(shop, "restart", "web"), await prepare(shop, "scale", "web", replicas=2)
    run = await prepare(shop, "run-now", "report", "CronJob")

    async def refused(action, message):
        with pytest.raises(StackdeckError, match=message):
            await shop.stack.run_action(action)

    kubectl("scale", "deployment/web", "--replicas=4")
    await refused(scale, "was scaled to 4 after the question")
    kubectl("set", "image", "cronjob/report", "main=other")
    await refused(run, "was edited after the question")
    kubectl("rollout", "pause", "deployment/web")
    await refused(restart, "was changed after the question")
    kubectl("delete", "deployment/web")
    kubectl("create", "deployment", "web", "--image=nginx")
    await refused(restart, "was deleted or replaced after the question")
    [pins] = backend.rglob("targets.json")
    pins.write_text(pins.read_text().replace(restart.target.id, "another"))
    await refused(restart, "the stack is pinned to")
    assert (restarts(workload(shop, cluster)), len(shop.stack.history())) == ({}, 1)


@pytest.mark.parametrize(
    ("verb", "write"), [("restart", "restart"), ("scale", "scale"), ("delete-pod", "delete_pod")]
)
async def test_the_server_refuses_an_object_that_is_replaced_just_before_the_write(
    shop, cluster, monkeypatch, verb, write
):
    await deploy(
        shop,
        'deployment("web"), k8s.core.v1.Pod("web", metadata=meta("web"), spec=pods("x")["template"]["spec"])',
    )
    is_pod, real = verb == "delete-pod", getattr(action_writes, write)
    path = shop.path("pods", "web") if is_pod else shop.path("deployments", "web", "apps/v1")
    action = await prepare(
        shop, verb, "web", "Pod" if is_pod else "Deployment", replicas=2 if verb == "scale" else None
    )
    spec = cluster.get(path)["spec"]

    async def after_a_replacement(*arguments, dry_run):
        if not dry_run:
            cluster.delete(path)
            await asyncio.to_thread(wait_for, lambda: not cluster.get(path), "its deletion")
            cluster.create(path.removesuffix("/web"), {"metadata": {"name": "web"}, "spec": spec})
        return await real(*arguments, dry_run=dry_run)

    monkeypatch.setattr(action_writes, write, after_a_replacement)
    with pytest.raises(StalePlanError, match="deleted or replaced"):
        await shop.stack.run_action(action)

    successor = cluster.get(path)
    assert "deletionTimestamp" not in successor["metadata"]
    assert successor["metadata"].get("generation", 1) == 1


async def test_what_rbac_denies_is_said_plainly_and_the_scale_subresource_is_enough(shop, cluster, tmp_path):
    await deploy(shop, 'deployment("web"), cron_job("report")')
    rbac = "rbac.authorization.k8s.io/v1"
    rules = [
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]},
        {"apiGroups": ["apps"], "resources": ["deployments/scale"], "verbs": ["patch"]},
    ]
    cluster.create(shop.path("roles", group=rbac), {"metadata": {"name": "few"}, "rules": rules})
    binding = {
        "roleRef": {"kind": "Role", "name": "few"},
        "subjects": [{"kind": "ServiceAccount", "name": "default"}],
    }
    cluster.create(shop.path("rolebindings", group=rbac), {"metadata": {"name": "few"}, **binding})
    config = yaml.safe_load((path := tmp_path / "kubeconfig").read_text())
    token = cluster.create(shop.path("serviceaccounts", "default/token"), {"spec": {}})["status"]["token"]
    config["users"][0]["user"] = {"token": token}
    path.write_text(yaml.safe_dump(config))

    def may_read():
        try:
            return Cluster(path).items(shop.path("pods"))
        except ClusterError:
            return None

    pod = wait_for(may_read, "the server's cache of rights")[0]
    denied = {
        '"patch" on deployments': request(shop, "restart", "web"),
        '"delete" on pods': request(shop, "delete-pod", "web", pod=pod),
        '"create" on jobs': request(shop, "run-now", "report", "CronJob"),
    }
    for right, each in denied.items():
        with pytest.raises(StackdeckError, match=f"^you may not {each.verb.word} ") as caught:
            await shop.stack.prepare_action(each)
        assert f"{shop.namespace}:default needs a role that allows {right}" in caught.value.diagnostic.hint

    action = await act(shop, "scale", "web", replicas=2)
    assert workload(shop, cluster)["spec"]["replicas"] == 2
    assert "won't show as drift" in action.effect
    assert (await shop.preview()).drift == ()
