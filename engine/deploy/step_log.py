"""Records the steps of one operation. A plan and a history entry are both built from this log.

It holds each step as it was decided. Secrets are masked by whoever shows or stores one.
"""

import time
from dataclasses import dataclass

from engine.model.events import Listener, StepEnded, StepStarted, StepWaiting
from engine.model.goal import Outcome
from engine.model.plan import Op, Step
from engine.model.record import Record
from engine.model.references import StackName
from engine.model.urn import Urn
from engine.providers.base.provider import MissingDependency


@dataclass(frozen=True, slots=True)
class Collision:
    """A create of an object that another record holds."""

    new: Record
    holder: int
    has_record: bool
    """Whether `new` continues a record of its own."""


class StepLog:
    def __init__(self, show: Listener) -> None:
        self.steps: list[StepEnded] = []
        self.changing: set[Urn] = set()
        """The declared resources whose objects this operation changes."""
        self.replaced: dict[Urn, bool] = {}
        """The declared resources that it replaces, and whether each replacement is uncertain."""
        self.held_back: set[Urn] = set()
        """The resources that the request excludes."""
        self.conditions: set[StackName] = set()
        """The stacks whose planned outputs were used."""
        self.collisions: list[Collision] = []
        self.missing_dependencies: list[tuple[Record, MissingDependency]] = []
        self._show = show
        self._origin = time.monotonic()
        self._started: dict[tuple[str, bool], tuple[Step, float]] = {}
        self._status: dict[str, str] = {}

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._origin

    def completed(self) -> list[Step]:
        return [ended.step for ended in self.steps if ended.outcome is Outcome.DONE]

    def started(self, step: Step) -> None:
        self._started.setdefault(_timer(step), (step, self.seconds))
        self._show(StepStarted(step))

    def waiting(self, step: Step, status: str) -> None:
        if self._status.get(step.key) != status:
            self._status[step.key] = status
            self._show(StepWaiting(step, status))

    def ended(self, step: Step, outcome: Outcome = Outcome.DONE, detail: str = "") -> None:
        now = self.seconds
        _, started = self._started.pop(_timer(step), (step, now))
        self._status.pop(step.key, None)
        self.steps.append(event := StepEnded(step, outcome, detail, started, now - started))
        self._show(event)

    def registered(self, step: Step) -> None:
        """End the step of a declared resource, and note its effect for the steps that depend on it."""
        if step.is_change and step.record.is_physical:
            self.changing.add(step.urn)
        if step.op is Op.REPLACE:
            self.replaced[step.urn] = step.uncertain
        self.ended(step)

    def add_collision(self, collision: Collision) -> None:
        self.collisions.append(collision)

    def add_missing_dependency(self, record: Record, missing: MissingDependency) -> None:
        self.missing_dependencies.append((record, missing))

    def abandon(self) -> None:
        """End each step that is still running. Its object may have been written, so the history must have it."""
        for step, _ in list(self._started.values()):
            status = self._status.get(step.key)
            detail = f"abandoned at: {status}" if status else "abandoned before its provider answered"
            self.ended(step, Outcome.FAILED, detail)


def _timer(step: Step) -> tuple[str, bool]:
    return step.key, step.op is Op.DELETE_REPLACED
