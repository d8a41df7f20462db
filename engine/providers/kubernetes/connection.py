"""A provider's connection to its cluster, opened when first needed, and the API path of each record's object."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import starmap

from engine.kube.client import ApiError, KubeClient, Object, UnreachableError
from engine.kube.kubeconfig import NoSuchContextError, load_access
from engine.kube.settings import KubeSettings
from engine.model.errors import StackdeckError
from engine.model.plan import Target
from engine.model.record import Record
from engine.model.values import ABSENT, UNKNOWN, Props
from engine.providers.base.provider import ObjectCache, Progress
from engine.providers.kubernetes import outputs, readiness
from engine.providers.kubernetes.bulk import BulkReader
from engine.providers.kubernetes.dry_runs import DryRuns
from engine.providers.kubernetes.manifest import Address
from engine.providers.kubernetes.outputs import manager_of
from engine.providers.kubernetes.related_objects import Readers
from engine.providers.kubernetes.writer import Applied, Writer


@dataclass(frozen=True, slots=True)
class Clients:
    api: KubeClient
    writer: Writer
    dry_runs: DryRuns
    readers: Readers
    bulk: BulkReader


class ClusterConnection:
    def __init__(self, settings: KubeSettings) -> None:
        self.settings = settings
        self.lost: StackdeckError | None = None
        """With deleteUnreachable, why the cluster counts as gone. Until `target` finds it, nothing is sent."""
        self._connecting = asyncio.Lock()
        self._clients: Clients | None = None
        self._target: Target | None = None

    async def clients(self) -> Clients:
        if self.lost:
            raise StackdeckError(self.lost.diagnostic.message, hint=self.lost.diagnostic.hint)
        return self._clients or await self._connect()

    async def _connect(self) -> Clients:
        async with self._connecting:
            if self._clients is None:
                api = KubeClient(await asyncio.to_thread(load_access, self.settings))
                writer = Writer(api, self.settings, dry_run=False)
                self._clients = Clients(
                    api, writer, DryRuns(api, self.settings), Readers(api), BulkReader(api)
                )
        return self._clients

    async def api(self) -> KubeClient:
        return (await self.clients()).api

    async def target(self) -> Target | None:
        if self._target is None and self.settings.known:
            try:
                self._target, self.lost = await self._identify(), None
            except (UnreachableError, NoSuchContextError) as error:
                if not self.settings.delete_unreachable:
                    raise
                self.lost = error
        return self._target

    async def _identify(self) -> Target:
        api = (await self._connect()).api
        try:
            uid = (await api.get("/api/v1/namespaces/kube-system") or {}).get("metadata", {}).get("uid", "")
        except ApiError as error:
            if error.code != 403:
                raise
            uid = ""
        label = f"{api.access.context} ({api.access.server})"
        label = "sandbox (pods simulated)" if self.settings.sandbox else label
        return Target(uid, api.access.address, label, "" if self.settings.namespace else api.access.namespace)

    async def is_namespaced(self, record: Record) -> bool:
        """Whether the record's kind is namespaced. Until its CRD exists, it is assumed to be."""
        address = Address.of(record)
        resource = await (await self.api()).resource(address.api_version, address.kind)
        return resource is None or resource.namespaced

    async def path(self, record: Record) -> str | None:
        """Return the object's API path. None if no version has the kind, in which case the object is gone too."""
        api, address = await self.api(), Address.of(record)
        resource = await api.resource(address.api_version, address.kind)
        if resource is None and address.group:
            for version in (await api.get(f"/apis/{address.group}") or {}).get("versions", ()):
                resource = resource or await api.resource(version["groupVersion"], address.kind)
        return resource.path(address.namespace, address.name) if resource and address.name else None

    async def live(self, record: Record) -> Object | None:
        path = await self.path(record)
        return await (await self.clients()).bulk.get(path) if path else None

    async def current(self, records: Sequence[Record], cache: ObjectCache | None) -> list[Object | None]:
        """Return each record's object, from `cache` where possible. None for one that is gone or being deleted."""
        found = [cache.cached(each) if cache else UNKNOWN for each in records]
        unknown = [at for at, each in enumerate(found) if each is UNKNOWN]
        for at, live in zip(unknown, await self._read_all([records[at] for at in unknown]), strict=True):
            found[at] = live or ABSENT
        return [
            each if isinstance(each, dict) and "deletionTimestamp" not in each["metadata"] else None
            for each in found
        ]

    async def _read_all(self, records: Sequence[Record]) -> list[Object | None]:
        api, kinds = await self.api(), {(each.api_version, each.kind) for each in map(Address.of, records)}
        await asyncio.gather(*starmap(api.resource, kinds))
        paths = [await self.path(each) for each in records]
        found = await (await self.clients()).bulk.get_all([each for each in paths if each])
        return [found[each] if each else None for each in paths]

    async def settle(
        self, path: str, applied: Applied, new: Record, timeout: float, progress: Progress
    ) -> Props:
        """Wait until the object that was just written is ready, and return its outputs."""

        def recorded(live: Object) -> Props:
            return outputs.outputs_of(applied.as_recorded(live), new, manager_of(new))

        live = applied.live
        if check := readiness.check_for(live, new.inputs, await_all=self.settings.await_all):
            await progress.written(new.id, recorded(live))
            limit = readiness.timeout_of(new, timeout)
            live = await readiness.until_ready(await self.api(), path, live, check, limit, progress)
        return recorded(live)

    def forget(self) -> None:
        self._target = None
        if self._clients:
            self._clients.api.forget()
            self._clients.dry_runs.forget()

    def close(self) -> None:
        if self._clients:
            self._clients.api.close()
