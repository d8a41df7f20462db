"""Other objects that bear on a change: the autoscaler of a workload, and the readers of a ConfigMap or Secret."""

import asyncio
from collections.abc import Collection

from engine.kube.client import ApiError, ApiResource, KubeClient, Object
from engine.planning.config_uses import config_uses
from engine.providers.kubernetes.action_objects import KINDS
from engine.providers.kubernetes.concurrency import gather_all
from engine.providers.kubernetes.manifest import Address

_AUTOSCALERS = ApiResource("autoscaling/v1", "horizontalpodautoscalers", namespaced=True)
_WORKLOADS = {kind: KINDS[kind] for kind in ("Deployment", "StatefulSet", "DaemonSet", "Pod")}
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
        self._listed: dict[str, asyncio.Task[dict[str, Object] | None]] = {}

    def read_ahead(self, namespace: str) -> asyncio.Task[dict[str, Object] | None]:
        """Start listing the pod specs of a namespace's workloads, unless that was just done."""

        def expire(done: asyncio.Task[dict[str, Object] | None]) -> None:
            has_failed = done.cancelled() or done.exception()
            done.get_loop().call_later(0 if has_failed else _SECONDS_KEPT, self._listed.pop, namespace)

        if namespace not in self._listed:
            self._listed[namespace] = asyncio.create_task(self._list(namespace))
            self._listed[namespace].add_done_callback(expire)
        return self._listed[namespace]

    async def notes(self, address: Address, keys: Collection[str] | None) -> list[str]:
        """Note which workloads won't see an in-place change to `keys`, or to any key if that is None."""
        pods = await asyncio.shield(self.read_ahead(address.namespace))
        if pods is None:
            return ["changed in place: pods that read it at start keep the old values until restarted"]
        uses = {name: set(config_uses(spec, address.kind, address.name, keys)) for name, spec in pods.items()}
        notes = []
        if stale := [name for name, how in uses.items() if "once" in how]:
            notes.append(f"{_named(stale)} will keep the old values until restarted")
        if mounting := [name for name, how in uses.items() if how == {"files"}]:
            notes.append(f"{_named(mounting)} will get the new files, but may not read them until restarted")
        return [f"changed in place: {note}" for note in notes]

    async def _list(self, namespace: str) -> dict[str, Object] | None:
        async def specs(kind: str) -> dict[str, Object]:
            found = {}
            async for page, _ in self._api.pages(_WORKLOADS[kind].path(namespace)):
                for each in page["items"]:
                    if kind != "Pod" or not each["metadata"].get("ownerReferences"):
                        name = f'{kind} "{each["metadata"]["name"]}"'
                        found[name] = each["spec"].get("template", each)["spec"]
            return found

        try:
            lists = await gather_all(map(specs, _WORKLOADS))
        except ApiError:
            return None
        return {name: spec for each in lists for name, spec in each.items()}


def _named(names: list[str]) -> str:
    more = len(names) - _MAX_NAMED
    return ", ".join(names[:_MAX_NAMED]) + (f" and {more} more" if more > 0 else "")
