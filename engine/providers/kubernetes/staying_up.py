"""Keeps a rollout from passing on containers that are about to crash.

Without a probe, a container is ready from the moment that it starts. So its workload is reported as available for an
instant at each turn of a crash loop.
"""

import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from engine.kube.client import KubeClient, Object
from engine.providers.kubernetes import wait_reasons
from engine.providers.kubernetes.pod_state import STARTING, container_statuses, state_of
from engine.providers.kubernetes.wait_reasons import WaitReason

UNPROBED_SECONDS = 5.0
RESTARTED_SECONDS = 10.0
# A container that started longer ago isn't watched. Shorter times are measured here, since the node's clock may differ.
_ESTABLISHED_SECONDS = 60.0


class StayingUp:
    """A check that passes once `check` does, if there is one, and the new containers have kept running for a while."""

    def __init__(
        self, check: Callable[[KubeClient, Object], Awaitable[WaitReason | None]] | None = None
    ) -> None:
        self._check = check
        self._first_seen: dict[str, float] = {}

    async def __call__(self, api: KubeClient, live: Object) -> WaitReason | None:
        if (waiting := await self._check(api, live) if self._check else None) or live["spec"].get("paused"):
            return waiting
        pods = [live] if live["kind"] == "Pod" else await wait_reasons.selected_pods(api, live)
        pods = [pod for pod in pods if _is_running_for(pod, live)]
        # The workload's status is older than its pods'.
        if crashed := [pod for pod in pods if state_of(pod).reason not in STARTING]:
            return await wait_reasons.of_worst_pod(api, crashed)
        unproven = [pod for pod in pods for each in container_statuses(pod) if self._is_unproven(pod, each)]
        return (
            WaitReason(f"checking that pod {unproven[0]['metadata']['name']} stays up") if unproven else None
        )

    def _is_unproven(self, pod: Object, container: Object) -> bool:
        started = container.get("state", {}).get("running", {}).get("startedAt")
        # A simulated container has no id, and no process that could crash.
        if not started or not container.get("containerID"):
            return False
        if (datetime.now(UTC) - datetime.fromisoformat(started)).total_seconds() > _ESTABLISHED_SECONDS:
            return False
        now = time.monotonic()
        return now - self._first_seen.setdefault(container["containerID"], now) < _time_needed(pod, container)


def _time_needed(pod: Object, container: Object) -> float:
    if container.get("restartCount"):
        return RESTARTED_SECONDS
    declared = (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"])
    is_probed = any(
        each["name"] == container["name"] and each.keys() & {"readinessProbe", "startupProbe"}
        for each in declared
    )
    return 0 if is_probed else UNPROBED_SECONDS


def _is_running_for(pod: Object, workload: Object) -> bool:
    """Whether the pod runs, and is the workload's own. A Job's pods often have the same labels."""
    metadata, name = pod["metadata"], workload["metadata"]["name"]
    if "deletionTimestamp" in metadata or pod.get("status", {}).get("phase") != "Running":
        return False
    owner = workload["kind"], name
    if workload["kind"] == "Deployment":
        owner = "ReplicaSet", f"{name}-{metadata.get('labels', {}).get('pod-template-hash')}"
    return pod is workload or any(
        (each["kind"], each["name"]) == owner for each in metadata.get("ownerReferences", ())
    )
