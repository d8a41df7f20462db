"""Atomic writes, file locks, and private files for credentials."""

import fcntl
import hashlib
import os
import stat
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from errno import EWOULDBLOCK
from pathlib import Path
from typing import IO

TIMEOUT_SECONDS = 60.0


class PrivateFile:
    """A temporary file for credentials that a program reads only from a file. On Linux it stays in memory."""

    def __init__(self, content: bytes) -> None:
        self._file: IO[bytes]
        if hasattr(os, "memfd_create"):
            self._file = os.fdopen(os.memfd_create("stackdeck"), "wb")
            self.path = f"/dev/fd/{self._file.fileno()}"
        else:
            self._file = tempfile.NamedTemporaryFile(prefix="stackdeck-")  # noqa: SIM115
            self.path = self._file.name
        self._file.write(content)
        self._file.flush()

    def fileno(self) -> int:
        return self._file.fileno()

    def close(self) -> None:
        self._file.close()


def write_atomically(path: Path, data: bytes, *, mode: int = 0o666) -> None:
    """Replace `path` durably. An existing file keeps its permissions, and a symbolic link its target."""
    if path.exists() and not path.is_file():
        # A pipe or a device, such as /dev/stdout, must be written to and never replaced.
        path.write_bytes(data)
        return
    path = path.resolve()
    make_folder(path.parent)
    draft = path.with_name(f"{_draft_prefix(path)}{uuid.uuid4().hex}.tmp")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            with suppress(FileNotFoundError):
                os.fchmod(file.fileno(), stat.S_IMODE(path.stat().st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):
            draft.unlink()
    sync_folder(path.parent)


def remove_drafts(path: Path) -> None:
    """Remove what killed writers of `path` left beside it. The caller must hold a lock that excludes other writers."""
    path = path.resolve()
    for draft in path.parent.glob(f"{_draft_prefix(path)}*.tmp"):
        with suppress(OSError):
            draft.unlink()


def _draft_prefix(path: Path) -> str:
    # A digest, since the file's own name may leave no room for more.
    return f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:8]}-"


def make_folder(folder: Path) -> None:
    """Create `folder` and its parents durably."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    """Make the creation or renaming of a file in `folder` survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def exclusive(path: Path, *, wait_forever: bool = False) -> Iterator[int]:
    """Lock a folder or a file (created if missing) against other processes and threads, and yield its descriptor.

    The kernel releases the lock if its holder crashes, but not if it is suspended, so by default the wait times out.
    """
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_WRONLY | os.O_CREAT, 0o666)
    try:
        if wait_forever:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not _try_lock(descriptor):
            if time.monotonic() > deadline:
                raise OSError(EWOULDBLOCK, "another Stackdeck is stuck or suspended while it writes there")
            time.sleep(0.005)
        yield descriptor
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
