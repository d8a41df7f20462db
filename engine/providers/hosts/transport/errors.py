"""The ways in which a host can fail to run a job. A job that ran and failed is no error here."""

from engine.model.errors import StackdeckError


class ConnectError(StackdeckError):
    """Nothing was run."""


class HostUnreachableError(ConnectError):
    """Waiting may help."""


class HostKeyError(ConnectError):
    pass


class LoginError(ConnectError):
    pass


class EscalationError(StackdeckError):
    """Sudo refused, and nothing was run."""


class CutOffError(StackdeckError):
    """The connection ended while the job ran, so how far it got is not known."""
