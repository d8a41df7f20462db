"""Lets a program have a long chain of dependencies.

The SDK looks for a cycle with nested generators. That takes cubic time on a chain, and fails at about 980 resources.
"""

from __future__ import annotations

import sys
from typing import Any


def search_without_recursion() -> None:
    breaker: Any = sys.modules.get("pulumi.runtime.resource_cycle_breaker")
    if not (hasattr(breaker, "_reachable") and hasattr(breaker, "_deps")):
        return

    def reachable(from_resource: Any, to_resource: Any) -> bool:
        seen, unvisited = {from_resource}, [from_resource]
        while unvisited and to_resource not in seen:
            found = breaker._deps(unvisited.pop()) - seen
            seen |= found
            unvisited += found
        return to_resource in seen

    breaker._reachable = reachable
