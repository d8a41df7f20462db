"""What the engine needs of a backend. Methods that are not coroutines block.

There are two implementations: the classes of the same names in this package, which keep files in a `Store`, and
those in `cloud/`, which call Pulumi Cloud. `opening.py` chooses between them.
"""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self

from engine.model.errors import StackdeckError, StoreError
from engine.model.events import StepEnded
from engine.model.holder import LockHolder
from engine.model.plan import Target
from engine.model.readers import Readers
from engine.model.record import Snapshot
from engine.model.references import StackName
from engine.model.update import Update, UpdateReport
from engine.model.urn import Urn
from engine.secrets.provider import KeySource, Vault
from engine.state.checkpoint import Checkpoint
from engine.state.codec import Json
from engine.state.history import HistoryEntry
from engine.state.journal import StoredJournal
from engine.state.working_state import Entry


@dataclass(frozen=True)
class StoredCheckpoint:
    """A checkpoint, and what is needed to replace exactly that one."""

    checkpoint: Checkpoint
    key: str
    data: bytes = b""
    tag: str | None = None
    """None if the stack doesn't exist yet."""

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


class Lock(Protocol):
    """Of two holders, at most one can write, and only over the checkpoint that it read."""

    def acquire(self, *, take_over: bool = False) -> None:
        """Raise `LockedError` if the stack is locked. With `take_over`, a dead holder doesn't count."""

    def verify(self) -> None:
        """Raise `LockLostError` if the lock was taken away."""

    def release(self) -> None: ...

    def holders(self) -> list[LockHolder]:
        """List the holders other than this one."""

    def break_all(self) -> None: ...


class Journal(Protocol):
    def add(self, entry: Entry) -> None: ...

    async def flush(self) -> None:
        """Return once the backend has every entry added so far. After one failure, every later call fails too."""


class Transaction(Protocol):
    """The writes of one update, of a recovery, which only commits, or of an action."""

    async def begin(self, snapshot: Snapshot, header: Json) -> Journal:
        """`snapshot` has the planned creates as its pending operations."""

    async def pin(self, pins: Mapping[str, Target]) -> None: ...

    async def commit(self, snapshot: Snapshot, report: UpdateReport) -> UpdateReport: ...

    async def begin_action(self, report: UpdateReport) -> None:
        """Add a history entry with the state as it is. It counts as failed until `end_action`."""

    async def end_action(self, report: UpdateReport) -> int:
        """Give that entry its result, and return its version."""


class History(Protocol):
    """The updates that have ended. Lists start with the newest."""

    def updates(self) -> list[Update]: ...

    def newest_first(self) -> Iterator[Update]: ...

    def latest_version(self) -> int: ...

    def entries(self) -> Iterator[HistoryEntry]: ...

    def steps_of(self, entry: HistoryEntry, urn: Urn) -> list[StepEnded] | None:
        """None if the update's steps were not recorded."""

    def snapshot(self, version: int, keyring: KeySource | None) -> Snapshot: ...

    def report(self, version: int, keyring: KeySource | None) -> UpdateReport: ...


class StackState(Protocol):
    """One stack, which may not exist yet. A `lock` argument is a result of this stack's `lock()`."""

    @property
    def url(self) -> str:
        """Of the backend."""

    @property
    def name(self) -> StackName:
        """As the backend lists it."""

    @property
    def organization(self) -> str:
        """What `pulumi.get_organization()` returns."""

    @property
    def default_organization(self) -> str | None:
        """The backend's."""

    @property
    def history(self) -> History: ...

    def keys(self, keyring: KeySource) -> KeySource:
        """Return `keyring`, extended by the backend's secrets service if it has one."""

    def require_supported(self) -> None:
        """Refuse a stack that has a setting in the backend which Stackdeck can't honour."""

    def lock(self) -> Lock: ...

    def under(self, lock: Any) -> Self:
        """Return a view whose writes fail once `lock` is lost."""

    def transaction(
        self, lock: Any, stored: StoredCheckpoint, vault: Vault, summary: Update, runtime: str
    ) -> Transaction:
        """`summary` is what is known of the update at its start, and `runtime` is the project's."""

    def exists(self) -> bool: ...

    def stamp(self) -> object: ...

    def is_interrupted(self) -> bool: ...

    def load(
        self, *, missing_ok: bool = False, damaged_ok: bool = False, known: StoredCheckpoint | None = None
    ) -> StoredCheckpoint: ...

    def parse(self, data: bytes, name: str) -> Checkpoint:
        """Read an export, and refuse one whose secrets this backend can't open."""

    def draft(self, previous: StoredCheckpoint, checkpoint: Checkpoint) -> StoredCheckpoint: ...

    def save(self, draft: StoredCheckpoint) -> StoredCheckpoint: ...

    def back_up(self, stored: StoredCheckpoint) -> None: ...

    def journal(self) -> StoredJournal | None:
        """Read what an unfinished update has done that is not in the checkpoint."""

    def tags(self) -> dict[str, str]: ...

    def set_tag(self, name: str, value: str | None) -> None:
        """Set a tag, or remove it for None. It needs no lock."""

    def pins(self) -> dict[str, Target]: ...

    def save_pins(self, pins: Mapping[str, Target]) -> None: ...

    def pending_plan(self) -> bytes | None: ...

    def save_pending_plan(self, data: bytes | None) -> None: ...

    def readers(self) -> Readers:
        """Find the stacks that refer to this one."""

    def remove(self, stored: StoredCheckpoint) -> None: ...


class Backend(Protocol):
    @property
    def default_organization(self) -> str | None:
        """The one whose stacks have short names. Another's are `ORGANIZATION/STACK`. None if there are none."""

    def stack_names(self, project: str) -> list[str]: ...

    def stack(self, project: str, name: str) -> StackState: ...


def checkpoint_summary(state: StackState) -> tuple[str, int]:
    """Return the checkpoint's time and resource count, or ("", 0) if it can't be opened."""
    try:
        checkpoint = state.load(missing_ok=True).checkpoint
    except StoreError:
        raise
    except StackdeckError:
        return "", 0
    return checkpoint.time, checkpoint.resource_count
