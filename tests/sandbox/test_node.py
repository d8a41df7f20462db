"""The simulated node, together with the real controllers."""

import pytest

from tests.support.cluster import wait_for

CLASSES = "/apis/storage.k8s.io/v1/storageclasses"
GROUPS = {
    "deployments": "/apis/apps/v1",
    "statefulsets": "/apis/apps/v1",
    "daemonsets": "/apis/apps/v1",
    "jobs": "/apis/batch/v1",
    "ingresses": "/apis/networking.k8s.io/v1",
}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
MOUNTS_CLAIM = [{"name": "data", "persistentVolumeClaim": {"claimName": "it"}}]


class Namespace:
    """Holds at most one object of each kind that the test makes, named `it`."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.name = cluster.namespace()

    def path(self, plural):
        return f"{GROUPS.get(plural, '/api/v1')}/namespaces/{self.name}/{plural}"

    def create(self, plural, annotations=None, **body):
        self.cluster.create(
            self.path(plural), {"metadata": {"name": "it", "annotations": annotations}, **body}
        )

    def get(self, plural):
        return self.cluster.get(f"{self.path(plural)}/it")

    def items(self, plural):
        return self.cluster.items(self.path(plural))

    def wait(self, plural, **wanted):
        def status():
            found = self.get(plural)["status"]
            return found if wanted.items() <= found.items() else None

        return wait_for(status, f"{plural} to have {wanted}")

    def container_waiting_in(self, reason):
        def container():
            statuses = self.get("pods")["status"].get("containerStatuses", [])
            return next((s for s in statuses if s["state"].get("waiting", {}).get("reason") == reason), None)

        return wait_for(container, reason)

    def warning(self, reason):
        def message():
            events = [event for event in self.items("events") if event["type"] == "Warning"]
            return next((event["message"] for event in events if event["reason"] == reason), None)

        return wait_for(message, f"a {reason} warning")


@pytest.fixture
def here(cluster):
    return Namespace(cluster)


def pod(image="nginx", env=None, **spec):
    return {"containers": [{"name": "app", "image": image, "env": env}], **spec}


def workload(**spec):
    labels = {"app": "it"}
    return {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod()},
        **spec,
    }


def test_the_node_is_ready_and_comes_back_when_deleted(cluster):
    cluster.delete("/api/v1/nodes/sandbox")

    node = wait_for(lambda: cluster.get("/api/v1/nodes/sandbox"), "the node")
    assert [(c["type"], c["status"]) for c in node["status"]["conditions"]] == [("Ready", "True")]


def test_a_deployment_rolls_out_and_its_old_pods_go(here):
    here.create("deployments", spec=workload(replicas=2))
    here.wait("deployments", availableReplicas=2)

    here.cluster.patch(f"{here.path('deployments')}/it", {"spec": {"template": {"spec": pod("nginx:2")}}})

    here.wait("deployments", observedGeneration=2, replicas=2, updatedReplicas=2, availableReplicas=2)
    wait_for(lambda: len(here.items("pods")) == 2, "the old pods to go")
    statuses = [item["status"] for item in here.items("pods")]
    assert {status["containerStatuses"][0]["image"] for status in statuses} == {"nginx:2"}
    assert len({status["podIP"] for status in statuses}) == 2


def test_daemon_sets_and_stateful_sets_become_ready(here):
    here.create("daemonsets", spec=workload())
    templates = [{"metadata": {"name": "data"}, "spec": CLAIM}]
    stateful = workload(volumeClaimTemplates=templates, selector={"matchLabels": {"app": "db"}})
    stateful["template"]["metadata"] = {"labels": {"app": "db"}}
    here.create("statefulsets", spec=stateful)

    here.wait("daemonsets", numberReady=1)
    here.wait("statefulsets", readyReplicas=1)
    assert [claim["spec"]["storageClassName"] for claim in here.items("persistentvolumeclaims")] == [
        "standard"
    ]


def test_a_job_with_an_init_container_and_a_sidecar_completes(here):
    inits = [{"name": "proxy", "image": "envoy", "restartPolicy": "Always"}, {"name": "init", "image": "sh"}]
    here.create("jobs", spec={"template": {"spec": pod(restartPolicy="Never", initContainers=inits)}})

    here.wait("jobs", succeeded=1)
    assert [item["status"]["phase"] for item in here.items("pods")] == ["Succeeded"]


@pytest.mark.parametrize("policy", ["Never", "OnFailure"])
def test_a_job_that_crashes_fails_and_can_be_deleted(here, policy):
    here.create("jobs", spec={"backoffLimit": 0, "template": {"spec": pod("crash", restartPolicy=policy)}})

    def conditions():
        return {c["type"]: c["reason"] for c in here.get("jobs")["status"].get("conditions", [])}

    assert wait_for(lambda: conditions().get("Failed"), "the job to fail") == "BackoffLimitExceeded"
    here.cluster.delete(f"{here.path('jobs')}/it")
    wait_for(lambda: not here.items("pods"), "the job's pod to go")


def test_an_image_that_does_not_exist_backs_off_until_it_is_corrected(here):
    here.create("pods", spec=pod("nginx:does-not-exist"))

    here.container_waiting_in("ImagePullBackOff")
    assert here.warning("Failed") == 'Failed to pull image "nginx:does-not-exist": not found'

    spec = here.get("pods")["spec"]
    spec["containers"][0]["image"] = "nginx"
    here.cluster.patch(f"{here.path('pods')}/it", {"spec": spec})
    here.wait("pods", phase="Running")


def test_an_image_that_crashes_is_restarted_again_and_again(here):
    here.create("pods", spec=pod("crash:1"))

    wait_for(lambda: here.container_waiting_in("CrashLoopBackOff")["restartCount"] >= 2, "two restarts")
    assert here.warning("BackOff") == "Back-off restarting failed container app"


def test_a_pod_waits_for_its_secret_and_then_for_the_key(here):
    env = [{"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "it", "key": "password"}}}]
    here.create("pods", spec=pod(env=env))

    def message():
        return here.container_waiting_in("CreateContainerConfigError")["state"]["waiting"]["message"]

    assert message() == 'secret "it" not found'
    here.create("secrets")
    wait_for(lambda: message().startswith("couldn't find key password"), "the key to be missed")
    here.cluster.patch(f"{here.path('secrets')}/it", {"stringData": {"password": "x"}})
    here.wait("pods", phase="Running")


def test_a_claim_and_its_pod_stay_pending_until_the_class_exists(here):
    annotations = {"volume.beta.kubernetes.io/storage-class": here.name}
    here.create("persistentvolumeclaims", annotations, spec=CLAIM)
    here.create("pods", spec=pod(volumes=MOUNTS_CLAIM))

    assert 'persistentvolumeclaim "it" is not bound' in here.warning("FailedScheduling")
    assert here.get("pods")["status"]["phase"] == "Pending"
    assert here.get("persistentvolumeclaims")["status"]["phase"] == "Pending"

    here.cluster.create(CLASSES, {"metadata": {"name": here.name}, "provisioner": "example.com/disks"})
    here.wait("pods", phase="Running")


def test_a_class_can_wait_for_the_first_consumer(here):
    lazy = {"provisioner": "example.com/disks", "volumeBindingMode": "WaitForFirstConsumer"}
    here.cluster.create(CLASSES, {"metadata": {"name": here.name}, **lazy})
    here.create("persistentvolumeclaims", spec={**CLAIM, "storageClassName": here.name})
    wait_for(lambda: here.items("events"), "the controller to see the claim")
    assert here.get("persistentvolumeclaims")["status"]["phase"] == "Pending"

    here.create("pods", spec=pod(volumes=MOUNTS_CLAIM))
    here.wait("pods", phase="Running")


def test_a_volume_is_deleted_with_its_claim(here):
    here.create("persistentvolumeclaims", spec=CLAIM)
    assert here.wait("persistentvolumeclaims", phase="Bound")["capacity"] == {"storage": "1Gi"}
    volume = f"/api/v1/persistentvolumes/{here.get('persistentvolumeclaims')['spec']['volumeName']}"

    here.cluster.delete(f"{here.path('persistentvolumeclaims')}/it")

    wait_for(lambda: here.cluster.get(volume) is None, "the volume to go")


@pytest.mark.parametrize(
    ("plural", "spec"),
    [
        ("services", {"type": "LoadBalancer", "ports": [{"port": 80}]}),
        ("ingresses", {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}),
    ],
)
def test_what_is_exposed_gets_a_documentation_address(here, plural, spec):
    here.create(plural, spec=spec)

    ingress = wait_for(lambda: here.get(plural)["status"]["loadBalancer"].get("ingress"), "an address")
    assert ingress[0]["ip"].startswith("192.0.2.")
