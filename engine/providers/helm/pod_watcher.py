"""Follows a release's pods while helm works, since helm says neither what it waits for nor why a hook failed."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager, suppress

from engine.kube.client import PODS, KubeClient, Object
from engine.kube.streams import Streams
from engine.kube.watch import WatchedCollection
from engine.model.errors import StackdeckError
from engine.model.live import Health
from engine.model.values import Props, reveal
from engine.providers.base.provider import Progress
from engine.providers.helm.hooks import events_of
from engine.providers.kubernetes import pod_failures, wait_reasons
from engine.providers.kubernetes.live.health import assess_health
from engine.providers.kubernetes.manifest import field
from engine.providers.kubernetes.pod_state import container_statuses

_LOG_LINES = 20
_MAX_LINE = 2000
_SECONDS_TO_CATCH_UP = 2


class PodWatcher:
    def __init__(
        self, api: KubeClient, namespace: str, release: str, objects: Sequence[Props], progress: Progress
    ) -> None:
        self._api = api
        self._namespace = namespace
        self._progress = progress
        objects = reveal(list(objects))
        self._hooks = {each["metadata"].get("name") for each in objects if events_of(each)}
        templates = (field(each, "spec", "template", "metadata", "labels") for each in objects)
        self._labels = [
            {"app.kubernetes.io/instance": release},
            *(each for each in templates if isinstance(each, dict) and each),
        ]
        self._streams = Streams(api.access)
        self._listed = asyncio.Event()
        self._earlier: set[str] = set()
        self._troubled: Object | None = None
        """The worst pod as it last was. By the time that helm has failed, it may have deleted it."""
        self._failed_hooks: dict[str, Object] = {}
        self._logs: dict[tuple[str, str], tuple[deque[str], asyncio.Task[None]]] = {}

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        self._watched = WatchedCollection(
            self._api, self._streams, PODS.path(self._namespace), self._on_change
        )
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._listed.wait(), _SECONDS_TO_CATCH_UP)
            yield
        finally:
            for _, task in self._logs.values():
                task.cancel()
            await self._watched.close()
            self._streams.close()

    async def failure_details(self) -> list[str]:
        """Return lines that explain a failure: a failed hook's log, or else a pod's problem."""
        hook = next(reversed(self._failed_hooks), None)
        logs = [each for (pod, _), each in self._logs.items() if pod == hook]
        if logs:
            await asyncio.wait([task for _, task in logs], timeout=_SECONDS_TO_CATCH_UP)
        lines = [f"  {line}" for kept, _ in logs for line in kept]
        if hook and lines:
            ending = assess_health(self._failed_hooks[hook]).explanation
            return [f"The log of the hook's pod {hook} ({ending}):", *lines]
        if self._troubled:
            # Helm's own error matters more than a lost connection.
            with suppress(StackdeckError):
                if (reason := await wait_reasons.of_pod(self._api, self._troubled)).pod:
                    return [await pod_failures.with_last_lines(self._api, reason)]
        return []

    def _on_change(self) -> None:
        all_pods = list(self._watched.objects.values())
        if not self._listed.is_set():
            self._earlier = {pod["metadata"]["uid"] for pod in all_pods}
            self._listed.set()
        hooks = [
            pod for pod in all_pods if self._is_hook(pod) and pod["metadata"]["uid"] not in self._earlier
        ]
        for pod in hooks:
            self._follow(pod)
        busy = [
            pod
            for pod in hooks
            if not assess_health(pod).finished and "deletionTimestamp" not in pod["metadata"]
        ]
        pods = busy or [pod for pod in all_pods if self._is_ours(pod)]
        if not pods:
            return
        worst = max(pods, key=lambda pod: assess_health(pod).health)
        assessment, name = assess_health(worst), worst["metadata"]["name"]
        self._note_trouble(worst, all_pods)
        ready = sum(assess_health(pod).health is Health.HEALTHY for pod in pods)
        count = f"hook {name}" if busy else f"{ready}/{len(pods)} pods ready"
        cause = f": {assessment.status}" if assessment.health > Health.HEALTHY else ""
        self._progress.waiting(
            count + cause + (f" ({assessment.explanation})" if assessment.explanation else "")
        )

    def _note_trouble(self, worst: Object, all_pods: list[Object]) -> None:
        """Keep the worst pod that hasn't recovered. The pods that a rollback starts don't replace it."""
        uid = self._troubled and self._troubled["metadata"]["uid"]
        now = next((pod for pod in all_pods if pod["metadata"]["uid"] == uid), None)
        if now and "deletionTimestamp" not in now["metadata"]:
            self._troubled = now if assess_health(now).health > Health.HEALTHY else None
        if assess_health(worst).health > (
            assess_health(self._troubled).health if self._troubled else Health.HEALTHY
        ):
            self._troubled = worst

    def _is_hook(self, pod: Object) -> bool:
        labels = pod["metadata"].get("labels") or {}
        return pod["metadata"]["name"] in self._hooks or labels.get("job-name", "") in self._hooks

    def _is_ours(self, pod: Object) -> bool:
        labels = pod["metadata"].get("labels") or {}
        is_going = "deletionTimestamp" in pod["metadata"] or assess_health(pod).finished or self._is_hook(pod)
        return not is_going and any(wanted.items() <= labels.items() for wanted in self._labels)

    def _follow(self, pod: Object) -> None:
        """Follow a hook pod's logs from its start, since helm may delete it as soon as it fails."""
        name = pod["metadata"]["name"]
        if assess_health(pod).health is Health.FAILING:
            self._failed_hooks[name] = pod
        for status in container_statuses(pod):
            has_run = "waiting" not in status.get("state", {"waiting": {}}) or status.get("lastState")
            if has_run and (name, status["name"]) not in self._logs:
                kept: deque[str] = deque(maxlen=_LOG_LINES)
                self._logs[name, status["name"]] = (
                    kept,
                    asyncio.create_task(self._read(name, status["name"], kept)),
                )

    async def _read(self, pod: str, container: str, kept: deque[str]) -> None:
        query = {"container": container, "follow": "true", "tailLines": str(_LOG_LINES)}
        with suppress(StackdeckError):
            path = f"{PODS.path(self._namespace, pod)}/log"
            async with aclosing(self._streams.lines(path, query)) as batches:
                async for lines in batches:
                    kept.extend(line.decode(errors="replace")[:_MAX_LINE] for line in lines)
