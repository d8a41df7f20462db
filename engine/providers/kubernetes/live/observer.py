"""The observer interface, over one cluster."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property, partial
from itertools import starmap
from typing import TYPE_CHECKING

from engine.kube.client import EVENTS, ApiError, ApiResource, KubeClient, Object
from engine.kube.kubeconfig import Access, load_access
from engine.kube.partial_watch import PartialCollection, WatchGroup
from engine.kube.settings import KubeSettings
from engine.kube.streams import Streams
from engine.kube.watch import Key, WatchedCollection
from engine.model.errors import StackdeckError
from engine.model.live import Health, LiveEvent, LiveObject
from engine.model.logs import LogBatch, LogSource
from engine.model.port_forward import DeclaredPort, PortForward
from engine.model.record import Record
from engine.model.redaction import Redactor
from engine.model.usage import Usage
from engine.model.values import ABSENT, UNKNOWN, Marker, Props
from engine.providers.kubernetes.concurrency import gather_all
from engine.providers.kubernetes.drift import is_expired_job
from engine.providers.kubernetes.lists import is_list, written_items
from engine.providers.kubernetes.live.body import shown_body
from engine.providers.kubernetes.live.describe import describe, describe_event, learn_decoded
from engine.providers.kubernetes.live.interests import Kind, Names, namespaces_by_kind, release_prefix
from engine.providers.kubernetes.live.logs import LogReader
from engine.providers.kubernetes.live.seen import Seen, SeenObjects
from engine.providers.kubernetes.live.shell import shell_command
from engine.providers.kubernetes.live.usage import UsageReader
from engine.providers.kubernetes.manifest import Address, field, is_patch, patched
from engine.providers.kubernetes.release_objects import (
    BASELINE,
    RELEASE,
    ReleaseObject,
    release_objects,
    revision_drift,
    revision_records,
)

if TYPE_CHECKING:
    from engine.providers.kubernetes.live.forwards import PortForwards

# A kind that is in more namespaces than this is watched across the cluster, on one connection.
_MAX_NAMESPACES = 8


class KubernetesObserver:
    def __init__(self, settings: KubeSettings, on_change: Callable[[], None]) -> None:
        self._settings = settings
        self._on_change = on_change
        self._access: Access | None = None
        self._followed: list[tuple[Record, Address]] = []
        self._releases: list[tuple[Record, Address]] = []
        """Each release, with the address at which helm stores its recorded revision."""
        self._in_releases: dict[str, ReleaseObject] = {}
        self._names = Names()
        self._watches: dict[tuple[Kind, str], PartialCollection] = {}
        self._unserved: set[Kind] = set()
        self._seen = SeenObjects()
        self._forwards: PortForwards | None = None
        self._event_readers: set[asyncio.Event] = set()

    @cached_property
    def _api(self) -> KubeClient:
        assert self._access is not None
        return KubeClient(self._access)

    @cached_property
    def _streams(self) -> Streams:
        return Streams(self._api.access)

    @cached_property
    def _group(self) -> WatchGroup:
        return WatchGroup(self._api, self._streams, self._on_change)

    @cached_property
    def _logs(self) -> LogReader:
        return LogReader(self._streams, self._seen)

    @cached_property
    def _usage(self) -> UsageReader:
        return UsageReader(self._api)

    async def follow(self, records: Sequence[Record], redactor: Redactor) -> None:
        self._access = self._access or await asyncio.to_thread(load_access, self._settings)
        releases = [
            (each, Address.of(revision_records(each, storage)[0]))
            for each in records
            if each.urn.type == RELEASE and (storage := _storage_kind(each))
        ]
        # Only a list's own record has what its items were last written as, which their drift is measured from.
        lists = (each for each in records if is_list(each.urn, each.inputs))
        items = {item.urn: item for each in lists for item in written_items(each)}
        # A release or a list is not itself an object.
        addressed = ((items.get(record.urn, record), Address.of(patched(record))) for record in records)
        followed = [
            each
            for each in addressed
            if each[1].group != "helm.sh" and not is_list(each[0].urn, each[0].inputs)
        ]
        # The last is placed first, so an object's pods go under it rather than under a patch of it.
        followed.sort(key=lambda each: not is_patch(each[0]))
        wanted = namespaces_by_kind(address for _, address in (*followed, *releases))
        found = dict(zip(wanted, await gather_all(starmap(self._paths, wanted.items())), strict=True))
        paths = {(kind, name): place for kind, each in found.items() for name, place in each.items()}
        unserved = {kind for kind, each in found.items() if not each}
        for record in records:
            learn_decoded(record, redactor)
        self._followed, self._seen.redactor, self._unserved = followed, redactor, unserved
        self._releases = releases
        self._names = Names((each[1] for each in followed), (each[1] for each in releases))
        self._in_releases = {
            each.record.urn: each
            for record in records
            if record.urn.type == RELEASE and not record.external
            for each in release_objects(record)
        }
        for key, (resource, path) in paths.items():
            if key in self._watches:
                self._watches[key].reconsider()
            else:
                self._watches[key] = PartialCollection(
                    self._group, resource, path, partial(self._is_named, key[0])
                )
        for key in self._watches.keys() - paths.keys():
            await self._watches.pop(key).close()

    def _is_named(self, kind: Kind, key: Key) -> bool:
        return self._names.has(kind, key)

    async def _paths(self, kind: Kind, namespaces: set[str]) -> dict[str, tuple[ApiResource, str]]:
        """Return the collections to watch, by namespace. There are none if the cluster lacks the kind."""
        if (resource := await self._api.resource(*kind)) is None:
            return {}
        if resource.namespaced and len(namespaces) > _MAX_NAMESPACES:
            with suppress(ApiError):
                await self._api.get(resource.everywhere, limit="1")
                return {"": (resource, resource.everywhere)}
        return {name: (resource, resource.path(name)) for name in namespaces}

    def objects(self) -> Iterable[LiveObject]:
        before, now = self._seen.by_key, dict[str, Seen]()
        missing, todo = [], list[tuple[Object, Record | None, str | None]]()
        for record, address in self._followed:
            watch = self._watch_of(address)
            if watch and (live := _find(watch, address)):
                todo.append((live, record, None))
            elif watch and watch.listed and not _is_left_out(watch, address):
                in_release = self._in_releases.get(record.urn)
                is_done = in_release.expires if in_release else is_expired_job(record)
                assessment = (
                    (Health.HEALTHY, "removed after its TTL") if is_done else (Health.MISSING, "missing")
                )
                missing.append(LiveObject(record.urn, None, record.urn.kind, address.name, *assessment))
        owned, placed = self._by_owner(), {live["metadata"]["uid"] for live, _, _ in todo}
        while todo:
            live, its_record, owner = todo.pop()
            key = its_record.urn if its_record else live["metadata"]["uid"]
            seen = before.get(key)
            if not (
                seen and seen.live is live and seen.record is its_record and seen.described.owner == owner
            ):
                seen = Seen(
                    live,
                    its_record,
                    describe(live, its_record, owner, self._seen.redactor, self._in_releases.get(key)),
                )
            now[key] = seen
            for child in owned.get(live["metadata"]["uid"], ()):
                if child["metadata"]["uid"] not in placed and not _is_retired(child):
                    placed.add(child["metadata"]["uid"])
                    todo.append((child, None, key))
        self._seen.by_key = now
        if now.keys() - before.keys():
            # An event can arrive before the object that it is about.
            for reader in self._event_readers:
                reader.set()
        return [*missing, *(seen.described for seen in now.values()), *self._changed_releases()]

    def _changed_releases(self) -> Iterator[LiveObject]:
        """Yield the releases that someone has uninstalled, upgraded or rolled back with helm."""
        for record, address in self._releases:
            if (watch := self._watch_of(address)) is None or not watch.listed or watch.is_behind:
                continue
            prefix, name = release_prefix(address.name), record.id.rpartition("/")[2]
            stored = [
                live
                for (namespace, its_name), live in watch.objects.items()
                if namespace == address.namespace and release_prefix(its_name) == prefix
            ]
            drift = revision_drift(record, stored)
            if drift:
                yield LiveObject(record.urn, None, record.urn.kind, name, Health.HEALTHY, drift=drift)
            # Without a baseline, helm may store it somewhere else.
            elif drift is None and BASELINE in record.outputs:
                yield LiveObject(record.urn, None, record.urn.kind, name, Health.MISSING, "missing")

    def cached(self, record: Record) -> Props | Marker:
        address = Address.of(record)
        watch = self._watch_of(address)
        if watch is None or not watch.has_seen(field(record.outputs, "metadata", "resourceVersion") or "0"):
            return UNKNOWN
        return _find(watch, address) or (UNKNOWN if _is_left_out(watch, address) else ABSENT)

    def _watch_of(self, address: Address) -> PartialCollection | None:
        kind = address.api_version, address.kind
        return self._watches.get((kind, address.namespace)) or self._watches.get((kind, ""))

    def _by_owner(self) -> dict[str, list[Object]]:
        owned = defaultdict(list)
        for watch in self._watches.values():
            for live in watch.objects.values():
                for owner in live["metadata"].get("ownerReferences") or ():
                    owned[owner["uid"]].append(live)
        return owned

    def is_loading(self) -> bool:
        return any(
            (watch.is_behind or not watch.listed) and not watch.problem for watch in self._watches.values()
        )

    def problems(self) -> Iterator[str]:
        yield from (
            f"the cluster doesn't serve {kind} in {version}" for version, kind in sorted(self._unserved)
        )
        yield from (watch.problem for watch in self._watches.values() if watch.problem)

    def body(self, key: str) -> Props:
        seen = self._seen.by_key.get(key)
        return shown_body(seen.live, seen.record, self._seen.redactor) if seen else {}

    async def events(
        self, key: str, keys: Callable[[], Collection[str]]
    ) -> AsyncGenerator[list[LiveEvent], None]:
        changed = asyncio.Event()
        # Events about a cluster-wide object are kept in the default namespace.
        path = EVENTS.path(self._metadata(key).get("namespace") or "default")
        watch = WatchedCollection(self._api, self._streams, path, changed.set)
        self._event_readers.add(changed)
        uids: set[str] = set()
        try:
            while await changed.wait():
                changed.clear()
                if watch.forbidden:
                    raise StackdeckError(watch.problem)
                # Keep earlier UIDs, since the events of a deleted pod may explain a failure.
                uids |= {live["metadata"]["uid"] for each in keys() if (live := self._seen.find(each))}
                about = [each for each in watch.objects.values() if each["involvedObject"].get("uid") in uids]
                found = [describe_event(each, self._seen.redactor) for each in reversed(about)]
                if watch.listed:
                    yield sorted(
                        found, key=lambda event: event.time.timestamp() if event.time else 0, reverse=True
                    )
        finally:
            self._event_readers.discard(changed)
            await watch.close()

    def logs(self, source: LogSource, tail: int, *, previous: bool) -> AsyncGenerator[LogBatch, None]:
        return self._logs.follow(source, tail, previous=previous)

    def usage(self, key: str) -> AsyncGenerator[Usage | str | None, None]:
        return self._usage.follow(key, self._metadata(key).get("namespace", ""), lambda: self._seen.pods(key))

    def ports(self, key: str) -> list[DeclaredPort]:
        return self._port_forwards().declared(key)

    async def forward(self, key: str, port: str, local_port: int) -> PortForward:
        return await self._port_forwards().start(key, port, local_port)

    def forwards(self) -> Iterable[PortForward]:
        return self._forwards.open.values() if self._forwards else ()

    async def close_forward(self, local_port: int) -> None:
        if self._forwards:
            await self._forwards.stop(local_port)

    def _port_forwards(self) -> "PortForwards":
        if self._settings.sandbox:
            raise StackdeckError("the sandbox runs no containers, so there is no port to forward to")
        # Few sessions need the WebSocket client.
        from engine.providers.kubernetes.live.forwards import PortForwards

        self._forwards = self._forwards or PortForwards(self._api, self._seen, self._on_change)
        return self._forwards

    def shell(self, key: str, container: str) -> AbstractContextManager[list[str]]:
        pod = self._metadata(key)
        return shell_command(
            self._settings, self._api.access.context, pod["namespace"], pod["name"], container
        )

    async def close(self) -> None:
        for each in list(self.forwards()):
            await self.close_forward(each.local_port)
        while self._watches:
            await self._watches.popitem()[1].close()
        if self._access:
            self._api.close()
            self._streams.close()

    def _metadata(self, key: str) -> Object:
        if (live := self._seen.find(key)) is None:
            raise StackdeckError("it is not in the cluster")
        return dict(live["metadata"])


def _find(watch: WatchedCollection, address: Address) -> Object | None:
    """Find an object, also without its namespace: a chart may give one to a cluster-wide object."""
    return watch.objects.get((address.namespace, address.name)) or watch.objects.get(("", address.name))


def _is_left_out(watch: PartialCollection, address: Address) -> bool:
    return (address.namespace, address.name) in watch.left_out or ("", address.name) in watch.left_out


def _storage_kind(release: Record) -> str:
    """Return the kind in which helm stores the release. Empty if there is nothing to watch."""
    kind = field(release.outputs, BASELINE, "storage")
    if release.external:
        return ""
    return "Secret" if kind is None else str(kind)


def _is_retired(live: Object) -> bool:
    """Whether this is one of the empty ReplicaSets that a Deployment keeps for its earlier revisions."""
    return (
        live["kind"] == "ReplicaSet"
        and not live["spec"].get("replicas")
        and not live["status"].get("replicas")
    )
