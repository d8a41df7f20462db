"""The failures that a user can do something about. Any other exception is a bug in Stackdeck."""

from engine.model.diagnostic import Diagnostic, Location, Severity
from engine.model.urn import Urn


class StackdeckError(Exception):
    """The message names the cause, and `hint` says what to do next."""

    def __init__(
        self, message: str, *, hint: str = "", location: Location | None = None, urn: Urn | None = None
    ) -> None:
        self.diagnostic = Diagnostic(Severity.ERROR, message, hint, urn, location)
        super().__init__(self.diagnostic.headline)


class NoProjectError(StackdeckError):
    """There is no Pulumi.yaml here or above."""


class NoStackError(StackdeckError):
    """No stack is selected, or the one named doesn't exist."""


class MissingStackError(NoStackError):
    """The stack that was named doesn't exist."""

    def __init__(self, stack: str, message: str, *, hint: str) -> None:
        super().__init__(message, hint=hint)
        self.stack = stack


class StackExistsError(StackdeckError):
    def __init__(self, stack: str) -> None:
        super().__init__(
            f'there is already a stack "{stack}"', hint=f"`stackdeck stack select {stack}` selects it."
        )
        self.stack = stack


class PassphraseError(StackdeckError):
    """A secret needs the passphrase, and none was given or the one given is wrong."""


class LockedError(StackdeckError):
    """Someone else holds the stack's lock."""


class LockLostError(StackdeckError):
    """This process held the lock and no longer does, so it may write nothing more."""


class NeedsRecoveryError(StackdeckError):
    """An update was interrupted, and must be recovered before anything else is written."""


class StalePlanError(StackdeckError):
    """Something that the plan was made from has changed since."""


class StoreError(StackdeckError):
    """The backend can't be read or written."""


class StackWideError(StackdeckError):
    """A failure that is not specific to one resource, such as an unreachable cluster. It is reported once."""


class KeyServiceError(StackWideError):
    """A key service didn't wrap or unwrap a stack's data key."""


class OutcomeUnknownError(StackdeckError):
    """A write was sent and no answer came. The engine keeps it as interrupted, for `recover` to look up."""


class MissingExtraError(StackWideError):
    """An optional dependency is not installed."""

    def __init__(self, extra: str, module: str | None) -> None:
        super().__init__(
            f"this needs Stackdeck's extra `{extra}`: {module} is missing",
            hint=f"Install Stackdeck again, as with `uv tool install --force '.[{extra}]'` in its checkout. "
            "Name your other extras too, or they are removed.",
        )
