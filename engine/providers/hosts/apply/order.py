"""The order of a catalog's resources: by its edges and Puppet's autorequires, and otherwise by declaration."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from engine.model.errors import StackdeckError
from engine.providers.hosts.apply.command import commands, executable
from engine.providers.hosts.apply.declaration import Declaration, normal_path
from engine.providers.hosts.catalog import Edge


@dataclass(frozen=True, slots=True)
class CatalogStep:
    position: int
    wanted: Declaration
    after: Mapping[int, bool]
    """The positions that it depends on, each with whether a change there refreshes it."""


def ordered(declarations: Sequence[Declaration], edges: Sequence[Edge]) -> list[CatalogStep]:
    after = _dependencies(declarations, edges)
    waiting = [len(each) for each in after]
    dependents: list[list[int]] = [[] for _ in after]
    for then, firsts in enumerate(after):
        for first in firsts:
            dependents[first].append(then)
    ready, steps = [at for at, count in enumerate(waiting) if not count], []
    while ready:
        at = heapq.heappop(ready)
        steps.append(CatalogStep(at, declarations[at], after[at]))
        for then in dependents[at]:
            waiting[then] -= 1
            if not waiting[then]:
                heapq.heappush(ready, then)
    if len(steps) < len(declarations):
        raise _cycle(declarations, after, {at for at, count in enumerate(waiting) if count})
    return steps


def _dependencies(declarations: Sequence[Declaration], edges: Sequence[Edge]) -> list[dict[int, bool]]:
    after: list[dict[int, bool]] = [{} for _ in declarations]
    for edge in edges:
        after[edge.then][edge.first] = edge.notifies or after[edge.then].get(edge.first, False)
    positions = {(each.type, each.name): at for at, each in enumerate(declarations)}
    positions |= {
        ("group", each.text("gid")): at
        for at, each in enumerate(declarations)
        if each.type == "group" and "gid" in each
    }
    for then, wanted in enumerate(declarations):
        for key in _autorequires(wanted, positions):
            # An edge in the other direction overrides an autorequire.
            if (first := positions.get(key, then)) != then and then not in after[first]:
                after[then].setdefault(first, False)
    return after


def _autorequires(wanted: Declaration, known: Mapping[tuple[str, str], int]) -> Iterator[tuple[str, str]]:
    paths: list[str] = []
    if wanted.type == "file":
        parents = (str(each) for each in PurePosixPath(wanted.name).parents if ("file", str(each)) in known)
        paths = [next(parents, ""), wanted.text("target"), wanted.text("ensure")]
        yield from (("user", wanted.text("owner")), ("group", wanted.text("group")))
    elif wanted.type == "file_line":
        paths = [wanted.text("path")]
    elif wanted.type == "exec":
        paths = [wanted.text("cwd")]
        for _, command in commands(wanted):
            paths += map(executable, command.splitlines() if isinstance(command, str) else [command])
        yield "user", wanted.text("user")
    elif wanted.type == "user":
        yield from (("group", each) for each in (wanted.text("gid"), *wanted.items("groups")))
    yield from (("file", normal_path(each)) for each in paths if each.startswith("/"))


def _cycle(
    declarations: Sequence[Declaration], after: list[dict[int, bool]], stuck: set[int]
) -> StackdeckError:
    visited: dict[int, None] = {}
    at = min(stuck)
    while at not in visited:
        visited[at] = None
        at = min(stuck & after[at].keys())
    path = list(visited)
    names = [declarations[each].resource.reference for each in (at, *reversed(path[path.index(at) :]))]
    return StackdeckError(
        f"the resources depend on each other in a cycle: {' -> '.join(names)}",
        hint="A file also comes after its folder, owner and group, and an exec after its cwd, program and user.",
        location=declarations[at].resource.location,
    )
