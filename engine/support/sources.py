"""The files that a run read, by paths that are valid in any checkout of the project.

A path that ends in a slash stands for the names in a folder, and one such as `*.go` for the names that match.
"""

import functools
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from engine.programs.python_child.sources import digest as plain_digest
from engine.programs.python_child.sources import is_scratch

__all__ = [
    "FileStamp",
    "current_digests",
    "digest",
    "file_stamp",
    "is_code",
    "is_pattern",
    "is_scratch",
    "project_path",
]

SDK_LIST = ".stackdeck-sdk.json"
"""The list of generated files in each package that `sdk add` has written."""

_CODE = (
    *(".py", ".go", "go.mod", "go.sum", "go.work"),
    *(".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx", "package.json", "tsconfig.json"),
    *(".cs", ".fs", ".vb", ".csproj", ".fsproj", ".vbproj"),
    *("Main.yaml", "Main.json", ".cue"),
    *(".java", ".kt", "pom.xml", ".gradle", ".gradle.kts"),
)


def is_code(path: str) -> bool:
    """Whether `path` is source code, which people edit and programs don't write."""
    return path.endswith(_CODE)


def is_pattern(path: str) -> bool:
    return "*" in path.rpartition("/")[2]


def digest(path: str) -> str:
    """Return the digest of a file, folder or pattern, or "" if it can't be read."""
    if not is_pattern(path) or os.path.lexists(path):
        return plain_digest(path)
    names = sorted(each.name for each in Path(path).parent.glob(Path(path).name) if not is_scratch(each.name))
    return hashlib.sha256(os.fsencode("/".join(names))).hexdigest()


class FileStamp(NamedTuple):
    """What changes with every write to a file, unless two writes fall within one tick of the clock."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int


def file_stamp(path: str | Path) -> FileStamp | None:
    """Return None if the file is missing or can't be reached."""
    try:
        found = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return FileStamp(found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


def project_path(path: str, root: Path) -> str:
    """Make `path` relative to the project, unless their only common ancestor is `/`. A folder keeps its slash."""
    if path.startswith(f"{(real := _real(root))}/"):
        # Node.js names a file by its real path.
        root = real
    if Path(path).parts[:2] != root.parts[:2]:
        return path
    return os.path.relpath(path, root) + ("/" if path.endswith("/") else "")


@functools.lru_cache(maxsize=8)
def _real(root: Path) -> Path:
    return root.resolve()


def current_digests(paths: Iterable[str], root: Path) -> dict[str, str]:
    return {path: digest(os.path.join(root, path)) for path in paths}  # noqa: PTH118
