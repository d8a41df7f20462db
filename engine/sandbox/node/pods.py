"""Computes the next status of a simulated pod.

A step depends only on the pod, so a restarted node continues where the last one stopped.
For a pod in a steady state, the next status equals the current one.
"""

from dataclasses import dataclass

from engine.sandbox.api import Object
from engine.sandbox.node import containers
from engine.sandbox.node.machine import NODE_IP

STEP_SECONDS = 0.4
_MAX_BACK_OFF_STEPS = 16

_EVENT_REASONS = {
    containers.PULL_ERROR: "Failed",
    containers.CONFIG_ERROR: "Failed",
    containers.CRASH_LOOP: "BackOff",
}


@dataclass(frozen=True, slots=True)
class PodWarning:
    """What a Warning event says."""

    reason: str
    message: str


def is_finished(pod: Object) -> bool:
    return pod["status"].get("phase") in ("Succeeded", "Failed")


def is_starting(pod: Object) -> bool:
    """Whether a container is about to read its ConfigMaps and Secrets."""
    return any("waiting" in status["state"] for status in _all_containers(pod["status"]))


def unschedulable_status(pod: Object, why: str, now: str) -> Object:
    scheduled = _condition("PodScheduled", False, "Unschedulable", f"0/1 nodes are available: {why}.")
    return _with_conditions(pod["status"], [scheduled], now)


def next_status(pod: Object, *, ip: str, config_error: str, now: str, is_mounted: bool = True) -> Object:
    """Advance a scheduled pod by one step. `config_error` describes what its variables lack, if anything."""
    spec, status = pod["spec"], pod["status"]
    if is_finished(pod):
        return dict(status)
    inits, mains = spec.get("initContainers", []), spec["containers"]
    if len(_all_containers(status)) != len(inits) + len(mains):
        reason = containers.INITIALIZING if inits else containers.CREATING
        addresses = {"hostIP": NODE_IP, "hostIPs": [{"ip": NODE_IP}], "podIP": ip, "podIPs": [{"ip": ip}]}
        return _summarise(
            {**status, **addresses, "startTime": now},
            [containers.first_status(container, reason) for container in inits],
            [containers.first_status(container, reason) for container in mains],
            now,
        )

    if not is_mounted:
        return dict(status)
    policy = spec.get("restartPolicy", "Always")

    def step(container: Object, before: Object, policy: str) -> Object:
        return containers.next_status(container, before, policy=policy, config_error=config_error, now=now)

    init_statuses = list(status.get("initContainerStatuses", []))
    for index, container in enumerate(inits):
        is_sidecar = container.get("restartPolicy") == "Always"
        after = step(container, init_statuses[index], "Always" if is_sidecar else policy)
        if after["started"] and not is_sidecar:
            after = {**containers.ended(after, 0, now), "ready": True}
        init_statuses[index] = after
        if not after["ready"]:
            return _summarise(status, init_statuses, status["containerStatuses"], now)
    pairs = zip(mains, status["containerStatuses"], strict=True)
    return _summarise(status, init_statuses, [step(*pair, policy) for pair in pairs], now)


def killed_status(pod: Object, now: str) -> Object:
    """End a deleted pod that has a finalizer. The Job controller removes its finalizer only from an ended pod."""
    status = pod["status"]
    if not status.get("containerStatuses"):
        return {**status, "phase": "Failed"}
    mains = [containers.killed(container, now) for container in status["containerStatuses"]]
    return _summarise(status, status.get("initContainerStatuses", []), mains, now)


def seconds_to_hold(status: Object) -> float:
    """How long a pod stays as it is before its next step: longer with each restart, up to four minutes."""
    restarts: int = max((container["restartCount"] for container in _all_containers(status)), default=0)
    return STEP_SECONDS * 1.5 ** min(restarts, _MAX_BACK_OFF_STEPS)


def new_warnings(spec: Object, before: Object, after: Object) -> list[PodWarning]:
    known = _warnings(spec, before)
    return [warning for warning in dict.fromkeys(_warnings(spec, after)) if warning not in known]


def _warnings(spec: Object, status: Object) -> list[PodWarning]:
    found = [
        PodWarning("FailedScheduling", condition.get("message", ""))
        for condition in status.get("conditions", [])
        if condition.get("reason") == "Unschedulable"
    ]
    probes = {
        each["name"]: containers.failing_probe(each)
        for each in (*spec.get("initContainers", []), *spec["containers"])
    }
    for container in _all_containers(status):
        if (probe := probes[container["name"]]) and (
            "waiting" not in container["state"] or container["restartCount"]
        ):
            found.append(
                PodWarning("Unhealthy", f"{probe} probe failed: the simulated container is unhealthy")
            )
        if reason := _EVENT_REASONS.get(containers.waiting_reason(container)):
            found.append(PodWarning(reason, container["state"]["waiting"].get("message", "")))
    return found


def _all_containers(status: Object) -> list[Object]:
    return [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]


def _phase(inits: list[Object], mains: list[Object]) -> str:
    codes = [containers.exit_code(container) for container in mains]
    if any(containers.exit_code(container) for container in inits):
        return "Failed"
    if None not in codes:
        return "Failed" if any(codes) else "Succeeded"
    never_ran = any("waiting" in container["state"] and not container["restartCount"] for container in mains)
    return "Pending" if never_ran else "Running"


def _summarise(status: Object, inits: list[Object], mains: list[Object], now: str) -> Object:
    """Add the phase and the conditions that follow from the containers' statuses."""
    phase = _phase(inits, mains)
    uninitialized = " ".join(container["name"] for container in inits if not container["ready"])
    unready = " ".join(container["name"] for container in mains if not container["ready"])
    why_unready = {"Succeeded": ("PodCompleted", ""), "Failed": ("PodFailed", "")}.get(
        phase, ("ContainersNotReady", f"containers with unready status: [{unready}]")
    )
    conditions = [
        _condition("PodScheduled", True),
        _condition(
            "Initialized",
            not uninitialized,
            "ContainersNotInitialized",
            f"containers with incomplete status: [{uninitialized}]",
        ),
        _condition("ContainersReady", not unready, *why_unready),
        _condition("Ready", not unready, *why_unready),
    ]
    if phase in ("Succeeded", "Failed"):
        inits = [containers.ended(sidecar, 0, now) if sidecar["started"] else sidecar for sidecar in inits]
    status = {**status, "phase": phase, "containerStatuses": mains}
    if inits:
        status["initContainerStatuses"] = inits
    return _with_conditions(status, conditions, now)


def _condition(kind: str, holds: bool, reason: str = "", message: str = "") -> Object:
    if holds:
        return {"type": kind, "status": "True"}
    return {"type": kind, "status": "False", "reason": reason, **({"message": message} if message else {})}


def _with_conditions(status: Object, conditions: list[Object], now: str) -> Object:
    """Merge conditions into a status. Keeps other writers' conditions, and the time of each unchanged one."""
    merged = {condition["type"]: condition for condition in status.get("conditions", [])}
    for condition in conditions:
        old = merged.get(condition["type"], {})
        since = old.get("lastTransitionTime", now) if old.get("status") == condition["status"] else now
        merged[condition["type"]] = {**condition, "lastProbeTime": None, "lastTransitionTime": since}
    return {**status, "conditions": list(merged.values())}
