"""Turns an exception into a diagnostic that can be shown."""

from engine.model.diagnostic import Diagnostic, Severity
from engine.model.errors import StackdeckError


def describe_failure(error: Exception) -> Diagnostic:
    if isinstance(error, StackdeckError):
        return error.diagnostic
    if isinstance(error, OSError) and error.filename:
        return Diagnostic(Severity.ERROR, f"{error.filename}: {error.strerror}")
    hint = "This is a bug in Stackdeck. --debug shows the traceback."
    return Diagnostic(Severity.ERROR, f"{type(error).__name__}: {error}", hint)
