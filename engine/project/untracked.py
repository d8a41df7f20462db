"""Gives a copy of a commit the untracked files that a program needs, from the working tree. Every call blocks.

Those are the files that Git ignores, which any checkout would leave in place, and installed or generated packages,
ignored or not. Any other untracked file is work in progress, and is left out. Nothing of the commit is replaced.
"""

import functools
import os
import shutil
from contextlib import suppress
from pathlib import Path

from engine.model.errors import StackdeckError
from engine.project.git_queries import query
from engine.support.sources import SDK_LIST, is_scratch

# Smaller files are copied, so that a program that rewrites one doesn't change the working tree.
_MAX_COPIED_BYTES = 1 << 20
_NODE_MODULES = "node_modules"


def add_untracked(repository: Path, copy: Path) -> list[Path]:
    """Link or copy the untracked files into `copy`, and return their paths there."""
    added = []
    for path in _needed(repository):
        source, target = repository / path, copy / path
        # The commit may have a link where the working tree has a folder.
        if os.path.lexists(target) or not target.parent.resolve().is_relative_to(copy):
            continue
        # The commit may have a file in the place of a parent folder, and a file may be unreadable or gone by now.
        with suppress(FileExistsError, NotADirectoryError, FileNotFoundError, PermissionError):
            target.parent.mkdir(parents=True, exist_ok=True)
            _add(source, target, repository, copy)
            added.append(target)
    return added


def _needed(repository: Path) -> list[Path]:
    options = "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching"
    status = query(repository, "status", *options, "--ignore-submodules=all")
    if status is None:
        raise StackdeckError(f"`git status` failed in {repository}", hint="Run it there to see why.")
    is_package = functools.cache(lambda path: _is_package(repository / path))
    packages, ignored = set(), []
    for entry in map(os.fsdecode, status.split(b"\0")):
        if entry.startswith(("?? ", "!! ")):
            path = Path(entry[3:])
            if package := next(filter(is_package, [*reversed(path.parents[:-1]), path]), None):
                packages.add(package)
            elif entry.startswith("!! ") and not _is_cache(repository / path):
                ignored.append(path)
    return [*sorted(packages), *ignored]


def _is_package(path: Path) -> bool:
    """Whether it is a virtualenv, node_modules, or an SDK from `sdk add` or from `pulumi package add`."""
    if path.name == _NODE_MODULES or (path.parent.name == "sdks" and os.path.isdir(path)):  # noqa: PTH112 (never raises)
        return True
    return any(os.path.lexists(path / marker) for marker in ("pyvenv.cfg", SDK_LIST))


def _is_cache(path: Path) -> bool:
    """Whether a run would write to it: .NET builds into `bin` and `obj`."""
    return is_scratch(path.name) or (path.name in ("bin", "obj") and any(path.parent.glob("*.*proj")))


def _add(source: Path, target: Path, repository: Path, copy: Path) -> None:
    if source.is_symlink():
        # A workspace's package is a link to source code, which must be the commit's.
        linked = Path(os.path.normpath(source.parent / source.readlink()))
        is_inside = linked.is_relative_to(repository)
        target.symlink_to(copy / linked.relative_to(repository) if is_inside else source)
    elif source.is_dir() and _NODE_MODULES in (
        source.name,
        source.name.startswith("@") and source.parent.name,
    ):
        target.mkdir()
        for each in source.iterdir():
            _add(each, target / each.name, repository, copy)
    elif source.is_file() and source.stat().st_size <= _MAX_COPIED_BYTES:
        shutil.copy(source, target)
    else:
        target.symlink_to(source)
