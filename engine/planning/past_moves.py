"""Follows resources from one state to a later one in which they have other URNs.

These are facts and not guesses: a record keeps its id and its time of creation through a move, whichever tool
made it, and a step that both moves and replaces a resource has its old record.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from engine.model.plan import Step
from engine.model.record import Record, Snapshot
from engine.model.urn import Urn
from engine.planning.graph import moved


def unmatched(before: Snapshot, after: Snapshot) -> tuple[set[Urn], set[Urn]]:
    """Return the URNs that only `before` has, and those that only `after` has."""
    earlier, later = (
        {
            each.urn
            for each in snapshot.records
            if not each.pending_delete and not each.urn.is_default_provider
        }
        for snapshot in (before, after)
    )
    return earlier - later, later - earlier


def moves_between(before: Snapshot, after: Snapshot, steps: Sequence[Step] = ()) -> dict[Urn, Urn]:
    """Map each URN that only `before` has to its URN in `after`. `steps` are those of the update that made `after`."""
    gone, added = unmatched(before, after)
    if not gone or not added:
        return {}
    # A step's old record also covers a `state rename` that came before the step replaced the resource.
    stepped = [(step.old, step.urn) for step in steps if step.old and step.new and step.urn in added]
    later = [(each, each.urn) for each in after.records if each.urn in added]
    olds = _by_identity(
        (each, each.urn) for each in before.records if each.urn in gone and not each.pending_delete
    )
    news = _by_identity([*later, *stepped])
    moves = {old: news[key] for key, old in olds.items() if key in news}
    moves |= {
        Urn(alias): urn for each, urn in later for alias in each.extra.get("aliases") or () if alias in gone
    }
    moves |= {old.urn: urn for old, urn in stepped if old.urn in gone}
    return one_to_one(moves)


def _by_identity(records: Iterable[tuple[Record, Urn]]) -> dict[Hashable, Urn]:
    found: dict[Hashable, set[Urn]] = defaultdict(set)
    for record, urn in records:
        # Pulumi's older states have no times. There, an id is unique among one provider's objects of a kind.
        origin = record.created or (record.id and record.provider and record.provider.id)
        if origin:
            found[urn.package, urn.kind, record.custom, record.id, origin].add(urn)
    return {key: next(iter(urns)) for key, urns in found.items() if len(urns) == 1}


def one_to_one(moves: Mapping[Urn, Urn]) -> dict[Urn, Urn]:
    """Drop the moves that share their destination."""
    sources = defaultdict(list)
    for old, new in moves.items():
        sources[new].append(old)
    return {olds[0]: new for new, olds in sources.items() if len(olds) == 1}


def under_current_names(then: Snapshot, now: Snapshot, moves: Mapping[Urn, Urn]) -> Snapshot:
    """Give the resources of `then` that have moved since their current URNs and parents. The order is not kept.

    The components that they have moved into are added, and those that they have left empty are dropped.
    """
    if not moves:
        return then
    current = {each.urn: each for each in now.records if not each.pending_delete}
    renamed = [moved(each, moves) for each in then.records]
    records = {each.urn: each for each in renamed if not each.pending_delete}
    root = next((urn for urn in records if urn.is_root), None)
    former_parents = [records[urn].parent for urn in moves.values()]
    for urn in moves.values():
        records[urn] = replace(records[urn], parent=root)
    for urn in moves.values():
        _restore_parents(urn, records, current, root)
    _drop_emptied(former_parents, records, current)
    return replace(then, records=(*records.values(), *(each for each in renamed if each.pending_delete)))


def _restore_parents(
    urn: Urn, records: dict[Urn, Record], current: Mapping[Urn, Record], root: Urn | None
) -> None:
    """Put a record under its current parent, unless the rollback deletes that, or restores its need of the record."""
    while (parent := current[urn].parent) and parent in current:
        is_added = parent not in records
        if is_added and current[parent].custom:
            return
        if is_added:
            records[parent] = replace(current[parent], parent=root, dependencies=(), property_dependencies={})
        elif _needs(parent, urn, records):
            return
        records[urn] = replace(records[urn], parent=parent)
        if not is_added:
            return
        urn = parent


def _needs(user: Urn, urn: Urn, records: Mapping[Urn, Record]) -> bool:
    found, todo = set(), [user]
    while todo:
        if (each := todo.pop()) in records and each not in found:
            found.add(each)
            todo += records[each].needs()
    return urn in found


def _drop_emptied(
    parents: Iterable[Urn | None], records: dict[Urn, Record], current: Mapping[Urn, Record]
) -> None:
    while parents:
        occupied = {each.parent for each in records.values()}
        emptied = {
            urn
            for urn in parents
            if urn
            and urn in records
            and urn not in current
            and urn not in occupied
            and not records[urn].custom
        }
        parents = [records.pop(urn).parent for urn in emptied]
