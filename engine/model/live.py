"""Real objects as they are at this moment, for a front end that follows them."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from engine.model.drift import FieldDrift
from engine.model.port_forward import PortForward


class Health(enum.IntEnum):
    """Ordered, so that a parent's health is the greatest of its own and its children's."""

    UNKNOWN = 0
    HEALTHY = 1
    PROGRESSING = 2
    FAILING = 3
    MISSING = 4


@dataclass(frozen=True, slots=True)
class LiveObject:
    key: str
    """The URN of a resource in the state. What such a resource owns has a key of the provider's choosing."""
    owner: str | None
    """None for a resource in the state."""
    kind: str
    name: str
    health: Health
    status: str = ""
    """A few words, such as "1/2 ready" or "CrashLoopBackOff"."""
    explanation: str = ""
    version: str = ""
    """Changes whenever the object does. Empty for one that is missing."""
    created: datetime | None = None
    drift: tuple[FieldDrift, ...] = ()
    containers: tuple[str, ...] = ()
    """The containers that have a log and a shell. The default one comes first."""
    restarts: int = 0
    finished: bool = False
    """It has completed, so the failed attempts that it owns no longer matter."""
    is_watched: bool = True
    """If not, it is as it was at `last_read`."""
    last_read: datetime | None = None


@dataclass(frozen=True, slots=True)
class LiveEvent:
    subject: str
    reason: str
    message: str
    warning: bool
    time: datetime | None
    count: int = 1


@dataclass(frozen=True)
class LiveSnapshot:
    objects: Mapping[str, LiveObject] = field(default_factory=dict)
    """By key. A resource is absent until it has been looked for."""
    problems: tuple[str, ...] = ()
    """Why a part of the snapshot is missing or out of date."""
    forwards: tuple[PortForward, ...] = ()

    @cached_property
    def owned(self) -> Mapping[str, list[LiveObject]]:
        """The owned objects, by their owner's key, oldest first."""
        found: dict[str, list[LiveObject]] = {}
        for each in sorted(self.objects.values(), key=lambda each: (str(each.created), each.name)):
            if each.owner:
                found.setdefault(each.owner, []).append(each)
        return found

    @cached_property
    def drift(self) -> Mapping[str, tuple[FieldDrift, ...]]:
        """The objects that have drifted, by key. A missing one has no fields."""
        drifted = (each for each in self.objects.values() if each.drift or each.health is Health.MISSING)
        return {each.key: each.drift for each in drifted}

    @cached_property
    def unwatched(self) -> list[LiveObject]:
        return [each for each in self.objects.values() if not each.is_watched]

    @cached_property
    def failing(self) -> list[LiveObject]:
        done = {each.key for each in self.objects.values() if each.finished}
        return [
            each for each in self.objects.values() if each.health is Health.FAILING and each.owner not in done
        ]

    def resource_of(self, found: LiveObject) -> LiveObject:
        """Return the resource in the state that owns an object, at any depth."""
        owner = self.objects.get(found.owner or "")
        return self.resource_of(owner) if owner else found

    def family(self, key: str) -> list[LiveObject]:
        """The object, and everything that it owns at any depth."""
        found = [self.objects[key]] if key in self.objects else []
        for each in found:
            found += self.owned.get(each.key, ())
        return found
