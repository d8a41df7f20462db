"""Manual edits of a snapshot: `state delete`, `rename`, `protect`, and renaming a stack."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from engine.model.errors import StackdeckError
from engine.model.record import PendingOperation, Snapshot
from engine.model.urn import Urn
from engine.planning.decide import require_unprotected
from engine.planning.graph import Graph, moved


def require_urn(snapshot: Snapshot, urn: str) -> Urn:
    found = next((record.urn for record in snapshot.records if record.urn == urn), None)
    if found is None:
        raise StackdeckError(f"the state has no {urn}", hint="`stackdeck stack --show-urns` lists the URNs.")
    return found


def forgotten(
    snapshot: Snapshot, urn: str, *, force: bool = False, with_dependents: bool = False
) -> Snapshot:
    """Remove a resource from the snapshot. Its object is not deleted."""
    require_urn(snapshot, urn)
    records = dict(enumerate(snapshot.records))
    named = [index for index, record in records.items() if record.urn == urn]
    dependents = Graph(records).dependents(named)
    if dependents and not with_dependents:
        raise StackdeckError(
            f"{records[dependents[0]].urn.label} depends on it",
            hint="Add --target-dependents to forget those too.",
            urn=Urn(urn),
        )
    going = {*named, *dependents}
    for index in () if force else going:
        require_unprotected(records[index], "removed from the state")
    return replace(snapshot, records=tuple(record for index, record in records.items() if index not in going))


def renamed(snapshot: Snapshot, urn: str, name: str) -> Snapshot:
    old = require_urn(snapshot, urn)
    if not name:
        raise StackdeckError("the new name is empty")
    if old.is_root:
        raise StackdeckError("the root resource can't be renamed: it is named after the stack")
    if snapshot.find(old.renamed(name)):
        raise StackdeckError(f"the state has {old.renamed(name).label} already")
    return _moved(snapshot, {old: old.renamed(name)})


def protected(snapshot: Snapshot, urns: Sequence[str] | None, protect: bool) -> Snapshot:
    """Set or clear `protect` on the resources in `urns`, or on all of them if that is None."""
    chosen = None if urns is None else {require_urn(snapshot, urn) for urn in urns}
    records = (
        replace(record, protect=protect)
        if (record.urn in chosen if chosen is not None else record.is_physical or not protect)
        else record
        for record in snapshot.records
    )
    return replace(snapshot, records=tuple(records))


def in_stack(snapshot: Snapshot, stack: str) -> Snapshot:
    def rehomed(urn: Urn) -> Urn:
        return (
            Urn.root(stack, urn.project)
            if urn.is_root
            else Urn.of(stack, urn.project, urn.qualified_type, urn.name)
        )

    urns = [record.urn for record in snapshot.records] + [each.record.urn for each in snapshot.pending]
    return _moved(snapshot, {urn: rehomed(urn) for urn in urns})


def _moved(snapshot: Snapshot, moves: Mapping[Urn, Urn]) -> Snapshot:
    return Snapshot(
        tuple(moved(record, moves) for record in snapshot.records),
        tuple(PendingOperation(each.action, moved(each.record, moves)) for each in snapshot.pending),
    )
