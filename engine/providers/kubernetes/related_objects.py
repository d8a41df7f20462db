"""Other objects that bear on a change: the autoscaler of a workload, and the readers of a ConfigMap or Secret."""

import asyncio
import time
from collections.abc import Collection, Iterator

from engine.kube.client import PODS, ApiError, ApiResource, KubeClient, Object
from engine.providers.kubernetes.manifest import Address

_AUTOSCALERS = ApiResource("autoscaling/v1", "horizontalpodautoscalers", namespaced=True)
_WORKLOADS = {
    "Deployment": ApiResource("apps/v1", "deployments", namespaced=True),
    "StatefulSet": ApiResource("apps/v1", "statefulsets", namespaced=True),
    "DaemonSet": ApiResource("apps/v1", "daemonsets", namespaced=True),
    "Pod": PODS,
}
# Long enough for one preview's many ConfigMaps to share the lists.
_SECONDS_KEPT = 2
_MAX_NAMED = 8


async def autoscaler_of(api: KubeClient, live: Object) -> str:
    """Name the workload's autoscaler. Empty if there is none, or the user may not list them."""
    try:
        scalers = await api.items(_AUTOSCALERS.path(live["metadata"].get("namespace", "")))
    except ApiError:
        return ""
    for each in scalers:
        target = each["spec"]["scaleTargetRef"]
        if (target["kind"], target["name"]) == (live["kind"], live["metadata"]["name"]):
            return f'the autoscaler "{each["metadata"]["name"]}"'
    return ""


class Readers:
    def __init__(self, api: KubeClient) -> None:
        self._api = api
        self._lock = asyncio.Lock()
        self._listed: dict[str, tuple[float, dict[str, Object] | None]] = {}

    async def notes(self, address: Address, keys: Collection[str] | None) -> list[str]:
        """Note which workloads won't see an in-place change to `keys`, or to any key if that is None."""
        pods = await self._pod_specs(address.namespace)
        if pods is None:
            return ["changed in place: pods that read it at start keep the old values until restarted"]
        uses = {name: set(_uses(spec, address, keys)) for name, spec in pods.items()}
        notes = []
        if stale := [name for name, how in uses.items() if "once" in how]:
            notes.append(f"{_named(stale)} will keep the old values until restarted")
        if mounting := [name for name, how in uses.items() if how == {"files"}]:
            notes.append(f"{_named(mounting)} will get the new files, but may not read them until restarted")
        return [f"changed in place: {note}" for note in notes]

    async def _pod_specs(self, namespace: str) -> dict[str, Object] | None:
        async with self._lock:
            self._listed = {key: each for key, each in self._listed.items() if each[0] > time.monotonic()}
            if namespace not in self._listed:
                found = await self._list(namespace)
                self._listed[namespace] = time.monotonic() + _SECONDS_KEPT, found
            return self._listed[namespace][1]

    async def _list(self, namespace: str) -> dict[str, Object] | None:
        try:
            return {
                f'{kind} "{each["metadata"]["name"]}"': each["spec"].get("template", each)["spec"]
                for kind, resource in _WORKLOADS.items()
                for each in await self._api.items(resource.path(namespace))
                if kind != "Pod" or not each["metadata"].get("ownerReferences")
            }
        except ApiError:
            return None


def _uses(pod: Object, address: Address, keys: Collection[str] | None) -> Iterator[str]:
    """Yield "once" for each use that is read when a container starts, and "files" for each that the kubelet updates."""
    kind = address.kind[0].lower() + address.kind[1:]

    def is_it(reference: Object | None) -> bool:
        if not reference or reference.get("name", reference.get("secretName")) != address.name:
            return False
        read = [each["key"] for each in reference.get("items") or [reference] if "key" in each]
        return keys is None or not read or any(key in keys for key in read)

    volumes = {
        volume["name"]
        for volume in pod.get("volumes") or ()
        if any(
            is_it(each.get(kind)) for each in (volume, *(volume.get("projected", {}).get("sources") or ()))
        )
    }
    for container in *pod["containers"], *pod.get("initContainers", ()):
        references = [each.get(f"{kind}Ref") for each in container.get("envFrom", ())]
        references += [each.get("valueFrom", {}).get(f"{kind}KeyRef") for each in container.get("env", ())]
        if any(map(is_it, references)):
            yield "once"
        for mount in container.get("volumeMounts", ()):
            if mount["name"] in volumes:
                yield "once" if mount.get("subPath") or mount.get("subPathExpr") else "files"


def _named(names: list[str]) -> str:
    more = len(names) - _MAX_NAMED
    return ", ".join(names[:_MAX_NAMED]) + (f" and {more} more" if more > 0 else "")
