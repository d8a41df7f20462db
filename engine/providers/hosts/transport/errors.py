"""Errors that prevent a job from running. A job that ran and failed is not an error here."""

from engine.model.errors import StackdeckError


class ConnectError(StackdeckError):
    """The connection failed, and nothing was run."""


class HostUnreachableError(ConnectError):
    """The host can't be reached. A retry may succeed."""


class HostKeyError(ConnectError):
    pass


class LoginError(ConnectError):
    pass


class EscalationError(StackdeckError):
    """Sudo refused, and nothing was run."""


class CutOffError(StackdeckError):
    """The connection was lost while the job ran, so its outcome is unknown."""
