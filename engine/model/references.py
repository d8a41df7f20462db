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
    """`ORGANIZATION/STACK` in any organization but the default one."""

    @classmethod
    def referenced(
        cls, text: str, own_project: str, default_organization: str | None = None
    ) -> "StackName | None":
        """Read the name that a `StackReference` was given. None if it has none of the allowed forms.

        `default_organization` is None for a backend without organizations.
        """
        match text.split("/"):
            case [stack]:
                return cls(own_project, stack)
            case [organization, stack] if organization == (default_organization or ORGANIZATION):
                return cls(own_project, stack)
            case [organization, project, stack] if organization == (default_organization or ORGANIZATION):
                return cls(project, stack)
            case [organization, stack] if default_organization:
                return cls(own_project, f"{organization}/{stack}")
            case [organization, project, stack] if default_organization:
                return cls(project, f"{organization}/{stack}")
        return None

    @property
    def short(self) -> str:
        """The stack's name without its organization, as URNs and its config file have it."""
        return self.stack.rpartition("/")[2]

    def __str__(self) -> str:
        organization, slash, _ = self.stack.rpartition("/")
        return f"{organization}{slash}{self.project}/{self.short}"


PlannedOutputs: TypeAlias = Callable[[StackName], Awaitable[Props | None]]
"""Gives the outputs that a stack will have after its pending update, or None if the stored ones hold."""
