"""Watches every object of one kind.

Changes to one kind are reported in order. After a dropped watch the kind is listed again, and what was
missed, deletions included, is reported as changes.
"""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from engine.sandbox.api import JSON, Object, SandboxApiError, SandboxClient

log = logging.getLogger(__name__)

_WATCH_SECONDS = 300
_RETRY_SECONDS = 0.5


@dataclass(frozen=True, slots=True)
class WatchedKind:
    prefix: str
    plural: str
    metadata_only: bool = False

    def path(self, namespace: str = "") -> str:
        scope = f"/namespaces/{namespace}" if namespace else ""
        return f"{self.prefix}{scope}/{self.plural}"

    def accept(self, shape: str) -> str:
        return f"{JSON};as={shape};g=meta.k8s.io;v=v1" if self.metadata_only else JSON


class Key(NamedTuple):
    kind: WatchedKind
    namespace: str
    name: str

    @property
    def path(self) -> str:
        return f"{self.kind.path(self.namespace)}/{self.name}"


Report = Callable[[Key, Object | None], None]
"""Takes an object's key and the object, or None once it is deleted."""


class Watcher:
    def __init__(self, api: SandboxClient, kind: WatchedKind, report: Report) -> None:
        self._api = api
        self._kind = kind
        self._report = report
        self._known: set[Key] = set()

    def run(self, stop: threading.Event) -> None:
        """`stop` takes effect when the current watch ends."""
        while not stop.is_set():
            try:
                version = self._list()
                while not stop.is_set():
                    version = self._watch(version)
            except SandboxApiError as error:
                log.warning("lost the watch on %s: %s", self._kind.plural, error)
                stop.wait(_RETRY_SECONDS)

    def _list(self) -> str:
        listing = self._api.read(self._kind.path(), accept=self._kind.accept("PartialObjectMetadataList"))
        present = {self._key(item): item for item in listing["items"] or []}
        for key in self._known - present.keys():
            self._report(key, None)
        for key, item in present.items():
            self._report(key, item)
        self._known = set(present)
        return str(listing["metadata"]["resourceVersion"])

    def _watch(self, version: str) -> str:
        query = f"watch=1&allowWatchBookmarks=1&timeoutSeconds={_WATCH_SECONDS}&resourceVersion={version}"
        for event in self._api.stream(
            f"{self._kind.path()}?{query}",
            timeout=_WATCH_SECONDS + 30,
            accept=self._kind.accept("PartialObjectMetadata"),
        ):
            item = event["object"]
            if event["type"] == "ERROR":
                raise SandboxApiError(item.get("code", 0), item.get("message", ""))
            version = item["metadata"]["resourceVersion"]
            if event["type"] == "DELETED":
                self._known.discard(self._key(item))
                self._report(self._key(item), None)
            elif event["type"] != "BOOKMARK":
                self._known.add(self._key(item))
                self._report(self._key(item), item)
        return version

    def _key(self, item: Object) -> Key:
        return Key(self._kind, item["metadata"].get("namespace", ""), item["metadata"]["name"])
