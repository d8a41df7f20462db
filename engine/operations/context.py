"""What the parts of one running operation share."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from engine.model.plan import Op, Request
from engine.model.record import Record
from engine.model.urn import Urn
from engine.operations.executor import Executor
from engine.operations.registry import Registry
from engine.operations.reporter import Reporter
from engine.operations.workspace import Start
from engine.planning.aliases import Claims
from engine.planning.scope import Scope
from engine.providers.base import Lack
from engine.state.ledger import Ledger


@dataclass(frozen=True, slots=True)
class Collision:
    """A create of an object that another record holds."""

    new: Record
    holder: int


@dataclass
class Context:
    start: Start
    request: Request
    seed: str
    executor: Executor
    reporter: Reporter
    registry: Registry
    old: dict[int, Record]
    """The records that the program is compared with."""
    scope: Scope
    claims: Claims

    current: set[int] = field(default_factory=set)
    """Slots that this operation has brought up to date."""
    declared: set[int] = field(default_factory=set)
    """Those, and the slots that were declared but are out of scope."""
    replaced: dict[Urn, bool] = field(default_factory=dict)
    """What this operation replaces, and whether that is uncertain."""
    changing: set[Urn] = field(default_factory=set)
    collisions: list[Collision] = field(default_factory=list)
    lacking: list[tuple[Record, Lack]] = field(default_factory=list)
    _places: dict[Hashable, list[int]] | None = None

    @property
    def ledger(self) -> Ledger:
        return self.executor.ledger

    def seed_for(self, urn: Urn) -> str:
        return hashlib.sha256(f"{self.seed} {urn}".encode()).hexdigest()

    def holders(self, record: Record) -> list[int]:
        """The slots of the records that stand for the same object as `record`."""
        place = self.registry.place(record)
        slots = dict.fromkeys(self._index().get(place, ())) if place else ()
        found = ((slot, self.ledger[slot]) for slot in slots if slot in self.ledger)
        return [
            slot
            for slot, other in found
            if self.registry.place(other) == place and self.registry.together(record, other)
        ]

    def settle(self, slot: int) -> Record:
        """Note that `slot` is up to date."""
        self.current.add(slot)
        self.declared.add(slot)
        record = self.ledger[slot]
        if self._places is not None:
            self._places[self.registry.place(record)].append(slot)
        return record

    def _index(self) -> dict[Hashable, list[int]]:
        if self._places is None:
            self._places = defaultdict(list)
            for slot, record in self.ledger.records.items():
                self._places[self.registry.place(record)].append(slot)
        return self._places

    def is_approved_to_replace(self, urn: Urn) -> bool:
        planned = self.executor.approval and self.executor.approval.planned(urn)
        return bool(planned and planned.op is Op.REPLACE)
