"""The readiness checks for each kind."""

from collections.abc import Awaitable, Callable, Iterator
from typing import TypeAlias

from engine.kube.client import ApiError, ApiResource, KubeClient, Object
from engine.model.errors import StackdeckError
from engine.providers.base.call_context import call_context
from engine.providers.kubernetes import pod_failures, wait_reasons
from engine.providers.kubernetes.pod_state import is_ready
from engine.providers.kubernetes.staying_up import StayingUp
from engine.providers.kubernetes.wait_for import cause, condition, is_current
from engine.providers.kubernetes.wait_reasons import WaitReason

# Returns None when the object is ready, else what it is waiting for. Raises when it never will be.
Check: TypeAlias = Callable[[KubeClient, Object], Awaitable[WaitReason | None]]

UNOBSERVED = WaitReason("waiting for its controller")
_SERVICES = ApiResource("v1", "services", namespaced=True)
_SLICES = ApiResource("discovery.k8s.io/v1", "endpointslices", namespaced=True)
_CLASSES = ApiResource("storage.k8s.io/v1", "storageclasses", namespaced=False)


def check_for(live: Object) -> Check | None:
    kind = f"{live['apiVersion'].rpartition('/')[0]}/{live['kind']}".lstrip("/")
    if kind == "Secret":
        return _token if live.get("type") == "kubernetes.io/service-account-token" else None
    if kind in _WORKLOAD_CHECKS:
        return StayingUp(_WORKLOAD_CHECKS[kind])
    return _JobCheck() if kind == "batch/Job" else _CHECKS.get(kind)


async def by_convention(api: KubeClient, live: Object) -> WaitReason | None:
    """Check a kind that has no rules of its own, by the conditions that most controllers report."""
    if not is_current(live, live.get("status")):
        return UNOBSERVED
    for type_, bad in ("Stalled", ["True"]), ("Reconciling", ["True"]), ("Ready", ["False", "Unknown"]):
        found = condition(live, type_)
        if not is_current(live, found) and type_ == "Ready":
            return UNOBSERVED
        if found.get("status") in bad and is_current(live, found):
            words = "not ready" if type_ == "Ready" else type_.lower()
            return WaitReason(words + cause(found), 0 if type_ == "Stalled" else None)
    return None


def holds(live: Object, type_: str) -> bool:
    return condition(live, type_).get("status") == "True"


def _status(live: Object) -> Object:
    return live.get("status") or {}


def _observed(live: Object) -> bool:
    return bool(_status(live).get("observedGeneration", 0) >= live["metadata"]["generation"])


async def _deployment(api: KubeClient, live: Object) -> WaitReason | None:
    status, wanted = _status(live), live["spec"].get("replicas", 1)
    if live["spec"].get("paused"):
        return None
    if not _observed(live):
        return UNOBSERVED
    updated, available = status.get("updatedReplicas", 0), status.get("availableReplicas", 0)
    outdated = status.get("replicas", 0) - updated
    if updated == wanted and available >= updated and not outdated:
        return None
    waiting = await _pods(api, live, max(0, min(updated, available - outdated, wanted)), wanted)
    if condition(live, "Progressing").get("reason") == "ProgressDeadlineExceeded":
        raise StackdeckError(
            f"the rollout passed its progress deadline: {await pod_failures.with_last_lines(api, waiting)}"
        )
    return waiting


async def _replica_set(api: KubeClient, live: Object) -> WaitReason | None:
    if not _observed(live):
        return UNOBSERVED
    ready, wanted = _status(live).get("availableReplicas", 0), live["spec"].get("replicas", 1)
    return None if ready >= wanted else await _pods(api, live, ready, wanted)


async def _stateful_set(api: KubeClient, live: Object) -> WaitReason | None:
    status, wanted = _status(live), live["spec"].get("replicas", 1)
    if not _observed(live):
        return UNOBSERVED
    strategy = live["spec"].get("updateStrategy") or {}
    partition = strategy.get("rollingUpdate", {}).get("partition", 0)
    held_back = wanted if strategy.get("type") == "OnDelete" else partition
    ready, updated = status.get("readyReplicas", 0), status.get("updatedReplicas", 0)
    if ready == wanted == status.get("replicas", 0) and updated >= wanted - held_back:
        return None
    return await _pods(api, live, min(ready, updated + held_back, wanted), wanted)


async def _daemon_set(api: KubeClient, live: Object) -> WaitReason | None:
    status = _status(live)
    if not _observed(live):
        return UNOBSERVED
    wanted, ready = status.get("desiredNumberScheduled", 0), status.get("numberAvailable", 0)
    if (live["spec"].get("updateStrategy") or {}).get("type") != "OnDelete":
        ready = min(ready, status.get("updatedNumberScheduled", 0))
    return None if ready >= wanted else await _pods(api, live, ready, wanted)


class _JobCheck:
    """Remembers what was wrong with its pods. A Job deletes them when it gives up on them, or at the end of its TTL."""

    def __init__(self) -> None:
        self._failure = ""
        self._obstacle = ""

    async def __call__(self, api: KubeClient, live: Object) -> WaitReason | None:
        if holds(live, "Complete"):
            return None
        if holds(live, "Failed"):
            await self._note_failure(api, live)
            why = self._failure or self._obstacle or await pod_failures.of_unfinished_job(api, live)
            message = str(condition(live, "Failed").get("message"))
            raise StackdeckError(f"the job failed: {WaitReason(why).after(message).status}")
        if live["spec"].get("suspend"):
            return None
        await self._note_failure(api, live)
        done = _status(live).get("succeeded", 0)
        reason = await wait_reasons.of_workload(api, live)
        if reason.pod or _status(live).get("ready"):
            self._obstacle = reason.status
        return reason.after(f"{done}/{live['spec'].get('completions') or 1} pods complete")

    async def _note_failure(self, api: KubeClient, live: Object) -> None:
        found = await pod_failures.of_failed_containers(api, live)
        # A pod's log goes before the pod does.
        if found and ("\n" in found or not self._failure.startswith(found)):
            self._failure = found


async def _pod(api: KubeClient, live: Object) -> WaitReason | None:
    if is_ready(live):
        return None
    if _status(live).get("phase") == "Failed":
        raise StackdeckError(f"the pod failed: {await pod_failures.of_failed_pod(api, live)}")
    pod_reason = await wait_reasons.of_pod(api, live)
    return pod_reason if pod_reason.status else WaitReason("starting")


async def _pods(api: KubeClient, owner: Object, ready: int, wanted: int) -> WaitReason:
    if holds(owner, "ReplicaFailure"):
        pod_reason = WaitReason(str(condition(owner, "ReplicaFailure").get("message")), wait_reasons.GRACE)
    else:
        pod_reason = await wait_reasons.of_workload(api, owner)
    return pod_reason.after(f"{ready}/{wanted} pods ready")


async def _service(api: KubeClient, live: Object) -> WaitReason | None:
    spec = live["spec"]
    slices = await _slices(api, live)
    if slices is not None:
        conditions = [each.get("conditions", {}) for part in slices for each in part.get("endpoints") or ()]
        states = [each.get("ready", True) for each in conditions if not each.get("terminating")]
        selector = {"matchLabels": spec["selector"]}
        if not states and spec.get("clusterIP") != "None":
            return WaitReason(f"waiting for a pod that matches {wait_reasons.label_selector(selector)}")
        if not all(states):
            pod_reason = await wait_reasons.of_workload(api, live | {"spec": {"selector": selector}})
            # Only the pods' own workload reports them as stuck.
            return WaitReason(pod_reason.status).after(f"{sum(states)}/{len(states)} endpoints ready")
    return await _load_balancer(api, live) if spec.get("type") == "LoadBalancer" else None


async def _slices(api: KubeClient, service: Object) -> list[Object] | None:
    """List the Service's EndpointSlices, or return None if there are none to wait for."""
    if not service["spec"].get("selector") or service["spec"].get("type") == "ExternalName":
        return None
    label = f"kubernetes.io/service-name={service['metadata']['name']}"
    try:
        return await api.items(_SLICES.path(service["metadata"]["namespace"]), labelSelector=label)
    except ApiError as error:
        if error.code != 403:
            raise
        call_context().warn("its endpoints were not waited for, since you may not list EndpointSlices")
        return None


async def _ingress(api: KubeClient, live: Object) -> WaitReason | None:
    for name in dict.fromkeys(_backends(live["spec"])):
        try:
            service = await api.get(_SERVICES.path(live["metadata"]["namespace"], name))
        except ApiError as error:
            if error.code != 403:
                raise
            break
        if service is None:
            return WaitReason(f'its backend, the Service "{name}", doesn\'t exist')
        if await _slices(api, service) == []:
            return WaitReason(f'waiting for the endpoints of the Service "{name}"')
    return await _load_balancer(api, live)


def _backends(spec: Object) -> Iterator[str]:
    paths = (path for rule in spec.get("rules") or () for path in rule.get("http", {}).get("paths") or ())
    for backend in spec.get("defaultBackend", {}), *(path["backend"] for path in paths):
        # AWS's controller takes such a name for an action in an annotation.
        if (service := backend.get("service")) and service.get("port", {}).get("name") != "use-annotation":
            yield service["name"]


async def _load_balancer(api: KubeClient, live: Object) -> WaitReason | None:
    if _status(live).get("loadBalancer", {}).get("ingress"):
        return None
    return WaitReason(await wait_reasons.latest_warning(api, live)).after("waiting for an address")


async def _claim(api: KubeClient, live: Object) -> WaitReason | None:
    if _status(live).get("phase") == "Bound":
        return None
    if name := live["spec"].get("storageClassName"):
        try:
            storage_class = await api.get(_CLASSES.path("", name)) or {}
        except ApiError as error:
            if error.code != 403:
                raise
            # The class may bind on first use. Waiting would then deadlock with the pod that needs this claim.
            return None
        if storage_class.get("volumeBindingMode") == "WaitForFirstConsumer":
            return None
    return WaitReason(await wait_reasons.latest_warning(api, live)).after("waiting for a volume")


async def _definition(api: KubeClient, live: Object) -> WaitReason | None:
    if holds(live, "Established"):
        return None
    names = condition(live, "NamesAccepted")
    is_refused = names.get("status") == "False"
    return (
        WaitReason(f"its names are refused{cause(names)}", 0)
        if is_refused
        else WaitReason("waiting to be served")
    )


async def _token(api: KubeClient, live: Object) -> WaitReason | None:
    return None if "token" in (live.get("data") or {}) else WaitReason("waiting for its token")


_WORKLOAD_CHECKS: dict[str, Check] = {
    "apps/Deployment": _deployment,
    "apps/StatefulSet": _stateful_set,
    "apps/DaemonSet": _daemon_set,
    "ReplicationController": _replica_set,
    "Pod": _pod,
}
_CHECKS: dict[str, Check] = {
    "Service": _service,
    "PersistentVolumeClaim": _claim,
    "networking.k8s.io/Ingress": _ingress,
    "apiextensions.k8s.io/CustomResourceDefinition": _definition,
}
