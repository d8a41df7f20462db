"""Drift: how real objects differ from the state."""

from dataclasses import dataclass

from engine.model.urn import Urn
from engine.model.values import Value


@dataclass(frozen=True, slots=True)
class FieldDrift:
    """A field that someone has changed, added or removed since the state was written."""

    field: str
    recorded: Value
    live: Value
    manager: str
    """Empty if the server doesn't say, as for a field that was removed."""


@dataclass(frozen=True, slots=True)
class Drift:
    """A resource whose object is missing, or differs from its record."""

    urn: Urn
    fields: tuple[FieldDrift, ...] = ()
    missing: bool = False
    reverted: bool = False
    """In a plan: the resource's step undoes the drift. Otherwise the update leaves it."""


@dataclass(frozen=True, slots=True)
class Unread:
    """The resources that a plan compares with the state only."""

    count: int = 0
    last_read: str = ""
    """When the state last matched all of them, in ISO 8601. Empty if that is not recorded."""
