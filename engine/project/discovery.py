"""Finds projects below a folder."""

import os
from collections import deque
from contextlib import suppress
from pathlib import Path

_MAX_DEPTH = 4
_MAX_FOLDERS = 3000
_SKIPPED_FOLDERS = ("node_modules", "venv", "site-packages", "__pycache__", "vendor")


def projects_below(folder: Path) -> list[Path]:
    """List project folders, nearest first. The search is bounded, since `folder` may be a home directory."""
    found, todo = [], deque([(folder, 0)])
    for _ in range(_MAX_FOLDERS):
        if not todo:
            break
        here, depth = todo.popleft()
        with suppress(OSError), os.scandir(here) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
            if any(entry.name in ("Pulumi.yaml", "Pulumi.yml") for entry in entries):
                found.append(here)
            elif depth < _MAX_DEPTH:
                todo += [(Path(entry.path), depth + 1) for entry in entries if _may_hold_project(entry)]
    return found


def _may_hold_project(entry: os.DirEntry[str]) -> bool:
    is_skipped = entry.name.startswith(".") or entry.name in _SKIPPED_FOLDERS
    return not is_skipped and entry.is_dir(follow_symlinks=False)
