"""What a program asks for, and what it is told in return."""

import enum
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

from engine.model.diagnostic import Diagnostic, Location
from engine.model.plugin import PluginSpec
from engine.model.record import ProviderRef, Timeouts
from engine.model.urn import Urn
from engine.model.values import Props


@dataclass(frozen=True, slots=True)
class Alias:
    """A former identity. An empty field means "as it is now"."""

    name: str = ""
    type: str = ""
    stack: str = ""
    project: str = ""
    parent: Urn | None = None
    no_parent: bool = False


@dataclass(frozen=True, slots=True)
class Goal:
    """One resource as the program declares it. None in an option means "as the parent has it"."""

    type: str
    name: str
    custom: bool = True
    inputs: Props = field(default_factory=dict)
    parent: Urn | None = None
    provider: ProviderRef | None = None
    plugin: PluginSpec = field(default_factory=PluginSpec)
    dependencies: tuple[Urn, ...] = ()
    property_dependencies: Mapping[str, tuple[Urn, ...]] = field(default_factory=dict)
    aliases: tuple[Alias | Urn, ...] = ()
    protect: bool | None = None
    retain_on_delete: bool | None = None
    deleted_with: Urn | None = None
    delete_before_replace: bool | None = None
    ignore_changes: tuple[str, ...] = ()
    replace_on_changes: tuple[str, ...] = ()
    additional_secret_outputs: tuple[str, ...] = ()
    timeouts: Timeouts = field(default_factory=Timeouts)
    import_id: str = ""
    read_id: str | None = None
    """Set by `.get()`. Empty while the id is not known yet."""
    location: Location | None = None
    deferred: bool = False
    """Declared inside an `apply`, so a preview may never have seen it."""
    qualified_type: str = ""
    """For a rollback, whose stored URNs need not follow from their parents' any more."""
    refusal: str = ""
    """Why Stackdeck can't do what this declaration asks, if it can't."""


@dataclass(frozen=True, slots=True)
class Member:
    """A resource that a provider puts into a component, as it does with each object of a chart."""

    type: str
    name: str
    inputs: Props
    needs: tuple[int, ...] = ()
    """The positions of earlier members."""
    former_names: tuple[str, ...] = ()
    retain_on_delete: bool = False


class Outcome(enum.StrEnum):
    DONE = "done"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class RegisterResult:
    urn: Urn
    id: str = ""
    """Empty while it is not known yet."""
    outputs: Props = field(default_factory=dict)
    outcome: Outcome = Outcome.DONE


Delegate: TypeAlias = Callable[[str, bytes], Awaitable[bytes | None]]
"""Makes a call to a plugin. It gives None while the provider's settings are unknown. A failure has been reported."""


class Registrar(Protocol):
    """The engine, as a running program sees it."""

    async def register(self, goal: Goal) -> RegisterResult:
        """Answers once the resource's step has ended, which is what orders the work."""

    async def register_outputs(self, urn: Urn, outputs: Props) -> None: ...

    async def invoke(
        self, token: str, args: Props, provider: ProviderRef | None, plugin: PluginSpec
    ) -> Props: ...

    async def delegate(self, goal: Goal) -> Delegate | None:
        """The plugin that implements a component or a method. None if its provider is built in."""

    async def construct(self, urn: Urn, goal: Goal) -> Sequence[Member] | None:
        """For a component that has been registered. None while it can't be told. A failure has been reported."""

    def report(self, diagnostic: Diagnostic) -> None: ...
