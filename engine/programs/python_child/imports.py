"""Makes a program's imports find what they would in a fresh interpreter that has no Stackdeck in it."""

from __future__ import annotations

import sys
import sysconfig
from collections.abc import Callable
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from pkgutil import get_importer
from types import CodeType
from typing import Any

from .sources import is_library

_STACKDECK_PACKAGES = ("engine", "tui", "themes")
_OWN_FOLDERS = {str(Path(__file__).parents[3]), sysconfig.get_path("purelib")}
# The packages in Stackdeck's own environment that programs may import.
_AVAILABLE_TO_PROGRAMS = ("pulumi", "yaml", "requests")


def ignore_cached_bytecode() -> None:
    """Always compile the user's modules from source.

    Python validates bytecode by size and whole seconds, so it can miss the second of two quick saves.
    """
    sys.dont_write_bytecode = True
    cached = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        if is_library(loader.path):
            return cached(loader, name)
        return loader.source_to_code(loader.get_data(loader.path), loader.path)

    setattr(SourceFileLoader, "get_code", get_code)  # noqa: B010


def unload_shadowed(preloaded: set[str], folder: Path) -> None:
    """Unload preloaded modules that a user's file, such as `requests.py`, would shadow in a fresh interpreter."""
    tops = {entry.name.removesuffix(".py") for entry in folder.iterdir()} & preloaded
    shadowed = {
        top for top in tops if (folder / f"{top}.py").exists() or (folder / top / "__init__.py").exists()
    }
    for name in preloaded if shadowed else ():
        if name.partition(".")[0] in shadowed:
            del sys.modules[name]


def hide_stackdeck(folder: Path) -> None:
    """Hide Stackdeck's packages from a program that runs on Stackdeck's own Python.

    Python prefers any installed package to a folder without `__init__.py`. So Stackdeck's packages are hidden, and
    so is a package that it depends on, such as `kubernetes`, if the program has a folder of modules by that name.
    """

    def is_hidden(name: str) -> bool:
        if name in _STACKDECK_PACKAGES:
            return True
        return (
            not name.startswith(_AVAILABLE_TO_PROGRAMS)
            and (folder / name).is_dir()
            and _has_modules(folder / name)
        )

    for entry in _OWN_FOLDERS & set(sys.path[1:]):
        if finder := get_importer(entry):
            _hide(finder, is_hidden)


def _has_modules(folder: Path) -> bool:
    return next(folder.rglob("*.py"), None) is not None


def _hide(finder: Any, is_hidden: Callable[[str], bool]) -> None:
    find = finder.find_spec

    def find_spec(name: str, target: Any = None) -> ModuleSpec | None:
        spec: ModuleSpec | None = find(name, target)
        return None if spec and is_hidden(name) else spec

    finder.find_spec = find_spec
