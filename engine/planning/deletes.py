"""What goes once a program has ended cleanly: what it no longer declares, and what was replaced."""

from collections import defaultdict
from collections.abc import Mapping, Set
from dataclasses import dataclass

from engine.model.errors import StackdeckError
from engine.model.record import Record
from engine.planning.decide import require_unprotected
from engine.planning.graph import Graph
from engine.planning.scope import Scope


@dataclass(frozen=True, slots=True)
class Deletes:
    order: dict[int, list[int]]
    """Each slot to delete, with those that must go before it."""
    spared: dict[int, int]
    """Slots that would go but for a resource that is left out of this update, with that resource's slot."""


def plan_deletes(
    records: Mapping[int, Record], current: Set[int], declared: Set[int], scope: Scope
) -> Deletes:
    """`declared` are the slots that the program declared; `current` those of them that were in scope."""
    graph = Graph(records)
    candidates = {
        slot
        for slot, record in records.items()
        if slot not in current
        and (record.doomed or slot not in declared)
        and (scope.covers(record.urn) or record.urn.is_default_provider)
    }
    # A current record uses only other current ones. Any other survivor may still use what it always did.
    spared: dict[int, int] = {}
    reasons = [slot for slot in records if slot not in current and slot not in candidates]
    for user in reasons:
        for slot in graph.needs(user):
            if slot in candidates and slot not in spared:
                spared[slot] = user
                reasons.append(slot)

    for slot, user in spared.items():
        record = records[slot]
        if scope.names(record.urn) and not record.doomed and not record.urn.is_default_provider:
            raise StackdeckError(
                f"it can't be deleted while {records[user].urn.label} needs it",
                hint="Target that too, or add --target-dependents.",
                urn=record.urn,
            )
    going = candidates - spared.keys()
    for slot in sorted(going):
        if not records[slot].doomed and not records[slot].external:
            require_unprotected(records[slot], "deleted")
    return Deletes(graph.deletion_order(going), spared)


def riders_of(records: Mapping[int, Record], going: Set[int], old: Set[int]) -> set[int]:
    """The slots that need no delete of their own, because what they are `deleted_with` is deleted for real."""
    by_urn: dict[str, list[int]] = defaultdict(list)
    for slot in old & records.keys():
        by_urn[records[slot].urn].append(slot)

    def is_deleted(slot: int) -> bool:
        record = records[slot]
        return slot in going and record.is_physical and not (record.retain_on_delete or record.external)

    def rides(slot: int) -> bool:
        carriers = by_urn.get(records[slot].deleted_with or "", [])
        # With several generations of the carrier, which of them holds this one is not known.
        return len(carriers) == 1 and is_deleted(carriers[0]) and not records[carriers[0]].pending_replacement

    return set(filter(rides, going))
