"""The contents of the backend and of the stack's config file, read together."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from engine.api.stack import Stack
from engine.model.diagnostic import Diagnostic
from engine.model.errors import NeedsRecoveryError, StackdeckError
from engine.model.holder import LockHolder, LockStatus
from engine.model.plan import Target
from engine.model.record import Snapshot
from engine.model.update import Update
from engine.model.values import Props

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class StoredStack(LockStatus):
    """A stack's state, history, config and locks, with every secret masked."""

    loaded: bool = False
    stamp: object = None
    snapshot: Snapshot = field(default_factory=Snapshot)
    targets: list[Target] = field(default_factory=list)
    updates: list[Update] = field(default_factory=list)
    config: Props = field(default_factory=dict)
    holders: list[LockHolder] = field(default_factory=list)
    interrupted: bool = False
    problems: dict[str, Diagnostic] = field(default_factory=dict)
    """Why a part couldn't be read: "state", "history" or "config"."""

    @property
    def last_good_update(self) -> Update | None:
        """The update to roll back to, if the latest one failed. An action is neither."""
        updates = [each for each in self.updates if not each.is_action]
        failed = updates and not updates[0].succeeded
        return next((each for each in updates if each.succeeded), None) if failed else None


def read_stored(stack: Stack, before: StoredStack) -> StoredStack:
    """Read the stored stack. This blocks. A part that can't be read keeps its value from `before`."""
    problems = {}

    def attempt(part: str, read: Callable[[], T], otherwise: T) -> T:
        try:
            return read()
        except StackdeckError as error:
            problems[part] = error.diagnostic
            return otherwise

    config = attempt("config", stack.config, before.config)
    stamp = attempt("state", stack.stamp, None)
    holders: list[LockHolder] = attempt("state", stack.holders, [])
    if stamp is not None and stamp == before.stamp and not (holders or before.holders or before.problems):
        return replace(before, config=config, problems=problems)
    return StoredStack(
        loaded=True,
        stamp=stamp,
        snapshot=attempt("state", stack.snapshot, before.snapshot),
        targets=attempt("state", stack.targets, before.targets),
        updates=attempt("history", stack.history, before.updates),
        config=config,
        holders=holders,
        interrupted=not holders and attempt("state", lambda: _is_interrupted(stack), False),
        problems=problems,
    )


def _is_interrupted(stack: Stack) -> bool:
    try:
        stack.require_writable()
    except NeedsRecoveryError:
        return True
    return False
