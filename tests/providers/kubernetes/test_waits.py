"""Waits that the program asks for, and what a stuck one says."""

import asyncio
import re

import pytest

from engine.model.errors import StackdeckError
from engine.model.record import Timeouts
from engine.providers.kubernetes.wait_for import expectations
from tests.providers.kubernetes.samples import NO_WAIT, annotated, definition, job, named, template, workload
from tests.support.cluster import wait_for

DEPLOYMENT, JOB = "apps/v1:Deployment", "batch/v1:Job"
WIDGET = {
    "kind": "Widget",
    "metadata": {"generation": 2, "labels": {"a.b/c": "x=y"}},
    "status": {
        "phase": "Running",
        "count": 3,
        "ok": False,
        "conditions": [
            {"type": "Ready", "status": "True"},
            {"type": "Synced", "status": "False", "reason": "Denied", "message": "no quota"},
            {"type": "Stale", "status": "True", "observedGeneration": 1},
        ],
    },
}


@pytest.mark.parametrize(
    ("text", "unmet"),
    [
        ("jsonpath={.status.phase}", None),
        ("jsonpath={$.status.phase}=Running", None),
        ("jsonpath={status.count}=3", None),
        ("jsonpath={.status.ok}=false", None),
        ("jsonpath={.metadata.labels['a.b/c']}=x=y", None),
        ('jsonpath={.status.conditions[?(@.type=="Ready")].status}=True', None),
        ("jsonpath={.status.url}", "waiting for .status.url"),
        ("jsonpath={.status.phase}=running", "waiting for .status.phase to be running: it is Running"),
        ("jsonpath={.status.conditions[:2].status}=True", "it is True, False"),
        ("condition=ready", None),
        ("condition=Synced=False", None),
        ("condition=Stale", "waiting for the condition Stale=True"),
        ('["condition=Ready", "condition=Synced"]', "Synced=True: Denied: no quota"),
    ],
)
def test_what_a_wait_for_means(text, unmet):
    said = [words for each in expectations(text) if (words := each(WIDGET))]

    assert [words.endswith(unmet) for words in said] == [True] * bool(unmet)


def test_a_secrets_value_is_not_said():
    [check] = expectations("jsonpath={.data.a}=b")

    assert check({"kind": "Secret", "data": {"a": "hunter22"}}) == "waiting for .data.a to be b"


async def test_wait_for_replaces_a_kinds_own_readiness_and_skip_await_beats_it(kube):
    broken = workload(image="does-not-exist")

    made = await kube.create(
        DEPLOYMENT, annotated(broken, waitFor="jsonpath={.status.unavailableReplicas}=1")
    )
    skipped = await kube.create(DEPLOYMENT, annotated(broken, waitFor="condition=Never", skipAwait="true"))

    assert made.outputs["status"]["unavailableReplicas"] == 1
    assert kube.written_ids == [made.id] != [skipped.id]


async def test_a_custom_resource_is_awaited_only_when_asked(kube, connect, cluster, monkeypatch):
    crd, type_ = definition()
    await kube.create("apiextensions.k8s.io/v1:CustomResourceDefinition", crd)

    def status(ready):
        return {"status": {"conditions": [{"type": "Ready", "status": ready, "reason": "Provisioning"}]}}

    await kube.create(type_, status("False"))
    monkeypatch.setenv("PULUMI_K8S_AWAIT_ALL", "true")
    eager = connect(kubeconfig=str(cluster.kubeconfig), namespace=kube.namespace)
    await eager.create(type_, {})
    for driver, name, inputs in (
        (eager, "all", {}),
        (kube, "asked", {"pulumi.com/waitFor": "condition=Ready"}),
    ):
        creating = asyncio.ensure_future(
            driver.create(type_, named(name, status("False"), annotations=inputs))
        )
        await driver.until_it_says(": Provisioning", creating)
        cluster.patch(
            f"/apis/{type_.split(':')[0]}/namespaces/{kube.namespace}/widgets/{name}", status("True")
        )
        assert (await creating).outputs["status"] == status("True")["status"]


async def test_a_hopeless_rollout_says_so_once_with_its_pod_and_the_mended_one_does_not(kube, warnings):
    made = await kube.create(DEPLOYMENT, named("web", workload(replicas=0)))
    with warnings.listening():
        updating = asyncio.ensure_future(kube.update(made, named("web", workload(image="does-not-exist"))))
        status = await kube.until_it_says("it can't succeed as it is", updating)
        updating.cancel()
        await asyncio.wait([updating])
        kube.statuses.clear()
        await kube.update(made, named("web", workload(image="mended")))

    assert re.match(r"0/1 pods ready: ImagePullBackOff in pod web-\w+-\w+ \(.*does-not-exist", status)
    [warning] = warnings.heard
    assert "ImagePullBackOff in pod web-" in warning
    assert not any("ImagePull" in each for each in kube.statuses)


@pytest.mark.slow
async def test_what_another_step_could_mend_is_called_hopeless_only_after_a_while(kube, cluster):
    quota = named("none", {"spec": {"hard": {"pods": "0"}}})
    cluster.create(f"/api/v1/namespaces/{kube.namespace}/resourcequotas", quota)
    creating = asyncio.ensure_future(kube.create(DEPLOYMENT, workload()))

    assert "can't succeed" not in await kube.until_it_says("quota", creating)
    assert "quota" in await kube.until_it_says("can't succeed", creating)
    creating.cancel()
    await asyncio.wait([creating])


async def test_a_stateful_set_that_its_broken_pod_holds_back_says_what_to_do(kube, cluster):
    made = await kube.create("apps/v1:StatefulSet", named("db", workload(image="does-not-exist"), **NO_WAIT))
    pod = f"/api/v1/namespaces/{kube.namespace}/pods/db-0"
    await asyncio.to_thread(wait_for, lambda: cluster.get(pod), "the pod")

    updating = asyncio.ensure_future(kube.update(made, named("db", workload(image="mended"))))
    await kube.until_it_says("in pod db-0, which has the old template until you delete it", updating)
    cluster.delete(pod)

    assert (await updating).outputs["status"]["readyReplicas"] == 1


async def test_a_replication_controller_waits_for_its_pods(kube):
    made = await kube.create("core/v1:ReplicationController", {"spec": {"template": template()}})

    assert made.outputs["status"]["availableReplicas"] == 1


async def test_a_running_pod_that_is_not_ready_is_explained_by_its_warning(kube, cluster):
    creating = asyncio.ensure_future(
        kube.create(DEPLOYMENT, workload(envFrom=[{"secretRef": {"name": "late"}}]))
    )
    await kube.until_it_says("CreateContainerConfigError in pod", creating)
    [pod] = cluster.items(f"/api/v1/namespaces/{kube.namespace}/pods")
    about = {"kind": "Pod", **{key: pod["metadata"][key] for key in ("name", "namespace", "uid")}}
    event = {
        "involvedObject": about,
        "type": "Warning",
        "message": "probe failed",
        "lastTimestamp": "2999-01-01T00:00:00Z",
    }
    cluster.create(f"/api/v1/namespaces/{kube.namespace}/events", named("probe", event))

    assert '"late" not found' in await kube.until_it_says("probe failed", creating)
    await kube.create("core/v1:Secret", named("late"))
    assert (await creating).outputs["status"]["readyReplicas"] == 1


async def test_an_ingress_waits_for_its_backends(kube):
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    rule = {"http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}
    creating = asyncio.ensure_future(kube.create("networking.k8s.io/v1:Ingress", {"spec": {"rules": [rule]}}))
    await kube.until_it_says('the Service "web", doesn\'t exist', creating)

    await kube.create(
        "core/v1:Service", named("web", {"spec": {"type": "ExternalName", "externalName": "a.invalid"}})
    )

    assert (await creating).outputs["status"]["loadBalancer"]["ingress"]


async def test_a_service_accounts_secret_waits_for_its_token(kube):
    inputs = named("it", annotations={"kubernetes.io/service-account.name": "default"})

    made = await kube.create("core/v1:Secret", inputs | {"type": "kubernetes.io/service-account-token"})

    assert made.outputs["data"].value["token"]


async def test_replace_unready_replaces_a_job_that_failed_and_no_other(kube, warnings):
    failing = annotated(job("crash"), replaceUnready="true", skipAwait="true")
    passing = annotated(job(), replaceUnready="true")
    failed, passed = await kube.create(JOB, failing), await kube.create(JOB, passing)
    other = await kube.create("core/v1:ConfigMap", annotated({}, replaceUnready="true"))

    assert "replaceUnready" in (await kube.diff(failed, failing)).replaces[0]
    assert not (await kube.diff(passed, passing)).replaces
    with warnings.listening():
        assert not (await kube.diff(other, annotated({}, replaceUnready="true"))).replaces
    assert "it is for Jobs" in warnings.heard[0]
    with pytest.raises(StackdeckError, match=r"backoff limit: container main of pod it-.*exit code 1"):
        await kube.create(JOB, job("crash"))


async def test_skip_await_skips_the_wait_of_a_delete_only_for_kinds_that_are_slow_to_go(kube, cluster):
    held = {"metadata": {"finalizers": ["example.com/keep"]}}
    brief = Timeouts(delete=0.1)
    slow = await kube.create(
        DEPLOYMENT, annotated(workload(replicas=0) | held, skipAwait="true"), timeouts=brief
    )
    quick = await kube.create("core/v1:ConfigMap", annotated(held, skipAwait="true"), timeouts=brief)

    await kube.provider.delete(slow, kube)

    assert cluster.get(kube.path(slow))["metadata"]["deletionTimestamp"]
    with pytest.raises(StackdeckError, match="held by the finalizer"):
        await kube.provider.delete(quick, kube)
