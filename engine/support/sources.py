"""The files that a run read, by paths that are valid in any checkout of the project.

A path that ends in a slash stands for the names in a folder, and one such as `*.go` for the names that match.
"""

import functools
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from engine.programs.python_child.sources import digest as plain_digest
from engine.programs.python_child.sources import is_scratch

__all__ = ["current_digests", "digest", "is_code", "is_pattern", "is_scratch", "project_path"]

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
