"""Shows an operation's events and collects its diagnostics. It masks the secrets in both."""

import logging
from dataclasses import replace

from engine.deploy.secret_marks import Searched, SecretMarks
from engine.model.diagnostic import Diagnostic, Location, Severity
from engine.model.errors import StackdeckError, StackWideError
from engine.model.events import Event, Fetching, Listener, StepEnded, StepStarted, StepWaiting
from engine.model.redaction import Redactor
from engine.model.urn import Urn

_log = logging.getLogger(__name__)


class Reporter:
    def __init__(self, redactor: Redactor, listener: Listener, searched: Searched | None = None) -> None:
        self.redactor = redactor
        self.marks = SecretMarks(redactor, searched)
        self.diagnostics: list[Diagnostic] = []
        self.failed = False
        self._listener = listener
        self._errors: set[Diagnostic] = set()

    def report(self, diagnostic: Diagnostic) -> None:
        diagnostic = self.redactor.mask_diagnostic(diagnostic)
        if diagnostic.is_error:
            self.failed = True
            if diagnostic in self._errors:
                return
            self._errors.add(diagnostic)
        self.diagnostics.append(diagnostic)
        self._notify(diagnostic)

    def warn(
        self, message: str, urn: Urn | None = None, location: Location | None = None, hint: str = ""
    ) -> None:
        self.report(Diagnostic(Severity.WARNING, message, hint, urn, location))

    def fail(self, error: Exception, urn: Urn | None = None, location: Location | None = None) -> str:
        """Report `error`, on the resource unless it is about the whole stack. Return its masked message."""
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

    def show(self, event: Event) -> None:
        """Pass an event to the listener with its secrets masked. A listener's failure never reaches a step."""
        match event:
            case StepEnded():
                event = self.marks.ended(event)
            case StepStarted():
                event = StepStarted(self.marks.step(event.step))
            case StepWaiting():
                event = StepWaiting(self.marks.step(event.step), self.redactor.mask(event.status))
            case Fetching():
                event = replace(event, label=self.redactor.mask(event.label))
            case Diagnostic():
                event = self.redactor.mask_diagnostic(event)
        self._notify(event)

    def _notify(self, event: Event) -> None:
        try:
            self._listener(event)
        except Exception:
            _log.debug("an event couldn't be shown", exc_info=True)
