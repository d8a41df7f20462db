"""The one way out of a running operation: whatever passes through here has its secrets masked."""

import logging
import time
from dataclasses import replace

from engine.deploy.listeners import isolated
from engine.deploy.secret_marks import Searched, SecretMarks
from engine.model.diagnostic import Diagnostic, Location, Severity
from engine.model.errors import StackdeckError, StackWideError
from engine.model.events import Fetching, Listener, StepEnded, StepStarted, StepWaiting
from engine.model.goal import Outcome
from engine.model.plan import Op, Step
from engine.model.redaction import Redactor
from engine.model.urn import Urn

_log = logging.getLogger(__name__)


class Reporter:
    def __init__(self, redactor: Redactor, listener: Listener, searched: Searched | None = None) -> None:
        self.redactor = redactor
        self.marks = SecretMarks(redactor, searched)
        self.diagnostics: list[Diagnostic] = []
        self.steps: list[StepEnded] = []
        self.failed = False
        self._listener = isolated(listener)
        self._origin = time.monotonic()
        self._started: dict[tuple[str, bool], tuple[Step, float]] = {}
        self._status: dict[str, str] = {}
        self._errors: set[Diagnostic] = set()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._origin

    def report(self, diagnostic: Diagnostic) -> None:
        diagnostic = self.redactor.mask_diagnostic(diagnostic)
        if diagnostic.is_error:
            self.failed = True
            if diagnostic in self._errors:
                return
            self._errors.add(diagnostic)
        self.diagnostics.append(diagnostic)
        self._listener(diagnostic)

    def warn(
        self, message: str, urn: Urn | None = None, location: Location | None = None, hint: str = ""
    ) -> None:
        self.report(Diagnostic(Severity.WARNING, message, hint, urn, location))

    def fail(self, error: Exception, urn: Urn | None = None, location: Location | None = None) -> str:
        """Report `error`, on the resource unless it is about the whole stack. Gives its masked message."""
        diagnostic = self._describe(error)
        if urn and not urn.is_default_provider and not isinstance(error, StackWideError):
            diagnostic = replace(diagnostic, urn=diagnostic.urn or urn)
            if diagnostic.urn == urn:
                diagnostic = replace(diagnostic, location=location)
        self.report(diagnostic)
        return self.mask(error)

    def mask(self, error: Exception) -> str:
        return self.redactor.mask(
            error.diagnostic.message if isinstance(error, StackdeckError) else repr(error)
        )

    def _describe(self, error: Exception) -> Diagnostic:
        if isinstance(error, StackdeckError):
            return error.diagnostic
        _log.debug("unexpected error", exc_info=error)
        hint = "This is a bug in Stackdeck. --debug shows the traceback."
        return Diagnostic(Severity.ERROR, f"{type(error).__name__}: {error}", hint)

    def started(self, step: Step) -> None:
        self._started.setdefault(_timer(step), (step, self.seconds))
        self._listener(StepStarted(self.marks.step(step)))

    def waiting(self, step: Step, status: str) -> None:
        if self._status.get(step.key) != status:
            self._status[step.key] = status
            self._listener(StepWaiting(self.marks.step(step), self.redactor.mask(status)))

    def fetching(self, event: Fetching) -> None:
        self._listener(replace(event, label=self.redactor.mask(event.label)))

    def ended(self, step: Step, outcome: Outcome = Outcome.DONE, detail: str = "") -> None:
        now = self.seconds
        _, started = self._started.pop(_timer(step), (step, now))
        self._status.pop(step.key, None)
        event = StepEnded(
            self.marks.step(step), outcome, detail and self.redactor.mask(detail), started, now - started
        )
        self.steps.append(event)
        self._listener(event)

    def abandon(self) -> None:
        """End each step that is still running. Its object may have been written, so the history must have it."""
        for step, _ in list(self._started.values()):
            status = self._status.get(step.key)
            detail = f"abandoned at: {status}" if status else "abandoned before its provider answered"
            self.ended(step, Outcome.FAILED, detail)


def _timer(step: Step) -> tuple[str, bool]:
    return step.key, step.op is Op.DELETE_REPLACED
