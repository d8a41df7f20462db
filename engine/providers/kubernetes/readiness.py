"""When an object is ready for what depends on it, and what it is waiting for until then."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeAlias

from engine.model.errors import StackdeckError
from engine.providers.base import Progress
from engine.providers.kubernetes.api import Api, ApiError, Object, Resource

DEFAULT_TIMEOUT = 600.0

# Gives None when the object is ready, else what it is waiting for. Raises when it never will be.
_Check: TypeAlias = Callable[[Api, Object], Awaitable[str | None]]

_PODS = Resource("v1", "pods", namespaced=True)
_EVENTS = Resource("v1", "events", namespaced=True)
_SLICES = Resource("discovery.k8s.io/v1", "endpointslices", namespaced=True)
_CLASSES = Resource("storage.k8s.io/v1", "storageclasses", namespaced=False)


async def turns(seconds: float) -> AsyncIterator[None]:
    """Yields at once, then ever less often, until the time is up."""
    deadline = time.monotonic() + seconds
    pause = 0.05
    yield
    while (left := deadline - time.monotonic()) > 0:
        await asyncio.sleep(min(pause, left))
        pause = min(pause * 1.3, 2)
        yield


def is_awaited(live: Object) -> bool:
    return _kind(live) in _CHECKS


async def until_ready(api: Api, path: str, live: Object, timeout: float, progress: Progress) -> Object:
    """Gives the object as it is once ready."""
    status = None
    async for _ in turns(timeout):
        current = await api.get(path)
        if current is None or current["metadata"]["uid"] != live["metadata"]["uid"]:
            raise StackdeckError(
                "it was deleted while the update waited for it", hint="Run `stackdeck refresh`."
            )
        status = await _CHECKS[_kind(current)](api, current)
        if status is None:
            return current
        progress.waiting(status)
    raise StackdeckError(
        f"not ready after {timeout:g} s: {status}",
        hint="It stays in the state, and the next update tries again. custom_timeouts sets how long to wait.",
    )


async def until_gone(api: Api, path: str, uid: str | None, timeout: float, progress: Progress) -> None:
    status = ""
    async for _ in turns(timeout):
        current = await api.get(path)
        if current is None or (uid and current["metadata"]["uid"] != uid):
            return
        held_by = [name for name in current["metadata"].get("finalizers", ()) if name != "foregroundDeletion"]
        status = f"held by the finalizer {held_by[0]}" if held_by else "waiting for it to go"
        progress.waiting(status)
    raise StackdeckError(f"not gone after {timeout:g} s: {status}", hint="The next update tries again.")


def _kind(live: Object) -> str:
    group = live["apiVersion"].rpartition("/")[0]
    return f"{group}/{live['kind']}".lstrip("/")


def _status(live: Object) -> Object:
    return live.get("status") or {}


def _condition(live: Object, type_: str) -> Object:
    return next((each for each in _status(live).get("conditions") or () if each["type"] == type_), {})


def _holds(live: Object, type_: str) -> bool:
    return _condition(live, type_).get("status") == "True"


def _observed(live: Object) -> bool:
    return bool(_status(live).get("observedGeneration", 0) >= live["metadata"]["generation"])


async def _deployment(api: Api, live: Object) -> str | None:
    status, wanted = _status(live), live["spec"].get("replicas", 1)
    if live["spec"].get("paused"):
        return None
    if not _observed(live):
        return "waiting for its controller"
    updated, available = status.get("updatedReplicas", 0), status.get("availableReplicas", 0)
    outdated = status.get("replicas", 0) - updated
    if updated == wanted and available >= updated and not outdated:
        return None
    if _holds(live, "ReplicaFailure"):
        return str(_condition(live, "ReplicaFailure")["message"])
    waiting = await _pods_status(api, live, max(0, min(updated, available - outdated, wanted)), wanted)
    if _condition(live, "Progressing").get("reason") == "ProgressDeadlineExceeded":
        raise StackdeckError(f"the rollout passed its progress deadline: {waiting}")
    return waiting


async def _stateful_set(api: Api, live: Object) -> str | None:
    status, wanted = _status(live), live["spec"].get("replicas", 1)
    if not _observed(live):
        return "waiting for its controller"
    strategy = live["spec"].get("updateStrategy") or {}
    held_back = (
        wanted
        if strategy.get("type") == "OnDelete"
        else strategy.get("rollingUpdate", {}).get("partition", 0)
    )
    ready, updated = status.get("readyReplicas", 0), status.get("updatedReplicas", 0)
    if ready == wanted == status.get("replicas", 0) and updated >= wanted - held_back:
        return None
    return await _pods_status(api, live, min(ready, updated + held_back, wanted), wanted)


async def _daemon_set(api: Api, live: Object) -> str | None:
    status = _status(live)
    if not _observed(live):
        return "waiting for its controller"
    wanted, ready = status.get("desiredNumberScheduled", 0), status.get("numberAvailable", 0)
    if (live["spec"].get("updateStrategy") or {}).get("type") != "OnDelete":
        ready = min(ready, status.get("updatedNumberScheduled", 0))
    return None if ready >= wanted else await _pods_status(api, live, ready, wanted)


async def _job(api: Api, live: Object) -> str | None:
    if _holds(live, "Failed"):
        raise StackdeckError(f"the job failed: {_condition(live, 'Failed').get('message')}")
    if _holds(live, "Complete") or live["spec"].get("suspend"):
        return None
    done = _status(live).get("succeeded", 0)
    return await _pods_status(api, live, done, live["spec"].get("completions") or 1, "complete")


async def _pod(api: Api, live: Object) -> str | None:
    if _status(live).get("phase") == "Failed":
        raise StackdeckError(f"the pod failed: {_pod_trouble(live) or 'its containers ended with an error'}")
    if _holds(live, "Ready") or _status(live).get("phase") == "Succeeded":
        return None
    return _pod_trouble(live) or "starting"


async def _service(api: Api, live: Object) -> str | None:
    spec = live["spec"]
    if spec.get("selector") and spec.get("type") != "ExternalName":
        label = f"kubernetes.io/service-name={live['metadata']['name']}"
        slices = await api.items(_SLICES.path(live["metadata"]["namespace"]), labelSelector=label)
        conditions = [each.get("conditions", {}) for part in slices for each in part.get("endpoints") or ()]
        states = [each.get("ready", True) for each in conditions if not each.get("terminating")]
        if not states and spec.get("clusterIP") != "None":
            return f"waiting for a pod that matches {_selector(spec['selector'])}"
        if not all(states):
            return f"{sum(states)}/{len(states)} endpoints ready"
    return await _load_balancer(api, live) if spec.get("type") == "LoadBalancer" else None


async def _load_balancer(api: Api, live: Object) -> str | None:
    return None if _status(live).get("loadBalancer", {}).get("ingress") else "waiting for an address"


async def _claim(api: Api, live: Object) -> str | None:
    if _status(live).get("phase") == "Bound":
        return None
    if name := live["spec"].get("storageClassName"):
        try:
            storage_class = await api.get(_CLASSES.path("", name)) or {}
        except ApiError:
            # Without the right to read the class, waiting could be waiting for a pod that waits for this.
            return None
        if storage_class.get("volumeBindingMode") == "WaitForFirstConsumer":
            return None
    warning = await _latest_warning(api, live)
    return f"waiting for a volume: {warning}" if warning else "waiting for a volume"


async def _definition(api: Api, live: Object) -> str | None:
    return None if _holds(live, "Established") else "waiting to be served"


async def _pods_status(api: Api, owner: Object, ready: int, wanted: int, goal: str = "ready") -> str:
    labels = (owner["spec"].get("selector") or {}).get("matchLabels")
    pods = await _optional(api, _PODS, owner, labelSelector=_selector(labels)) if labels else []
    troubles = filter(None, (_pod_trouble(pod) for pod in pods if "deletionTimestamp" not in pod["metadata"]))
    trouble = min(troubles, key=lambda text: text == "ContainerCreating", default="")
    if not pods:
        trouble = await _latest_warning(api, owner)
    return f"{ready}/{wanted} pods {goal}{': ' if trouble else ''}{trouble}"


def _pod_trouble(pod: Object) -> str:
    status = _status(pod)
    for container in *status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()):
        state = container.get("state", {})
        stuck = state.get("waiting") or (
            state["terminated"] if state.get("terminated", {}).get("exitCode") else None
        )
        if stuck:
            return (
                f"{stuck.get('reason')} ({stuck['message']})"
                if stuck.get("message")
                else str(stuck.get("reason"))
            )
    scheduled = _condition(pod, "PodScheduled")
    return str(scheduled.get("message") or "Unschedulable") if scheduled.get("status") == "False" else ""


async def _latest_warning(api: Api, live: Object) -> str:
    selector = f"involvedObject.uid={live['metadata']['uid']},type=Warning"
    events = await _optional(api, _EVENTS, live, fieldSelector=selector)
    return str(max(events, key=lambda event: event.get("lastTimestamp") or "", default={}).get("message", ""))


async def _optional(api: Api, resource: Resource, near: Object, **query: str) -> list[Object]:
    """What only explains a wait: a user who may not list it still gets the update."""
    try:
        return await api.items(resource.path(near["metadata"]["namespace"]), **query)
    except ApiError:
        return []


def _selector(labels: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in sorted(labels.items()))


_CHECKS: dict[str, _Check] = {
    "apps/Deployment": _deployment,
    "apps/StatefulSet": _stateful_set,
    "apps/DaemonSet": _daemon_set,
    "batch/Job": _job,
    "Pod": _pod,
    "Service": _service,
    "PersistentVolumeClaim": _claim,
    "networking.k8s.io/Ingress": _load_balancer,
    "apiextensions.k8s.io/CustomResourceDefinition": _definition,
}
