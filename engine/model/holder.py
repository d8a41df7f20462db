"""Who has a stack locked."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime


@dataclass(frozen=True, slots=True)
class LockHolder:
    user: str
    host: str
    """Empty if the backend doesn't know the process."""
    pid: int
    since: datetime | None
    tool: str = "pulumi"
    heartbeat: datetime | None = None
    local: bool = False
    """On this machine, where the process itself can be looked up."""
    dead: bool = False
    """Never true of Pulumi's locks, which have no heartbeat."""

    def __str__(self) -> str:
        text = (
            f"{self.user}@{self.host} ({self.tool}, pid {self.pid})"
            if self.host
            else f"{self.user} ({self.tool})"
        )
        if self.since:
            text += f" since {self.since.astimezone():%Y-%m-%d %H:%M:%S}"
        if self.heartbeat:
            text += (
                f", last heartbeat {max(0, (datetime.now(UTC) - self.heartbeat).total_seconds()):.0f} s ago"
            )
        return text


class LockStatus:
    """What follows from a stack's holders, for a class that has read them."""

    __slots__ = ()
    holders: Sequence[LockHolder]
    interrupted: bool

    @property
    def active_holder(self) -> LockHolder | None:
        return next((holder for holder in self.holders if not holder.dead), None)

    @property
    def needs_recovery(self) -> bool:
        return not self.active_holder and (self.interrupted or bool(self.holders))
