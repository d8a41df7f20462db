"""Caches what the SDK finds out about a class. Each child inherits the warm parent's cache."""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
from collections.abc import Iterable
from typing import Any

from .replace import replace

_NAMES = (
    *("input_type_types", "input_type_py_to_pulumi_names", "output_type_types"),
    *("resource_types", "resource_pulumi_to_py_names"),
)
_stock: dict[str, Any] = {name: getattr(sys.modules.get("pulumi._types"), name, None) for name in _NAMES}
_found: dict[tuple[str, type], Any] = {}


def install() -> None:
    for name in _NAMES:
        replace("_types", name, functools.partial(look_up, name))


def look_up(name: str, cls: type) -> Any:
    found = _found.get((name, cls))
    if found is None:
        found = _found[name, cls] = _stock[name](cls)
    return found


def made(modules: set[str]) -> list[str]:
    """List the cached look-ups for classes in `modules`, in the format that `repeat` takes."""
    return [
        f"{name} {cls.__module__} {cls.__qualname__}" for name, cls in _found if cls.__module__ in modules
    ]


def repeat(look_ups: Iterable[str]) -> list[Any]:
    """Make a child's look-ups in this process. Return the types of the inputs that they found."""
    types = []
    for name, module, class_name in map(str.split, look_ups):
        # What fails here fails again in the child.
        with contextlib.suppress(Exception):
            found = look_up(name, getattr(importlib.import_module(module), class_name))
            if name == "input_type_types":
                types += found.values()
    return types
