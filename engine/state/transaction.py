"""The order of an update's writes to a store, which is what lets a crash at any moment lose nothing.

1. The journal's first line, which names the checkpoint that was read and the one about to be written.
2. That checkpoint, with the planned creates as pending operations, so that Pulumi too would see a crash.
3. The journal's entries.
4. The journal's last line, which names the final checkpoint; that checkpoint; the history entry.
5. The journal is removed.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Protocol

from engine.model.errors import StoreError
from engine.model.plan import Target
from engine.model.record import Snapshot
from engine.model.update import UpdateReport
from engine.secrets.provider import Vault
from engine.state.codec import Json
from engine.state.history import StoreHistory
from engine.state.interface import Lock, StackState, StoredCheckpoint
from engine.state.journal import Journal
from engine.state.layout import StoreLayout
from engine.state.lock import StoreLock
from engine.state.store import Store
from engine.support.tasks import uninterrupted


@asynccontextmanager
async def locked(state: StackState, *, take_over: bool = False) -> AsyncIterator[Lock]:
    lock = state.lock()
    try:
        await uninterrupted(asyncio.to_thread(lock.acquire, take_over=take_over))
        yield lock
    except BaseException:
        # If the backend is down, the first error is the one that says what to do.
        with suppress(StoreError):
            await uninterrupted(asyncio.to_thread(lock.release))
        raise
    await uninterrupted(asyncio.to_thread(lock.release))


class _Files(StackState, Protocol):
    """A stack in a store."""

    store: Store
    layout: StoreLayout

    @property
    def history(self) -> StoreHistory: ...

    def remove_journal(self) -> None: ...


class StoreTransaction:
    def __init__(self, state: _Files, lock: StoreLock, stored: StoredCheckpoint, vault: Vault) -> None:
        self._store = state.store
        self._state = state.under(lock)
        self._lock = lock
        self._stored = stored
        self._vault = vault
        self._journal: Journal | None = None
        self._action_version = 0

    async def begin(self, snapshot: Snapshot, header: Json) -> Journal:
        await asyncio.to_thread(self._state.remove_journal)
        draft = await asyncio.to_thread(self._draft, snapshot)
        header = {"previous": self._stored.digest, "base": draft.digest, **header}
        self._journal = Journal(self._store, self._state.layout, self._lock, self._vault, header)
        await self._journal.flush()
        await asyncio.to_thread(self._save, draft)
        return self._journal

    async def pin(self, pins: Mapping[str, Target]) -> None:
        await asyncio.to_thread(self._state.save_pins, pins)

    async def commit(self, snapshot: Snapshot, report: UpdateReport) -> UpdateReport:
        """Write the final checkpoint and the history entry. Return the report with its version."""
        draft = await asyncio.to_thread(self._draft, snapshot)
        if self._journal:
            self._journal.close(draft.digest)
            await self._journal.flush()
        version = await asyncio.to_thread(self._finish, draft, report)
        return replace(report, update=replace(report.update, version=version))

    async def begin_action(self, report: UpdateReport) -> None:
        def add() -> int:
            plain = self._stored.checkpoint.to_file(self._state.layout.qualified_name)
            return self._state.history.add(report, plain, self._vault)

        self._action_version = await asyncio.to_thread(add)

    async def end_action(self, report: UpdateReport) -> int:
        report = replace(report, update=replace(report.update, version=self._action_version))
        await asyncio.to_thread(self._state.history.amend, report, self._vault)
        return self._action_version

    def _draft(self, snapshot: Snapshot) -> StoredCheckpoint:
        return self._state.draft(self._stored, self._stored.checkpoint.with_snapshot(snapshot, self._vault))

    def _save(self, draft: StoredCheckpoint) -> None:
        self._stored = self._state.save(draft)

    def _finish(self, draft: StoredCheckpoint, report: UpdateReport) -> int:
        self._save(draft)
        plain = draft.checkpoint.to_file(self._state.layout.qualified_name)
        version = self._state.history.add(report, plain, self._vault)
        self._state.remove_journal()
        return version
