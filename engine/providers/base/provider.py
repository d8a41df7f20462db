"""The interface between the engine and the providers that create, update and delete resources.

A provider is configured once and lives for as long as the workbench does. Only `create`, `update`, `delete` and
`run_action` may change anything. Failures are `StackdeckError`; the engine adds the resource and its source line.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Container, Hashable, Sequence
from dataclasses import dataclass
from typing import Protocol

from engine.model.action import ActionRequest, PreparedAction
from engine.model.drift import Drift
from engine.model.errors import StackdeckError
from engine.model.goal import Member
from engine.model.plan import Dependent, Step, Target
from engine.model.plugin import Extension
from engine.model.record import ProviderRef, Record
from engine.model.urn import Urn
from engine.model.values import Marker, Props
from engine.planning.diff import Diff


class Progress(Protocol):
    """How a running operation talks to the engine."""

    def waiting(self, status: str) -> None:
        """Report what the operation is waiting for. After the first call it no longer counts towards `--parallel`."""

    def status(self, status: str) -> None:
        """Report what the operation is doing. It still counts towards `--parallel`."""
        return

    async def written(self, id_: str, outputs: Props) -> None:
        """Record that the object exists in its new form. If the rest fails, the state keeps it as not ready."""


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
    unchecked: bool = False
    """There was no dry run, so `check_result` has no answer of the server to compare with."""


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
    """Whether it has the mark that `prepare_create` chose, which proves that this record's create made it."""


class ObjectCache(Protocol):
    """Objects that watches keep up to date."""

    def cached(self, record: Record) -> Props | Marker:
        """Return the record's object: ABSENT if it doesn't exist, and UNKNOWN if the watches can't tell."""


class Provider(ABC):
    """A configured provider. While its config has unknown values, it must answer without contacting its target."""

    naming_settings: tuple[str, ...] = ()
    """Settings by which a program names its target. A new value replaces the provider, and so lets it move."""

    is_external = False
    """Whether it runs as a separate process. Such a provider ignores secret marks, and its ids imply no target."""
    reads_drift = False
    """Whether its objects are cheap enough to read for every plan, through `find_drift`."""
    always_refreshes = False
    """Whether its objects are read into the state before every plan, because a write overwrites what is there."""
    marks_sensitive_inputs = False
    """Whether its SDK doesn't know which inputs are sensitive, so that `mark_sensitive` must be called."""
    is_plugin = False
    """Whether it builds its components itself, through `relay`."""
    runs_actions = False
    """Whether it has `prepare_action` and `run_action`."""

    async def check_settings(self, urn: Urn, inputs: Props, old_inputs: Props | None) -> Props:
        """Validate and complete a provider's own inputs, which are those that this one was made with."""
        return inputs

    async def diff_settings(self, old: Record, new: Record) -> Diff:
        """Compare two providers' settings; this provider is `new`. A replacement means that their targets differ."""
        return Diff()

    async def target(self) -> Target | None:
        """Identify where its resources are, if possible."""
        return None

    def pin_namespace(self, namespace: str) -> None:  # noqa: B027
        """Refuse to use any other default namespace from the environment. An empty one allows any."""

    async def recognises(self, records: Sequence[Record]) -> bool:
        """Whether these records, which aren't pinned yet, were created at this provider's target."""
        return True

    async def mark_sensitive(self, urn: Urn, inputs: Props) -> Props:
        """Return the inputs as they may be stored: sensitive ones marked secret, and write-only ones removed."""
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
        """Predict a create, or an update of `old`. `vacated` means that the object with this name is deleted first."""

    @abstractmethod
    async def create(self, new: Record, progress: Progress) -> CreateResult:
        """Create the object. It never takes over one that exists."""

    @abstractmethod
    async def update(self, old: Record, new: Record, progress: Progress) -> Props: ...

    @abstractmethod
    async def delete(self, old: Record, progress: Progress) -> None:
        """Delete the object. It is not an error if it is already gone."""

    @abstractmethod
    async def read(self, record: Record) -> ReadResult | None:
        """Read the object. For a record without inputs, as in an import, derive the inputs from it."""

    async def find_drift(
        self, records: Sequence[Record], cache: ObjectCache | None
    ) -> Sequence[Drift] | None:
        """Return the drift of each of `records` that has any, or None if they can't be read."""
        return None

    async def dependents(
        self, records: Sequence[Record], released: Container[Hashable]
    ) -> Sequence[Sequence[Dependent]]:
        """Return, for each of `records`, what else is deleted at any depth when all of their objects are.

        `released` has the identities of the objects that will have been given other owners by then.
        """
        return [() for _ in records]

    async def prepare_action(self, record: Record, request: ActionRequest, target: Target) -> PreparedAction:
        """Say what an action would do. `record` is the resource that the request names, or that has that part.

        It writes nothing, and refuses an object that is neither that one nor owned by it.
        """
        raise NotImplementedError

    async def run_action(self, record: Record, action: PreparedAction) -> None:
        """Make an action's one write, unless its object is no longer the one that it was prepared for."""
        raise NotImplementedError

    def check_result(self, planned: Step, result: Record) -> None:  # noqa: B027
        """Raise if the result of a write differs from the plan."""

    async def read_for_import(self, declared: Record, whole: ReadResult) -> ReadResult | None:
        """Read an object for an import, with inputs that can be compared with the declared ones."""
        return await self.read(declared)

    def extend(self, extension: Extension) -> None:
        """Serve the types of an extension package too."""
        raise StackdeckError(f"the package {extension.name} extends a provider that is not a Pulumi plugin")

    def claim(self, ref: ProviderRef) -> bool:
        """Tell the provider which record it serves. Return False if it can't, because it serves another."""
        return True

    def prepare_update(self) -> None:  # noqa: B027
        """Drop whatever a preview may have changed in the provider."""

    async def relay(self, method: str, message: bytes) -> bytes:
        """Pass a Construct or Call request to a plugin."""
        raise NotImplementedError

    async def invoke(self, token: str, args: Props) -> Props:
        raise StackdeckError(f"the function {token} is not supported")

    def needs_settings(self, token: str) -> bool:
        """Whether that function can be invoked only once all of this provider's settings are known."""
        return True

    async def construct(self, urn: Urn, inputs: Props) -> Sequence[Member] | None:
        """Return the members of a built-in component. Its inputs and the provider's settings are all known."""
        raise StackdeckError(f"the resource type {urn.type} is not supported")

    def is_steady(self, record: Record) -> bool:
        """Whether inputs that `check` and `diff` have found unchanged stay so, until `forget`."""
        return False

    def id_in(self, outputs: Props) -> str | None:
        """Return the id in `outputs`, if this provider's updates can change ids. It is empty while unknown."""
        return None

    def identity(self, record: Record) -> Hashable | None:
        """Return a key that is equal for two records at one target exactly if they are the same object."""
        return (record.urn.type, record.id) if record.id else None

    def supplies(self, record: Record) -> Collection[Hashable]:
        """Return the identity of each `MissingDependency` that creating this record would satisfy."""
        return [self.identity(record)]

    def requires(self, record: Record) -> Collection[Hashable]:
        """Return what the object can't exist without, such as its namespace, as identities like those of `supplies`."""
        return ()

    def holds_data(self, record: Record) -> bool:
        return False

    def declaration(self, record: Record) -> str:
        """Return Python code that declares an imported resource as it is."""
        return ""

    def outdated(self) -> bool:
        """Whether the files that it was configured from have changed."""
        return False

    def forget(self) -> None:  # noqa: B027
        """Drop cached results, since the real objects may have changed."""

    def release_idle(self) -> None:  # noqa: B027
        """Release what is costly to keep. It is called when the last operation didn't use this provider."""

    def close(self) -> None:  # noqa: B027
        """Release connections and threads."""
