"""Outputs that the SDK creates only when they are first used. It doesn't matter which fields an Output has."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import pulumi

_CREATE = "_stackdeck_create"


@functools.cache
def allow() -> None:
    """Call this before `output`."""
    for name in vars(pulumi.Output.from_input(None)):
        setattr(pulumi.Output, name, _Field(name))


def output(create: Callable[[], Any]) -> Any:
    """Return an Output that takes on the fields of `create()` when one of them is first read."""
    made = object.__new__(pulumi.Output)
    vars(made)[_CREATE] = create
    return made


class _Field:
    """A descriptor that fills in a lazy Output. The instance's own attribute then shadows it."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self
        fields = vars(instance)
        if _CREATE not in fields:
            raise AttributeError(self._name)
        fields.update(vars(fields.pop(_CREATE)()))
        return fields[self._name]
