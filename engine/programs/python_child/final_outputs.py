"""Makes the unset outputs of an unchanged resource known in a preview, as they are in an update.

The SDK takes them for unknown. Whatever uses one would then be a change in every preview.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from pulumi.runtime import rpc

from .link import FINAL_OUTPUTS


def make_known() -> None:
    stock: Any = rpc.resolve_properties

    def resolve_properties(resolvers: Any, found: Any, *others: Any, **named: Any) -> None:
        if found.get(FINAL_OUTPUTS):
            resolvers = {name: functools.partial(_as_known, each) for name, each in resolvers.items()}
        stock(resolvers, found, *others, **named)

    setattr(rpc, "resolve_properties", resolve_properties)  # noqa: B010


def _as_known(resolve: Callable[..., None], value: Any, _is_known: bool, *others: Any) -> None:
    resolve(value, True, *others)
