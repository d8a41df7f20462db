"""Executes decided steps. All that differs between a preview and an update is in the executor."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from engine.model.plan import Step, Target
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import Props, Secret, conceal
from engine.planning.approval import Approval
from engine.planning.diff import common_values
from engine.providers.base.provider import PreviewResult, Provider
from engine.state.working_state import Entry, WorkingState


class Skipped(Exception):
    """A step that isn't started. The cause has been reported where it arose."""


@dataclass(frozen=True, slots=True)
class Write:
    """A create, or an update in place, of `record`."""

    step: Step
    provider: Provider
    record: Record
    old_index: int | None = None
    in_place: bool = False
    vacated: bool = False
    """The object that has this name now is deleted first."""


@dataclass(frozen=True, slots=True)
class Written:
    index: int
    preview: PreviewResult | None = None


class Executor(ABC):
    preview: bool
    approval: Approval | None = None

    def __init__(self, working_state: WorkingState) -> None:
        self.working_state = working_state
        self._awaited: dict[Urn, int] = {}

    @abstractmethod
    async def authorise(self, step: Step, *, deferred: bool = False) -> None:
        """Raises unless the step may be done."""

    @abstractmethod
    async def write(self, write: Write) -> Written: ...

    @abstractmethod
    async def delete(self, step: Step, provider: Provider, index: int, outcome: Entry) -> None:
        """Delete an object. `outcome` is what the state records once it is gone."""

    @abstractmethod
    async def pin(self, pins: Mapping[str, Target]) -> None: ...

    def authorise_data_loss(self, urns: Sequence[Urn]) -> None:  # noqa: B027
        """Raises unless the user has accepted that replacing these resources loses their data."""

    def require_running(self, step: Step | None = None) -> None:  # noqa: B027
        """Raises `Skipped` if the update was stopped before this step."""

    def finish_together(self, urns: Collection[Urn]) -> None:  # noqa: B027
        """Group these resources: once the delete of one has begun, a stop no longer skips the steps of any."""

    def record(self, entry: Entry) -> None:
        """Apply a change to the state alone."""
        self.working_state.apply(entry)

    def expect(self, urn: Urn) -> None:
        """Reserve an index for a new resource, so that the state has the program's order whichever step ends first."""
        self._awaited[urn] = self.working_state.allocate_number()

    def keep(self, record: Record, old_index: int | None, *, in_place: bool = True) -> int:
        """Put `record` in the state without calling a provider, and return its index."""
        index = self._index_for(record.urn, old_index, in_place)
        if index not in self.working_state or self.working_state[index] != record:
            self.record(successor_entry(self.working_state, record, index, old_index))
        return index

    def _index_for(self, urn: Urn, old_index: int | None, in_place: bool) -> int:
        if in_place and old_index is not None:
            return old_index
        return self._awaited.pop(urn) if urn in self._awaited else self.working_state.allocate_number()


def successor_entry(
    working_state: WorkingState, record: Record, index: int, old_index: int | None, end: int | None = None
) -> Entry:
    """Make the entry that puts `record` at `index` and retires the record that it succeeds."""
    if old_index is None or old_index not in working_state:
        return Entry(end=end, put={index: record})
    old = working_state[old_index]
    moves = {old.urn: record.urn} if old.urn != record.urn else {}
    if index == old_index:
        return Entry(end=end, put={index: record}, moves=moves)
    if old.pending_replacement or old.external:
        return Entry(end=end, put={index: record}, drop=(old_index,), moves=moves)
    return Entry(end=end, put={index: record, old_index: replace(old, pending_delete=True)}, moves=moves)


def with_outputs(record: Record, id_: str, outputs: Props, **more: Any) -> Record:
    """Copy `record` with an id and outputs, making its `additional_secret_outputs` secret."""
    secret = {
        name: conceal(outputs[name])
        for name in record.additional_secret_outputs
        if name in outputs and not isinstance(outputs[name], Secret)
    }
    return replace(record, id=id_, outputs=outputs | secret if secret else outputs, **more)


class Previewer(Executor):
    """The executor of a preview. It changes only its own working state, and asks providers what would happen."""

    preview = True

    async def authorise(self, step: Step, *, deferred: bool = False) -> None:
        return

    async def write(self, write: Write) -> Written:
        new, old = write.record, write.step.old
        base = self.working_state[write.old_index] if write.in_place and write.old_index is not None else None
        preview = await write.provider.preview(new, base, vacated=write.vacated)
        id_, outputs = new.id, preview.outputs if write.in_place else new.outputs | preview.outputs
        if write.in_place and (found := write.provider.id_in(outputs)) is not None:
            id_ = found
        if write.step.uncertain and old:
            # The replacement may not happen, so only the values that hold either way are known.
            id_, outputs = id_ if id_ == old.id else "", common_values(outputs, old.outputs)
        index = self.keep(with_outputs(new, id_, outputs), write.old_index, in_place=write.in_place)
        return Written(index, preview)

    async def delete(self, step: Step, provider: Provider, index: int, outcome: Entry) -> None:
        self.record(outcome)

    async def pin(self, pins: Mapping[str, Target]) -> None:
        return
