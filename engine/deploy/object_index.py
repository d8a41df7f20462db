"""Which records refer to which real object, and which of them this operation has brought up to date."""

import asyncio
from collections import defaultdict
from collections.abc import Hashable, Mapping

from engine.deploy.provider_registry import ProviderRegistry
from engine.model.errors import StackdeckError
from engine.model.record import Record
from engine.state.working_state import WorkingState


class ObjectIndex:
    def __init__(self, registry: ProviderRegistry, state: WorkingState, old: Mapping[int, Record]) -> None:
        self.current: set[int] = set()
        """The records that this operation has brought up to date."""
        self.declared: set[int] = set()
        """Those, and the records that were declared but are out of scope."""
        self.leftovers = [index for index, record in old.items() if record.pending_delete]
        """The records that earlier updates replaced and didn't delete."""
        self._registry = registry
        self._state = state
        self._old = old
        self._locks: dict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._reserved: dict[Hashable, list[Record]] = defaultdict(list)
        self._by_key: dict[Hashable, list[int]] | None = None

    def mark_declared(self, index: int) -> None:
        self.declared.add(index)

    def mark_current(self, index: int) -> Record:
        self.current.add(index)
        self.declared.add(index)
        record = self._state[index]
        if self._by_key is not None:
            self._by_key[self._registry.object_key(record)].append(index)
        return record

    def holders(self, record: Record, *, deleted_ahead: bool = False) -> list[int]:
        """Find the records that refer to the same object as `record`.

        With `deleted_ahead`, include those whose object this operation has deleted ahead of a replacement.
        """
        key, state, same_object = self._registry.object_key(record), self._state, self._registry.same_object
        return [
            index
            for index in dict.fromkeys(self._index().get(key, ()) if key else ())
            if index in state
            if same_object(record, state[index])
            or (deleted_ahead and state[index].pending_replacement and same_object(record, self._old[index]))
        ]

    def reserve(self, record: Record) -> None:
        """Claim an object before it is in the state, so that two concurrent steps can't both create it."""
        if key := self._registry.object_key(record):
            for other in self._reserved[key]:
                if self._registry.same_target(record, other):
                    raise already_held(record, other)
            self._reserved[key].append(record)

    def reserved(self, key: Hashable) -> list[Record]:
        return self._reserved.get(key, [])

    def deleting(self, leftover: int) -> asyncio.Lock:
        """Return the lock for deleting a leftover, which several steps may need gone."""
        return self._locks[leftover]

    def _index(self) -> dict[Hashable, list[int]]:
        if self._by_key is None:
            self._by_key = defaultdict(list)
            for index, record in *self._old.items(), *self._state.records.items():
                self._by_key[self._registry.object_key(record)].append(index)
        return self._by_key


def already_held(new: Record, holder: Record) -> StackdeckError:
    return StackdeckError(
        f"{new.id} already belongs to {holder.urn.label}",
        hint="Two resources can't manage one object. To reuse a name, free it in an earlier update.",
    )
