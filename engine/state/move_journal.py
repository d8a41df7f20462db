"""The journal of a `state move`: everything that the move will write, to both stacks.

Its secrets are already encrypted, each with its own stack's key, so finishing a move needs neither passphrase.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Self

from engine.model.plan import Target
from engine.model.references import StackName
from engine.model.urn import Urn
from engine.state.codec import Json, reading
from engine.state.journal import StoredJournal


@dataclass(frozen=True, slots=True)
class StackWrites:
    """What a move writes to one of its two stacks."""

    name: StackName
    previous: str
    """The digest of the checkpoint that the move was planned from."""
    version: int
    """The stack's latest update before the move."""
    resources: Mapping[Urn, str]
    """The ids of the moved resources, by their URNs in this stack."""
    deployment: Json
    history_entry: Json

    def to_json(self) -> Json:
        return {
            "name": list(self.name),
            "previous": self.previous,
            "version": self.version,
            "resources": list(self.resources.items()),
            "deployment": self.deployment,
            "historyEntry": self.history_entry,
        }

    @classmethod
    def from_json(cls, data: Json) -> Self:
        resources = {Urn(urn): id_ for urn, id_ in data["resources"]}
        name = StackName(*data["name"])
        return cls(
            name, data["previous"], data["version"], resources, data["deployment"], data["historyEntry"]
        )


@dataclass(frozen=True, slots=True)
class MoveJournal:
    id: str
    source: StackWrites
    destination: StackWrites
    pins: Mapping[str, Target]
    """All of the destination's."""

    def to_json(self, *, in_source: bool) -> Json:
        return {
            "id": self.id,
            "inSource": in_source,
            "source": self.source.to_json(),
            "destination": self.destination.to_json(),
            "pins": {provider: asdict(pin) for provider, pin in self.pins.items()},
        }

    @classmethod
    def read(cls, journal: StoredJournal) -> tuple[Self, bool]:
        """Read a move's journal, and whether this copy of it is the source's."""
        with reading("the journal"):
            data = journal.header["move"]
            source, destination = (StackWrites.from_json(data[each]) for each in ("source", "destination"))
            pins = {provider: Target(**pin) for provider, pin in data["pins"].items()}
            return cls(data["id"], source, destination, pins), data["inSource"]
