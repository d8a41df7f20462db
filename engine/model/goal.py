"""What a program declares, and the engine's responses."""

import enum
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

from engine.model.diagnostic import Diagnostic, Location
from engine.model.hooks import Hook
from engine.model.plugin import PluginSpec
from engine.model.record import ProviderRef, Timeouts
from engine.model.urn import Urn
from engine.model.values import Props, Value

GET_RESOURCE = "pulumi:pulumi:getResource"
"""The function with which an SDK resolves a reference to a resource."""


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
    has_stack_trace: bool = True
    """False on an old SDK, which doesn't tell whether it was declared inside an `apply`."""
    qualified_type: str = ""
    """Set by a rollback, because a stored URN may no longer follow from its parent's."""
    refusal: str = ""
    """Why Stackdeck can't do what this declaration asks, if it can't."""
    replace_with: tuple[Urn, ...] = ()
    replacement_trigger: Value = None
    hide_diffs: tuple[str, ...] = ()
    hooks: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    member_dependencies: tuple[Urn, ...] = ()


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
    is_final: bool = False
    """In a preview, the update would give the same outputs. So one that is missing is unset, and not unknown."""


Delegate: TypeAlias = Callable[[str, bytes], Awaitable[bytes | None]]
"""Calls a plugin. Returns None while the provider's settings are unknown. A failure has already been reported."""


class Registrar(Protocol):
    """The engine's interface to a running program."""

    async def register(self, goal: Goal) -> RegisterResult:
        """Register a resource. It returns when the resource's step has ended, which orders the steps."""

    async def register_outputs(self, urn: Urn, outputs: Props) -> None: ...

    async def invoke(
        self, token: str, args: Props, provider: ProviderRef | None, plugin: PluginSpec
    ) -> Props: ...

    async def delegate(self, goal: Goal) -> Delegate | None:
        """Find the plugin that implements a component or a method. None if its provider is built in."""

    async def construct(self, urn: Urn, goal: Goal) -> Sequence[Member] | None:
        """List a registered component's members. None if not known yet. A failure has already been reported."""

    async def schema(self, package: str, plugin: PluginSpec) -> bytes:
        """Return a package's schema in Pulumi's JSON, for a language that has no SDKs."""

    async def add_hook(self, hook: Hook) -> None: ...

    async def wait_for_deletes(self) -> None:
        """Say that a program with hooks has declared everything. It returns when they are no longer needed."""

    def report(self, diagnostic: Diagnostic) -> None: ...
