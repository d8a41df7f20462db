"""Notices the saves that call for a new preview.

A save counts when the content of a file that the last preview read has changed, so touching a file, an
editor's swap file and a file that the program writes start nothing. Folders are watched, not files, because
many editors save by replacing the file. Events only make it quick: watchfiles can lose one, and a network folder
sends none, so the files' times and sizes are compared as well.
"""

import asyncio
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from watchfiles import awatch

from engine.model.plan import Plan
from engine.support.sources import (
    FileStamp,
    current_digests,
    file_stamp,
    is_code,
    is_pattern,
    is_scratch,
    project_path,
)

_QUIET_MILLISECONDS = 2
_MAX_FOLDERS = 200
_NOT_SOURCE = {"node_modules", "__pycache__", "venv", "site-packages"}


class SaveWatcher:
    def __init__(self, root: Path, settings_files: list[Path], on_save: Callable[[], None]) -> None:
        self._root = root
        self._settings = [project_path(str(path), root) for path in settings_files]
        self._on_save = on_save
        self._read: dict[str, str] = {}
        self._stamps: dict[str, FileStamp | None] = {}
        self._ended = 0.0
        self._broken = True
        self._changed_last_time: set[str] = set()
        self.folders = {root}
        self.rewatch = asyncio.Event()

    def preview_began(self) -> None:
        self._ended = float("inf")
        self._read = current_digests([*self._read, *self._settings], self._root)

    def preview_ended(self, plan: Plan | None) -> None:
        """Watch the files that a preview read. `plan` is None if it failed before the program ran."""
        self._ended = time.time()
        self._broken = plan is None or bool(plan.errors)
        # A program that failed early hasn't read all that it uses.
        kept = self._read if self._broken else {path: self._read[path] for path in self._settings}
        self._read = {**kept, **(plan.basis.sources if plan else {})}
        folders = {self._folder_of(path) for path in self._read} | (
            self._source_folders() if self._broken else set()
        )
        if folders != self.folders:
            self.folders = folders
            self.rewatch.set()
        # Files that changed during the run. One that changes in every run is written by the program's subprocess.
        changed = self._changed(list(self._read))
        fresh = {path for path in changed if self._is_code(path) or path not in self._changed_last_time}
        self._changed_last_time = changed
        if fresh:
            self._on_save()

    async def run(self) -> None:
        watch = SharedWatch()
        watch.add(self)
        await watch.run()

    def notice(self, files: Iterable[str]) -> None:
        """Take the files that have events, which may be none, and some of which may be another stack's."""
        own = (file for file in files if not self.folders.isdisjoint((Path(file), Path(file).parent)))
        self._consider([*(project_path(file, self._root) for file in own), *self._touched()])

    def _touched(self) -> list[str]:
        before, self._stamps = self._stamps, {path: _stamp(self._root / path) for path in self._read}
        return [path for path, stamp in self._stamps.items() if path not in before or before[path] != stamp]

    def _consider(self, paths: list[str]) -> None:
        paths = [path for path in paths if not is_scratch(Path(path).name)]
        running = self._ended == float("inf")
        listings = [f"{Path(path).parent}/" for path in paths]
        listings += [path for path in self._read if paths and is_pattern(path)]
        known = [
            path
            for path in (*paths, *listings)
            if path in self._read and (self._is_code(path) or not running)
        ]
        # The fix for a broken program may be in a file that it never got to read.
        unknown = [
            path for path in paths if self._broken and path not in self._read and self._is_user_edit(path)
        ]
        # The files of a new folder came before it was watched.
        arrived = self._source_folders() - self.folders if any(map(self._is_folder, unknown)) else set()
        if arrived:
            self.folders |= arrived
            self.rewatch.set()
        if self._changed([*known, *unknown]) or arrived:
            self._on_save()

    def _changed(self, paths: list[str]) -> set[str]:
        now = current_digests(paths, self._root)
        changed = {path for path, digest in now.items() if digest != self._read.get(path, "")}
        self._read |= {path: digest for path, digest in now.items() if path in changed}
        return changed

    def _is_folder(self, path: str) -> bool:
        return (self._root / path).is_dir()

    def _is_code(self, path: str) -> bool:
        return is_code(path) or path in self._settings

    def _is_user_edit(self, path: str) -> bool:
        try:
            return self._is_code(path) or (self._root / path).stat().st_mtime > self._ended
        except OSError:
            return False

    def _folder_of(self, path: str) -> Path:
        """Find the nearest folder of `path` that exists, so that the creation of a missing file is seen."""
        full = Path(os.path.normpath(self._root / path))
        return next(folder for folder in (full, *full.parents) if folder.is_dir())

    def _source_folders(self) -> set[Path]:
        found: set[Path] = set()
        for folder, children, _ in os.walk(self._root):
            found.add(Path(folder))
            children[:] = [name for name in children if name not in _NOT_SOURCE and not name.startswith(".")]
            if len(found) >= _MAX_FOLDERS:
                break
        return found


class SharedWatch:
    """Watches the folders of several stacks with one thread."""

    def __init__(self) -> None:
        self._watchers: list[SaveWatcher] = []
        self._rewatch = asyncio.Event()

    def add(self, watcher: SaveWatcher) -> None:
        watcher.rewatch = self._rewatch
        self._watchers.append(watcher)
        self._rewatch.set()

    def remove(self, watcher: SaveWatcher) -> None:
        self._watchers.remove(watcher)
        self._rewatch.set()

    async def run(self) -> None:
        while True:
            self._rewatch.clear()
            folders = {folder for watcher in self._watchers for folder in watcher.folders if folder.is_dir()}
            if not folders:
                await self._rewatch.wait()
                continue
            # A folder can vanish between the check and the watch.
            with suppress(FileNotFoundError):
                async for events in awatch(
                    *folders,
                    watch_filter=None,
                    recursive=False,
                    step=_QUIET_MILLISECONDS,
                    stop_event=self._rewatch,
                    rust_timeout=200,
                    yield_on_timeout=True,
                    ignore_permission_denied=True,
                ):
                    for watcher in self._watchers:
                        watcher.notice(path for _, path in events)


def _stamp(path: Path) -> FileStamp | None:
    return file_stamp(path.parent if is_pattern(path.name) else path)
