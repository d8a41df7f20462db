"""A store in a folder: `file://`."""

import hashlib
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from engine.model.errors import StoreError
from engine.state.store import Blob
from engine.support.files import exclusive, make_folder, sync_folder

# Pulumi's storage library keeps a file's metadata beside it, under this suffix.
_ATTRIBUTES = ".attrs"
_DRAFT_LIFE_SECONDS = 24 * 3600


class LocalStore:
    def __init__(self, root: Path, url: str) -> None:
        self.url = url
        self._root = root

    def get(self, key: str) -> Blob | None:
        with self._explained("read", key):
            try:
                data = (self._root / key).read_bytes()
            except FileNotFoundError:
                return None
        return Blob(data, _tag(data))

    def put(self, key: str, data: bytes) -> None:
        with self._explained("write", key), self._draft(key, data) as draft:
            self._install(draft, key)
            sync_folder((self._root / key).parent)

    def put_if(self, key: str, data: bytes, tag: str | None) -> str | None:
        with self._explained("write", key), self._draft(key, data) as draft:
            # Makes compare and replace one step among Stackdeck's processes.
            with exclusive(draft.with_name(f"{_tag(key.encode())[:16]}.turn")):
                found = self.get(key)
                if (found and found.tag) != tag:
                    return None
                self._install(draft, key)
            sync_folder((self._root / key).parent)
            _remove_abandoned(draft.parent)
        return _tag(data)

    def append(self, prefix: str, index: int, data: bytes) -> None:
        path = self._root / f"{prefix}.log"
        with self._explained("write", prefix):
            if index == 0:
                make_folder(path.parent)
            # Only the first piece creates the file: a log that a recovery has removed must stay removed.
            flags = os.O_WRONLY | os.O_APPEND | (os.O_CREAT | os.O_EXCL if index == 0 else 0)
            with os.fdopen(os.open(path, flags, 0o666), "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if index == 0:
                sync_folder(path.parent)

    def delete(self, key: str) -> None:
        with self._explained("delete", key):
            (self._root / key).unlink(missing_ok=True)
            (self._root / f"{key}{_ATTRIBUTES}").unlink(missing_ok=True)

    def listing(self, folder: str) -> dict[str, float]:
        def fail(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):
                raise error

        found = {}
        with self._explained("list", folder):
            for parent, _, names in os.walk(self._root / folder, onerror=fail, followlinks=True):
                for path in (Path(parent, name) for name in names if not name.endswith(_ATTRIBUTES)):
                    with suppress(FileNotFoundError):
                        found[path.relative_to(self._root).as_posix()] = path.stat().st_mtime
        return dict(sorted(found.items()))

    @contextmanager
    def _draft(self, key: str, data: bytes) -> Iterator[Path]:
        # Not beside the target, where Pulumi would take a draft in the locks folder for a lock. But under the
        # same top folder: `.pulumi` may be a volume of its own, and a rename can't leave its file system.
        draft = self._root / key.partition("/")[0] / ".drafts" / f"{uuid.uuid4().hex}.tmp"
        make_folder(draft.parent)
        make_folder((self._root / key).parent)
        try:
            with draft.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            yield draft
        finally:
            draft.unlink(missing_ok=True)

    def _install(self, draft: Path, key: str) -> None:
        path = self._root / key
        with suppress(FileNotFoundError):
            draft.chmod(path.stat().st_mode)
        (self._root / f"{key}{_ATTRIBUTES}").unlink(missing_ok=True)
        draft.replace(path)

    @contextmanager
    def _explained(self, verb: str, key: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"can't {verb} {self._root / key}: {error.strerror}") from error


def _remove_abandoned(drafts: Path) -> None:
    for draft in drafts.glob("*.tmp"):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > _DRAFT_LIFE_SECONDS:
                draft.unlink()


def _tag(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
