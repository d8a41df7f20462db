"""Turns the relationships of resources, classes and defined types into edges between plain resources.

Each class or defined resource is a start and an end, with what it contains between them. So an order passes through
one that is empty. A refresh passes into and out of a container, but never through it.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import TypeAlias

from engine.providers.hosts.catalog import Edge
from engine.providers.hosts.puppet.limits import require_size
from engine.providers.hosts.puppet.values import Reference

_Point: TypeAlias = tuple[Reference, str]


def edges(
    positions: Mapping[Reference, int],
    contained: list[tuple[Reference, Reference]],
    related: list[tuple[Reference, Reference, bool]],
) -> tuple[Edge, ...]:
    """`positions` has the plain resources, `contained` containers with members, and `related` first, then, notifies."""
    after: dict[_Point, list[tuple[_Point, bool]]] = defaultdict(list)
    for outer, inner in contained:
        after[outer, "start"].append(((inner, "start"), True))
        after[inner, "end"].append(((outer, "end"), True))
    for first, then, notifies in related:
        after[first, "end"].append(((then, "start"), notifies))
    found: dict[tuple[int, int], bool] = {}
    for reference, position in positions.items():
        todo, seen = list(after[reference, "end"]), set()
        while todo:
            if (each := todo.pop()) in seen:
                continue
            seen.add(each)
            (reached, side), notifies = each
            if reached in positions:
                pair = position, positions[reached]
                found[pair] = found.get(pair, False) or notifies
                continue
            todo += [(point, notifies and passes) for point, passes in after[reached, side]]
            todo += [((reached, "end"), False)] if side == "start" else []
        require_size(items=len(found))
    return tuple(Edge(first, then, notifies) for (first, then), notifies in sorted(found.items()))
