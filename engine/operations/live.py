"""The live view of a stack: an observer for each of its providers, told which resources to follow."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple

from engine.deploy.session import OperationInputs, StackSession, replayed
from engine.model.access import reads
from engine.model.drift import FieldDrift
from engine.model.errors import StackdeckError
from engine.model.live import Health, LiveEvent, LiveObject, LiveSnapshot
from engine.model.logs import LogBatch, LogSource, LogUpdate
from engine.model.parts import parts_of
from engine.model.paths import format_path
from engine.model.port_forward import DeclaredPort, PortForward
from engine.model.record import Record
from engine.model.usage import Usage
from engine.model.values import Props
from engine.operations.merged_log import MergedLog
from engine.operations.read_objects import as_live_object, read_objects, unwatched
from engine.providers.base.observer import Observer, ObserverFactory


class _Following(NamedTuple):
    config: Props
    observer: Observer


class LiveView:
    """Follows a stack's objects. Only `sync` reads the state. `on_change` is called when the snapshot has changed."""

    def __init__(
        self, session: StackSession, factories: Mapping[str, ObserverFactory], on_change: Callable[[], None]
    ) -> None:
        self._session = session
        self._factories = factories
        self._on_change = on_change
        self._following: dict[str, _Following] = {}
        self._problems: list[str] = []
        self._with_parts: list[Record] = []
        """Resources that are followed through their parts."""
        self._owners: dict[str, str] = {}
        self._unwatched: list[Record] = []
        self._state = ""
        """The digest of the state at the last `sync`."""
        self._snapshot = LiveSnapshot()
        self._seen_by: dict[str, Observer] = {}

    @reads
    async def sync(self) -> bool:
        """Follow the state's resources, and those of a running update. Return False if some can't be followed.

        It needs the passphrase: without the secrets, it could neither compare them nor mask them in logs.
        """
        self._problems = []
        try:
            inputs = await asyncio.to_thread(self._session.read, with_config=False)
            records = await asyncio.to_thread(self._records, inputs)
        except StackdeckError as error:
            self._problems.append(error.diagnostic.message)
        else:
            self._unwatched, self._state = unwatched(records, self._factories), inputs.stored.digest
            await self._session.providers.load_ahead()
            await self._follow_all(inputs, records)
        self._on_change()
        return not self._problems

    def _records(self, inputs: OperationInputs) -> tuple[Record, ...]:
        records = replayed(inputs.snapshot, inputs.stored, inputs.journal, self._session.state_keys).records
        if inputs.journal:
            inputs.redactor.learn([[record.inputs, record.outputs] for record in records])
        return records

    async def _follow_all(self, inputs: OperationInputs, records: tuple[Record, ...]) -> None:
        served: dict[str, list[Record]] = defaultdict(list)
        with_parts: list[Record] = []
        owners: dict[str, str] = {}
        for record in records:
            if record.provider and record.id and not record.pending_delete and not record.pending_replacement:
                parts = [part.as_record(record) for part in parts_of(record) if not part.unmanaged]
                served[record.provider.id] += [record, *(replace(each, external=True) for each in parts)]
                if parts:
                    with_parts.append(record)
                owners |= {each.urn: record.urn for each in parts}
        self._with_parts, self._owners = with_parts, owners
        unused = set(self._following)
        for provider in records:
            if provider.urn.is_provider and provider.id in served and provider.urn.package in self._factories:
                try:
                    await self._require_pinned(inputs, provider)
                    observer = await self._observer(provider)
                    await observer.follow(served[provider.id], inputs.redactor)
                    self._session.caches[provider.id] = observer
                except StackdeckError as error:
                    self._problems.append(inputs.redactor.mask(error.diagnostic.message))
                unused.discard(provider.id)
        for id_ in unused:
            self._session.caches.pop(id_, None)
            await self._following.pop(id_).observer.close()

    async def _require_pinned(self, inputs: OperationInputs, provider: Record) -> None:
        """Raise if the provider reaches another target than its pin, where everything would look missing."""
        pin = inputs.pins.get(provider.id)
        known = self._following.get(provider.id)
        if pin and not (known and known.config == provider.inputs):
            target = await self._session.providers.get(provider.urn.package, provider.inputs).target()
            if target and not pin.matches(target):
                raise StackdeckError(
                    f"the stack is pinned to {pin.label}, but its provider reaches {target.label}"
                )

    async def _observer(self, provider: Record) -> Observer:
        known = self._following.get(provider.id)
        if known and known.config == provider.inputs:
            return known.observer
        observer = self._factories[provider.urn.package](provider.inputs, self._on_change)
        self._following[provider.id] = _Following(provider.inputs, observer)
        if known:
            self._session.caches.pop(provider.id, None)
            await known.observer.close()
        return observer

    @reads
    async def read_objects(self, *, only_outdated: bool = False) -> None:
        """Read the objects that no watch follows. The snapshot and later plans show their drift."""
        await read_objects(self._session, self._factories, self._on_change, only_outdated=only_outdated)

    @reads
    def has_outdated_reads(self) -> bool:
        """Whether an update may have changed an object since it was read."""
        current = self._session.current_reads(self._unwatched, self._state)
        return any(each.urn in self._session.reads and each.urn not in current for each in self._unwatched)

    @reads
    def is_loading(self) -> bool:
        return any(each.observer.is_loading() for each in self._following.values())

    @reads
    def live_snapshot(self) -> LiveSnapshot:
        objects: dict[str, LiveObject] = {each.urn: _live_object_of(each) for each in self._with_parts}
        current = self._session.current_reads(self._unwatched, self._state)
        objects |= {each.urn: as_live_object(each, current.get(each.urn)) for each in self._unwatched}
        problems = list(self._problems)
        self._seen_by = {}
        for _, observer in self._following.values():
            problems += observer.problems()
            for each in observer.objects():
                owner = self._owners.get(each.key)
                objects[each.key] = replace(each, owner=owner) if owner else each
                self._seen_by[each.key] = observer
        for key, owner in self._owners.items():
            if key in objects and (drift := _drift_of_part(objects[key])):
                objects[owner] = replace(objects[owner], drift=(*objects[owner].drift, *drift))
        forwards = (each for _, observer in self._following.values() for each in observer.forwards())
        self._snapshot = LiveSnapshot(objects, tuple(dict.fromkeys(problems)), tuple(forwards))
        return self._snapshot

    # The keys below are those of the last snapshot.

    @reads
    def body(self, key: str) -> Props:
        return self._observer_of(key).body(key)

    @reads
    def events(self, key: str) -> AsyncGenerator[list[LiveEvent], None]:
        """Stream the events of the object and of all that it owns."""
        return self._observer_of(key).events(key, lambda: [each.key for each in self._snapshot.family(key)])

    @reads
    def logs(
        self, sources: Callable[[], Sequence[LogSource]], *, previous: bool = False
    ) -> AsyncGenerator[LogUpdate, None]:
        """Stream the merged log of the containers that `sources` returns at each moment, the most important first."""

        def seen() -> list[LogSource]:
            return [each for each in sources() if each.key in self._seen_by]

        def open_log(source: LogSource, tail: int) -> AsyncGenerator[LogBatch, None]:
            return self._observer_of(source.key).logs(source, tail, previous=previous)

        return MergedLog(seen, open_log).updates()

    @reads
    def usage(self, key: str) -> AsyncGenerator[Usage | str | None, None]:
        """Stream the CPU and memory of a pod or a workload, or why they can't be read. It is None without metrics."""
        return self._observer_of(key).usage(key)

    def ports(self, key: str) -> list[DeclaredPort]:
        return self._observer_of(key).ports(key)

    async def forward(self, key: str, port: str, local_port: int = 0) -> PortForward:
        """Forward a port of loopback until `close_forward` or `close`. The snapshot lists it."""
        return await self._observer_of(key).forward(key, port, local_port)

    async def close_forward(self, local_port: int) -> None:
        for _, observer in list(self._following.values()):
            await observer.close_forward(local_port)

    def shell(self, key: str, container: str) -> AbstractContextManager[list[str]]:
        return self._observer_of(key).shell(key, container)

    def _observer_of(self, key: str) -> Observer:
        if key not in self._seen_by:
            raise StackdeckError("it is not in the cluster")
        return self._seen_by[key]

    @reads
    async def close(self) -> None:
        self._session.caches.clear()
        while self._following:
            await self._following.popitem()[1].observer.close()


def _drift_of_part(part: LiveObject) -> list[FieldDrift]:
    label = f"{part.kind}/{part.name}"
    if part.health is Health.MISSING:
        return [FieldDrift(format_path((label,)), "present", "missing", "")]
    return [each.inside((label,)) for each in part.drift]


def _live_object_of(record: Record) -> LiveObject:
    health, status = (
        (Health.FAILING, "its last update failed") if record.init_errors else (Health.HEALTHY, "")
    )
    return LiveObject(record.urn, None, record.urn.kind, record.id.rpartition("/")[2], health, status)
