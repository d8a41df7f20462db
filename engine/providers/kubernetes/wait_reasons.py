"""Why a pod isn't ready: its state, and the latest warning about it. Why it failed: its exit code and its log."""

from dataclasses import dataclass

from engine.kube.client import EVENTS, PODS, ApiError, ApiResource, KubeClient, Object
from engine.providers.kubernetes.wait_for import condition

_REPLICA_SETS = ApiResource("apps/v1", "replicasets", namespaced=True)
_REVISION = "deployment.kubernetes.io/revision"
_STARTING = ("", "ContainerCreating", "PodInitializing")
_LOG_LINES = 10
_LOG_WIDTH = 4000
# How long another step may need to make what is missing.
GRACE = 10.0
_STUCK_REASONS = {
    "ImagePullBackOff": 0.0,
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

    def after(self, words: str) -> "WaitReason":
        return WaitReason(f"{words}: {self.status}" if self.status else words, self.stuck_after)


async def of_workload(api: KubeClient, owner: Object) -> WaitReason:
    """Return the wait reason of the workload's worst pod."""
    selector = owner["spec"].get("selector") or {}
    query = label_selector(
        selector if owner["kind"] != "ReplicationController" else {"matchLabels": selector}
    )
    pods = await _optional(api, PODS, owner, labelSelector=query) if query else []
    pods = [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]
    if not pods:
        return WaitReason(await latest_warning(api, owner))
    pods = [pod for pod in pods if not is_ready(pod)]
    label, revision = await _revision(api, owner, query) if pods else ("", "")
    current = [
        pod for pod in pods if not revision or pod["metadata"].get("labels", {}).get(label) == revision
    ]
    if current:
        return await of_pod(api, min(current, key=_worst_first))
    if (
        pods
        and owner["kind"] == "StatefulSet"
        and _state(pod := min(pods, key=_worst_first))[0] in _STUCK_REASONS
    ):
        # A StatefulSet replaces no pod while one is unready, not even that one.
        name = pod["metadata"]["name"]
        return WaitReason(
            f"{_state(pod)[0]} in pod {name}, which has the old template until you delete it", GRACE
        )
    return WaitReason("")


async def of_pod(api: KubeClient, pod: Object) -> WaitReason:
    reason, message = _state(pod)
    warning = await latest_warning(api, pod)
    if reason in _STARTING and not warning:
        return WaitReason(reason)
    if warning in message:
        detail = message
    elif message in warning:
        detail = warning
    else:
        detail = f"{message}; {warning}"
    where = f"{reason or 'not ready'} in pod {pod['metadata']['name']}"
    return WaitReason(f"{where} ({detail})" if detail else where, _STUCK_REASONS.get(reason))


async def of_failed_containers(api: KubeClient, job: Object) -> str:
    """Describe the newest of the Job's pods in which a container failed. Empty if there is none."""
    pods = [pod for pod in await _unfinished_pods(api, job) if _failed_container(pod)]
    newest = max(pods, key=lambda pod: pod["metadata"]["creationTimestamp"], default=None)
    return await of_failed_pod(api, newest) if newest else ""


async def of_unfinished_job(api: KubeClient, job: Object) -> str:
    """Explain the failure of a Job in which no container failed."""
    if pods := await _unfinished_pods(api, job):
        return (await of_pod(api, min(pods, key=_worst_first))).status
    # Only this warning can say why it has no pod.
    return await latest_warning(api, job, reason="FailedCreate")


async def _unfinished_pods(api: KubeClient, job: Object) -> list[Object]:
    query = label_selector(job["spec"].get("selector") or {})
    pods = await _optional(api, PODS, job, labelSelector=query) if query else []
    return [pod for pod in pods if pod.get("status", {}).get("phase") != "Succeeded"]


async def of_failed_pod(api: KubeClient, pod: Object) -> str:
    name, status = pod["metadata"]["name"], pod.get("status") or {}
    if not (container := _failed_container(pod)):
        return (await of_pod(api, pod)).status or "no container gave an exit code"
    is_previous = "terminated" not in container.get("state", {})
    ended = container["lastState" if is_previous else "state"]["terminated"]
    # The pod has a message of its own when it was evicted, or passed its deadline.
    why = f" ({status['message']})" if status.get("message") else ""
    path = PODS.path(pod["metadata"]["namespace"], name)
    log = await api.log(path, container["name"], _LOG_LINES, previous=is_previous)
    lines = (log or ended.get("message", "")).rstrip().splitlines()[-_LOG_LINES:]
    return "\n".join(
        [
            f"container {container['name']} of pod {name} ended with {_ending(ended)}{why}",
            *(f"  {line[:_LOG_WIDTH]}" for line in lines),
        ]
    )


def _failed_container(pod: Object) -> Object | None:
    """Return the container that failed first. A sidecar that is killed afterwards has an exit code too."""
    failed = []
    for container in container_statuses(pod):
        ended = container.get("state", {}).get("terminated") or container.get("lastState", {}).get(
            "terminated"
        )
        if ended and ended.get("exitCode"):
            failed.append((ended.get("finishedAt") or "", ended["exitCode"] in (137, 143), container))
    return min(failed, key=lambda each: each[:2])[2] if failed else None


def container_statuses(pod: Object) -> list[Object]:
    status = pod.get("status") or {}
    return [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]


def is_ready(pod: Object) -> bool:
    return (
        condition(pod, "Ready").get("status") == "True" or pod.get("status", {}).get("phase") == "Succeeded"
    )


async def latest_warning(api: KubeClient, live: Object, *, reason: str = "") -> str:
    selector = f"involvedObject.uid={live['metadata']['uid']},type=Warning"
    if reason:
        selector += f",reason={reason}"
    events = await _optional(api, EVENTS, live, fieldSelector=selector)
    latest = max(
        events, key=lambda each: each.get("lastTimestamp") or each.get("eventTime") or "", default={}
    )
    return str(latest.get("message", ""))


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
    reason = _state(pod)[0]
    return reason not in _STUCK_REASONS, reason in _STARTING, pod["metadata"]["name"]


def _state(pod: Object) -> tuple[str, str]:
    """Return the pod's one-word reason, and its message."""
    status = pod.get("status") or {}
    found = []
    for container in container_statuses(pod):
        state = container.get("state", {})
        if waiting := state.get("waiting"):
            last = container.get("lastState", {}).get("terminated")
            ending = f"it last ended with {_ending(last)}" if last else ""
            found.append((waiting.get("reason", ""), ending or waiting.get("message", "")))
        elif (ended := state.get("terminated", {})).get("exitCode"):
            found.append((ended.get("reason", "Error"), f"exit code {ended['exitCode']}"))
    if found:
        return min(found, key=lambda each: each[0] in _STARTING)
    if (scheduled := condition(pod, "PodScheduled")).get("status") == "False":
        return scheduled.get("reason") or "Unschedulable", scheduled.get("message", "")
    return status.get("reason", ""), status.get("message", "")


def _ending(ended: Object) -> str:
    reason = ended.get("reason", "Error")
    return f"exit code {ended.get('exitCode')}" + ("" if reason == "Error" else f", {reason}")


async def _optional(api: KubeClient, resource: ApiResource, near: Object, **query: str) -> list[Object]:
    """List objects that only explain a wait. The update continues if the user may not list them."""
    try:
        # Events about a cluster-wide object are kept in the default namespace.
        return await api.items(resource.path(near["metadata"].get("namespace", "default")), **query)
    except ApiError:
        return []
