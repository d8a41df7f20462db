"""Reads a release's drift from the API server, without helm, and works out what an upgrade does to it."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice, takewhile
from operator import is_

from engine.kube.client import ONLY_METADATA, ApiResource, Object
from engine.model.drift import FieldDrift
from engine.model.errors import StackdeckError
from engine.model.parts import Part
from engine.model.paths import PropertyPath, format_path, list_key, parse_path, value_at
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import ABSENT, UNKNOWN, Props, Value, has_unknown, reveal
from engine.planning.diff import differences
from engine.providers.base.call_context import call_context
from engine.providers.base.provider import ObjectCache
from engine.providers.helm.cli import Helm
from engine.providers.helm.spec import Spec
from engine.providers.kubernetes.manifest import UID, Address
from engine.providers.kubernetes.release_objects import (
    BASELINE,
    OBJECTS,
    ReleaseObject,
    release_objects,
    revision_drift,
    revision_records,
)

_MISSING = "missing"


@dataclass(frozen=True)
class ObjectDrift:
    object: ReleaseObject
    live: Object | None

    @cached_property
    def fields(self) -> tuple[FieldDrift, ...]:
        """The drifted fields, with paths inside the object."""
        return self.object.drift(self.live) if self.live else ()

    @property
    def is_missing(self) -> bool:
        return self.live is None and not self.object.may_be_missing

    def in_release(self) -> Iterator[FieldDrift]:
        """Yield the drifted fields, with paths from the release. A removed field is null, as in a merge patch."""
        if self.is_missing:
            yield FieldDrift(format_path(self.object.path), "present", _MISSING, "")
        for each in self.fields:
            yield replace(each.inside(self.object.path), live=None if each.live is ABSENT else each.live)

    def undone_by(self, after: Value, spec: Spec) -> Iterator[PropertyPath]:
        """Yield the drifted paths that an upgrade resets. `after` is the object's next manifest, ABSENT or UNKNOWN.

        Helm merges a built-in object with the live one, so it resets every declared field and leaves the others. To a
        custom resource it sends only what has changed between the two manifests, with each list as a whole,
        unless it is told to take ownership.
        """
        if self.is_missing:
            yield self.object.path
        if not self.live or not self.fields:
            return
        is_forced = bool(spec["forceUpdate"])
        before, after = reveal(self.object.declared), reveal(after)
        declared_only = reveal(self.object.drifted(self.live, with_additions=False))
        reset = {path for path, *_ in differences(before, declared_only)}
        for each in self.fields:
            path, live = parse_path(each.field), reveal(each.live)
            holder = tuple(takewhile(lambda part: isinstance(part, str), path))
            if not isinstance(after, dict):
                is_undone = True
            elif path == UID or (wanted := _counterpart(after, path, live)) == live:
                is_undone = False
            elif Address.of(self.object.record).built_in_kind or spec["takeOwnership"]:
                is_undone = is_forced or path in reset or wanted is not ABSENT
            else:
                sent = value_at(after, holder)
                is_undone = is_forced or has_unknown(sent) or sent != value_at(before, holder)
            if is_undone:
                yield (*self.object.path, *path)


@dataclass(frozen=True)
class ReleaseDrift:
    objects: Sequence[ObjectDrift]
    revision: tuple[FieldDrift, ...] | None = ()
    """None if the release was uninstalled."""

    @cached_property
    def fields(self) -> tuple[FieldDrift, ...]:
        return (*(self.revision or ()), *(field for each in self.objects for field in each.in_release()))

    def as_inputs(self) -> Props:
        """Return what a refresh adds to the inputs, so that the next plan has an update."""
        found = {
            each.object.label: _MISSING
            if each.is_missing
            else {field.field: None if field.live is ABSENT else field.live for field in each.fields}
            for each in self.objects
            if each.is_missing or each.fields
        }
        return {OBJECTS: found} if found else {}

    def as_found(self, parts: Sequence[Part]) -> list[Part]:
        """Return `parts` as they are in the cluster."""
        by_id, found = {(each.object.part.type, each.object.part.id): each for each in self.objects}, []
        for part in parts:
            drift = by_id.get((part.type, part.id))
            if drift and drift.live and drift.fields:
                found.append(replace(part, body=drift.object.drifted(drift.live)))
            elif not (drift and drift.is_missing):
                found.append(part)
        return found


class DriftReader:
    def __init__(self, helm: Helm) -> None:
        self._helm = helm
        self._known: dict[Urn, tuple[Record, list[ReleaseObject], list[Value], ReleaseDrift]] = {}

    def forget(self) -> None:
        self._known.clear()

    async def read(self, releases: Sequence[Record], cache: ObjectCache | None) -> list[ReleaseDrift]:
        objects = [self._objects_of(each) for each in releases]
        records = [each.record for its in objects for each in its]
        lives = iter(await self._helm.cluster.connection.current(records, cache))
        return await asyncio.gather(
            *(
                self._compare(release, its, list(islice(lives, len(its))), cache)
                for release, its in zip(releases, objects, strict=True)
            )
        )

    async def read_objects(self, objects: Sequence[ReleaseObject]) -> ReleaseDrift:
        lives = await self._helm.cluster.connection.current([each.record for each in objects], None)
        return ReleaseDrift(list(map(ObjectDrift, objects, lives)))

    async def baseline(self, new: Record, parts: Sequence[Part], before: ReleaseDrift) -> Props:
        """Take the objects' baseline after a helm run. If they can't be read, they are only left without one."""
        earlier, found = {each.object.label: each for each in before.objects}, {}
        with suppress(StackdeckError):
            for each in (await self.read_objects(release_objects(new, parts))).objects:
                if each.live:
                    was = earlier.get(each.object.label)
                    found[each.object.label] = each.object.new_baseline(
                        each.live, was.object.baseline if was else {}, was.fields if was else ()
                    )
        return {BASELINE: {"storage": self._helm.storage_kind, OBJECTS: found}}

    def _objects_of(self, release: Record) -> list[ReleaseObject]:
        known = self._known.get(release.urn)
        return known[1] if known and known[0] is release else release_objects(release)

    async def _compare(
        self,
        release: Record,
        objects: list[ReleaseObject],
        lives: list[Object | None],
        cache: ObjectCache | None,
    ) -> ReleaseDrift:
        """Compare a release with its objects. A watch returns the same instance until it changes, so this is cached."""
        kind = self._helm.storage_kind
        stored = [
            cache.cached(each) if cache else UNKNOWN for each in revision_records(release, kind) if kind
        ]
        seen, known = [*lives, *stored], self._known.get(release.urn)
        if known and known[0] == release and UNKNOWN not in stored and all(map(is_, known[2], seen)):
            return known[3]
        revision: tuple[FieldDrift, ...] | None = ()
        if stored and isinstance(stored[0], dict) and stored[1] is ABSENT:
            revision = revision_drift(release, [stored[0]])
        elif stored:
            revision = revision_drift(release, await self._revisions(release, kind))
        found = ReleaseDrift(list(map(ObjectDrift, objects, lives)), revision)
        if cache:
            self._known[release.urn] = release, objects, seen, found
        return found

    async def _revisions(self, release: Record, kind: str) -> list[Object]:
        """List the release's stored revisions. In a preview, one request serves all the releases of a namespace."""
        api, (namespace, _, name) = await self._helm.cluster.api(), release.id.rpartition("/")
        path = ApiResource("v1", f"{kind.lower()}s", namespaced=True).path(namespace)
        ask = partial(api.items, path, accept=ONLY_METADATA, labelSelector="owner=helm")
        listed = await (
            call_context().once((api, path, "releases"), ask) if call_context().is_preview else ask()
        )
        return [each for each in listed if each["metadata"]["labels"].get("name") == name]


def _counterpart(body: Props, path: PropertyPath, live: Value) -> Value:
    """Return what `body` has in the place of `live`. An entry of a list is found by its key."""
    entries = value_at(body, path[:-1])
    if isinstance(entries, list) and isinstance(live, dict) and (key := list_key(entries, [live])):
        return next((each for each in entries if each[key] == live[key]), ABSENT)
    return value_at(body, path)
