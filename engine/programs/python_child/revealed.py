"""Tells the engine which stack outputs are the result of `Output.unsecret`, by wrapping that and `pulumi.export`.

An export that goes another way is not reported, and so stays secret if it holds a known secret.
"""

from __future__ import annotations

import functools
from typing import Any

import pulumi

from .link import REVEAL, Link


def watch(link: Link) -> None:
    stock_unsecret, stock_export = pulumi.Output.unsecret, pulumi.export
    # Each result is kept, so that its id isn't reused.
    results: dict[int, Any] = {}
    names: set[str] = set()

    @functools.wraps(stock_unsecret)
    def unsecret(val: Any) -> Any:
        result = stock_unsecret(val)
        results[id(result)] = result
        return result

    @functools.wraps(stock_export)
    def export(name: str, value: Any) -> None:
        stock_export(name, value)
        # A later export of the same name replaces the earlier one.
        if isinstance(name, str) and (is_revealed := id(value) in results) != (name in names):
            names.symmetric_difference_update([name])
            link.ask(REVEAL, {name: is_revealed})

    setattr(pulumi.Output, "unsecret", staticmethod(unsecret))  # noqa: B010
    # The last of these exports what the function given to `pulumi.run` returns.
    for module in pulumi, pulumi.resource, pulumi.runtime.stack:
        if getattr(module, "export", None) is stock_export:
            setattr(module, "export", export)  # noqa: B010
