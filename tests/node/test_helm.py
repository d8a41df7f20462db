"""Helm's hooks run, and a release that fails says why."""

import pytest
import yaml

from tests.node.scenarios import (
    EXIT_CODE,
    LAST_LINE,
    PROBE,
    container,
    crashing,
    failure,
    server,
    template,
    updating,
)
from tests.support.real_node.images import UNHEALTHY

pytestmark = pytest.mark.both_nodes


def write_release(shop, *objects, arguments=""):
    (shop.folder / "site/templates").mkdir(parents=True, exist_ok=True)
    (shop.folder / "site/Chart.yaml").write_text("apiVersion: v2\nname: site\nversion: 1.0.0\n")
    (shop.folder / "site/templates/all.yaml").write_text(yaml.safe_dump_all(objects))
    shop.write(f"k8s.helm.v3.Release('web', name='web', chart='./site', {arguments})")


def hook(main, **annotations):
    metadata = {"name": "migrate", "annotations": {"helm.sh/hook": "pre-install", **annotations}}
    spec = {"backoffLimit": 0, "template": {"spec": template(main, restartPolicy="Never")["spec"]}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}


def deployment(main):
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template(main)}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}


async def test_a_failed_hook_gives_its_log_though_helm_deletes_it_and_a_mended_one_runs_first(
    shop, cluster, node
):
    deleted = {"helm.sh/hook-delete-policy": "hook-failed,before-hook-creation"}
    write_release(shop, hook(crashing(), **deleted), deployment(server()))

    said = await failure(shop)

    assert "failed pre-install" in said
    assert "The log of the hook's pod migrate-" in said
    assert f"exit code {EXIT_CODE[node]}" in said
    assert f"  {LAST_LINE[node]}" in said.splitlines()
    assert cluster.get(shop.path("deployments", "web", "apps/v1")) is None

    write_release(shop, hook(container("echo migrated"), **deleted), deployment(server()))
    await shop.up()

    migrated = cluster.get(shop.path("jobs", "migrate", "batch/v1"))["status"]["completionTime"]
    web = cluster.get(shop.path("deployments", "web", "apps/v1"))
    assert migrated <= web["metadata"]["creationTimestamp"]
    assert web["status"]["readyReplicas"] == 1


async def test_a_release_that_times_out_names_the_failing_probe_though_helm_deletes_the_pod(shop, node):
    # Helm's timeout can't be shortened once it runs, so it leaves a busy machine the time to start the pod.
    seconds = {"real": 45, "simulated": 15}[node]
    main = container(image=UNHEALTHY, readinessProbe=PROBE)
    write_release(shop, deployment(main), arguments=f"atomic=True, timeout={seconds}")

    said = await failure(shop)

    assert "has been uninstalled" in said
    assert "not ready in pod web-" in said
    assert "Readiness probe failed: " in said


async def test_a_release_whose_container_crashes_after_helms_wait_has_ended_is_no_success(shop, node):
    main = crashing()
    # Helm looks every two seconds.
    main["command"][-1] = f"sleep 2; {main['command'][-1]}"
    write_release(shop, deployment(main))

    async with updating(shop) as update:
        await update.says("CrashLoopBackOff", f"exit code {EXIT_CODE[node]}")
