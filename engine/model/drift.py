"""Drift: how real objects differ from the state."""

from dataclasses import dataclass, replace
from datetime import datetime

from engine.model.paths import (
    ListEntry,
    NamedPath,
    PropertyPath,
    format_path,
    list_key,
    named_path,
    parse_path,
)
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import ABSENT, Value


@dataclass(frozen=True, slots=True)
class FieldDrift:
    """A field that someone has changed, added or removed since the state was written."""

    field: str
    """The formatted path, with list entries by position."""
    recorded: Value
    live: Value
    manager: str
    """Empty if the server doesn't say, as for a field that was removed."""
    named: NamedPath = ()
    """The path with the list entries that lead to the field by name. Empty if no names are known."""

    @classmethod
    def at(cls, path: PropertyPath, recorded: Value, live: Value, manager: str, root: Value) -> "FieldDrift":
        """`root` is the drifted object, to whose list positions `path` refers."""
        return cls(format_path(path), recorded, live, manager, (*named_path(path[:-1], root), *path[-1:]))

    @property
    def path(self) -> NamedPath:
        """The path to show. An added or removed entry is named from its value, so a masked name stays masked."""
        *outer, last = self.named or parse_path(self.field)
        if isinstance(last, int):
            entry = self.recorded if self.live in (ABSENT, None) else self.live
            if key := list_key([entry]):
                last = ListEntry(key, entry[key])
        return (*outer, last)

    def inside(self, outer: PropertyPath) -> "FieldDrift":
        """Return this drift as seen from a resource that holds the object at `outer`."""
        path = parse_path(self.field)
        return replace(self, field=format_path((*outer, *path)), named=(*outer, *(self.named or path)))


@dataclass(frozen=True, slots=True)
class Drift:
    """A resource whose object is missing, or differs from its record."""

    urn: Urn
    fields: tuple[FieldDrift, ...] = ()
    missing: bool = False
    reverted: bool = False
    """In a plan: the resource's step undoes the drift. Otherwise the update leaves it."""


@dataclass(frozen=True, slots=True)
class ObjectRead:
    """The result of reading an object that no watch follows."""

    record: Record
    state: str
    """The digest of the state that had `record`."""
    time: datetime | None = None
    """When the object was last read without an error."""
    drift: Drift | None = None
    error: str = ""
    """Why the latest read failed. The other fields are then from an earlier one."""

    def holds_for(self, record: Record, state: str) -> bool:
        """Whether it still applies. An update may undo drift and leave the record as it was."""
        if state == self.state:
            return True
        old = self.record
        return not self.drift and (old.id, old.inputs, old.outputs) == (
            record.id,
            record.inputs,
            record.outputs,
        )


@dataclass(frozen=True, slots=True)
class Unread:
    """The resources that a plan compares with the state only."""

    count: int = 0
    last_read: str = ""
    """When the state last matched all of them, in ISO 8601. Empty if that is not recorded."""
