"""Watches that keep only some named objects and what those own, since a collection may be mostly other people's.

The server can't select by owner or by several names, so it sends everything. Of any other object only the name and
the owners' UIDs are kept. If that object turns out to be wanted, because a name is added or its owner arrives later
than it did, it is read again. Until then the collection `is_behind`, and the object is `left_out`, not absent.
"""

import asyncio
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from typing import TypeAlias

from engine.kube.client import ApiResource, KubeClient, Object
from engine.kube.streams import Streams
from engine.kube.watch import Key, WatchedCollection, key_of
from engine.model.errors import StackdeckError

Owners: TypeAlias = tuple[str, ...]

# When more objects than this must be read again, the collection is listed.
_MAX_READ_SINGLY = 20


class WatchGroup:
    """The collections in which an object and its owner may be."""

    def __init__(self, api: KubeClient, streams: Streams, on_change: Callable[[], None]) -> None:
        self.api = api
        self.streams = streams
        self.on_change = on_change
        self.members: set[PartialCollection] = set()
        self.kept: Counter[str] = Counter()
        """The UIDs of the objects that the members keep. Two API versions of a kind have the same ones."""


class PartialCollection(WatchedCollection):
    def __init__(
        self, group: WatchGroup, resource: ApiResource, path: str, is_named: Callable[[Key], bool]
    ) -> None:
        super().__init__(group.api, group.streams, path, group.on_change)
        self.left_out: dict[Key, Owners] = {}
        self.is_behind = False
        self._group = group
        self._resource = resource
        self._is_named = is_named
        self._other_owners: Counter[str] = Counter()
        self._catching_up: asyncio.Task[None] | None = None
        group.members.add(self)

    def reconsider(self) -> None:
        """Read the objects that were left out and are now wanted. Call it when `is_named` has new answers."""
        if not self.is_behind and self._overdue():
            self.is_behind = True
            self._catching_up = asyncio.create_task(self._catch_up())

    async def close(self) -> None:
        self._group.members.discard(self)
        if self._catching_up:
            self._catching_up.cancel()
        await super().close()
        _subtract(self._group.kept, (each["metadata"]["uid"] for each in self.objects.values()))

    def _wants(self, key: Key, owners: Owners) -> bool:
        return self._is_named(key) or any(uid in self._group.kept for uid in owners)

    def _overdue(self) -> list[Key]:
        return [key for key, owners in self.left_out.items() if self._wants(key, owners)]

    async def _catch_up(self) -> None:
        # Without a version a list is on its way, and that ends with another look.
        while self._version and (keys := self._overdue()):
            if len(keys) > _MAX_READ_SINGLY or not all(await asyncio.gather(*map(self._read, keys))):
                self._list_again()
        self.is_behind = not self._version
        self._on_change()

    async def _read(self, key: Key) -> bool:
        try:
            live = await self._api.get(self._resource.path(*key))
        except StackdeckError:
            return False
        # Unless the watch has brought news of it meanwhile.
        if key in self.left_out and self._wants(key, self.left_out[key]):
            self._put(live) if live else self._drop(key)
        return True

    def _reduced(self, item: Object) -> Object | Owners:
        owners = tuple(sys.intern(each["uid"]) for each in item["metadata"].get("ownerReferences") or ())
        return item if self._wants(key_of(item), owners) else owners

    def _replace(self, found: dict[Key, Object | Owners]) -> None:
        if self._catching_up:
            self._catching_up.cancel()
        self.is_behind = True
        for key in *self.objects, *self.left_out:
            self._drop(key)
        for key, each in found.items():
            self._add(key, each)
        self.is_behind = False
        self.reconsider()

    def _put(self, item: Object) -> bool:
        key, reduced = key_of(item), self._reduced(item)
        was_kept = self._drop(key)
        self._add(key, reduced)
        return was_kept or reduced is item

    def _add(self, key: Key, reduced: Object | Owners) -> None:
        if isinstance(reduced, tuple):
            self.left_out[key] = reduced
            self._other_owners.update(reduced)
            return
        self.objects[key], uid = reduced, reduced["metadata"]["uid"]
        self._group.kept[uid] += 1
        for member in self._group.members:
            if uid in member._other_owners:
                member.reconsider()

    def _drop(self, key: Key) -> bool:
        _subtract(self._other_owners, self.left_out.pop(key, ()))
        if live := self.objects.pop(key, None):
            _subtract(self._group.kept, [live["metadata"]["uid"]])
        return live is not None


def _subtract(counts: Counter[str], uids: Iterable[str]) -> None:
    for uid in uids:
        counts[uid] -= 1
        if not counts[uid]:
            del counts[uid]
