"""Each run is a Job in the Stack's namespace, under the Stack's service account."""

import asyncio
import time
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from engine.gitops.controller.runner import COMMAND, Attempt, LeftRunningError, variable_sources
from engine.gitops.install import CONTAINER_SECURITY, POD_SECURITY
from engine.gitops.messages import ORDER_VARIABLE, RunRequest
from engine.gitops.resource import LABEL, Object, StackObject
from engine.kube.client import PODS, ApiError, ApiResource, KubeClient
from engine.model.backend_url import REMOTE_SCHEMES
from engine.providers.kubernetes import wait_reasons
from engine.providers.kubernetes.wait_for import condition

_JOBS = ApiResource("batch/v1", "jobs", namespaced=True)
_HOME = "/home/stackdeck"
_POLL_SECONDS = 1
_BEGUN = "ready", "succeeded", "failed", "terminating"
# Time for running steps to finish.
_GRACE_SECONDS = 300
# Keeps the log of a failed Job available.
_JOB_TTL_SECONDS = 3600


class JobLauncher:
    def __init__(self, api: KubeClient, image: str, timeout: int, own_namespace: str) -> None:
        self._api = api
        self._image = image
        self._timeout = timeout
        self._own_namespace = own_namespace

    def refusal(self, stack: StackObject) -> str:
        if stack.namespace == self._own_namespace:
            return "a Stack can't be in the controller's namespace, where it could use its service account"
        claim, backend = stack.state_volume
        if not (claim or backend.startswith(REMOTE_SCHEMES)):
            return (
                f"a Job's state must outlive its pod: set backend to {', '.join(REMOTE_SCHEMES)}, "
                "or to file:// with stateClaimName"
            )
        return ""

    async def run_to_end(self, attempt: Attempt) -> str:
        path = self._path(attempt.stack, attempt.stack.run["id"])
        if attempt.request:
            try:
                body = job(attempt.request, self._image, self._timeout)
                await self._api.apply(path, body, "stackdeck", force=False, dry_run=False)
            except ApiError as error:
                return f"its Job was refused: {error.text}"
        stuck_since = time.monotonic()
        while found := await self._api.get(path):
            if condition(found, "Complete").get("status") == "True":
                return ""
            if (failure := condition(found, "Failed")).get("status") == "True":
                return await self._termination_message(found) or str(failure.get("message", ""))
            has_begun = any(found["status"].get(count) for count in _BEGUN)
            if not has_begun and await attempt.is_outdated():
                await self._delete(path)
                return "the Stack changed before its Job began"
            why, time_limit = ("", None) if has_begun else await self._wait_reason(found)
            if time_limit is None:
                stuck_since = time.monotonic()
            elif time.monotonic() - stuck_since >= time_limit:
                await self._delete(path)
                return f"its Job can't start: {why}"
            if why:
                await attempt.on_wait(why)
            if attempt.closing.is_set():
                raise LeftRunningError
            await asyncio.sleep(_POLL_SECONDS)
        return "its Job was deleted"

    async def clean_up(self, stack: StackObject, run: str, *, failed: bool) -> None:
        if not failed:
            await self._delete(self._path(stack, run))

    def _path(self, stack: StackObject, run: str) -> str:
        return _JOBS.path(stack.namespace, job_name(stack, run))

    async def _delete(self, path: str) -> None:
        await self._api.delete(path, {"propagationPolicy": "Background"})

    async def _wait_reason(self, found: Object) -> tuple[str, float | None]:
        """Return why the Job's pod isn't running, and how many seconds to wait for it. None means no limit."""
        waiting = await wait_reasons.of_workload(self._api, found)
        is_refused = waiting.status and not found["status"].get("active")
        return waiting.status, wait_reasons.GRACE if is_refused else waiting.stuck_after

    async def _termination_message(self, found: Object) -> str:
        selector = wait_reasons.label_selector(found["spec"]["selector"])
        for pod in await self._api.items(PODS.path(found["metadata"]["namespace"]), labelSelector=selector):
            for container in pod["status"].get("containerStatuses", ()):
                if ending := container["state"].get("terminated"):
                    how = (
                        f"its pod ended with exit code {ending['exitCode']} ({ending.get('reason', 'Error')})"
                    )
                    return f"{how}\n{ending.get('message', '')}".strip()
        return ""


def job_name(stack: StackObject, run: str) -> str:
    """Return the Job's name. It is also used as a label, so it has at most 63 characters."""
    return f"{stack.name.replace('.', '-')[:50]}-{run}"


def job(request: RunRequest, image: str, timeout: int) -> Object:
    stack = request.stack
    volumes: list[tuple[str, str, Object]] = [
        ("home", _HOME, {"emptyDir": {}}),
        ("tmp", "/tmp", {"emptyDir": {}}),
    ]
    claim, backend = stack.state_volume
    if claim:
        folder = PurePosixPath(unquote(urlsplit(backend).path))
        volumes.append(("state", str(folder), {"persistentVolumeClaim": {"claimName": claim}}))
    container = {
        "name": "run",
        "image": image,
        "args": list(COMMAND),
        "workingDir": _HOME,
        "env": [{"name": "HOME", "value": _HOME}, {"name": ORDER_VARIABLE, "value": request.dump()}],
        "envFrom": variable_sources(stack),
        "volumeMounts": [{"name": name, "mountPath": path} for name, path, _ in volumes],
        "resources": {"requests": {"cpu": "250m", "memory": "256Mi"}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": CONTAINER_SECURITY,
    }
    pod = {
        "serviceAccountName": stack.spec["serviceAccountName"],
        "automountServiceAccountToken": True,
        "enableServiceLinks": False,
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": _GRACE_SECONDS,
        "securityContext": POD_SECURITY,
        "containers": [container],
        "volumes": [{"name": name, **source} for name, _, source in volumes],
    }
    return {
        "apiVersion": _JOBS.api_version,
        "kind": "Job",
        "metadata": stack.owned(job_name(stack, request.run)),
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": timeout,
            "ttlSecondsAfterFinished": _JOB_TTL_SECONDS,
            "template": {"metadata": {"labels": {LABEL: stack.name}}, "spec": pod},
        },
    }
