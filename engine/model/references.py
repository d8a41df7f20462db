"""Stacks that read each other's outputs."""

from collections.abc import Awaitable, Callable
from typing import Final, NamedTuple, TypeAlias

from engine.model.values import Props

STACK_REFERENCE: Final = "pulumi:pulumi:StackReference"
ORGANIZATION: Final = "organization"


class StackName(NamedTuple):
    """A stack of a backend."""

    project: str
    stack: str

    @classmethod
    def referenced(cls, text: str, own_project: str) -> "StackName | None":
        """Read the name that a `StackReference` was given. None if it has none of the allowed forms."""
        match text.split("/"):
            case [stack]:
                return cls(own_project, stack)
            case [organization, stack] if organization == ORGANIZATION:
                return cls(own_project, stack)
            case [organization, project, stack] if organization == ORGANIZATION:
                return cls(project, stack)
        return None

    def __str__(self) -> str:
        return f"{self.project}/{self.stack}"


PlannedOutputs: TypeAlias = Callable[[StackName], Awaitable[Props | None]]
"""Gives the outputs that a stack will have after its pending update, or None if the stored ones hold."""
