"""A rollout gets the right verdict and the right cause."""

import pytest

from tests.node.scenarios import (
    EXIT_CODE,
    LAST_LINE,
    PROBE,
    STUCK,
    container,
    crashing,
    server,
    template,
    updating,
    workload,
)
from tests.support.real_node.images import MISSING, UNHEALTHY

both_nodes = pytest.mark.both_nodes


def current_pods(shop, cluster):
    return [pod for pod in cluster.items(shop.path("pods")) if "deletionTimestamp" not in pod["metadata"]]


async def verdict(shop, cluster, *cause):
    """The error of a rollout that passes its deadline once the update has shown the cause."""
    async with updating(shop) as update:
        await update.says(*cause)
        cluster.patch(shop.path("deployments", "web", "apps/v1"), {"spec": {"progressDeadlineSeconds": 1}})
        said = await update.failure()
    assert said.startswith("the rollout passed its progress deadline: 0/1 pods ready: "), said
    return said


@both_nodes
@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
async def test_a_rollout_ends_when_all_pods_are_ready_with_the_new_template(shop, cluster, kind):
    for version in "1", "2":
        shop.write(workload(template(server(env=[{"name": "VERSION", "value": version}])), kind, replicas=2))

        await shop.up()

        found = [
            (pod["spec"]["containers"][0]["env"][0]["value"], pod["status"]["containerStatuses"][0]["ready"])
            for pod in current_pods(shop, cluster)
        ]
        assert found == [(version, True)] * 2
    assert not (await shop.preview(refresh=True)).has_work


@both_nodes
async def test_a_crash_is_named_with_its_exit_code_and_last_lines_and_the_next_update_mends_it(
    shop, cluster, node
):
    shop.write(workload(template(crashing(readinessProbe=PROBE))))

    said = await verdict(shop, cluster, "CrashLoopBackOff in pod web-", STUCK)

    cause, *log = said.splitlines()
    assert f"(it last ended with exit code {EXIT_CODE[node]}" in cause
    assert log[-1] == f"  {LAST_LINE[node]}"
    shop.write(workload(template(server())))
    cluster.patch(shop.path("deployments", "web", "apps/v1"), {"spec": {"progressDeadlineSeconds": 600}})
    await shop.up()


@both_nodes
@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
async def test_a_container_without_a_probe_that_crashes_after_starting_is_no_success(shop, node, kind):
    main = crashing()
    main["command"][-1] = f"sleep 1; {main['command'][-1]}"
    shop.write(workload(template(main), kind))

    async with updating(shop) as update:
        await update.says("CrashLoopBackOff in pod web-", f"exit code {EXIT_CODE[node]}", STUCK)


async def test_a_container_without_a_probe_that_stays_up_is_a_success(shop):
    shop.write(workload(template(container())))

    async with updating(shop) as update:
        await update.says("checking that pod web-", "stays up")
        await update.success()


@both_nodes
async def test_a_failing_readiness_probe_is_named(shop, cluster):
    shop.write(workload(template(container(image=UNHEALTHY, readinessProbe=PROBE))))

    said = await verdict(shop, cluster, "not ready in pod web-", "Readiness probe failed")

    assert "Readiness probe failed: " in said


@both_nodes
@pytest.mark.parametrize("probe", ["liveness", "startup"])
async def test_the_probe_that_keeps_killing_a_container_is_named(shop, cluster, probe):
    probes = {"readinessProbe": PROBE, f"{probe}Probe": PROBE | {"failureThreshold": 1}}
    shop.write(workload(template(container(image=UNHEALTHY, **probes))))

    said = await verdict(
        shop, cluster, "CrashLoopBackOff in pod web-", f"{probe.title()} probe failed", STUCK
    )

    assert f"{probe.title()} probe failed: " in said


@both_nodes
async def test_a_missing_image_is_named_with_why_it_cannot_be_pulled(shop, cluster, node):
    shop.write(workload(template(container(image=MISSING))))

    said = await verdict(shop, cluster, "ImagePull", STUCK)

    assert f'"{MISSING}"' in said
    assert said.count({"real": "connection refused", "simulated": "not found"}[node]) == 1


@both_nodes
async def test_a_failing_init_container_is_named_with_its_last_lines(shop, cluster, node):
    shop.write(workload(template(server(), initContainers=[crashing(name="migrate")])))

    said = await verdict(shop, cluster, "CrashLoopBackOff in pod web-", STUCK)

    assert f"init container migrate last ended with exit code {EXIT_CODE[node]}" in said
    assert said.endswith(f"\n  {LAST_LINE[node]}")


@both_nodes
async def test_a_pod_that_cannot_be_scheduled_says_what_the_nodes_lack(shop, cluster):
    shop.write(workload(template(server(resources={"requests": {"cpu": "1000"}}))))

    said = await verdict(shop, cluster, "Unschedulable in pod web-")

    assert "0/1 nodes are available: 1 Insufficient cpu" in said


@both_nodes
async def test_a_missing_volume_is_named_and_the_rollout_goes_on_once_it_exists(shop, cluster):
    main = server(volumeMounts=[{"name": "settings", "mountPath": "/settings"}])
    shop.write(workload(template(main, volumes=[{"name": "settings", "configMap": {"name": "late"}}])))

    async with updating(shop) as update:
        await update.says(
            "ContainerCreating in pod web-", 'volume "settings" : configmap "late" not found', STUCK
        )
        cluster.create(shop.path("configmaps"), {"metadata": {"name": "late"}})
        await update.success()


async def test_a_command_that_the_image_lacks_is_named(shop, cluster):
    shop.write(workload(template(container(command=["no-such-command"]))))

    said = await verdict(shop, cluster, "CrashLoopBackOff in pod web-", STUCK)

    assert '"no-such-command": executable file not found' in said
