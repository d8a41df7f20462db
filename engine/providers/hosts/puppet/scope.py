"""Variables, and the jumps out of a body."""

from dataclasses import dataclass, field
from typing import Any

from engine.model.errors import StackdeckError
from engine.model.values import ABSENT
from engine.providers.hosts.puppet.limits import MAX_CALLS, LimitError


class Jump(Exception):
    """A call of `return`, `next` or `break`."""

    def __init__(self, kind: str, value: Any = None) -> None:
        self.kind, self.value = kind, value


@dataclass(slots=True)
class Scope:
    variables: dict[str, Any] = field(default_factory=dict)
    parent: "Scope | None" = None
    depth: int = 0
    """How many calls led here."""
    output: list[Any] | None = None
    """What the template has rendered so far."""
    context: Any = None
    """What a callee inherits from its caller, such as the class that is being declared."""
    groups: list[Any] | None = None
    """The latest match of a regular expression, for `$0` and `$1`."""

    def get(self, name: str) -> Any:
        scope: Scope | None = self
        while scope:
            if name.isdigit() and scope.groups is not None:
                return scope.groups[int(name)] if len(name) < 4 and int(name) < len(scope.groups) else None
            if name in scope.variables:
                return scope.variables[name]
            scope = scope.parent
        return None if name.isdigit() else ABSENT

    def set(self, name: str, value: Any) -> None:
        if name in self.variables:
            raise StackdeckError(f"${name} has a value already, and can't be assigned again")
        self.variables[name] = value

    def visible(self) -> dict[str, Any]:
        return (self.parent.visible() if self.parent else {}) | self.variables

    def called(self, parent: "Scope | None") -> "Scope":
        """Make the scope of something that is called from here, and that sees the variables of `parent`."""
        if self.depth >= MAX_CALLS:
            raise LimitError(f"calls are nested more than {MAX_CALLS} deep", hint="Something calls itself.")
        return Scope({}, parent, self.depth + 1, self.output, self.context)
