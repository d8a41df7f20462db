"""The state during an update: the records that it started from, plus every entry of its journal so far.

A running update and a recovery build the state by the same code, so what is replayed is what was seen.
Records are kept by *index*: their position in the starting snapshot, or a fresh number.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from engine.model.record import Action, PendingOperation, Record, Snapshot
from engine.model.urn import Urn
from engine.planning.graph import in_snapshot_order, moved


@dataclass(frozen=True, slots=True)
class Intent:
    """A provider is about to be called."""

    number: int
    action: Action
    record: Record
    index: int | None = None
    """The record that is updated, deleted or replaced."""


@dataclass(frozen=True, slots=True)
class Entry:
    """One atomic change. The snapshot is valid after each."""

    begin: Intent | None = None
    end: int | None = None
    """The number of the intent whose outcome this is."""
    put: Mapping[int, Record] = field(default_factory=dict)
    drop: tuple[int, ...] = ()
    moves: Mapping[Urn, Urn] = field(default_factory=dict)


class WorkingState:
    def __init__(self, records: tuple[Record, ...]) -> None:
        self._records = dict(enumerate(records))
        self._moves: dict[Urn, Urn] = {}
        self._next_number = len(records)
        self.open_intents: dict[int, Intent] = {}

    def allocate_number(self) -> int:
        """Allocate a number for a new record or intent."""
        self._next_number += 1
        return self._next_number - 1

    def apply(self, entry: Entry) -> None:
        if entry.begin:
            self.open_intents[entry.begin.number] = entry.begin
        if entry.end is not None:
            self.open_intents.pop(entry.end, None)
        self._records.update(entry.put)
        for index in entry.drop:
            self._records.pop(index, None)
        self._moves.update(entry.moves)
        used = [*entry.put, *([entry.begin.number] if entry.begin else [])]
        self._next_number = max([self._next_number, *(number + 1 for number in used)])

    def __contains__(self, index: int) -> bool:
        return index in self._records

    def __getitem__(self, index: int) -> Record:
        return self.current(self._records[index])

    def current(self, record: Record) -> Record:
        """`record` with the renames so far. They are applied on reading, which keeps each one cheap."""
        return moved(record, self._moves) if self._moves else record

    @property
    def records(self) -> dict[int, Record]:
        return {index: self[index] for index in self._records}

    def snapshot(self) -> Snapshot:
        pending = (
            PendingOperation(each.action, self.current(each.record)) for each in self.open_intents.values()
        )
        return Snapshot(in_snapshot_order(self.records), tuple(pending))
