"""Changed values as a tree, in which a path with one branch is one label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from engine.api.plans import PropertyChange
from engine.model.paths import NamedPath, PropertyPath, format_path
from engine.model.values import ABSENT, Value


@dataclass(frozen=True, slots=True)
class Change:
    """Either a group of changes, or one value that is added, removed or changed."""

    label: str
    path: PropertyPath
    named: NamedPath = ()
    old: Value = ABSENT
    new: Value = ABSENT
    children: tuple["Change", ...] = ()


def change_tree(changes: Sequence[PropertyChange], depth: int = 0) -> tuple[Change, ...]:
    nodes = []
    for part, run in groupby(changes, key=lambda change: change.named[depth]):
        label, below = format_path((part,)), list(run)
        values = [each for each in below if len(each.named) == depth + 1]
        nodes += [Change(label, each.path, each.named, each.old, each.new) for each in values]
        children = change_tree([each for each in below if len(each.named) > depth + 1], depth + 1)
        if len(children) == 1 and (children[0].children or children[0].label.startswith("[")):
            separator = "" if children[0].label.startswith("[") else "."
            nodes.append(replace(children[0], label=label + separator + children[0].label))
        elif children:
            # Values come before groups, so that each group's own lines stay together.
            ordered = sorted(children, key=lambda child: bool(child.children))
            nodes.append(Change(label, below[0].path[: depth + 1], children=tuple(ordered)))
    return tuple(nodes)
