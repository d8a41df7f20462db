"""The observer interface, over one cluster."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, aclosing, suppress
from dataclasses import dataclass
from functools import cached_property

from engine.kube.client import EVENTS, PODS, ApiError, ApiResource, KubeClient, Object
from engine.kube.kubeconfig import Access, load_access
from engine.kube.settings import KubeSettings
from engine.kube.streams import Streams
from engine.kube.watch import WatchedCollection
from engine.model.errors import StackdeckError
from engine.model.live import Health, LiveEvent, LiveObject
from engine.model.record import Record
from engine.model.redaction import Redactor
from engine.model.values import ABSENT, UNKNOWN, Marker, Props
from engine.providers.kubernetes.drift import is_expired_job
from engine.providers.kubernetes.lists import is_list
from engine.providers.kubernetes.live.describe import describe, describe_event, learn_decoded, shown_body
from engine.providers.kubernetes.live.interests import Kind, namespaces_by_kind
from engine.providers.kubernetes.live.shell import shell_command
from engine.providers.kubernetes.manifest import Address, field, is_patch, patched
from engine.providers.kubernetes.release_objects import (
    BASELINE,
    RELEASE,
    ReleaseObject,
    release_objects,
    revision_drift,
    revision_records,
)

# A kind that is in more namespaces than this is watched across the cluster, on one connection.
_MAX_NAMESPACES = 8
_LOG_TAIL = "500"
_MAX_LOG_LINE = 1 << 16


@dataclass(frozen=True, slots=True)
class _Seen:
    live: Object
    record: Record | None
    described: LiveObject


class KubernetesObserver:
    def __init__(self, settings: KubeSettings, on_change: Callable[[], None]) -> None:
        self._settings = settings
        self._on_change = on_change
        self._access: Access | None = None
        self._followed: list[tuple[Record, Address]] = []
        self._releases: list[tuple[Record, Address]] = []
        """Each release, with the address at which helm stores its recorded revision."""
        self._in_releases: dict[str, ReleaseObject] = {}
        self._redactor = Redactor()
        self._watches: dict[tuple[Kind, str], WatchedCollection] = {}
        self._unserved: set[Kind] = set()
        self._seen: dict[str, _Seen] = {}
        self._event_readers: set[asyncio.Event] = set()

    @cached_property
    def _api(self) -> KubeClient:
        assert self._access is not None
        return KubeClient(self._access)

    @cached_property
    def _streams(self) -> Streams:
        return Streams(self._api.access)

    async def follow(self, records: Sequence[Record], redactor: Redactor) -> None:
        self._access = self._access or await asyncio.to_thread(load_access, self._settings)
        releases = [
            (each, Address.of(revision_records(each, storage)[0]))
            for each in records
            if each.urn.type == RELEASE and (storage := _storage_kind(each))
        ]
        # A release or a list is not itself an object.
        addressed = ((record, Address.of(patched(record))) for record in records)
        followed = [
            each
            for each in addressed
            if each[1].group != "helm.sh" and not is_list(each[0].urn, each[0].inputs)
        ]
        # The last is placed first, so an object's pods go under it rather than under a patch of it.
        followed.sort(key=lambda each: not is_patch(each[0]))
        paths: dict[tuple[Kind, str], str] = {}
        unserved = set()
        for kind, namespaces in namespaces_by_kind(address for _, address in (*followed, *releases)).items():
            if resource := await self._api.resource(*kind):
                paths |= {
                    (kind, name): path for name, path in (await self._paths(resource, namespaces)).items()
                }
            else:
                unserved.add(kind)
        for record in records:
            learn_decoded(record, redactor)
        self._followed, self._redactor, self._unserved = followed, redactor, unserved
        self._releases = releases
        self._in_releases = {
            each.record.urn: each
            for record in records
            if record.urn.type == RELEASE and not record.external
            for each in release_objects(record)
        }
        for key in paths.keys() - self._watches.keys():
            self._watches[key] = WatchedCollection(self._api, self._streams, paths[key], self._on_change)
        for key in self._watches.keys() - paths.keys():
            await self._watches.pop(key).close()

    async def _paths(self, resource: ApiResource, namespaces: set[str]) -> dict[str, str]:
        if resource.namespaced and len(namespaces) > _MAX_NAMESPACES:
            with suppress(ApiError):
                await self._api.get(resource.everywhere, limit="1")
                return {"": resource.everywhere}
        return {name: resource.path(name) for name in namespaces}

    def objects(self) -> Iterable[LiveObject]:
        before, self._seen = self._seen, {}
        missing, todo = [], list[tuple[Object, Record | None, str | None]]()
        for record, address in self._followed:
            watch = self._watch_of(address)
            if watch and (live := _find(watch, address)):
                todo.append((live, record, None))
            elif watch and watch.listed:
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
                seen = _Seen(
                    live,
                    its_record,
                    describe(live, its_record, owner, self._redactor, self._in_releases.get(key)),
                )
            self._seen[key] = seen
            for child in owned.get(live["metadata"]["uid"], ()):
                if child["metadata"]["uid"] not in placed and not _is_retired(child):
                    placed.add(child["metadata"]["uid"])
                    todo.append((child, None, key))
        if self._seen.keys() - before.keys():
            # An event can arrive before the object that it is about.
            for reader in self._event_readers:
                reader.set()
        return [*missing, *(seen.described for seen in self._seen.values()), *self._changed_releases()]

    def _changed_releases(self) -> Iterator[LiveObject]:
        """Yield the releases that someone has uninstalled, upgraded or rolled back with helm."""
        for record, address in self._releases:
            if (watch := self._watch_of(address)) is None or not watch.listed:
                continue
            prefix, name = address.name.rpartition(".v")[0], record.id.rpartition("/")[2]
            stored = [
                live
                for (namespace, its_name), live in watch.objects.items()
                if namespace == address.namespace and its_name.rpartition(".v")[0] == prefix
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
        return _find(watch, address) or ABSENT

    def _watch_of(self, address: Address) -> WatchedCollection | None:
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
        return any(not (watch.listed or watch.problem) for watch in self._watches.values())

    def problems(self) -> Iterator[str]:
        yield from (
            f"the cluster doesn't serve {kind} in {version}" for version, kind in sorted(self._unserved)
        )
        yield from (watch.problem for watch in self._watches.values() if watch.problem)

    def body(self, key: str) -> Props:
        seen = self._seen.get(key)
        return shown_body(seen.live, seen.record, self._redactor) if seen else {}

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
                uids |= {self._seen[each].live["metadata"]["uid"] for each in keys() if each in self._seen}
                about = [each for each in watch.objects.values() if each["involvedObject"].get("uid") in uids]
                found = [describe_event(each, self._redactor) for each in reversed(about)]
                if watch.listed:
                    yield sorted(
                        found, key=lambda event: event.time.timestamp() if event.time else 0, reverse=True
                    )
        finally:
            self._event_readers.discard(changed)
            await watch.close()

    async def logs(self, key: str, container: str, *, previous: bool) -> AsyncGenerator[list[str], None]:
        pod = self._metadata(key)
        query = {"container": container, "tailLines": _LOG_TAIL, "previous" if previous else "follow": "true"}
        path = f"{PODS.path(pod['namespace'], pod['name'])}/log"
        async with aclosing(self._streams.lines(path, query, longest=_MAX_LOG_LINE)) as batches:
            async for lines in batches:
                yield [
                    self._redactor.mask(line.decode(errors="replace").removesuffix("\r")) for line in lines
                ]

    def shell(self, key: str, container: str) -> AbstractContextManager[list[str]]:
        pod = self._metadata(key)
        return shell_command(
            self._settings, self._api.access.context, pod["namespace"], pod["name"], container
        )

    async def close(self) -> None:
        while self._watches:
            await self._watches.popitem()[1].close()
        if self._access:
            self._api.close()
            self._streams.close()

    def _metadata(self, key: str) -> Object:
        if key not in self._seen:
            raise StackdeckError("it is not in the cluster")
        return dict(self._seen[key].live["metadata"])


def _find(watch: WatchedCollection, address: Address) -> Object | None:
    """Find an object, also without its namespace: a chart may give one to a cluster-wide object."""
    return watch.objects.get((address.namespace, address.name)) or watch.objects.get(("", address.name))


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
