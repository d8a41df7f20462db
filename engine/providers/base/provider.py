"""The one interface between the engine and whatever makes resources real.

A provider is configured once and lives for as long as the workbench does. Only `create`, `update` and `delete`
may change anything. Failures are `StackdeckError`; the engine adds the resource and its source line.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Container, Hashable, Sequence
from dataclasses import dataclass
from typing import Protocol

from engine.model.drift import Drift
from engine.model.errors import StackdeckError
from engine.model.goal import Member
from engine.model.plan import Dependent, Step, Target
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import Marker, Props
from engine.planning.diff import Diff


class Progress(Protocol):
    """How a running operation talks to the engine."""

    def waiting(self, status: str) -> None:
        """Say what it is waiting for. From the first call on, it holds none of the update's parallel slots."""

    def status(self, status: str) -> None:
        """Say what it is doing. It keeps its slot."""
        return

    async def written(self, id_: str, outputs: Props) -> None:
        """The object now exists in its new form. Should the rest fail, the state keeps it as not ready."""


@dataclass(frozen=True, slots=True)
class CreateResult:
    id: str
    outputs: Props


@dataclass(frozen=True, slots=True)
class PreviewResult:
    outputs: Props
    """UNKNOWN wherever the update could give something else."""
    notes: tuple[str, ...] = ()
    lacks: "MissingDependency | None" = None


@dataclass(frozen=True, slots=True)
class MissingDependency:
    """Something that a resource needs and that doesn't exist yet. The same plan may be about to create it."""

    identity: Hashable
    description: str


@dataclass(frozen=True, slots=True)
class ReadResult:
    """An object as it is now."""

    id: str
    inputs: Props
    outputs: Props
    ours: bool = False
    """It bears the mark that `prepare_create` chose, which proves that this record's create made it."""


class ObjectCache(Protocol):
    """Objects that watches keep up to date."""

    def cached(self, record: Record) -> Props | Marker:
        """The record's object. ABSENT if it doesn't exist, and UNKNOWN if the watches can't tell."""


class Provider(ABC):
    """Configured with values that are still unknown, a provider must answer without reaching anything."""

    naming_settings: tuple[str, ...] = ()
    """Settings by which a program names its target. A new value replaces the provider, and so lets it move."""

    is_external = False
    """Whether it is a program of its own, to which a secret is like any value and whose ids name no place."""
    reads_drift = False
    """Whether its objects are cheap enough to read for every plan, through `find_drift`."""
    is_plugin = False
    """Whether it builds its components itself, through `relay`."""

    async def check_settings(self, urn: Urn, inputs: Props, old_inputs: Props | None) -> Props:
        """Validate and complete a provider's own inputs, which are those that this one was made with."""
        return inputs

    async def diff_settings(self, old: Record, new: Record) -> Diff:
        """Between two providers, of which this is `new`. A replacement says that they reach different places."""
        return Diff()

    async def target(self) -> Target | None:
        """Where its resources live, if that can be told."""
        return None

    def pin_namespace(self, namespace: str) -> None:  # noqa: B027
        """Refuse to use any other default namespace from the environment. An empty one allows any."""

    async def recognises(self, records: Sequence[Record]) -> bool:
        """Whether records that aren't pinned yet were made at this provider's target."""
        return True

    async def mark_sensitive(self, urn: Urn, inputs: Props) -> Props:
        """Declared inputs as they may be stored: with sensitive ones secret, and without those that never are."""
        return inputs

    @abstractmethod
    async def check(self, urn: Urn, inputs: Props, old_inputs: Props | None, seed: str) -> Props:
        """Validate and complete the inputs. A generated name is the old one, or else derived from `seed`."""

    @abstractmethod
    async def diff(self, old: Record, new: Record) -> Diff: ...

    async def prepare_create(self, new: Record, seed: str) -> Record:
        """Add what is known before a create, above all the id, by which a recovery can look the object up."""
        return new

    @abstractmethod
    async def preview(self, new: Record, old: Record | None, *, vacated: bool = False) -> PreviewResult:
        """What a create, or an update of `old`, would give. `vacated`: what has the name now is deleted first."""

    @abstractmethod
    async def create(self, new: Record, progress: Progress) -> CreateResult:
        """Never takes over an object that exists."""

    @abstractmethod
    async def update(self, old: Record, new: Record, progress: Progress) -> Props: ...

    @abstractmethod
    async def delete(self, old: Record, progress: Progress) -> None:
        """An object that is gone already is no error."""

    @abstractmethod
    async def read(self, record: Record) -> ReadResult | None:
        """For a record without inputs, as in an import, the inputs are worked out from the object."""

    async def find_drift(
        self, records: Sequence[Record], cache: ObjectCache | None
    ) -> Sequence[Drift] | None:
        """Those of `records` that have drifted. None if they can't be read."""
        return None

    async def dependents(
        self, records: Sequence[Record], released: Container[Hashable]
    ) -> Sequence[Sequence[Dependent]]:
        """For each of `records`, what else is deleted, at any depth, when all of their objects are.

        `released` has the identities of the objects that will have been given other owners by then.
        """
        return [() for _ in records]

    def check_result(self, planned: Step, result: Record) -> None:  # noqa: B027
        """Raise if a write has given something else than the plan said."""

    async def read_for_import(self, declared: Record, whole: ReadResult) -> ReadResult | None:
        """For an import: the object that was found, with inputs that can be compared with the declared ones."""
        return await self.read(declared)

    async def relay(self, method: str, message: bytes) -> bytes:
        """A plugin's Construct or Call."""
        raise NotImplementedError

    async def invoke(self, token: str, args: Props) -> Props:
        raise StackdeckError(f"the function {token} is not supported")

    def needs_settings(self, token: str) -> bool:
        """Whether that function can be invoked only once all of this provider's settings are known."""
        return True

    async def construct(self, urn: Urn, inputs: Props) -> Sequence[Member] | None:
        """What is in a component of the provider's own. Its inputs and the provider's settings are all known."""
        raise StackdeckError(f"the resource type {urn.type} is not supported")

    def is_steady(self, record: Record) -> bool:
        """Whether inputs that `check` and `diff` have found unchanged stay so, until `forget`."""
        return False

    def id_in(self, outputs: Props) -> str | None:
        """For a provider whose updates can change an id. Empty if it is not known yet."""
        return None

    def identity(self, record: Record) -> Hashable | None:
        """Equal for two records at one target exactly if they are the same object."""
        return (record.urn.type, record.id) if record.id else None

    def supplies(self, record: Record) -> Collection[Hashable]:
        """The identity of each `MissingDependency` that creating this record would end."""
        return [self.identity(record)]

    def requires(self, record: Record) -> Collection[Hashable]:
        """What the object can't exist without, such as its namespace, in the terms of `supplies`."""
        return ()

    def holds_data(self, record: Record) -> bool:
        return False

    def declaration(self, record: Record) -> str:
        """Python code that declares an imported resource as it is."""
        return ""

    def outdated(self) -> bool:
        """Whether the files that it was configured from have changed."""
        return False

    def forget(self) -> None:  # noqa: B027
        """Drop cached answers: the world may have changed."""

    def release_idle(self) -> None:  # noqa: B027
        """The last operation had no use for it: let go of what is costly to keep."""

    def close(self) -> None:  # noqa: B027
        """Release connections and threads."""
