"""Tracks the files that a program reads. Saving one of them starts a new preview and invalidates an approval."""

from __future__ import annotations

import hashlib
import os
import re
import stat
import sys
import threading
from pathlib import Path
from typing import Any

_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/lib/", "/usr/share/", "/run/", "/var/run/")
# Matches by pattern too, because the engine asks about files of a program's Python, which may not be its own.
_INSTALLED = re.compile(r"/(site|dist)-packages/|/lib(64)?/python3\.\d+/")
_FILE_EVENTS = frozenset({"open", "os.listdir", "os.scandir", "os.rename"})
_SCRATCH = re.compile(r"\..*\.sw.|.*~|\.?#.*|4913|.*\.tmp|.*___jb_(tmp|old)___|__pycache__|\.DS_Store")


def is_scratch(name: str) -> bool:
    """Whether `name` is a temporary or backup file of an editor, of Python or of the OS."""
    return _SCRATCH.fullmatch(name) is not None


def is_library(path: str) -> bool:
    return path.startswith(_LIBRARY) or _INSTALLED.search(path) is not None


def is_system(path: str) -> bool:
    return path.startswith(_SYSTEM)


_LIBRARY = ("<", f"{Path(os.__file__).parent}/", f"{Path(__file__).parent}/")


def digest(path: str) -> str:
    """Hash a file's content, or a folder's names if `path` ends in a slash. Empty if it can't be read."""
    try:
        if path.endswith("/"):
            names = sorted(entry.name for entry in Path(path).iterdir() if not is_scratch(entry.name))
            return hashlib.sha256(os.fsencode("/".join(names))).hexdigest()
        if not stat.S_ISREG(Path(path).stat().st_mode):
            return ""
        result = hashlib.sha256()
        with Path(path).open("rb") as file:
            while block := file.read(1 << 20):
                result.update(block)
        return result.hexdigest()
    except (OSError, ValueError):
        return ""


class Reads:
    """Records each file's digest just before the program reads it, so a save in between shows as a change."""

    def __init__(self, root: str) -> None:
        self._root = f"{root}/"
        self._digests: dict[str, str] = {}
        self._written: set[str] = set()
        self._busy = threading.local()

        # Python calls this for every `id()` and `frame.f_code` too, and calls a method much more slowly.
        def on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
            if event in _FILE_EVENTS:
                self._on_file_event(event, arguments)

        sys.addaudithook(on_audit_event)

    def digests(self) -> dict[str, str]:
        """Return the digests, except for files that the program wrote and temporary files that no longer exist."""
        written_in = {f"{Path(path).parent}/" for path in self._written}
        return {
            path: value
            for path, value in list(self._digests.items())
            if path not in self._written
            and path not in written_in
            and (path.startswith(self._root) or Path(path).exists())
        }

    @property
    def latest(self) -> str | None:
        """The module that was read last."""
        return next((path for path in reversed(self._digests) if path.endswith(".py")), None)

    def _on_file_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if getattr(self._busy, "now", False):
            return
        name = arguments[1] if event == "os.rename" else arguments[0] or "."
        if isinstance(name, int):
            return
        self._busy.now = True
        try:
            path = os.path.abspath(os.fsdecode(name))  # noqa: PTH100
            if is_library(f"{path}/") or (is_system(f"{path}/") and not f"{path}/".startswith(self._root)):
                return
            if event == "os.rename" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
                self._written.add(path)
            elif event == "open":
                self._record_digest(path)
            elif "importlib" not in sys._getframe(2).f_code.co_filename:
                self._record_digest(f"{path}/")
        except (OSError, TypeError, ValueError):
            pass  # An exception here would reach the program, from a call that might otherwise succeed.
        finally:
            self._busy.now = False

    def _record_digest(self, path: str) -> None:
        if path not in self._digests:
            self._digests[path] = digest(path)
