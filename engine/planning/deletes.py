"""Plans the deletes after a program has ended cleanly: what it no longer declares, and what was replaced."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass

from engine.model.errors import StackdeckError
from engine.model.record import Record
from engine.planning.graph import Graph, depth_first
from engine.planning.scope import Scope


@dataclass(frozen=True, slots=True)
class Deletes:
    order: dict[int, list[int]]
    """Each record to delete, with the records that must be deleted before it."""
    spared: dict[int, int]
    """Each record that is kept because a resource outside this update needs it, with that resource's index."""


def plan_deletes(
    records: Mapping[int, Record], current: Set[int], declared: Set[int], scope: Scope
) -> Deletes:
    """Choose and order the deletes. `declared` are the declared records, and `current` those of them in scope."""
    graph = Graph(records)
    candidates = {
        index
        for index, record in records.items()
        if index not in current
        and (record.pending_delete or index not in declared)
        and (scope.covers(record.urn) or record.urn.is_default_provider)
    }
    # A current record uses only other current ones. Any other survivor may still use what it always did.
    spared: dict[int, int] = {}
    reasons = [index for index in records if index not in current and index not in candidates]
    for user in reasons:
        for index in graph.needs(user):
            if index in candidates and index not in spared:
                spared[index] = user
                reasons.append(index)

    for index, user in spared.items():
        record = records[index]
        if scope.names(record.urn) and not record.pending_delete and not record.urn.is_default_provider:
            raise StackdeckError(
                f"it can't be deleted while {records[user].urn.label} needs it",
                hint="Target that too, or add --target-dependents.",
                urn=record.urn,
            )
    return Deletes(graph.deletion_order(candidates - spared.keys()), spared)


def deleted_with_owners(
    records: Mapping[int, Record], going: Iterable[int], old: Set[int], is_deleted: Callable[[int], bool]
) -> dict[int, int]:
    """Map each record that needs no delete of its own to the owner that it is `deleted_with`.

    `is_deleted` says whether a record's object is really deleted.
    """
    by_urn: dict[str, list[int]] = defaultdict(list)
    for index in old & records.keys():
        by_urn[records[index].urn].append(index)
    found = {}
    for index in going:
        generations = by_urn.get(records[index].deleted_with or "", [])
        # If the owner has several generations, it isn't known which of them contains this one.
        if len(generations) == 1 and is_deleted(generations[0]):
            found[index] = generations[0]
    # Stale records can name each other in a cycle, and one of those needs a real delete.
    return {index: owner for index, owner in found.items() if _outermost(index, found) not in found}


def _outermost(index: int, owners: Mapping[int, int]) -> int:
    return depth_first([index], lambda each: [owners[each]] if each in owners else [])[0]


def wait_for_owners(order: dict[int, list[int]], owners: Mapping[int, int]) -> set[int]:
    """Make whatever a `deleted_with` record needs wait for that record's owner, since the two are deleted together.

    That is impossible for a record that must itself be deleted before the owner. Returns all such records.
    """
    needed: dict[int, list[int]] = defaultdict(list)
    for index, blockers in order.items():
        for owner in {_outermost(each, owners) for each in blockers if each in owners}:
            needed[owner].append(index)
    early: set[int] = set()
    for owner, indexes in needed.items():
        ahead = set(depth_first([owner], order.__getitem__))
        early |= ahead - {owner}
        for index in set(indexes) - ahead:
            order[index].append(owner)
    return early
