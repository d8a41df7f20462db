"""Reads the CPU and memory of pods from the metrics API."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from http import HTTPStatus

from engine.kube.client import ApiError, KubeClient, Object, UnavailableError, UnreachableError
from engine.model.errors import StackdeckError
from engine.model.usage import Amounts, Usage
from engine.providers.kubernetes.live.denied import denied
from engine.support.quantity import parse_quantity

# As often as metrics-server measures by default.
POLL_SECONDS = 15.0


class UsageReader:
    """Keeps its last answer, so that a page which is made again for each change of a pod makes no new request."""

    def __init__(self, api: KubeClient) -> None:
        self._api = api
        self._asked: tuple[str, str] | None = None
        self._asked_at = 0.0
        self._samples: dict[str, Object] = {}
        self._problem = ""

    async def follow(
        self, key: str, namespace: str, pods: Callable[[], Sequence[Object]]
    ) -> AsyncGenerator[Usage | str | None, None]:
        """Yield what is known at once, and then each new answer."""
        while True:
            if self._asked != (key, namespace):
                self._asked, self._asked_at, self._samples, self._problem = (key, namespace), 0, {}, ""
            yield self._problem or total_usage(pods(), self._samples)
            if self._asked_at:
                await asyncio.sleep(self._asked_at + POLL_SECONDS - time.monotonic())
            try:
                self._samples, self._problem = await self._read(namespace, pods()), ""
            except StackdeckError as error:
                self._samples, self._problem = {}, _problem(error, namespace)
            self._asked_at = time.monotonic()

    async def _read(self, namespace: str, pods: Sequence[Object]) -> dict[str, Object]:
        if not pods:
            return {}
        # Discovery comes first, since RBAC denies a request even for an API that isn't there.
        resource = await self._api.resource("metrics.k8s.io/v1beta1", "PodMetrics")
        if resource is None:
            return {}
        shared = set.intersection(*(set(each["metadata"].get("labels", {}).items()) for each in pods))
        selector = ",".join(f"{name}={value}" for name, value in sorted(shared))
        samples = await self._api.items(resource.path(namespace), labelSelector=selector)
        return {each["metadata"]["name"]: each for each in samples}


def _problem(error: StackdeckError, namespace: str) -> str:
    """It is empty if the whole cluster is out of reach, which the watches report."""
    if isinstance(error, ApiError) and error.code == HTTPStatus.FORBIDDEN:
        return denied("read CPU and memory", "list", "pods.metrics.k8s.io", namespace)
    is_unavailable = isinstance(error, UnavailableError) and not isinstance(error, UnreachableError)
    return "the metrics API doesn't answer" if is_unavailable else ""


def total_usage(pods: Iterable[Object], samples: dict[str, Object]) -> Usage | None:
    running = [each for each in pods if each.get("status", {}).get("phase") == "Running"]
    measured = [(each, samples[name]) for each in running if (name := each["metadata"]["name"]) in samples]
    if not measured:
        return None
    return Usage(len(measured), len(running), _amounts(measured, "cpu"), _amounts(measured, "memory"))


def _amounts(measured: list[tuple[Object, Object]], resource: str) -> Amounts:
    used = (each["usage"].get(resource) for _, sample in measured for each in sample.get("containers") or ())
    requests = [each for pod, _ in measured for each in _declared(pod, "requests", resource)]
    limits = [each for pod, _ in measured for each in _declared(pod, "limits", resource)]
    return Amounts(
        _sum(used), _sum(requests) if any(requests) else None, _sum(limits) if all(limits) else None
    )


def _declared(pod: Object, bound: str, resource: str) -> list[str | None]:
    """Return the pod's own request or limit, or else that of each container which runs, sidecars included."""
    spec = pod["spec"]
    sidecars = [each for each in spec.get("initContainers", ()) if each.get("restartPolicy") == "Always"]
    own, *others = (
        each.get("resources", {}).get(bound, {}).get(resource)
        for each in (spec, *spec["containers"], *sidecars)
    )
    return [own] if own else others


def _sum(quantities: Iterable[str | None]) -> float:
    return float(sum(parse_quantity(each) for each in quantities if each))
