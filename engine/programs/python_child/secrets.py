"""Reports to the engine each secret that the program creates or computes, before the program can print it.

It uses only `Output.secret`, `Output.apply` and `Output.is_secret`, which every version of the SDK has.
"""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

import pulumi

from .link import SECRET, Link

# Shorter values, such as a count or a flag computed from a secret, would mask the same number or word everywhere.
_MIN_COMPUTED_LENGTH = 4


class Secrets:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._reported: set[str] = set()

    def watch_new_secrets(self) -> None:
        make_secret = pulumi.Output.secret

        def report(value: Any) -> Any:
            self._report(set(_texts(value)))
            return value

        def secret(val: Any) -> Any:
            # Report the value again when the Outputs inside it have resolved.
            return make_secret(pulumi.Output.from_input(report(val)).apply(report, True))

        setattr(pulumi.Output, "secret", staticmethod(secret))  # noqa: B010

    def call(
        self, callback: Callable[[Any], Any], output: pulumi.Output[Any], value: Any, *, with_parts: bool
    ) -> Any:
        """Run an `apply` callback on the value of `output`. What it computes from a secret is a secret.

        With `with_parts`, each part of a map or list that it returns is a secret too.
        """
        if not _is_secret(output):
            return callback(value)
        given = set(_texts(value))
        # One secret makes a whole map or list secret, so the parts of those are not reported.
        if isinstance(value, str | bytes):
            self._report(given)
        elif isinstance(value, int | float):
            self._report(_long_texts(value))

        def report(result: Any) -> Any:
            if with_parts or isinstance(result, str | bytes):
                self._report(_long_texts(result) - given)
            return result

        async def report_when_done(pending: Awaitable[Any]) -> Any:
            return report(await pending)

        result = callback(value)
        return report_when_done(result) if inspect.isawaitable(result) else report(result)

    def _report(self, texts: set[str]) -> None:
        if new := texts - self._reported:
            self._reported |= new
            self._link.ask(SECRET, list(new))


def _is_secret(output: pulumi.Output[Any]) -> bool:
    """Read `is_secret` synchronously: the SDK resolves it before it runs a callback. If unresolved, assume True."""
    try:
        next(output.is_secret().__await__())
    except StopIteration as done:
        return bool(done.value)
    return True


def _long_texts(value: Any) -> set[str]:
    return {text for text in _texts(value) if len(text) >= _MIN_COMPUTED_LENGTH}


def _texts(value: Any) -> Iterator[str]:
    """Yield each string and number in `value`, as `print` would show it."""
    todo, seen = [value], set()
    for item in todo:
        if id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, dict):
            todo += item.values()
        elif isinstance(item, list | tuple | set | frozenset):
            todo += item
        elif dataclasses.is_dataclass(type(item)):
            todo += (getattr(item, field.name, None) for field in dataclasses.fields(item))
        elif isinstance(item, bytes | bytearray):
            yield repr(bytes(item))[2:-1]
        elif isinstance(item, str | int | float) and not isinstance(item, bool):
            yield str(item)
