"""Why a pod or a Job failed: the container's exit code, and the end of its log."""

import asyncio

from engine.kube.client import PODS, KubeClient, Object
from engine.providers.kubernetes import wait_reasons
from engine.providers.kubernetes.pod_state import container_statuses, describe_ending, last_ending, state_of
from engine.providers.kubernetes.wait_reasons import WaitReason

_LOG_LINES = 10
_LOG_WIDTH = 4000
# A kubelet sends this in place of the log of a container that it has removed, with the status 200.
_LOG_IS_GONE = "unable to retrieve container logs for "


async def with_last_lines(api: KubeClient, waiting: WaitReason) -> str:
    """Return the status of a wait that has failed, and the last lines of the container that crashed, if any."""
    container = state_of(waiting.pod).container if waiting.pod else None
    if waiting.pod is None or container is None or not last_ending(container):
        return waiting.status
    lines = await _last_lines(api, waiting.pod, container)
    return "\n".join([waiting.status, *(line for line in lines if line.strip() not in waiting.status)])


async def of_failed_containers(api: KubeClient, job: Object) -> str:
    """Describe the newest of the Job's pods in which a container failed. Empty if there is none."""
    pods = [pod for pod in await _unfinished_pods(api, job) if _failed_container(pod)]
    newest = max(pods, key=lambda pod: pod["metadata"]["creationTimestamp"], default=None)
    return await of_failed_pod(api, newest) if newest else ""


async def of_unfinished_job(api: KubeClient, job: Object) -> str:
    """Explain the failure of a Job in which no container failed."""
    if pods := await _unfinished_pods(api, job):
        return (await wait_reasons.of_worst_pod(api, pods)).status
    # Only this warning can say why it has no pod.
    return await wait_reasons.latest_warning(api, job, reason="FailedCreate")


async def of_failed_pod(api: KubeClient, pod: Object) -> str:
    name, status = pod["metadata"]["name"], pod.get("status") or {}
    if not (container := _failed_container(pod)):
        return (await wait_reasons.of_pod(api, pod)).status or "no container gave an exit code"
    # The pod has a message of its own when it was evicted, or passed its deadline.
    why = f" ({status['message']})" if status.get("message") else ""
    ending = describe_ending(last_ending(container))
    headline = f"container {container['name']} of pod {name} ended with {ending}{why}"
    return "\n".join([headline, *await _last_lines(api, pod, container)])


async def _unfinished_pods(api: KubeClient, job: Object) -> list[Object]:
    pods = await wait_reasons.selected_pods(api, job)
    return [pod for pod in pods if pod.get("status", {}).get("phase") != "Succeeded"]


async def _last_lines(api: KubeClient, pod: Object, container: Object) -> list[str]:
    """Return the end of the log of the container's latest finished run, indented."""
    log = await _last_log(api, pod, container) or last_ending(container).get("message", "")
    return [f"  {line[:_LOG_WIDTH]}" for line in log.rstrip().splitlines()[-_LOG_LINES:]]


async def _last_log(api: KubeClient, pod: Object, container: Object) -> str:
    """A kubelet keeps one finished run, so ask for the other one if the container has ended again meanwhile."""
    path = PODS.path(pod["metadata"]["namespace"], pod["metadata"]["name"])
    is_previous = "terminated" not in container.get("state", {})
    for pause, previous in (0, is_previous), (0, not is_previous), (1, False):
        await asyncio.sleep(pause)
        log = await api.log(path, container["name"], _LOG_LINES, previous=previous)
        if not log.startswith(_LOG_IS_GONE):
            return log
    return ""


def _failed_container(pod: Object) -> Object | None:
    """Return the container that failed first. A sidecar that is killed afterwards has an exit code too."""
    failed = [
        (ended.get("finishedAt") or "", ended["exitCode"] in (137, 143), container)
        for container in container_statuses(pod)
        if (ended := last_ending(container)).get("exitCode")
    ]
    return min(failed, key=lambda each: each[:2])[2] if failed else None
