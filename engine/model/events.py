"""The events of a running preview or update. Listeners are called on the engine's event loop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from engine.model.diagnostic import Diagnostic
from engine.model.goal import Outcome
from engine.model.plan import Step


@dataclass(frozen=True, slots=True)
class StepStarted:
    """A provider is about to be called. A step that changes only the state has no such event."""

    step: Step


@dataclass(frozen=True, slots=True)
class StepWaiting:
    step: Step
    status: str
    """Such as "1/2 pods ready: ImagePullBackOff"."""


@dataclass(frozen=True, slots=True)
class StepEnded:
    step: Step
    outcome: Outcome = Outcome.DONE
    detail: str = ""
    """Why it failed or was skipped."""
    started: float = 0
    """Seconds from the start of the update."""
    seconds: float = 0


@dataclass(frozen=True, slots=True)
class Fetching:
    """A plugin is being downloaded. An empty label says that this has ended."""

    label: str
    done: int = 0
    total: int | None = None


Event: TypeAlias = StepStarted | StepWaiting | StepEnded | Fetching | Diagnostic
Listener: TypeAlias = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The listener of a caller that wants only the result."""
