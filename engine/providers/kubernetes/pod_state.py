"""What a pod's status says about it, in the same words at every stage of a kubelet's retries.

A kubelet shows a container in a crash loop as terminated and as `CrashLoopBackOff` in turns.
"""

from typing import NamedTuple

from engine.kube.client import Object
from engine.providers.kubernetes.wait_for import condition

CRASH_LOOP = "CrashLoopBackOff"
STARTING = ("", "ContainerCreating", "PodInitializing")
# A deleted pod's container gets this reason, and the exit code 137, even if it never ran.
_NEVER_SEEN = "ContainerStatusUnknown"


class PodState(NamedTuple):
    reason: str
    """One word, or none."""
    message: str = ""
    container: Object | None = None
    """The status of the container that it is about."""


def container_statuses(pod: Object) -> list[Object]:
    status = pod.get("status") or {}
    return [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]


def is_ready(pod: Object) -> bool:
    return (
        condition(pod, "Ready").get("status") == "True" or pod.get("status", {}).get("phase") == "Succeeded"
    )


def state_of(pod: Object) -> PodState:
    status = pod.get("status") or {}
    if found := [state for each in container_statuses(pod) if (state := _container_state(pod, each))]:
        return min(found, key=lambda each: each.reason in STARTING)
    if (scheduled := condition(pod, "PodScheduled")).get("status") == "False":
        return PodState(scheduled.get("reason") or "Unschedulable", scheduled.get("message", ""))
    return PodState(status.get("reason", ""), status.get("message", ""))


def last_ending(container: Object) -> Object:
    """Return how the container's latest finished run ended. Empty if it has none."""
    endings = (container.get(key, {}).get("terminated") for key in ("state", "lastState"))
    return next((each for each in endings if each and each.get("reason") != _NEVER_SEEN), {})


def describe_ending(ended: Object) -> str:
    reason = ended.get("reason", "Error")
    return f"exit code {ended.get('exitCode')}" + ("" if reason == "Error" else f", {reason}")


def _container_state(pod: Object, container: Object) -> PodState | None:
    state, ended = container.get("state", {}), last_ending(container)
    is_init = container in pod["status"].get("initContainerStatuses", ())
    if "waiting" in state:
        reason = state["waiting"].get("reason", "")
        if not ended or reason not in (CRASH_LOOP, "RunContainerError"):
            return PodState(reason, state["waiting"].get("message", ""), container)
        is_loop = reason == CRASH_LOOP or container.get("restartCount")
    elif "terminated" in state and ended:
        restarts = _will_restart(pod, container["name"], ended, is_init=is_init)
        if not (restarts or ended.get("exitCode")):
            return None
        reason, is_loop = ended.get("reason", "Error"), restarts and container.get("restartCount")
    elif "running" in state and ended and not container.get("ready"):
        # It may be about to crash again, or have recovered.
        reason, is_loop = "", False
    else:
        return None
    subject = "it"
    if len(container_statuses(pod)) > 1:
        subject = f"{'init container' if is_init else 'container'} {container['name']}"
    message = f"{subject} {'ended' if reason and not is_loop else 'last ended'} with {describe_ending(ended)}"
    if ended.get("reason") == "StartError" and ended.get("message"):
        message += f": {ended['message']}"
    return PodState(CRASH_LOOP if is_loop else reason, message, container)


def _will_restart(pod: Object, name: str, ended: Object, *, is_init: bool) -> bool:
    if pod["status"].get("phase") in ("Succeeded", "Failed"):
        return False
    spec = pod.get("spec") or {}
    declared = spec.get("initContainers" if is_init else "containers", ())
    own = next((each.get("restartPolicy") for each in declared if each["name"] == name), None)
    policy: str = own or spec.get("restartPolicy", "Always")
    if ended.get("exitCode"):
        return policy != "Never"
    return policy == "Always" and bool(own or not is_init)
