"""The order of stacks that read each other's outputs."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import TypeAlias

from engine.model.references import StackName

Reads: TypeAlias = Mapping[StackName, Collection[StackName]]
"""For each stack, the stacks that it reads."""


def path_between(reads: Reads, start: StackName, end: StackName) -> list[StackName]:
    """Return the shortest chain of references from `start` to `end`, with both. Empty if there is none."""
    paths = {start: [start]}
    for name in (reached := [start]):
        for producer in sorted(set(reads.get(name, ())) - paths.keys()):
            paths[producer] = [*paths[name], producer]
            reached.append(producer)
    return paths.get(end, [])


def find_cycle(reads: Reads) -> list[StackName]:
    """Return a chain of references that ends where it starts. Empty if there is none."""
    cycles = (
        (name, path_between(reads, other, name)) for name in sorted(reads) for other in sorted(reads[name])
    )
    return next(([name, *path] for name, path in cycles if path), [])


def reachable(reads: Reads, start: StackName) -> set[StackName]:
    """Return `start` and every stack that it reads, directly or through others."""
    found = {start}
    for name in (todo := [start]):
        todo += (new := set(reads.get(name, ())) - found)
        found |= new
    return found


def inverted(reads: Reads) -> dict[StackName, set[StackName]]:
    """Return for each stack the stacks that read it."""
    readers = defaultdict(set)
    for name, producers in reads.items():
        for producer in producers:
            readers[producer].add(name)
    return dict(readers)


def in_order(names: Iterable[StackName], reads: Reads) -> list[StackName]:
    """Sort stacks so that each comes after those that it reads, as far as no cycle prevents that."""
    return sorted(names, key=lambda name: (len(reachable(reads, name)), name))


def connected(names: Collection[StackName], reads: Reads, start: StackName) -> set[StackName]:
    """Return `start` and those of `names` that references among them link it to, in either direction."""
    readers = inverted(reads)
    links = {name: {*reads.get(name, ()), *readers.get(name, ())}.intersection(names) for name in names}
    return reachable(links, start)
