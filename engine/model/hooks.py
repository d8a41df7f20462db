"""Resource hooks: functions in the program that run before or after a step, or when it fails."""

import enum
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from engine.model.plan import OldAndNew
from engine.model.record import Record


class Moment(enum.StrEnum):
    """When a hook runs. The values are the keys in Pulumi's state."""

    BEFORE_CREATE = "BeforeCreate"
    AFTER_CREATE = "AfterCreate"
    BEFORE_UPDATE = "BeforeUpdate"
    AFTER_UPDATE = "AfterUpdate"
    BEFORE_DELETE = "BeforeDelete"
    AFTER_DELETE = "AfterDelete"
    ON_ERROR = "OnError"

    @property
    def option(self) -> str:
        """Its name in a program and in the protocol."""
        return self.name.lower()


AROUND_CREATE = Moment.BEFORE_CREATE, Moment.AFTER_CREATE
AROUND_UPDATE = Moment.BEFORE_UPDATE, Moment.AFTER_UPDATE
AROUND_DELETE = Moment.BEFORE_DELETE, Moment.AFTER_DELETE

HOOKS_NOTE = "hooks: "
"""The start of the note in which a step lists its hooks."""


@dataclass(frozen=True, slots=True)
class HookCall(OldAndNew):
    moment: Moment
    old: Record | None
    new: Record | None
    errors: tuple[str, ...] = ()
    """For an error hook, the failures so far, newest first."""

    @property
    def operation(self) -> str:
        if self.new is None:
            return "delete"
        return "update" if self.old else "create"


@dataclass(frozen=True, slots=True)
class Hook:
    name: str
    run: Callable[[HookCall], Awaitable[bool]]
    """Raises if the hook fails. Returns whether an error hook asks for another try."""
    is_error_hook: bool = False
    in_previews: bool = False
    ignores_errors: bool = False
