"""What is made of the statuses and events that a kubelet writes, some of which last only for an instant."""

import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from engine.providers.kubernetes import pod_failures, staying_up, wait_reasons
from engine.providers.kubernetes.pod_state import state_of

WEB = {
    "kind": "Deployment",
    "metadata": {"name": "web", "namespace": "shop"},
    "spec": {"selector": {"matchLabels": {"app": "web"}}},
}


class Api:
    def __init__(self, pods=(), events=(), logs=None):
        self.pods, self._logs = list(pods), logs
        self._events = [
            {"reason": reason, "message": message, "lastTimestamp": str(at)}
            for at, (reason, message) in enumerate(events)
        ]

    async def items(self, path, **query):
        return self.pods if path.endswith("/pods") else self._events

    async def log(self, pod, container, lines, *, previous):
        return self._logs["previous" if previous else "current"]


def ended(code, reason="Error"):
    return {"terminated": {"exitCode": code, "reason": reason}}


def running(seconds=0):
    return {"running": {"startedAt": (datetime.now(UTC) - timedelta(seconds=seconds)).isoformat()}}


def pod(state, restarts=0, last=None, policy="Always", owner=("ReplicaSet", "web-abc"), **container):
    status = {"name": "main", "state": state, "lastState": last or {}, "restartCount": restarts}
    metadata = {"name": "it", "namespace": "shop", "uid": "1", "labels": {"pod-template-hash": "abc"}}
    return {
        "metadata": metadata | {"ownerReferences": [{"kind": owner[0], "name": owner[1]}]},
        "spec": {"restartPolicy": policy, "containers": [{"name": "main", **container}]},
        "status": {
            "phase": "Running",
            "conditions": [{"type": "PodScheduled", "status": "True"}],
            "containerStatuses": [status | {"containerID": f"containerd://{restarts}"}],
        },
    }


@pytest.mark.parametrize(
    ("found", "reason", "message"),
    [
        (pod(ended(3)), "Error", "it ended with exit code 3"),
        (pod(ended(3), 1, ended(2)), "CrashLoopBackOff", "it last ended with exit code 3"),
        (
            pod({"waiting": {"reason": "CrashLoopBackOff"}}, 1, ended(3)),
            "CrashLoopBackOff",
            "it last ended with exit code 3",
        ),
        (pod(ended(0, "Completed"), 1), "CrashLoopBackOff", "it last ended with exit code 0, Completed"),
        (pod(ended(0, "Completed"), 1, policy="OnFailure"), "", ""),
        (pod(ended(137, "ContainerStatusUnknown")), "", ""),
        (
            pod({"waiting": {"reason": "ErrImagePull", "message": "denied"}}, 1, ended(3)),
            "ErrImagePull",
            "denied",
        ),
        (pod(running(), 1, ended(3)), "", "it last ended with exit code 3"),
    ],
)
def test_a_pods_state(found, reason, message):
    assert state_of(found)[:2] == (reason, message)


def test_an_init_container_that_succeeded_on_its_second_try_is_no_problem():
    found = pod(running())
    found["spec"]["initContainers"] = [{"name": "setup"}]
    setup = {"name": "setup", "state": ended(0, "Completed"), "lastState": ended(1), "restartCount": 1}
    found["status"]["initContainerStatuses"] = [setup]
    assert state_of(found).reason == ""

    found["spec"]["initContainers"][0]["restartPolicy"] = "Always"
    assert state_of(found).reason == "CrashLoopBackOff"


@pytest.mark.parametrize("state", [ended(137), running()], ids=["ended", "running again"])
async def test_later_warnings_do_not_hide_the_probe_that_killed_a_container(state):
    events = [
        ("Unhealthy", "Liveness probe failed: refused"),
        ("Unhealthy", "Readiness probe failed: refused"),
        ("BackOff", "Back-off restarting failed container main"),
    ]

    reason = await wait_reasons.of_pod(Api(events=events), pod(state, 2, ended(137)))

    assert reason.status.endswith("(it last ended with exit code 137; Liveness probe failed: refused)")


async def test_warnings_that_no_longer_apply_are_left_out():
    events = [
        ("FailedScheduling", "0/1 nodes are available"),
        ("FailedMount", 'MountVolume.SetUp failed for volume "a" : secret "a" not found'),
    ]

    assert await wait_reasons.of_pod(Api(events=events), pod(running())) == wait_reasons.WaitReason("")


async def test_a_kubelets_note_that_a_log_is_gone_is_not_shown_as_the_log():
    logs = {"previous": "unable to retrieve container logs for containerd://0", "current": "no database\n"}

    said = await pod_failures.of_failed_pod(Api(logs=logs), pod(running(), 1, ended(3)))

    assert said == "container main of pod it ended with exit code 3\n  no database"


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.monotonic(), monotonic=lambda: clock.now)
    monkeypatch.setattr(staying_up, "time", clock)
    return clock


async def available(api, live):
    return None


@pytest.mark.parametrize(
    ("make", "seconds"),
    [
        (lambda: pod(running()), 5),
        (lambda: pod(running(30)), 5),
        (lambda: pod(running(), 1, ended(3), readinessProbe={}), 10),
        (lambda: pod(running(), readinessProbe={}), 0),
        (lambda: pod(running(3600), 4, ended(3)), 0),
        (lambda: pod(ended(3), owner=("Job", "web")), 0),
    ],
    ids=["no probe", "the node's clock is behind", "restarted", "probed", "established", "another's"],
)
async def test_how_long_an_available_workloads_container_must_stay_up(clock, make, seconds):
    api, check, waited = Api([make()]), staying_up.StayingUp(available), 0

    while await check(api, WEB) and waited < 100:
        clock.now, waited = clock.now + 1.001, waited + 1

    assert waited == seconds


async def test_a_container_that_crashes_while_its_workload_still_shows_as_available_starts_over(clock):
    api, check = Api([pod(running())]), staying_up.StayingUp(available)
    assert (await check(api, WEB)).status == "checking that pod it stays up"

    clock.now, api.pods = clock.now + 20, [pod(ended(3))]
    assert (await check(api, WEB)).status == "Error in pod it (it ended with exit code 3)"

    clock.now, api.pods = clock.now + 20, [pod(running(), 1, ended(3))]
    assert (await check(api, WEB)).status == "checking that pod it stays up"
