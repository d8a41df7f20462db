"""The files that a run read, by paths that hold in any checkout of the project."""

import os
from collections.abc import Iterable
from pathlib import Path

from engine.programs.python.child.sources import digest, is_scratch

__all__ = ["current_digests", "digest", "is_scratch", "project_path"]


def project_path(path: str, root: Path) -> str:
    """Relative to the project, unless the two share nothing but the file system's root. A folder keeps its slash."""
    if Path(path).parts[:2] != root.parts[:2]:
        return path
    return os.path.relpath(path, root) + ("/" if path.endswith("/") else "")


def current_digests(paths: Iterable[str], root: Path) -> dict[str, str]:
    return {path: digest(os.path.join(root, path)) for path in paths}  # noqa: PTH118
