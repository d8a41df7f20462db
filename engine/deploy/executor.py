"""What is done with a step once it is decided: all that differs between a preview and an update."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from engine.model.plan import Step, Target
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import Props, Secret, conceal
from engine.planning.approval import Approval
from engine.planning.diff import agreed
from engine.providers.base.provider import Lack, Provider
from engine.state.working_state import Entry, Ledger


class Skipped(Exception):
    """A step that isn't started. The cause has been reported where it arose."""


@dataclass(frozen=True, slots=True)
class Write:
    """A create, or an update in place, of `record`."""

    step: Step
    provider: Provider
    record: Record
    old_slot: int | None = None
    in_place: bool = False
    vacated: bool = False
    """What has its name now is deleted first."""


@dataclass(frozen=True, slots=True)
class Written:
    slot: int
    notes: tuple[str, ...] = ()
    lacks: Lack | None = None


class Executor(ABC):
    preview: bool
    approval: Approval | None = None

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._awaited: dict[Urn, int] = {}

    @abstractmethod
    async def authorise(self, step: Step, *, deferred: bool = False) -> None:
        """Raises unless the step may be done."""

    @abstractmethod
    async def write(self, write: Write) -> Written: ...

    @abstractmethod
    async def delete(self, step: Step, provider: Provider, slot: int, outcome: Entry) -> None:
        """`outcome` is what the state records once the object is gone."""

    @abstractmethod
    async def pin(self, pins: Mapping[str, Target]) -> None: ...

    def authorise_data_loss(self, urns: Sequence[Urn]) -> None:  # noqa: B027
        """Raises unless the user has accepted that replacing these resources loses their data."""

    def finish_together(self, urns: Collection[Urn]) -> None:  # noqa: B027
        """Once one of these has begun to be deleted, a stop holds back no step of any of them."""

    def record(self, entry: Entry) -> None:
        """A change to the state alone."""
        self.ledger.apply(entry)

    def expect(self, urn: Urn) -> None:
        """Saves a new resource its place, so that the state is in the program's order whichever step is quicker."""
        self._awaited[urn] = self.ledger.fresh_number()

    def keep(self, record: Record, old_slot: int | None, *, in_place: bool = True) -> int:
        """Put `record` in the state without calling a provider. Gives its slot."""
        slot = self._slot_for(record.urn, old_slot, in_place)
        if slot not in self.ledger or self.ledger[slot] != record:
            self.record(succession(self.ledger, record, slot, old_slot))
        return slot

    def _slot_for(self, urn: Urn, old_slot: int | None, in_place: bool) -> int:
        if in_place and old_slot is not None:
            return old_slot
        return self._awaited.pop(urn) if urn in self._awaited else self.ledger.fresh_number()


def succession(
    ledger: Ledger, record: Record, slot: int, old_slot: int | None, end: int | None = None
) -> Entry:
    """The entry that puts `record` in `slot`, and retires the record that it succeeds."""
    if old_slot is None or old_slot not in ledger:
        return Entry(end=end, put={slot: record})
    old = ledger[old_slot]
    moves = {old.urn: record.urn} if old.urn != record.urn else {}
    if slot == old_slot:
        return Entry(end=end, put={slot: record}, moves=moves)
    if old.pending_replacement or old.external:
        return Entry(end=end, put={slot: record}, drop=(old_slot,), moves=moves)
    return Entry(end=end, put={slot: record, old_slot: replace(old, doomed=True)}, moves=moves)


def with_outputs(record: Record, id_: str, outputs: Props, **more: Any) -> Record:
    """Also conceals the outputs that the program asked to have secret."""
    secret = {
        name: conceal(outputs[name])
        for name in record.additional_secret_outputs
        if name in outputs and not isinstance(outputs[name], Secret)
    }
    return replace(record, id=id_, outputs=outputs | secret if secret else outputs, **more)


class Previewer(Executor):
    """Writes nothing: the ledger is its own, and providers are only asked what would happen."""

    preview = True

    async def authorise(self, step: Step, *, deferred: bool = False) -> None:
        return

    async def write(self, write: Write) -> Written:
        new, old = write.record, write.step.old
        base = self.ledger[write.old_slot] if write.in_place and write.old_slot is not None else None
        forecast = await write.provider.forecast(new, base, vacated=write.vacated)
        id_, outputs = new.id, forecast.outputs if write.in_place else new.outputs | forecast.outputs
        if write.in_place and (found := write.provider.id_in(outputs)) is not None:
            id_ = found
        if write.step.uncertain and old:
            # It may also stay, so only what holds either way is known.
            id_, outputs = id_ if id_ == old.id else "", agreed(outputs, old.outputs)
        slot = self.keep(with_outputs(new, id_, outputs), write.old_slot, in_place=write.in_place)
        return Written(slot, forecast.notes, forecast.lacks)

    async def delete(self, step: Step, provider: Provider, slot: int, outcome: Entry) -> None:
        self.record(outcome)

    async def pin(self, pins: Mapping[str, Target]) -> None:
        return
