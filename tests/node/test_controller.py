"""The controller runs as a pod, from the manifests that `controller install` prints, and each run is a real Job."""

import re
import subprocess
from pathlib import Path

import psutil
import pytest
import yaml
from ephemeral_port_reserve import reserve

from engine.support.quantity import parse_quantity
from tests.support.cluster import wait_for
from tests.support.gitops import PAGE, TIMEOUT_SECONDS, Site
from tests.support.projects import STACKDECK
from tests.support.real_node import controller_image
from tests.support.real_node.installing import kubernetes_program
from tests.support.real_node.isolation import HOSTNAME, NODE_IP

OWN = "stackdeck-system"
RESTRICTED = "pod-security.kubernetes.io/enforce"


def kubectl(cluster, *arguments, given=""):
    command = [kubernetes_program("kubectl"), f"--kubeconfig={cluster.kubeconfig}", *arguments]
    done = subprocess.run(command, input=given, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def install(cluster):
    """Gives the memory limit, which is the one thing that is taken out: the node has no memory controller."""
    printed = subprocess.check_output(
        [*STACKDECK, "controller", "install", f"--image={controller_image.loaded()}"]
    )
    objects = list(yaml.safe_load_all(printed))
    by_kind = {each["kind"]: each for each in objects}
    by_kind["Namespace"]["metadata"]["labels"] = {RESTRICTED: "restricted"}
    limit = by_kind["Deployment"]["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"].pop(
        "memory"
    )
    kubectl(cluster, "apply", "-f-", given=yaml.safe_dump_all(objects))
    kubectl(
        cluster,
        "rollout",
        "status",
        f"--namespace={OWN}",
        "deployment/stackdeck-controller",
        "--timeout=180s",
    )
    return parse_quantity(limit)


def add_state_claim(site):
    """A claim on a folder of the node that only root can write to, until the kubelet applies the pod's fsGroup."""
    (site.folder / "volume").mkdir()
    size, modes = {"storage": "1Gi"}, ["ReadWriteOnce"]
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [HOSTNAME]}
    volume = {
        "capacity": size,
        "accessModes": modes,
        "local": {"path": str(site.folder / "volume")},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
    }
    site.cluster.create("/api/v1/persistentvolumes", {"metadata": {"name": site.namespace}, "spec": volume})
    claim = {"accessModes": modes, "resources": {"requests": size}, "volumeName": site.namespace}
    site.cluster.create(site.path("persistentvolumeclaims"), {"metadata": {"name": "state"}, "spec": claim})


@pytest.fixture
def site(cluster, tmp_path):
    """Its repository is served to pods, and its account `deployer` is the one from the manual."""
    site, port = Site(cluster, tmp_path / "site"), reserve(NODE_IP)
    cluster.patch(
        f"/api/v1/namespaces/{site.namespace}", {"metadata": {"labels": {RESTRICTED: "restricted"}}}
    )
    manual = (Path(__file__).parents[2] / "docs/gitops.md").read_text()
    [account] = [block for block in manual.split("```yaml\n")[1:] if "kind: RoleBinding" in block]
    kubectl(cluster, "apply", f"--namespace={site.namespace}", "-f-", given=account.partition("```")[0])
    add_state_claim(site)
    site.repository.url = f"git://{NODE_IP}:{port}/repository"
    programs = subprocess.check_output(["git", "--exec-path"], text=True).strip()
    flags = (
        "--export-all",
        "--reuseaddr",
        f"--base-path={site.folder}",
        f"--listen={NODE_IP}",
        f"--port={port}",
    )
    with subprocess.Popen([Path(programs, "git-daemon"), *flags]) as daemon:
        try:
            yield site
        finally:
            daemon.kill()


def peak_memory():
    """Of each replica, in bytes."""
    replicas = [
        each
        for each in psutil.process_iter(["cmdline", "name"])
        if each.info["name"] == "stackdeck" and "--listen=:8080" in each.info["cmdline"]
    ]
    statuses = (Path(f"/proc/{each.pid}/status").read_text() for each in replicas)
    return [1024 * int(re.search(r"VmHWM:\s*(\d+)", each)[1]) for each in statuses]


def test_a_commit_becomes_an_applied_update_through_a_job(site, cluster):
    limit = install(cluster)
    revision = site.repository.commit(PAGE)
    site.add(
        backend="file:///state",
        stateClaimName="state",
        serviceAccountName="deployer",
        writeOutputsToSecret={"name": "web-outputs"},
        destroyResourcesOnDeletion=True,
    )

    pending = site.until("PlanPending")["plan"]["pending"]
    assert site.config_map("web") is None
    site.change(approvePlan=pending)
    assert revision in str(site.until("Applied"))
    assert site.config_map("web")["data"]["color"] == "red"
    assert site.secret_data("web-outputs") == {"color": "red"}
    assert {each.stat().st_uid for each in (site.folder / "volume").rglob("*")} == {65532}

    # The next Job has an empty home, and finds the state on the volume. Its program needs the image's helm.
    chart = site.repository.folder / "site"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("apiVersion: v2\nname: site\nversion: 1.0.0\n")
    (chart / "templates/all.yaml").write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: charted}}")
    site.repository.commit(PAGE.replace("red", "blue") + 'k8s.helm.v4.Chart("site", chart="./site")')
    site.change(approvePlan="auto")
    site.until("Applied")
    assert site.config_map("web")["data"]["color"] == "blue"
    assert site.config_map("charted")

    site.remove()
    assert (site.config_map("web"), site.config_map("charted")) == (None, None)
    wait_for(
        lambda: not cluster.items(site.path("jobs", group="batch/v1")), "the Jobs to go", TIMEOUT_SECONDS
    )

    pods = cluster.items(f"/api/v1/namespaces/{OWN}/pods")
    assert [pod["status"]["containerStatuses"][0]["restartCount"] for pod in pods] == [0, 0]
    for pod in pods:
        log = kubectl(cluster, "logs", f"--namespace={OWN}", pod["metadata"]["name"])
        assert "/healthz" in log
        assert not re.search("Traceback|WARNING|ERROR", log), log
    assert [peak < limit for peak in peak_memory()] == [True, True]
