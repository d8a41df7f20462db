"""What a recovery found, and what the user decides about it."""

import enum
from dataclasses import dataclass

from engine.model.holder import LockHolder
from engine.model.record import Action, Record
from engine.model.state_move import InterruptedMove


class Finding(enum.StrEnum):
    OURS = "ours"
    """It exists, and is provably the object that the interrupted update worked on."""
    EXISTS = "exists"
    """An object of that name exists, but nothing shows who made it."""
    ABSENT = "absent"
    UNKNOWN = "unknown"
    """Its id was never known, or its provider failed to look it up."""


@dataclass(frozen=True, slots=True)
class Interrupted:
    action: Action
    record: Record
    finding: Finding
    problem: str = ""
    """Why its provider failed to look it up."""

    @property
    def key(self) -> str:
        return f"{self.record.urn}#{self.record.id}"

    @property
    def needs_choice(self) -> bool:
        """Whether the user may choose to adopt or forget its object: after a create, or a failed lookup."""
        return bool(self.problem) or (self.action is Action.CREATING and self.finding is not Finding.ABSENT)

    @property
    def needs_id(self) -> bool:
        """Whether the user must give an id to adopt it."""
        return self.finding is Finding.UNKNOWN and not self.record.id


@dataclass(frozen=True, slots=True)
class Choice:
    adopt: bool
    """Otherwise it is forgotten: the state stops mentioning it, and whatever exists is left alone."""
    id: str = ""
    """The object to adopt, where the user had to find it."""


@dataclass(frozen=True, slots=True)
class Recovery:
    needed: bool
    holder: LockHolder | None = None
    """The dead holder of the lock."""
    completed: int = 0
    """Operations that the journal shows as ended."""
    overtaken: bool = False
    """Another tool has written the state since, so the journal is checked against reality, not replayed."""
    interrupted: tuple[Interrupted, ...] = ()
    move: InterruptedMove | None = None
    """What was interrupted, if that is a `state move` and not an update."""
