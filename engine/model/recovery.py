"""What a recovery found, and what the user decides about it."""

import enum
from dataclasses import dataclass

from engine.model.holder import Holder
from engine.model.record import Action, Record


class Finding(enum.StrEnum):
    OURS = "ours"
    """It exists, and is provably the object that the interrupted update worked on."""
    EXISTS = "exists"
    """An object of that name exists, but nothing shows who made it."""
    ABSENT = "absent"
    UNKNOWN = "unknown"
    """Its id was never known, so it can't be looked up."""


@dataclass(frozen=True, slots=True)
class Interrupted:
    action: Action
    record: Record
    finding: Finding

    @property
    def key(self) -> str:
        return f"{self.record.urn}#{self.record.id}"

    @property
    def is_a_choice(self) -> bool:
        """Only a create leaves something that the state may or may not take in."""
        return self.action is Action.CREATING and self.finding is not Finding.ABSENT


@dataclass(frozen=True, slots=True)
class Choice:
    adopt: bool
    """Otherwise it is forgotten: the state stops mentioning it, and whatever exists is left alone."""
    id: str = ""
    """The object to adopt, where the user had to find it."""


@dataclass(frozen=True, slots=True)
class Recovery:
    needed: bool
    holder: Holder | None = None
    """The dead holder of the lock."""
    completed: int = 0
    """Operations that the journal shows as ended."""
    overtaken: bool = False
    """Another tool has written the state since, so the journal is checked against reality, not replayed."""
    interrupted: tuple[Interrupted, ...] = ()
