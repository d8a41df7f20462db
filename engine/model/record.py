"""What the state knows about one resource, and about a whole stack."""

import enum
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from engine.model.diagnostic import Location
from engine.model.plugin import Extension
from engine.model.urn import Urn
from engine.model.values import Props, Value


class ProviderRef(NamedTuple):
    """Names one provider record. The id tells a provider from the one that replaces it."""

    urn: Urn
    id: str

    @classmethod
    def parse(cls, text: str) -> "ProviderRef":
        urn, _, id_ = text.rpartition("::")
        return cls(Urn(urn), id_)

    def __str__(self) -> str:
        return f"{self.urn}::{self.id}"


@dataclass(frozen=True, slots=True)
class Timeouts:
    """Seconds allowed for each operation. Zero leaves it to the provider."""

    create: float = 0
    update: float = 0
    delete: float = 0
    read: float = 0


@dataclass(frozen=True, slots=True)
class Record:
    urn: Urn
    custom: bool = False
    """Whether a provider manages it. Components only group other resources."""
    id: str = ""
    inputs: Props = field(default_factory=dict)
    outputs: Props = field(default_factory=dict)
    parent: Urn | None = None
    provider: ProviderRef | None = None
    dependencies: tuple[Urn, ...] = ()
    property_dependencies: Mapping[str, tuple[Urn, ...]] = field(default_factory=dict)
    protect: bool = False
    retain_on_delete: bool = False
    deleted_with: Urn | None = None
    additional_secret_outputs: tuple[str, ...] = ()
    ignore_changes: tuple[str, ...] = ()
    replace_on_changes: tuple[str, ...] = ()
    timeouts: Timeouts = Timeouts()
    import_id: str = ""
    external: bool = False
    """Read with `.get()`, so the stack never changes or deletes it."""
    pending_delete: bool = False
    """Replaced, and waiting to be deleted. A URN has at most one record without this flag."""
    pending_replacement: bool = False
    """Deleted, and its replacement is not made yet. The record stays so that references to it hold."""
    tainted: bool = False
    """To be replaced by the next update."""
    init_errors: tuple[str, ...] = ()
    """It exists but never became ready, so the next update tries again."""
    location: Location | None = None
    created: str = ""
    modified: str = ""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Fields of Pulumi's format that Stackdeck doesn't use, kept as they were read."""
    replace_with: tuple[Urn, ...] = ()
    replacement_trigger: Value = None
    hide_diffs: tuple[str, ...] = ()
    hooks: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The names of its hooks, by `Moment`."""
    member_dependencies: tuple[Urn, ...] = ()
    """What is inside the plugins' components that it depends on. Pulumi stores only the components."""
    extension: Extension | None = None

    def needs(self) -> Iterator[Urn]:
        """Everything that must exist for as long as this resource does."""
        if self.parent:
            yield self.parent
        if self.provider:
            yield self.provider.urn
        yield from self.dependencies
        for urns in self.property_dependencies.values():
            yield from urns
        if self.deleted_with:
            yield self.deleted_with
        yield from self.replace_with
        yield from self.member_dependencies

    @property
    def ref(self) -> ProviderRef:
        """How other records refer to this one when it is their provider."""
        return ProviderRef(self.urn, self.id)

    @property
    def is_physical(self) -> bool:
        """Whether it stands for an object outside the state."""
        return self.custom and not self.urn.is_provider

    @property
    def has_managed_object(self) -> bool:
        """Whether the stack keeps an object as this record says, so that a difference is drift."""
        return self.is_physical and not (self.external or self.pending_delete or self.pending_replacement)


class Action(enum.StrEnum):
    CREATING = "creating"
    UPDATING = "updating"
    DELETING = "deleting"
    READING = "reading"
    IMPORTING = "importing"


@dataclass(frozen=True, slots=True)
class PendingOperation:
    """A call to a provider whose result was never recorded."""

    action: Action
    record: Record


@dataclass(frozen=True, slots=True)
class Snapshot:
    records: tuple[Record, ...] = ()
    """Each record comes after everything that it needs."""
    pending: tuple[PendingOperation, ...] = ()

    @property
    def outputs(self) -> Props:
        """The stack's exports."""
        return next((record.outputs for record in self.records if record.urn.is_root), {})

    def find(self, urn: str) -> Record | None:
        return next(
            (record for record in self.records if record.urn == urn and not record.pending_delete), None
        )
