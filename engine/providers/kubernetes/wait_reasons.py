"""Why a pod isn't ready: its state, and the latest warning about it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from engine.kube.client import EVENTS, PODS, ApiError, ApiResource, KubeClient, Object
from engine.providers.kubernetes.pod_state import (
    STARTING,
    PodState,
    container_statuses,
    is_ready,
    last_ending,
    state_of,
)
from engine.providers.kubernetes.wait_for import condition

_REPLICA_SETS = ApiResource("apps/v1", "replicasets", namespaced=True)
_REVISION = "deployment.kubernetes.io/revision"
_MISSING_VOLUME = re.compile(r'MountVolume.* : ((configmap|secret) ".*" not found|.*references non-existent)')
# How long another step may need to make what is missing.
GRACE = 10.0
_STUCK_REASONS = {
    "ImagePullBackOff": 0.0,
    # The kubelet alternates between this and the back-off.
    "ErrImagePull": GRACE,
    "InvalidImageName": 0.0,
    "ErrImageNeverPull": 0.0,
    "CrashLoopBackOff": 0.0,
    "CreateContainerConfigError": GRACE,
    "CreateContainerError": GRACE,
    "RunContainerError": GRACE,
}


@dataclass(frozen=True, slots=True)
class WaitReason:
    status: str
    stuck_after: float | None = None
    """After this many seconds the wait counts as stuck: it won't end unless someone acts."""
    pod: Object | None = None
    """The pod that it names."""

    def after(self, words: str) -> "WaitReason":
        return replace(self, status=f"{words}: {self.status}" if self.status else words)


async def of_workload(api: KubeClient, owner: Object) -> WaitReason:
    """Return the wait reason of the workload's worst pod."""
    pods = [pod for pod in await selected_pods(api, owner) if "deletionTimestamp" not in pod["metadata"]]
    if not pods:
        return WaitReason(await latest_warning(api, owner))
    pods = [pod for pod in pods if not is_ready(pod)]
    label, revision = await _revision(api, owner, _selector_of(owner)) if pods else ("", "")
    current = [
        pod for pod in pods if not revision or pod["metadata"].get("labels", {}).get(label) == revision
    ]
    if current:
        return await of_worst_pod(api, current)
    if (
        pods
        and owner["kind"] == "StatefulSet"
        and state_of(pod := min(pods, key=_worst_first)).reason in _STUCK_REASONS
    ):
        # A StatefulSet replaces no pod while one is unready, not even that one.
        name = pod["metadata"]["name"]
        return WaitReason(
            f"{state_of(pod).reason} in pod {name}, which has the old template until you delete it", GRACE
        )
    return WaitReason("")


async def selected_pods(api: KubeClient, owner: Object) -> list[Object]:
    query = _selector_of(owner)
    return await _optional(api, PODS, owner, labelSelector=query) if query else []


async def of_worst_pod(api: KubeClient, pods: Sequence[Object]) -> WaitReason:
    return await of_pod(api, min(pods, key=_worst_first))


async def of_pod(api: KubeClient, pod: Object) -> WaitReason:
    state = state_of(pod)
    warning = _explaining_warning(pod, state, await _warnings(api, pod))
    if state.reason in STARTING and not warning and not (state.container and last_ending(state.container)):
        return WaitReason(state.reason)
    # The event of a failed pull puts the image's name before the words that the status has.
    if warning.rpartition('": ')[2].removeprefix("Error: ") in state.message:
        detail = state.message
    elif state.message in warning:
        detail = warning
    else:
        detail = f"{state.message}; {warning}"
    where = f"{state.reason or 'not ready'} in pod {pod['metadata']['name']}"
    lacks_volume = state.reason in STARTING and _MISSING_VOLUME.match(warning)
    stuck_after = GRACE if lacks_volume else _STUCK_REASONS.get(state.reason)
    return WaitReason(f"{where} ({detail})" if detail else where, stuck_after, pod)


def _explaining_warning(pod: Object, state: PodState, events: list[Object]) -> str:
    """Return the latest warning that still applies, and says more than the pod's state does."""
    outdated = {"BackOff"}
    if condition(pod, "PodScheduled").get("status") == "True":
        outdated.add("FailedScheduling")
    if state.reason not in STARTING or any(
        "running" in each.get("state", ()) for each in container_statuses(pod)
    ):
        outdated.add("FailedMount")
    messages = [str(each.get("message", "")) for each in events if each.get("reason") not in outdated]
    messages = [each for each in messages if each not in ("Error: ErrImagePull", "Error: ImagePullBackOff")]
    if state.container and last_ending(state.container):
        # These probes can be why it ended. Any container that is restarting fails its readiness probe.
        fatal = ("Liveness probe", *(() if state.container.get("started") else ("Startup probe",)))
        if killers := [each for each in messages if each.startswith(fatal)]:
            return killers[-1]
        if state.reason:
            messages = [each for each in messages if not each.startswith("Readiness probe")]
    return messages[-1] if messages else ""


async def latest_warning(api: KubeClient, live: Object, *, reason: str = "") -> str:
    events = await _warnings(api, live, reason)
    return str(events[-1].get("message", "")) if events else ""


async def _warnings(api: KubeClient, live: Object, reason: str = "") -> list[Object]:
    """List the Warning events about an object, oldest first."""
    selector = f"involvedObject.uid={live['metadata']['uid']},type=Warning"
    if reason:
        selector += f",reason={reason}"
    events = await _optional(api, EVENTS, live, fieldSelector=selector)
    return sorted(events, key=lambda each: each.get("lastTimestamp") or each.get("eventTime") or "")


def _selector_of(owner: Object) -> str:
    selector = owner["spec"].get("selector") or {}
    return label_selector(selector if owner["kind"] != "ReplicationController" else {"matchLabels": selector})


def label_selector(selector: Object) -> str:
    terms = [f"{key}={value}" for key, value in sorted((selector.get("matchLabels") or {}).items())]
    for each in selector.get("matchExpressions") or ():
        key, values = each["key"], ",".join(each.get("values") or ())
        forms = {"Exists": key, "DoesNotExist": f"!{key}"}
        terms.append(forms.get(each["operator"], f"{key} {each['operator'].lower()} ({values})"))
    return ",".join(terms)


async def _revision(api: KubeClient, owner: Object, query: str) -> tuple[str, str]:
    """Return the label and value of the pods with the current template. The rollout may fix the older ones."""
    annotations = owner["metadata"].get("annotations", {})
    if owner["kind"] == "StatefulSet":
        return "controller-revision-hash", owner["status"].get("updateRevision", "")
    if owner["kind"] == "DaemonSet":
        return "pod-template-generation", annotations.get("deprecated.daemonset.template.generation", "")
    if owner["kind"] == "Deployment":
        for each in await _optional(api, _REPLICA_SETS, owner, labelSelector=query):
            if each["metadata"].get("annotations", {}).get(_REVISION) == annotations.get(_REVISION):
                return "pod-template-hash", each["metadata"].get("labels", {}).get("pod-template-hash", "")
    return "", ""


def _worst_first(pod: Object) -> tuple[bool, bool, str]:
    reason = state_of(pod).reason
    return reason not in _STUCK_REASONS, reason in STARTING, pod["metadata"]["name"]


async def _optional(api: KubeClient, resource: ApiResource, near: Object, **query: str) -> list[Object]:
    """List objects that only explain a wait. The update continues if the user may not list them."""
    try:
        # Events about a cluster-wide object are kept in the default namespace.
        return await api.items(resource.path(near["metadata"].get("namespace", "default")), **query)
    except ApiError:
        return []
