"""The health of an object, assessed from that object alone."""

from collections.abc import Callable
from typing import NamedTuple

from engine.kube.client import Object
from engine.model.live import Health
from engine.providers.kubernetes.pod_state import STARTING, container_statuses, state_of


class HealthStatus(NamedTuple):
    health: Health
    status: str = ""
    explanation: str = ""
    finished: bool = False


def assess_health(live: Object) -> HealthStatus:
    metadata = live["metadata"]
    if "deletionTimestamp" in metadata:
        held_by = ", ".join(metadata.get("finalizers", ()))
        return HealthStatus(
            Health.PROGRESSING, "Terminating", held_by and f"held by the finalizers {held_by}"
        )
    group = live["apiVersion"].rpartition("/")[0]
    status = live.get("status")
    assess = _ASSESSORS.get((group, live["kind"]), _by_conditions)
    return assess(live, status if isinstance(status, dict) else {})


def _condition(status: Object, type_: str, value: str = "True") -> Object:
    """Find a condition with this type and status. A custom resource's conditions can have any shape."""
    conditions = status.get("conditions")
    for each in conditions if isinstance(conditions, list) else ():
        if isinstance(each, dict) and (each.get("type"), each.get("status")) == (type_, value):
            return each
    return {}


def _because(health: Health, cause: Object, otherwise: str) -> HealthStatus:
    return HealthStatus(health, str(cause.get("reason") or otherwise), str(cause.get("message") or ""))


def _counted(live: Object, status: Object, ready: int, wanted: int, *, current: bool = True) -> HealthStatus:
    observed = status.get("observedGeneration", 0) >= live["metadata"].get("generation", 0)
    settled = observed and current and ready >= wanted
    words = f"{ready}/{wanted} ready" + (", rolling out" if ready >= wanted and not settled else "")
    return HealthStatus(Health.HEALTHY if settled else Health.PROGRESSING, words)


def _replicas(live: Object, status: Object) -> HealthStatus:
    stalled = _condition(status, "ReplicaFailure") or _condition(status, "Progressing", "False")
    if stalled:
        return _because(Health.FAILING, stalled, "stalled")
    wanted, present = live["spec"].get("replicas", 1), status.get("replicas", 0)
    strategy = live["spec"].get("updateStrategy") or {}
    held_back = strategy.get("type") == "OnDelete" or strategy.get("rollingUpdate", {}).get("partition")
    rolls = live["kind"] in ("Deployment", "StatefulSet") and not held_back and not live["spec"].get("paused")
    current = present == wanted and (not rolls or status.get("updatedReplicas", 0) == wanted)
    return _counted(live, status, status.get("readyReplicas", 0), wanted, current=current)


def _daemon_set(live: Object, status: Object) -> HealthStatus:
    return _counted(live, status, status.get("numberReady", 0), status.get("desiredNumberScheduled", 0))


def _job(live: Object, status: Object) -> HealthStatus:
    if failed := _condition(status, "Failed"):
        return _because(Health.FAILING, failed, "Failed")
    if _condition(status, "Complete"):
        return HealthStatus(Health.HEALTHY, "Complete", finished=True)
    if live["spec"].get("suspend"):
        return HealthStatus(Health.HEALTHY, "Suspended")
    wanted = live["spec"].get("completions") or 1
    return HealthStatus(Health.PROGRESSING, f"{status.get('succeeded', 0)}/{wanted} complete")


def _pod(live: Object, status: Object) -> HealthStatus:
    if status.get("phase") == "Succeeded":
        return HealthStatus(Health.HEALTHY, "Completed", finished=True)
    state = state_of(live)
    if state.container and state.reason not in STARTING:
        return HealthStatus(Health.FAILING, state.reason, state.message)
    if status.get("phase") == "Failed":
        return _because(Health.FAILING, status, "Failed")
    if _condition(status, "Ready"):
        return HealthStatus(Health.HEALTHY, "Running")
    if unplaced := _condition(status, "PodScheduled", "False"):
        stuck = unplaced.get("reason") == "Unschedulable"
        return _because(Health.FAILING if stuck else Health.PROGRESSING, unplaced, "Pending")
    if state.container and "waiting" in state.container["state"]:
        return HealthStatus(Health.PROGRESSING, state.reason or "Pending", state.message)
    return HealthStatus(
        Health.PROGRESSING, "not ready" if container_statuses(live) else "Pending", state.message
    )


def _exposed(live: Object, status: Object) -> HealthStatus:
    spec = live["spec"]
    if live["kind"] == "Service" and spec.get("type") != "LoadBalancer":
        address = spec.get("externalName") or spec.get("clusterIP", "")
        return HealthStatus(Health.HEALTHY, "headless" if address == "None" else address)
    for entry in status.get("loadBalancer", {}).get("ingress") or ():
        return HealthStatus(Health.HEALTHY, entry.get("ip") or entry.get("hostname", ""))
    return HealthStatus(Health.PROGRESSING, "waiting for an address")


def _by_phase(live: Object, status: Object) -> HealthStatus:
    phase = status.get("phase", "Pending")
    healths = {"Pending": Health.PROGRESSING, "Lost": Health.FAILING, "Failed": Health.FAILING}
    size = status.get("capacity", {}).get("storage", "")
    return HealthStatus(healths.get(phase, Health.HEALTHY), f"{phase} {size}".strip())


def _by_conditions(live: Object, status: Object) -> HealthStatus:
    if bad := _condition(status, "Stalled") or _condition(status, "Ready", "False"):
        return _because(Health.FAILING, bad, "not ready")
    if busy := _condition(status, "Reconciling") or _condition(status, "Ready", "Unknown"):
        return _because(Health.PROGRESSING, busy, "reconciling")
    return HealthStatus(Health.HEALTHY, "Ready" if _condition(status, "Ready") else "")


_ASSESSORS: dict[tuple[str, str], Callable[[Object, Object], HealthStatus]] = {
    ("apps", "Deployment"): _replicas,
    ("apps", "ReplicaSet"): _replicas,
    ("apps", "StatefulSet"): _replicas,
    ("", "ReplicationController"): _replicas,
    ("apps", "DaemonSet"): _daemon_set,
    ("batch", "Job"): _job,
    ("", "Pod"): _pod,
    ("", "Service"): _exposed,
    ("networking.k8s.io", "Ingress"): _exposed,
    ("", "PersistentVolumeClaim"): _by_phase,
    ("", "PersistentVolume"): _by_phase,
    ("", "Namespace"): _by_phase,
}
