"""One writer at a time, among Stackdeck's processes and Pulumi's.

Pulumi treats any file in a stack's lock folder as a lock. Ours has a fixed name and is created conditionally,
so that of two Stackdecks exactly one wins; the folder is listed afterwards for Pulumi's. A holder checks that
the lock is still its own before each write.
"""

import getpass
import os
import socket
import threading
import time
import uuid
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from engine.model.errors import LockedError, LockLostError, StoreError
from engine.model.holder import LockHolder
from engine.state.checkpoint import timestamp
from engine.state.codec import Json, dump_json
from engine.state.layout import StoreLayout
from engine.state.store import Blob, Store

# A preview takes no lock, and so doesn't import psutil.
if TYPE_CHECKING:
    import psutil

FORMAT = 1
HEARTBEAT_SECONDS = 5.0
HEARTBEAT_TIMEOUT_SECONDS = 60.0

# This process's tokens. A lock with our pid and another token is one that we failed to remove during an outage.
_in_use: set[str] = set()


class StoreLock:
    def __init__(self, store: Store, layout: StoreLayout) -> None:
        self._store = store
        self._layout = layout
        self._key = f"{layout.locks}/stackdeck.json"
        self._heartbeat_key = f"{layout.ours}/heartbeat.json"
        self._token = uuid.uuid4().hex
        self._tag: str | None = None
        self._has_heartbeat = False
        self._released = threading.Event()
        self._heartbeat_thread = threading.Thread(target=self._send_heartbeats, name="heartbeat", daemon=True)

    def acquire(self, *, take_over: bool = False) -> None:
        """Take the lock. With `take_over`, replace a Stackdeck lock whose holder is dead."""
        import psutil

        ours = {"token": self._token, "machine": machine_id(), "born": start_time(psutil.Process())}
        content = dump_json(
            {
                "pid": os.getpid(),
                "username": user_name(),
                "hostname": socket.gethostname(),
                "timestamp": timestamp(),
                "stackdeck": {"format": FORMAT, **ours},
            }
        )
        _in_use.add(self._token)
        self._has_heartbeat = take_over
        try:
            self._tag = self._store.put_if(self._key, content, self._abandoned_tag() if take_over else None)
            if self._tag is None or list(self._store.listing(self._layout.locks)) != [self._key]:
                raise locked_error(self.holders())
        except BaseException:
            self.release()
            raise
        self._heartbeat_thread.start()

    def verify(self) -> None:
        found = self._store.get(self._key)
        if found is None or found.tag != self._tag:
            raise LockLostError(
                "this update lost the stack's lock, and stopped writing",
                hint="Someone cancelled it or took it over. Run `stackdeck recover`.",
            )

    def release(self) -> None:
        self._released.set()
        if self._heartbeat_thread.is_alive():
            self._heartbeat_thread.join()
        try:
            if self._tag:
                if self._has_heartbeat:
                    self.verify()
                    self._store.delete(self._heartbeat_key)
                self.verify()
                self._store.delete(self._key)
        except LockLostError:
            pass
        finally:
            self._tag = None
            _in_use.discard(self._token)

    def holders(self) -> list[LockHolder]:
        """Everyone but this process who has a lock on the stack."""
        found = ((key, self._store.get(key)) for key in self._store.listing(self._layout.locks))
        return [
            self._describe(blob) for key, blob in found if blob and (key, blob.tag) != (self._key, self._tag)
        ]

    def break_all(self) -> None:
        """Delete every lock, for `cancel`. A holder that is still running finds out at its next write."""
        for key in self._store.listing(self._layout.locks):
            self._store.delete(key)

    def _send_heartbeats(self) -> None:
        while not self._released.wait(HEARTBEAT_SECONDS):
            try:
                self.verify()
                beat = {"format": FORMAT, "token": self._token, "time": timestamp()}
                self._has_heartbeat = True
                self._store.put(self._heartbeat_key, dump_json(beat))
            except LockLostError:
                return
            except StoreError:
                continue

    def _abandoned_tag(self) -> str | None:
        found = self._store.get(self._key)
        if found is None:
            return None
        holder = self._describe(found)
        if holder.dead and not holder.local:
            # An old heartbeat may be only clock skew, so wait to see whether it changes.
            time.sleep(2 * HEARTBEAT_SECONDS)
            if self._describe(found).heartbeat != holder.heartbeat:
                holder = replace(holder, dead=False)
        if not holder.dead:
            raise locked_error([holder])
        return found.tag

    def _describe(self, lock: Blob) -> LockHolder:
        fields = _fields(lock)
        ours = fields.get("stackdeck")
        since = _time(fields.get("timestamp"))
        holder = LockHolder(
            fields.get("username", "?"), fields.get("hostname", "?"), fields.get("pid", 0), since
        )
        if not isinstance(ours, dict):
            return holder
        if ours.get("format") != FORMAT or not ours.keys() >= {"token", "machine", "born"}:
            return replace(holder, tool="stackdeck")
        beat = _fields(self._store.get(self._heartbeat_key))
        heartbeat = _time(beat.get("time")) if beat.get("token") == ours["token"] else since
        local = ours["machine"] == machine_id()
        silent = (
            heartbeat is None or (datetime.now(UTC) - heartbeat).total_seconds() > HEARTBEAT_TIMEOUT_SECONDS
        )
        if local and holder.pid == os.getpid():
            dead = ours["token"] not in _in_use
        elif local:
            dead = not is_running(holder.pid, ours["born"])
        else:
            dead = silent
        return replace(holder, tool="stackdeck", heartbeat=heartbeat, local=local, dead=dead)


def locked_error(holders: list[LockHolder]) -> LockedError:
    if not holders:
        return LockedError("another update had the stack locked a moment ago", hint="Try again.")
    holder = holders[0]
    if holder.dead:
        hint = "Its holder is gone. Run `stackdeck recover`."
    elif holder.tool == "stackdeck":
        hint = "Wait for that update to end. `stackdeck cancel` stops it at its next write."
    else:
        hint = "Wait for it to end. If you are sure that it is no longer running, run `stackdeck cancel`."
    return LockedError(f"the stack is locked by {holder}", hint=hint)


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())


def machine_id() -> str:
    """Identify this boot and pid namespace. Equal host names don't prove that pids are comparable."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return f"{socket.gethostname()} {uuid.getnode()}"


def start_time(process: "psutil.Process") -> float:
    """Return the start time, to detect a reused pid. On Linux it counts from boot, so clock changes cancel out."""
    import psutil

    return round(process.create_time() - (psutil.boot_time() if psutil.LINUX else 0), 2)


def is_running(pid: int, born: float) -> bool:
    import psutil

    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and abs(start_time(process) - born) < 2
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True


def _fields(blob: Blob | None) -> Json:
    """Parse a lock file. An unreadable one has no fields, but still counts as a lock."""
    try:
        return dict(orjson.loads(blob.data)) if blob else {}
    except (ValueError, TypeError):
        return {}


def _time(text: str | None) -> datetime | None:
    try:
        return datetime.fromisoformat(text or "").astimezone(UTC)
    except (ValueError, TypeError, OverflowError):
        return None
