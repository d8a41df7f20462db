"""Lays out anything with a parent as a tree of rows."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from engine.api.plans import with_parts
from engine.model.plan import Step
from engine.model.record import Record
from engine.model.references import STACK_REFERENCE
from engine.model.urn import Urn

T = TypeVar("T")

_DIGITS = re.compile(r"([0-9]{1,18})")


@dataclass(frozen=True, slots=True)
class TreeNode(Generic[T]):
    key: str
    parent: str | None
    item: T


@dataclass(frozen=True, slots=True)
class Row(Generic[T]):
    key: str
    parent: str | None
    item: T
    guide: str
    """The lines that lead to it: `│  └─ `."""
    has_children: bool
    folded: bool


def lay_out(
    nodes: Sequence[TreeNode[T]], folded: Container[str] = (), wanted: Callable[[T], bool] | None = None
) -> list[Row[T]]:
    """Flatten a tree into rows, in the siblings' order. With `wanted`, keep only matches and their ancestors."""
    by_key = {node.key: node for node in nodes}
    kept = set(by_key) if wanted is None else set()
    for node in nodes if wanted else ():
        ancestor: TreeNode[T] | None = node if wanted and wanted(node.item) else None
        while ancestor and ancestor.key not in kept:
            kept.add(ancestor.key)
            ancestor = by_key.get(ancestor.parent or "")
    children: dict[str | None, list[TreeNode[T]]] = defaultdict(list)
    for node in by_key.values():
        if node.key in kept:
            children[node.parent if node.parent in by_key else None].append(node)

    rows = []
    todo = [(node, "", "") for node in reversed(children[None])]
    while todo:
        node, guide, indent = todo.pop()
        below = children.get(node.key, [])
        closed = bool(below) and node.key in folded
        rows.append(Row(node.key, node.parent, node.item, guide, bool(below), closed))
        for position, child in enumerate(() if closed else reversed(below)):
            todo.append(
                (child, indent + ("├─ " if position else "└─ "), indent + ("│  " if position else "   "))
            )
    return rows


def in_source_order(record: Record) -> tuple[bool, str, int, tuple[str | int, ...]]:
    """A sort key for the program's order. Resources arrive in the order in which their steps end."""
    location = record.location
    name = _in_natural_order(record.urn)
    return location is None, location.path if location else "", (location and location.line) or 0, name


@functools.lru_cache(maxsize=1 << 15)
def _in_natural_order(urn: Urn) -> tuple[str | int, ...]:
    return tuple(int(part) if position % 2 else part for position, part in enumerate(_DIGITS.split(urn.name)))


def row_name(record: Record) -> str:
    """Return a resource's name without the prefix that a chart adds, or a reference's default organization."""
    if record.urn.type == STACK_REFERENCE:
        return record.urn.name.removeprefix("organization/")
    return record.urn.name.removeprefix(f"{record.parent.name}:") if record.parent else record.urn.name


def step_nodes(steps: Iterable[Step]) -> list[TreeNode[Step]]:
    shown = sorted(
        (step for step in with_parts(steps) if not step.is_hidden),
        key=lambda step: (not step.urn.is_root, in_source_order(step.record), step.key),
    )
    return [TreeNode(step.key, step.record.parent, step) for step in shown]
