"""What the user of a facade may do. The level is fixed when the facade is opened.

Every public method of a `restricted` class needs full access, unless it is marked with less. So a new method is
refused in the browser until someone has decided that it is safe there.
"""

import enum
import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from engine.model.errors import StackdeckError

C = TypeVar("C")
M = TypeVar("M", bound=Callable[..., Any])


class AccessError(StackdeckError):
    """The access level doesn't allow it. Nothing was done."""


class Access(enum.IntEnum):
    """Each level includes those before it. `stackdeck serve` gives one of the first two."""

    READ = 0
    """Previews and reading, with every secret masked."""
    UPDATE = 1
    """Also applying and approving plans."""
    FULL = 2

    def require(self, needed: "Access") -> None:
        if self >= needed:
            return
        if needed is Access.UPDATE:
            raise AccessError(
                "this workbench is read-only", hint="`stackdeck serve --allow-updates` allows updates."
            )
        raise AccessError("this is not allowed in the browser", hint="Use `stackdeck` in a terminal.")


def needs(level: Access) -> Callable[[M], M]:
    """Mark a method of a `restricted` class with the lowest level that may call it."""

    def mark(method: M) -> M:
        vars(method)["needed_access"] = level
        return method

    return mark


reads = needs(Access.READ)


def needed_for(method: Callable[..., Any]) -> Access:
    return Access(getattr(method, "needed_access", Access.FULL))


def restricted(facade: type[C]) -> type[C]:
    """Make every public method of a class check the instance's `_access` before it does anything."""
    for name, method in inspect.getmembers(facade, inspect.isfunction):
        if not name.startswith("_") and not hasattr(method, "checks_access"):
            setattr(facade, name, _checking(method))
    return facade


def _checking(method: Callable[..., Any]) -> Callable[..., Any]:
    needed = needed_for(method)

    @functools.wraps(method)
    async def waiting(self: Any, *arguments: Any, **options: Any) -> Any:
        self._access.require(needed)
        return await method(self, *arguments, **options)

    @functools.wraps(method)
    def blocking(self: Any, *arguments: Any, **options: Any) -> Any:
        self._access.require(needed)
        return method(self, *arguments, **options)

    checked = waiting if inspect.iscoroutinefunction(method) else blocking
    vars(checked)["checks_access"] = True
    return checked
