"""What the backend says about a stack, read without a passphrase or a program."""

from dataclasses import dataclass

from engine.model.diagnostic import Diagnostic, Severity
from engine.model.holder import LockHolder, LockStatus
from engine.model.references import StackName
from engine.model.update import Update


@dataclass(frozen=True, slots=True)
class StackOverview(LockStatus):
    stamp: object = None
    resources: int = 0
    unready: int = 0
    """How many resources were not ready when their update ended."""
    reads: frozenset[StackName] = frozenset()
    last_update: Update | None = None
    deployed_commit: str = ""
    """The commit of the last successful update that ran the program."""
    holders: tuple[LockHolder, ...] = ()
    interrupted: bool = False
    problem: Diagnostic | None = None
    """Why the stack can't be read."""

    @property
    def obstacle(self) -> Diagnostic | None:
        """Why no update can start now."""
        if holder := self.active_holder:
            return Diagnostic(Severity.ERROR, f"it is locked by {holder}")
        if self.needs_recovery:
            return Diagnostic(
                Severity.ERROR, "an update of it was interrupted", "Run `stackdeck recover` in its folder."
            )
        return self.problem
