"""Decides which modules the warm parent may import for its children, and reads the list that earlier runs left."""

from __future__ import annotations

import importlib.util
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

# A run can't tell which of the preloaded modules it needed, so a list only grows until it is started afresh.
_LIST_SECONDS = 7 * 24 * 3600


def reusable(names: list[str], package_file: Callable[[str], str]) -> list[str]:
    """Keep the modules whose import doesn't depend on the run. `package_file` finds a top-level package."""
    tops = {name.partition(".")[0] for name in names}
    packages = {top for top in tops if _is_reusable_package(top, package_file(top))}
    kept = []
    for name in names:
        top, *parts = name.split(".")
        if top in packages and "config" not in parts and "__main__" not in parts:
            kept.append(name)
    return kept


def _is_reusable_package(top: str, file: str) -> bool:
    if "/site-packages/" not in file:
        return False
    return top == "yaml" or (
        top.startswith("pulumi_") and Path(file).with_name("pulumi-plugin.json").is_file()
    )


def read_list(path: str) -> dict[str, Any]:
    """Read a list. One that is missing, damaged or too old is empty."""
    try:
        found: dict[str, Any] = json.loads(Path(path).read_bytes())
        is_recent = 0 <= time.time() - found["created"] < _LIST_SECONDS
        lists = found["modules"], found["look_ups"]
        has_names = all(type(each) is list and all(type(name) is str for name in each) for each in lists)
    except (OSError, ValueError, LookupError, TypeError):
        return {}
    return found if is_recent and has_names else {}


def trusted_names(path: str) -> tuple[list[str], list[str]]:
    """Return the listed modules and look-ups that a child in this environment could have reported."""
    listed = read_list(path)
    modules = set(reusable(listed.get("modules", []), _package_file))
    look_ups = [
        each for each in listed.get("look_ups", []) if len(parts := each.split()) == 3 and parts[1] in modules
    ]
    return sorted(modules), look_ups


def _package_file(top: str) -> str:
    """Find a top-level package without importing it."""
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return ""
    return (spec and spec.origin) or ""
