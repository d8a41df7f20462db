"""The node's decisions about a pod, without a cluster."""

import pytest

from engine.sandbox.node import pods
from engine.sandbox.node.needs import ConfigNeed, config_needs


def new_pod(*images, policy="Always", inits=()):
    def named(prefix, images):
        return [{"name": f"{prefix}{index}", "image": image} for index, image in enumerate(images)]

    spec = {"restartPolicy": policy, "containers": named("c", images), "initContainers": named("i", inits)}
    return {"spec": spec, "status": {"phase": "Pending"}}


def life(pod, steps=4):
    """Each status that the pod goes through, until it settles."""
    statuses = []
    for step in range(steps):
        status = pods.next_status(pod, ip="10.244.0.1", config_error="", now=f"time {step}")
        if status == pod["status"]:
            break
        statuses.append(status)
        pod = {**pod, "status": status}
    return statuses


def summary(status):
    ((state, details),) = status["containerStatuses"][0]["state"].items()
    return f"{status['phase']}/{details.get('reason', state)}"


def is_ready(status):
    return any(c["type"] == "Ready" and c["status"] == "True" for c in status.get("conditions", []))


@pytest.mark.parametrize(
    ("image", "policy", "expected"),
    [
        ("nginx", "Always", ["Running/running"]),
        ("task", "OnFailure", ["Running/running", "Succeeded/Completed"]),
        ("task:endless", "Never", ["Running/running"]),
        ("a:does-not-exist", "Always", ["Pending/ErrImagePull", "Pending/ImagePullBackOff"]),
        ("crash", "Always", ["Running/CrashLoopBackOff"] * 3),
        ("crash", "Never", ["Failed/Error"]),
    ],
)
def test_a_pod_is_created_first_and_then_behaves_as_its_image_name_says(image, policy, expected):
    statuses = life(new_pod(image, policy=policy))

    assert [summary(status) for status in statuses] == ["Pending/ContainerCreating", *expected]


def test_one_bad_container_keeps_the_pod_from_being_ready():
    last = life(new_pod("nginx", "crash"))[-1]

    assert [container["ready"] for container in last["containerStatuses"]] == [True, False]
    assert not is_ready(last)


def test_a_failing_init_container_holds_back_the_others():
    last = life(new_pod("nginx", inits=["setup", "does-not-exist", "later"]))[-1]

    assert summary(last) == "Pending/PodInitializing"
    assert [container["ready"] for container in last["initContainerStatuses"]] == [True, False, False]


def test_a_crash_loop_slows_down_and_is_reported_once():
    pod = new_pod("crash")
    creating, first, second, _ = life(pod)

    assert pods.seconds_to_hold(creating) < pods.seconds_to_hold(first) < pods.seconds_to_hold(second)
    assert [warning.reason for warning in pods.new_warnings(pod["spec"], creating, first)] == ["BackOff"]
    assert pods.new_warnings(pod["spec"], first, second) == []


@pytest.mark.parametrize("steps", [0, 1, 2])
def test_a_pod_that_is_killed_at_any_step_has_failed(steps):
    pod = new_pod("task", policy="Never")
    status = [pod["status"], *life(pod)][steps]

    killed = pods.killed_status({**pod, "status": status}, "later")

    assert killed["phase"] == "Failed"
    assert not is_ready(killed)


def test_a_pod_needs_each_reference_that_is_not_optional():
    container = {
        "envFrom": [{"configMapRef": {"name": "env"}}, {"secretRef": {"name": "extra", "optional": True}}],
        "env": [{"name": "A", "value": "a"}, {"valueFrom": {"secretKeyRef": {"name": "db", "key": "url"}}}],
    }
    projected = [{"configMap": {"name": "kube-root-ca.crt"}}, {"secret": {"name": "token"}}]
    volumes = [
        {"name": "a", "secret": {"secretName": "tls", "items": [{"key": "crt", "path": "c"}]}},
        {"name": "b", "projected": {"sources": projected}},
    ]

    assert config_needs({"spec": {"containers": [container], "volumes": volumes}}) == [
        ConfigNeed("secret", "tls", "crt", volume="a"),
        ConfigNeed("secret", "token", volume="b"),
        ConfigNeed("configmap", "env"),
        ConfigNeed("secret", "db", "url"),
    ]
