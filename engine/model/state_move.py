"""A move of resources from one stack's state to another's: its plan, and what a recovery finds of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from engine.model.plan import Target
from engine.model.record import Snapshot
from engine.model.references import StackName
from engine.model.urn import Urn


class StackContents(NamedTuple):
    name: StackName
    snapshot: Snapshot
    pins: Mapping[str, Target]


@dataclass(frozen=True, slots=True)
class BrokenDependency:
    """A dependency between resources that end up in different stacks. Both URNs are the source's."""

    dependent: Urn
    dependency: Urn
    properties: tuple[str, ...] = ()
    """The dependent's inputs that come from the dependency."""
    deleted_with: bool = False


@dataclass(frozen=True, slots=True)
class MovePlan:
    source: StackContents
    """As it will be after the move."""
    destination: StackContents
    """As it will be after the move."""
    moved: Mapping[Urn, Urn]
    """Each resource's URN in the destination, by its URN in the source."""
    copied_providers: tuple[Urn, ...]
    broken_in_source: tuple[BrokenDependency, ...]
    broken_in_destination: tuple[BrokenDependency, ...]


@dataclass(frozen=True, slots=True)
class InterruptedMove:
    source: StackName
    destination: StackName
    count: int
    can_finish: bool
    """Otherwise the destination never got the resources, and one of the stacks has changed since."""
