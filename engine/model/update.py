"""The result of an update, as it is returned and as the history keeps it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from engine.model.action import Verb
from engine.model.diagnostic import Diagnostic
from engine.model.events import StepEnded
from engine.model.plan import Step
from engine.model.values import Props

VIA, BROWSER = "stackdeck.via", "browser"
"""The entry in the `environment` of an update that was approved through `stackdeck serve`."""
ACTION_RESOURCE, ACTION_URN, ACTION_CLUSTER = "stackdeck.resource", "stackdeck.urn", "stackdeck.cluster"
"""In an action's `environment`: the resource, the URN in the request, which may be of a part, and the cluster."""


@dataclass(frozen=True, slots=True)
class Update:
    """One line of a stack's history, whether Stackdeck or Pulumi wrote it."""

    version: int
    """Its place in the history, from 1."""
    kind: str
    """A `Kind`, a `Verb`, or another of Pulumi's update kinds."""
    succeeded: bool
    started: datetime
    seconds: float
    message: str = ""
    user: str = ""
    commit: str = ""
    dirty: bool = False
    """The Git work tree had uncommitted changes."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """The number of completed steps, by `Op`."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """Pulumi's metadata, such as `git.head`."""
    config: Mapping[str, Any] = field(default_factory=dict)
    """As it is stored, with its secrets encrypted."""
    state_edits: int = 0
    """How many of those that count as `same` had their name or a safety option changed."""
    changed_outputs: int = 0
    held_back: int = 0
    """How many resources were unticked or excluded."""
    restored_version: int = 0
    """The update that a rollback returned to."""

    @property
    def is_action(self) -> bool:
        """Whether it records an action on a live object, which deployed nothing and left the state as it was."""
        return self.kind in tuple(Verb)


@dataclass(frozen=True, slots=True)
class UpdateReport:
    update: Update
    steps: tuple[StepEnded, ...] = ()
    """What was changed, tried or skipped. Unchanged resources are only counted."""
    diagnostics: tuple[Diagnostic, ...] = ()
    outputs: Props = field(default_factory=dict)
    old_outputs: Props = field(default_factory=dict, compare=False)
    unchanged: tuple[Step, ...] = field(default=(), compare=False)
    """The resources that have no step. Only a report that is read from the history has these."""
    revealed: frozenset[str] = field(default=frozenset(), compare=False)
    """The names in `outputs` that the program exported from `unsecret`."""
    old_revealed: frozenset[str] = field(default=frozenset(), compare=False)


@dataclass(frozen=True, slots=True)
class StackSummary:
    name: str
    selected: bool
    updated: str
    """When its state was last written, in ISO 8601. Empty if never."""
    resources: int
    locked: bool
    interrupted: bool = False
    """An update was interrupted and has not been recovered yet."""
