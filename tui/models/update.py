"""One update that this workbench runs, from its first event to its result."""

import asyncio
import time
from dataclasses import dataclass, replace

from engine.model.diagnostic import Diagnostic, Severity
from engine.model.events import Event, Fetching, StepEnded, StepStarted, StepWaiting
from engine.model.goal import Outcome
from engine.model.plan import Op, Plan, Step
from engine.model.update import Update
from engine.model.urn import Urn


@dataclass(frozen=True, slots=True)
class Activity:
    """The progress of one step."""

    step: Step
    since: float
    status: str = ""
    """What it is waiting for, or why it failed or was skipped."""
    outcome: Outcome | None = None
    seconds: float = 0
    said: str = ""
    """The last line of its output."""


class UpdateRun:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.stop = asyncio.Event()
        self.began = time.monotonic()
        self.activity: dict[str, Activity] = {}
        self.diagnostics: list[Diagnostic] = []
        self.done: set[Urn] = set()
        self.fetching: Fetching | None = None
        self.running = True
        self.result: Update | None = None
        """The recorded update. It stays None if nothing was changed, or the state couldn't be written."""
        self.planned = {step.key for step in plan.steps if _counts(step)}
        self.ended: set[str] = set()
        self.unplanned: tuple[Step, ...] = ()
        """Steps that no preview could show."""
        self._known = {step.key for step in plan.steps}
        self._replacements: dict[str, Activity] = {}

    @property
    def errors(self) -> list[Diagnostic]:
        return [each for each in self.diagnostics if each.is_error]

    @property
    def focus(self) -> Activity | None:
        """The step that holds the update up: the first that failed, or else the one that has run the longest."""
        failed = (each for each in self.activity.values() if each.outcome is Outcome.FAILED)
        running = (each for each in self.activity.values() if each.outcome is None)
        return next(failed, None) or min(running, key=lambda each: each.since, default=None)

    def record(self, event: Event) -> None:
        if isinstance(event, Diagnostic):
            self.diagnostics.append(event)
            running = self.activity.get(event.urn or "")
            if (
                running
                and running.outcome is None
                and event.severity is Severity.INFO
                and event.message.strip()
            ):
                self.activity[running.step.key] = replace(running, status="", said=event.message.strip())
            return
        if isinstance(event, Fetching):
            self.fetching = event if event.label else None
            return
        step, before = event.step, self.activity.get(event.step.key)
        if step.key not in self._known and _counts(step):
            self._known.add(step.key)
            self.planned.add(step.key)
            self.unplanned = (*self.unplanned, step)
        match event:
            case StepStarted():
                self.activity[step.key] = Activity(step, time.monotonic())
            case StepWaiting(_, status):
                self.activity[step.key] = replace(before or Activity(step, time.monotonic()), status=status)
            case StepEnded(_, outcome, detail, _, seconds):
                self._end(Activity(step, 0, detail, outcome, seconds))

    def _end(self, ended: Activity) -> None:
        step, done = ended.step, ended.outcome is Outcome.DONE
        if step.op is Op.DELETE_REPLACED:
            # Once the old object is deleted, the row shows the replacement's result again, if there is one yet.
            ended = self._replacements.get(step.key, ended) if done else ended
        elif step.key in self.planned:
            self.ended.add(step.key)
            if done:
                self.done.add(step.urn)
        if step.op is Op.REPLACE:
            self._replacements[step.key] = ended
        if step.key in self.planned or not done:
            self.activity[step.key] = ended


def _counts(step: Step) -> bool:
    return (step.is_change or step.edits_state) and not step.is_hidden
