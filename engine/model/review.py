"""A review: the changes of a plan, grouped into edits. It holds no secret: each one is a mask."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass

from engine.model.drift import Drift
from engine.model.paths import NamedPath, PropertyPath
from engine.model.plan import Dependent, Op
from engine.model.urn import Urn
from engine.model.values import ABSENT, Value

OWN_NAME = "{name}"
"""In an edit's path and values, this stands for the name of each of its resources."""


class Subject(enum.StrEnum):
    """What an edit changes."""

    PROPERTY = "property"
    TEXT = "text"
    """Lines of a multi-line value. The old and the new value are lists of lines."""
    RESOURCE = "resource"
    """The resource as a whole: it is created or deleted, or changed for a reason outside its inputs."""
    MOVE = "move"
    """The URN. In each occurrence, the old and the new value are the URNs."""
    STATE = "state"
    """Something that only the state has, such as `protect`."""
    OUTPUT = "output"


class Risk(enum.IntEnum):
    """What an edit costs, the worst first."""

    DATA_LOSS = 0
    DELETION = 1
    DOWNTIME = 2
    NONE = 3


@dataclass(frozen=True, slots=True)
class Occurrence:
    """One resource's share of an edit, with its own path and values."""

    urn: Urn
    key: str
    """The key of its step."""
    owner: Urn
    """The resource that is applied: `urn`, or the release that it is a part of."""
    path: PropertyPath = ()
    named: NamedPath = ()
    old: Value = ABSENT
    new: Value = ABSENT
    lines: tuple[int, ...] = ()
    """For a change of text, each line of the old text at which it starts, from 1."""


@dataclass(frozen=True, slots=True)
class Edit:
    """One change of one path, from one value to another, on any number of resources of a type."""

    subject: Subject
    op: Op
    """REPLACE only if this edit forces the replacement."""
    type: str
    occurrences: tuple[Occurrence, ...]
    path: NamedPath = ()
    places: tuple[str, ...] = ()
    """For a change of text, the paths inside the text, where its format has any."""
    old: Value = ABSENT
    new: Value = ABSENT
    risk: Risk = Risk.NONE
    deletes_first: bool = False
    uncertain: bool = False
    undoes_drift: bool = False
    is_odd: bool = False
    """At least twice as many resources change this path in another way."""
    unaffected: tuple[Urn, ...] = ()
    """The few resources of the type that have this path and keep it as it is."""
    notes: tuple[str, ...] = ()
    also_deletes: tuple[Dependent, ...] = ()
    new_parents: int = 0
    """For a move that puts every resource under another component, how many of those there are."""
    follows: tuple["Edit", ...] = ()
    """The changes that only follow from this one. Their values differ, so only their occurrences have any."""

    @property
    def urns(self) -> list[Urn]:
        return list(dict.fromkeys(each.urn for each in self.occurrences))

    @property
    def is_loss(self) -> bool:
        return self.risk is not Risk.NONE

    def expanded(self) -> Iterator[Occurrence]:
        """Its occurrences, and those of what follows from it."""
        for edit in self, *self.follows:
            yield from edit.occurrences


@dataclass(frozen=True, slots=True)
class Effect:
    """What happens to the real objects."""

    rolled: tuple[Urn, ...] = ()
    """The workloads whose pods are replaced."""
    interrupted: tuple[Urn, ...] = ()
    """What is deleted before its replacement is created."""
    deleted: tuple[Urn, ...] = ()
    lost: tuple[Urn, ...] = ()
    """What holds data, or takes data with it, and is deleted or replaced."""
    unassessed: tuple[Urn, ...] = ()
    """What is deleted or replaced by a provider that can't say whether it holds data."""
    undetermined: tuple[Urn, ...] = ()
    stale: tuple[Urn, ...] = ()
    """The workloads that keep their pods, and read a ConfigMap or Secret whose data changes under the same name."""


@dataclass(frozen=True, slots=True)
class Review:
    edits: tuple[Edit, ...] = ()
    """Losses, then each odd edit with those that it differs from, then the rest, then undone drift and outputs."""
    effect: Effect = Effect()
    drift: tuple[Drift, ...] = ()
    """The drift that no edit shows: what the plan leaves, and what it overwrites with a new value."""
    is_state_only: bool = False
    """It is of a refresh, which changes no object."""
