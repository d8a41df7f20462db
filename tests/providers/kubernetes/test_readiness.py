"""A write ends when its object is ready, and says meanwhile what it waits for."""

import asyncio
from contextlib import suppress

import pytest

from engine.model.errors import StackdeckError
from engine.model.record import Timeouts
from tests.providers.kubernetes.samples import NO_WAIT, claim, job, template, workload

DEPLOYMENT, SERVICE, CLAIM = "apps/v1:Deployment", "core/v1:Service", "core/v1:PersistentVolumeClaim"


@pytest.mark.parametrize("type_", [DEPLOYMENT, "apps/v1:StatefulSet"])
async def test_a_workload_is_ready_when_all_its_pods_run_the_new_template(kube, cluster, type_):
    made = await kube.create(type_, workload(replicas=2))
    assert made.outputs["status"]["readyReplicas"] == 2
    assert kube.written_ids == [made.id]

    await kube.update(made, workload(replicas=2, image="newer"))

    pods = cluster.items(f"/api/v1/namespaces/{kube.namespace}/pods")
    staying = [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]
    assert [(pod["spec"]["containers"][0]["image"], pod["status"]["phase"]) for pod in staying] == [
        ("newer", "Running")
    ] * 2


async def test_an_update_that_starts_no_rollout_waits_for_none(kube):
    made = await kube.create(DEPLOYMENT, workload())

    labelled = await kube.update(made, workload() | {"metadata": {"labels": {"a": "1"}}})
    stopped = await kube.update(labelled, workload(replicas=0))

    assert labelled.outputs["metadata"]["annotations"]["deployment.kubernetes.io/revision"] == "1"
    assert "readyReplicas" not in stopped.outputs["status"]


async def test_a_stuck_workload_says_why(kube):
    stuck = {
        "0/1 pods ready: ImagePullBackOff": (DEPLOYMENT, workload("a", "does-not-exist")),
        "0/2 pods ready: CrashLoopBackOff": ("apps/v1:StatefulSet", workload("b", "crash", replicas=2)),
        "CreateContainerConfigError": (
            DEPLOYMENT,
            workload("c", envFrom=[{"secretRef": {"name": "absent"}}]),
        ),
        "waiting for a pod that matches app=d": (
            SERVICE,
            {"spec": {"selector": {"app": "d"}, "ports": [{"port": 1}]}},
        ),
        'waiting for a volume: storageclass.storage.k8s.io "gold" not found': (
            CLAIM,
            claim(storageClassName="gold"),
        ),
    }
    tasks = {words: asyncio.ensure_future(kube.create(*what)) for words, what in stuck.items()}

    for words, task in tasks.items():
        await kube.until_it_says(words, task)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    assert len(kube.written_ids) == len(stuck)


async def test_a_broken_rollout_is_not_ready_while_the_old_pods_still_serve(kube):
    made = await kube.create(DEPLOYMENT, workload())
    broken = workload(image="does-not-exist")
    broken["spec"]["progressDeadlineSeconds"] = 1

    with pytest.raises(StackdeckError, match="the rollout passed its progress deadline: 0/1 pods ready"):
        await kube.update(made, broken)

    assert (await kube.update(made, workload(image="mended"))).outputs["status"]["updatedReplicas"] == 1


@pytest.mark.parametrize(
    ("metadata", "timeouts", "seconds"),
    [({"annotations": {"pulumi.com/timeoutSeconds": "1"}}, Timeouts(), 1), ({}, Timeouts(create=0.2), 0.2)],
)
async def test_a_wait_ends_at_its_timeout(kube, metadata, timeouts, seconds):
    with pytest.raises(StackdeckError, match=f"not ready after {seconds} s: "):
        await kube.create(
            DEPLOYMENT, workload(image="does-not-exist") | {"metadata": metadata}, timeouts=timeouts
        )


async def test_a_service_waits_for_endpoints_and_a_load_balancer_for_its_address(kube):
    spec = {"type": "LoadBalancer", "selector": {"app": "web"}, "ports": [{"port": 80}]}
    serving = asyncio.ensure_future(kube.create(SERVICE, {"spec": spec}))
    await kube.until_it_says("waiting for a pod", serving)

    await kube.create("core/v1:Pod", template())

    assert (await serving).outputs["status"]["loadBalancer"]["ingress"][0]["ip"].startswith("192.0.2.")


async def test_what_has_nothing_to_wait_for_is_ready_at_once(kube):
    late = {"provisioner": "example.com/disk", "volumeBindingMode": "WaitForFirstConsumer"}
    storage = await kube.create("storage.k8s.io/v1:StorageClass", late)

    await kube.create(CLAIM, claim(storageClassName=storage.id))
    await kube.create(SERVICE, {"spec": {"clusterIP": "None", "selector": {"app": "none"}}})
    await kube.create(SERVICE, {"spec": {"type": "ExternalName", "externalName": "example.invalid"}})
    await kube.create(DEPLOYMENT, workload(image="does-not-exist") | {"metadata": NO_WAIT})

    assert kube.statuses == []


async def test_a_claim_is_bound_a_daemon_set_runs_and_a_job_has_ended(kube):
    daemons = {"spec": {"selector": {"matchLabels": {"app": "web"}}, "template": template()}}
    made = await asyncio.gather(
        kube.create(CLAIM, claim()),
        kube.create("apps/v1:DaemonSet", daemons),
        kube.create("batch/v1:Job", job()),
    )

    bound, running, ended = (each.outputs["status"] for each in made)
    assert (bound["phase"], running["numberAvailable"], ended["succeeded"]) == ("Bound", 1, 1)
    with pytest.raises(
        StackdeckError, match="the job failed: Job has reached the specified backoff limit"
    ) as failed:
        await kube.create("batch/v1:Job", job("crash"))
    cause, *log = str(failed.value).splitlines()
    assert "container main of pod it-" in cause
    assert (cause.rpartition(" ended with ")[2], log[-1]) == (
        "exit code 1",
        "  [simulated] exited with code 1",
    )


async def test_a_job_that_deletes_its_pod_on_failing_still_gives_the_exit_code(kube):
    inputs = job("crash")
    inputs["spec"]["backoffLimit"] = 2
    inputs["spec"]["template"]["spec"]["restartPolicy"] = "OnFailure"

    with pytest.raises(StackdeckError, match=r"(?s)ended with exit code 1\n.*exited with code 1"):
        await kube.create("batch/v1:Job", inputs)


async def test_an_object_that_is_deleted_during_the_wait_ends_it(kube, cluster):
    inputs = workload(image="does-not-exist") | {"metadata": {"name": "web"}}
    creating = asyncio.ensure_future(kube.create(DEPLOYMENT, inputs))
    await kube.until_it_says("pods ready", creating)

    cluster.delete(f"/apis/apps/v1/namespaces/{kube.namespace}/deployments/web")

    with pytest.raises(StackdeckError, match="it was deleted while the update waited for it"):
        await creating


async def test_a_deleted_workload_takes_its_pods_with_it(kube, cluster):
    await kube.provider.delete(await kube.create(DEPLOYMENT, workload()), kube)

    assert cluster.items(f"/api/v1/namespaces/{kube.namespace}/pods") == []


async def test_a_job_that_its_ttl_removes_at_once_keeps_its_result(kube):
    passing, failing = job(), job("crash")
    for inputs in passing, failing:
        inputs["spec"] |= {"ttlSecondsAfterFinished": 0, "backoffLimit": 0}

    made = await kube.create("batch/v1:Job", passing)

    assert made.outputs["status"]["succeeded"] == 1
    with pytest.raises(StackdeckError, match="the job failed: Job has reached the specified backoff limit"):
        await kube.create("batch/v1:Job", failing)
