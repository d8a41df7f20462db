"""The dependency graph of a stack's records: their order, and what makes a snapshot valid."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import dropwhile, pairwise

from engine.model.record import ProviderRef, Record
from engine.model.urn import Urn


class Graph:
    """Records by index. An edge names a URN, which a record shares with its predecessors that are pending deletion."""

    def __init__(self, records: Mapping[int, Record]) -> None:
        self.records = records
        self._indexes: dict[Urn, list[int]] = defaultdict(list)
        for index in sorted(records, key=lambda index: records[index].pending_delete):
            self._indexes[records[index].urn].append(index)

    def needs(self, index: int, *, predecessors: bool = True) -> Iterator[int]:
        """List what `index` needs. With `predecessors`, include records pending deletion that it may still use."""
        record = self.records[index]
        for urn in dict.fromkeys(record.needs()):
            indexes = self._indexes.get(urn, [])
            if record.provider and urn == record.provider.urn:
                yield from (each for each in indexes if self.records[each].id == record.provider.id)
            else:
                yield from indexes if predecessors else indexes[:1]

    def ordered(self) -> list[int]:
        """Order the records: each after what it needs, one pending deletion after its successor, else by index."""

        def before(index: int) -> Iterator[int]:
            record = self.records[index]
            if record.pending_delete:
                yield self._indexes[record.urn][0]
            yield from self.needs(index, predecessors=record.pending_delete)

        return self._sorted(
            sorted(self.records, key=lambda index: (self.records[index].pending_delete, index)), before
        )

    def dependents(self, indexes: Iterable[int]) -> list[int]:
        """List what needs any of `indexes`, directly or not, each after what it needs.

        Only a record that is pending deletion counts as needing another such record, so the others form no cycle.
        """
        roots = set(indexes)
        found = set(depth_first(roots, lambda index: self._users.get(index, ()))) - roots
        return sorted(found, key=self._positions.__getitem__)

    @cached_property
    def _users(self) -> dict[int, list[int]]:
        users: dict[int, list[int]] = defaultdict(list)
        for index, record in self.records.items():
            for needed in self.needs(index, predecessors=record.pending_delete):
                users[needed].append(index)
        return users

    @cached_property
    def _positions(self) -> dict[int, int]:
        return {index: position for position, index in enumerate(self.ordered())}

    def deletion_order(self, indexes: Iterable[int]) -> dict[int, list[int]]:
        """Map each of `indexes`, in a valid order, to those of them that must be deleted first."""
        chosen = set(indexes)

        def is_surviving_read(index: int) -> bool:
            return index not in chosen and self.records[index].external

        def among_them(index: int) -> list[int]:
            """Follow edges through reads too: a read stays, and is repeated, when its object is replaced."""
            reached = depth_first(
                self.needs(index), lambda each: self.needs(each) if is_surviving_read(each) else ()
            )
            return [each for each in reached if each in chosen and each != index]

        needs = {index: among_them(index) for index in chosen}
        order = self._sorted(sorted(chosen), needs.__getitem__)
        position = {index: at for at, index in enumerate(order)}
        blockers: dict[int, list[int]] = {index: [] for index in reversed(order)}
        for index in order:
            for needed in needs[index]:
                if position[needed] < position[index]:
                    blockers[needed].append(index)
        return blockers

    def _sorted(self, roots: Iterable[int], before: Callable[[int], Iterable[int]]) -> list[int]:
        """Sort like `depth_first`, but break a cycle at its weakest edge."""
        done: dict[int, None] = {}
        cut: set[tuple[int, int]] = set()
        for root in (each for each in roots if each not in done):
            path = {root: iter(before(root))}
            while path:
                node = next(reversed(path))
                following = next(
                    (each for each in path[node] if each not in done and (node, each) not in cut), None
                )
                if following is None:
                    done[path.popitem()[0]] = None
                elif following not in path:
                    path[following] = iter(before(following))
                else:
                    cycle = [*dropwhile(following.__ne__, path), following]
                    user, needed = self._weakest(list(pairwise(cycle)))
                    cut.add((user, needed))
                    while next(reversed(path)) != user:
                        path.popitem()
        return list(done)

    def _weakest(self, edges: list[tuple[int, int]]) -> tuple[int, int]:
        """Choose the edge to cut. Ties go to the record written last, since the next update restores its edge."""

        def strength(edge: tuple[int, int]) -> tuple[bool, ...]:
            user, needed = self.records[edge[0]], self.records[edge[1]]
            return (
                user.provider == needed.ref,
                not self._uses_successor(user, needed),
                user.deleted_with == needed.urn,
                any(needed.urn in urns for urns in user.property_dependencies.values()),
                user.urn != needed.urn,
                user.pending_delete or not needed.pending_delete,
                user.parent == needed.urn,
            )

        return min(sorted(edges, key=lambda edge: self.records[edge[0]].modified, reverse=True), key=strength)

    def _uses_successor(self, user: Record, needed: Record) -> bool:
        """Whether `user` was written when `needed` had a successor already, and so uses that one."""
        generations = (self.records[index] for index in self._indexes[needed.urn])
        return needed.pending_delete and any(
            needed.created < each.created <= user.modified for each in generations
        )


def depth_first(roots: Iterable[int], before: Callable[[int], Iterable[int]]) -> list[int]:
    """List the nodes in post-order, without recursion. An edge that would close a cycle is skipped."""
    seen: set[int] = set()
    order: list[int] = []
    stack: list[tuple[int | None, Iterator[int]]] = [(None, iter(roots))]
    while stack:
        node, rest = stack[-1]
        following = next((each for each in rest if each not in seen), None)
        if following is not None:
            seen.add(following)
            stack.append((following, iter(before(following))))
            continue
        stack.pop()
        if node is not None:
            order.append(node)
    return order


def in_snapshot_order(records: Mapping[int, Record]) -> tuple[Record, ...]:
    """Put the records in the order of a snapshot.

    An edge to something that is gone, as after a refresh, is dropped. So is the weakest edge of a cycle,
    which arises when a resource that an update left out keeps a dependency that the program has since reversed.
    """
    listed: list[Record] = []
    seen: set[Urn] = set()
    for index in Graph(records).ordered():
        record = records[index]
        if not seen.issuperset(record.needs()):
            root = next((each.urn for each in listed if each.urn.is_root), None)
            record = with_references_changed(
                record, lambda urn: urn if urn in seen else None, fallback_parent=root
            )
        listed.append(record)
        seen.add(record.urn)
    return tuple(listed)


def with_references_changed(
    record: Record, change: Callable[[Urn], Urn | None], fallback_parent: Urn | None = None
) -> Record:
    """Copy `record` with each reference changed, or dropped where `change` gives None."""

    def each(urns: Iterable[Urn]) -> tuple[Urn, ...]:
        return tuple(dict.fromkeys(filter(None, map(change, urns))))

    provider = record.provider
    return replace(
        record,
        parent=record.parent and (change(record.parent) or fallback_parent),
        provider=provider and ProviderRef(change(provider.urn) or provider.urn, provider.id),
        dependencies=each(record.dependencies),
        property_dependencies={key: each(urns) for key, urns in record.property_dependencies.items()},
        deleted_with=record.deleted_with and change(record.deleted_with),
        replace_with=each(record.replace_with),
        member_dependencies=each(record.member_dependencies),
    )


def moved(record: Record, moves: Mapping[Urn, Urn]) -> Record:
    """Copy `record` with its own URN and its references renamed."""
    if record.urn not in moves and moves.keys().isdisjoint(record.needs()):
        return record
    return replace(
        with_references_changed(record, lambda urn: moves.get(urn, urn)),
        urn=moves.get(record.urn, record.urn),
    )


def integrity_errors(records: Sequence[Record]) -> list[str]:
    """List the integrity errors in a snapshot's records. Pulumi refuses a state that has any."""
    found = []
    seen: set[Urn] = set()
    live: set[Urn] = set()
    providers: set[ProviderRef] = set()
    for record in records:
        if record.provider and record.provider not in providers:
            found.append(f"{record.urn} uses the provider {record.provider}, which doesn't come before it")
        found += [
            f"{record.urn} needs {urn}, which doesn't come before it"
            for urn in dict.fromkeys(record.needs())
            if urn not in seen
        ]
        if not record.pending_delete:
            if record.urn in live:
                found.append(f"{record.urn} is there twice")
            live.add(record.urn)
        seen.add(record.urn)
        if record.urn.is_provider:
            providers.add(record.ref)
    return found
