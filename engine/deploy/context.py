"""What the parts of one running operation share."""

import asyncio
import hashlib
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

from engine.deploy.executor import Executor
from engine.deploy.provider_registry import ProviderRegistry
from engine.deploy.reporter import Reporter
from engine.deploy.session import OperationInputs
from engine.model.errors import StackdeckError
from engine.model.plan import Op, Request
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import Props
from engine.planning.aliases import Claims
from engine.planning.scope import Scope
from engine.providers.base.provider import MissingDependency, Provider
from engine.state.working_state import WorkingState
from engine.support.memo import Memo


@dataclass(frozen=True, slots=True)
class Collision:
    """A create of an object that another record holds."""

    new: Record
    holder: int
    has_record: bool
    """Whether `new` continues a record of its own."""


@dataclass(frozen=True, slots=True)
class Unchanged:
    """A provider's finding that these inputs are no change from this record."""

    urn: Urn
    declared: Props
    old: Record
    provider: Provider
    checked: Props

    def is_for(self, urn: Urn, declared: Props, old: Record, provider: Provider) -> bool:
        return urn == self.urn and declared is self.declared and old is self.old and provider is self.provider


@dataclass
class Context:
    inputs: OperationInputs
    request: Request
    seed: str
    executor: Executor
    reporter: Reporter
    registry: ProviderRegistry
    old: dict[int, Record]
    """The records that the program is compared with."""
    scope: Scope
    claims: Claims
    unchanged: Memo[Unchanged]

    current: set[int] = field(default_factory=set)
    """Slots that this operation has brought up to date."""
    declared: set[int] = field(default_factory=set)
    """Those, and the slots that were declared but are out of scope."""
    replaced: dict[Urn, bool] = field(default_factory=dict)
    """What this operation replaces, and whether that is uncertain."""
    changing: set[Urn] = field(default_factory=set)
    """The resources whose objects this operation changes."""
    collisions: list[Collision] = field(default_factory=list)
    lacking: list[tuple[Record, MissingDependency]] = field(default_factory=list)
    clearing: dict[int, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))
    """By the slot of a leftover, which several steps may want out of their way."""
    _reserved: dict[Hashable, list[Record]] = field(default_factory=lambda: defaultdict(list))
    _places: dict[Hashable, list[int]] | None = None

    @property
    def working_state(self) -> WorkingState:
        return self.executor.working_state

    def seed_for(self, urn: Urn) -> str:
        return hashlib.sha256(f"{self.seed} {urn}".encode()).hexdigest()

    def holders(self, record: Record, *, deleted_ahead: bool = False) -> list[int]:
        """The slots of the records that stand for the same object as `record`.

        With `deleted_ahead`, also of those that did until this operation deleted them ahead of a replacement.
        """
        place = self.registry.object_key(record)
        indexes = (
            index
            for index in dict.fromkeys(self._index().get(place, ()) if place else ())
            if index in self.working_state
        )
        return [
            index
            for index in indexes
            if self.registry.same_object(record, self.working_state[index])
            or (
                deleted_ahead
                and self.working_state[index].pending_replacement
                and self.registry.same_object(record, self.old[index])
            )
        ]

    def reserve(self, record: Record) -> None:
        """Steps run side by side, so the first to want an object says so before anything is in the state."""
        if place := self.registry.object_key(record):
            for other in self._reserved[place]:
                if self.registry.same_target(record, other):
                    raise already_held(record, other)
            self._reserved[place].append(record)

    def reserved(self, place: Hashable) -> list[Record]:
        return self._reserved.get(place, [])

    @cached_property
    def leftovers(self) -> list[int]:
        """The slots that earlier updates replaced and didn't delete."""
        return [index for index, record in self.old.items() if record.pending_delete]

    def settle(self, index: int) -> Record:
        """Note that `index` is up to date."""
        self.current.add(index)
        self.declared.add(index)
        record = self.working_state[index]
        if self._places is not None:
            self._places[self.registry.object_key(record)].append(index)
        return record

    def _index(self) -> dict[Hashable, list[int]]:
        if self._places is None:
            self._places = defaultdict(list)
            for index, record in *self.old.items(), *self.working_state.records.items():
                self._places[self.registry.object_key(record)].append(index)
        return self._places

    def is_approved_to_replace(self, urn: Urn) -> bool:
        planned = self.executor.approval and self.executor.approval.planned(urn)
        return bool(planned and planned.op is Op.REPLACE)


def already_held(new: Record, holder: Record) -> StackdeckError:
    return StackdeckError(
        f"{new.id} already belongs to {holder.urn.label}",
        hint="Two resources can't be one object. To hand a name over, free it in an earlier update.",
    )
